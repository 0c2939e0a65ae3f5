/* How often each line began to run.
 *
 * A piece begins its line unless every way to it leads through another piece of that line in the
 * same turn of its loop. So the copies that a compiler makes of a statement add up, a loop's head
 * counts each time round, and the rest of a statement, such as what follows an await, adds nothing.
 * Without a flow graph, a line has the largest count of its pieces. */
#include "server/profile/dominance.h"
#include "server/support/units.h"

enum { MOST_SPAN_PER_LINE = 16 };

typedef struct {
    uint32_t line;
    uint32_t preorder; /* PROFILE_NONE if it is unreachable */
    uint32_t piece;
} line_member;

typedef struct {
    piece_graph graph;
    dominance tree;
    bool has_tree;
    bool *earlier;          /* for each piece: a frame under way had come through it */
    profile_indexes above;  /* the line's pieces that dominate the one in hand */
    profile_indexes firsts; /* the line's pieces that none of the others dominates */
    profile_indexes seen_from;
    profile_indexes waiting;
} line_rule;

static int by_line_then_preorder(const void *left, const void *right)
{
    const line_member *first = left, *second = right;
    return first->line != second->line ? BP_COMPARE(first->line, second->line)
                                       : BP_COMPARE(first->preorder, second->preorder);
}

static bool is_placed(const line_rule *rule, uint32_t piece)
{
    return rule->has_tree && rule->tree.places[piece].rank != PROFILE_NONE;
}

static void mark_earlier(line_rule *rule)
{
    const code_piece *pieces = rule->graph.pieces.items;
    rule->earlier = bp_allocate(NULL, rule->graph.pieces.count + 1);
    for (uint32_t index = 0; index < rule->graph.pieces.count; index++) {
        for (uint32_t piece = index; pieces[index].under_way && !rule->earlier[piece];) {
            rule->earlier[piece] = true;
            if (is_placed(rule, piece))
                piece = rule->tree.places[piece].dominator;
            else if (piece > 0 && !pieces[piece].starts_block)
                piece--;
        }
    }
}

/* Whether a first piece runs on into another, as one value of a conditional does into its use. */
static bool leads_to_another_first(line_rule *rule, uint32_t start, uint32_t last_rank)
{
    const piece_place *places = rule->tree.places;
    rule->waiting.count = 0;
    for (*bp_array_push(&rule->waiting) = start; rule->waiting.count > 0;) {
        uint32_t index = rule->waiting.items[--rule->waiting.count];
        const code_piece *piece = &rule->graph.pieces.items[index];
        if (piece->line == rule->graph.pieces.items[start].line &&
            !dominates(&rule->tree, start, index) && places[index].loop == places[start].loop)
            return true;
        for (uint32_t link = 0; link < piece->link_count && --rule->tree.steps_left > 0; link++) {
            uint32_t next = rule->graph.links.items[piece->first_link + link].to;
            if (places[next].rank <= places[index].rank || places[next].rank > last_rank ||
                rule->seen_from.items[next] == start)
                continue;
            rule->seen_from.items[next] = start;
            *bp_array_push(&rule->waiting) = next;
        }
    }
    return false;
}

static uint64_t count_firsts(line_rule *rule)
{
    uint32_t last_rank = 0;
    for (size_t index = 0; index < rule->firsts.count; index++)
        if (rule->tree.places[rule->firsts.items[index]].rank > last_rank)
            last_rank = rule->tree.places[rule->firsts.items[index]].rank;
    uint64_t sum = 0, largest = 0;
    for (size_t index = 0; index < rule->firsts.count; index++) {
        uint32_t piece = rule->firsts.items[index];
        uint64_t count = rule->graph.pieces.items[piece].count;
        largest = count > largest ? count : largest;
        if (count > 0 && !leads_to_another_first(rule, piece, last_rank))
            sum = units_sum(sum, count);
    }
    return sum > largest ? sum : largest;
}

/* The members are reachable, and in preorder. */
static uint64_t count_beginnings(line_rule *rule, const line_member *members, size_t count)
{
    uint64_t repeats = 0;
    profile_indexes *above = &rule->above;
    above->count = rule->firsts.count = 0;
    for (size_t index = 0; index < count; index++) {
        uint32_t piece = members[index].piece;
        const piece_place *place = &rule->tree.places[piece];
        while (above->count > 0 && !dominates(&rule->tree, above->items[above->count - 1], piece))
            above->count--;
        if (above->count == 0)
            *bp_array_push(&rule->firsts) = piece;
        else if (place->loop == piece)
            repeats = units_sum(repeats, place->repeats);
        else if (place->loop != PROFILE_NONE &&
                 !dominates(&rule->tree, place->loop, above->items[above->count - 1]))
            repeats = units_sum(repeats, rule->graph.pieces.items[piece].count);
        *bp_array_push(above) = piece;
    }
    return units_sum(repeats, count_firsts(rule));
}

static profile_line_count count_line(line_rule *rule, const line_member *members, size_t count)
{
    profile_line_count result = {.line = members->line};
    size_t placed = 0;
    for (size_t index = 0; index < count; index++) {
        const code_piece *piece = &rule->graph.pieces.items[members[index].piece];
        result.count = piece->count > result.count ? piece->count : result.count;
        result.under_way |= piece->under_way;
        result.earlier |= rule->earlier[members[index].piece];
        placed += members[index].preorder != PROFILE_NONE;
    }
    if (result.count > 0 && placed > 0) {
        result.count = count_beginnings(rule, members, placed);
        result.under_way |= result.count == 0; /* only its rest ran */
    }
    return result;
}

static void count_lines(line_rule *rule, profile_line_counts *counts)
{
    BP_ARRAY(line_member) members = {0};
    (void)bp_array_reserve(&members, rule->graph.pieces.count);
    for (uint32_t piece = 0; piece < rule->graph.pieces.count; piece++)
        if (rule->graph.pieces.items[piece].line != 0)
            *bp_array_push(&members) = (line_member){
                rule->graph.pieces.items[piece].line,
                is_placed(rule, piece) ? rule->tree.places[piece].preorder : PROFILE_NONE, piece};
    bp_array_sort(&members, by_line_then_preorder);
    for (size_t start = 0, end = 0; start < members.count; start = end) {
        while (end < members.count && members.items[end].line == members.items[start].line)
            end++;
        *bp_array_push(counts) = count_line(rule, &members.items[start], end - start);
    }
    bp_array_fini(&members);
}

static void take_largest_counts(const line_rule *rule, bool covered, profile_line_counts *counts)
{
    for (size_t index = 0; index < rule->graph.pieces.count; index++) {
        const code_piece *piece = &rule->graph.pieces.items[index];
        *bp_array_push(counts) =
            (profile_line_count){piece->line, covered ? piece->count > 0 : piece->count,
                                 piece->under_way, rule->earlier && rule->earlier[index]};
    }
    profile_line_counts_settle(counts);
}

/* Whether each line ran, from the blocks that its code lies in. */
static void find_lines_that_ran(const profile_function *function, profile_line_counts *counts)
{
    const profile_line *lines = function->lines.items;
    const profile_block *blocks = function->blocks.items;
    for (size_t entry = 0, passed = 0; entry < function->lines.count; entry++) {
        uint64_t end = entry + 1 < function->lines.count ? lines[entry + 1].offset : UINT64_MAX;
        while (passed < function->blocks.count && blocks[passed].offset <= lines[entry].offset)
            passed++;
        bool has_run = passed > 0 && blocks[passed - 1].count > 0;
        for (; passed < function->blocks.count && blocks[passed].offset < end; passed++)
            has_run |= blocks[passed].count > 0;
        if (lines[entry].line != 0)
            *bp_array_push(counts) = (profile_line_count){lines[entry].line, .count = has_run};
    }
    profile_line_counts_settle(counts);
}

void profile_function_line_counts(const profile_function *function, profile_line_counts *counts)
{
    counts->count = 0;
    if (function->counts != PROFILE_COUNTS_BLOCKS)
        return;
    if (function->covered && piece_blocks_are_whole(function)) {
        find_lines_that_ran(function, counts);
        return;
    }
    line_rule rule = {0};
    piece_graph_init(&rule.graph, function);
    bool needs_tree = function->late_entries.count > 0 ||
                      (!function->covered && profile_function_executions(function) > 0);
    if (needs_tree) {
        piece_graph_link(&rule.graph, function);
        rule.has_tree = dominance_init(&rule.tree, &rule.graph);
        profile_indexes_reset(&rule.seen_from, rule.graph.pieces.count);
        mark_earlier(&rule);
    }
    if (rule.has_tree && !function->covered)
        count_lines(&rule, counts);
    else
        take_largest_counts(&rule, function->covered, counts);
    bp_free(NULL, rule.earlier);
    bp_array_fini(&rule.above);
    bp_array_fini(&rule.firsts);
    bp_array_fini(&rule.seen_from);
    bp_array_fini(&rule.waiting);
    dominance_fini(&rule.tree);
    piece_graph_fini(&rule.graph);
}

static int by_line(const void *left, const void *right)
{
    return BP_COMPARE(((const profile_line_count *)left)->line,
                      ((const profile_line_count *)right)->line);
}

/* Lines lie close together, so they are mostly sorted by counting. */
static void sort_by_line(profile_line_counts *counts)
{
    uint32_t lowest = UINT32_MAX, highest = 0;
    bool is_sorted = true;
    for (size_t index = 0; index < counts->count; index++) {
        uint32_t line = counts->items[index].line;
        is_sorted &= line >= highest;
        lowest = line < lowest ? line : lowest;
        highest = line > highest ? line : highest;
    }
    if (is_sorted)
        return;
    size_t span = (size_t)(highest - lowest) + 1;
    if (span / MOST_SPAN_PER_LINE > counts->count) {
        bp_array_sort(counts, by_line);
        return;
    }
    uint32_t *places = bp_allocate(NULL, (span + 1) * sizeof *places);
    profile_line_count *given = counts->items;
    counts->items = bp_reallocate(NULL, NULL, counts->capacity, sizeof *given);
    for (size_t index = 0; index < counts->count; index++)
        places[given[index].line - lowest + 1]++;
    for (size_t line = 1; line < span; line++)
        places[line] += places[line - 1];
    for (size_t index = 0; index < counts->count; index++)
        counts->items[places[given[index].line - lowest]++] = given[index];
    bp_free(NULL, given);
    bp_free(NULL, places);
}

void profile_line_counts_settle(profile_line_counts *counts)
{
    sort_by_line(counts);
    size_t kept = 0;
    for (size_t index = 0; index < counts->count; index++) {
        profile_line_count line = counts->items[index];
        if (line.line != (kept > 0 ? counts->items[kept - 1].line : 0)) {
            counts->items[kept++] = line;
        } else if (kept > 0) {
            profile_line_count *same = &counts->items[kept - 1];
            same->count = line.count > same->count ? line.count : same->count;
            same->under_way |= line.under_way;
            same->earlier |= line.earlier;
        }
    }
    counts->count = kept;
}
