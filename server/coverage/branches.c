#include "server/coverage/branches.h"

#include "server/profile/pieces.h"
#include "server/support/units.h"

enum { MOST_TRAIL_PIECES = 256 };

typedef struct {
    const placed_function *placed;
    const outline *lines;
    piece_graph graph;
} branch_search;

uint32_t placed_line(const placed_function *placed, uint32_t line)
{
    int64_t shifted = line + placed->shift;
    return line == 0 || shifted < 0 || shifted > UINT32_MAX ? 0 : (uint32_t)shifted;
}

void branches_read_outline(outline *lines, const coverage_language *language,
                           const source_file *text, const placed_function *functions, size_t count)
{
    bool *has_code = bp_allocate(NULL, text->lines.count + 1);
    for (const placed_function *placed = functions; placed < functions + count; placed++) {
        for (size_t index = 0; index < placed->function->lines.count; index++) {
            uint32_t line = placed_line(placed, placed->function->lines.items[index].line);
            has_code[line <= text->lines.count ? line : 0] = true;
        }
    }
    coverage_read_outline(lines, language, text, has_code);
    bp_free(NULL, has_code);
}

static uint32_t statement_of(const branch_search *search, uint32_t piece)
{
    return outline_at(search->lines,
                      placed_line(search->placed, search->graph.pieces.items[piece].line))
        .statement;
}

/* The next statement that an arm leads to; 0 if it comes to another test within its own first.
 * Errors on the way lower `arrivals`. */
static int64_t follow_arm(const branch_search *search, uint32_t from, uint32_t piece,
                          uint64_t *arrivals)
{
    for (int steps = 0; steps < MOST_TRAIL_PIECES; steps++) {
        uint32_t statement = statement_of(search, piece);
        if (statement != 0 && statement != from)
            return statement;
        const code_piece *here = &search->graph.pieces.items[piece];
        size_t ways = 0;
        for (uint32_t index = 0; index < here->link_count; index++) {
            const piece_link *link = &search->graph.links.items[here->first_link + index];
            if (link->kind >= PROFILE_WAY_ARM)
                return 0;
            if (link->kind == PROFILE_WAY_ERROR)
                continue;
            ways++;
            piece = link->to;
            *arrivals = link->count < *arrivals ? link->count : *arrivals;
        }
        if (ways == 0) {
            uint32_t definition = placed_line(search->placed, search->placed->function->line);
            return definition > 0 ? -(int64_t)definition : -1;
        }
    }
    return 0;
}

/* The tests of a lambda or a generator expression are not those of the statement that holds it. */
static bool is_fork(const branch_search *search, uint32_t statement)
{
    const profile_function *function = search->placed->function;
    fork_kind fork = outline_at(search->lines, statement).fork;
    uint32_t definition =
        outline_at(search->lines, placed_line(search->placed, function->line)).statement;
    return statement != 0 && fork != FORK_NONE &&
           (fork == FORK_AS_COMPILED || definition != statement ||
            strcmp(function->name, "<module>") == 0);
}

static void add_arm(coverage_branches *branches, const branch_search *search, const piece_link *arm)
{
    uint32_t from = statement_of(search, arm->from);
    outline_line line = outline_at(search->lines, from);
    uint64_t arrivals = arm->count;
    int64_t to = is_fork(search, from) ? follow_arm(search, from, arm->to, &arrivals) : 0;
    if (to == 0)
        return;
    bool is_exact = line.fork == FORK_INTO_BODY && !search->placed->function->covered;
    if (line.fork == FORK_INTO_BODY) {
        bool enters = to > from && to <= line.body_end;
        *bp_array_push(branches) = (coverage_branch){from, enters ? line.otherwise : line.body, 0};
        to = enters ? line.body : line.otherwise;
    }
    *bp_array_push(branches) = (coverage_branch){from, to, is_exact ? arrivals : arm->count};
}

/* Most functions have none, and a test's assertions make a large graph. */
static bool has_fork(const branch_search *search)
{
    const profile_function *function = search->placed->function;
    for (size_t index = 0; index < function->lines.count; index++) {
        uint32_t line = placed_line(search->placed, function->lines.items[index].line);
        if (is_fork(search, outline_at(search->lines, line).statement))
            return true;
    }
    return false;
}

void branches_add(coverage_branches *branches, const placed_function *placed, const outline *lines)
{
    branch_search search = {.placed = placed, .lines = lines};
    if (placed->function->flow.count == 0 || !has_fork(&search))
        return;
    piece_graph_init(&search.graph, placed->function);
    piece_graph_link(&search.graph, placed->function);
    for (size_t index = 0; index < search.graph.links.count; index++)
        if (search.graph.links.items[index].kind >= PROFILE_WAY_ARM)
            add_arm(branches, &search, &search.graph.links.items[index]);
    piece_graph_fini(&search.graph);
}

static int by_lines(const void *left, const void *right)
{
    const coverage_branch *first = left, *second = right;
    return first->from != second->from ? BP_COMPARE(first->from, second->from)
                                       : BP_COMPARE(first->to, second->to);
}

size_t branches_of_line(const coverage_branches *branches, size_t first)
{
    size_t end = first;
    while (end < branches->count && branches->items[end].from == branches->items[first].from)
        end++;
    return end - first;
}

void branches_settle(coverage_branches *branches)
{
    bp_array_sort(branches, by_lines);
    coverage_branch *items = branches->items;
    size_t kept = 0;
    for (size_t index = 0; index < branches->count; index++) {
        if (kept > 0 && by_lines(&items[kept - 1], &items[index]) == 0)
            items[kept - 1].count = units_sum(items[kept - 1].count, items[index].count);
        else
            items[kept++] = items[index];
    }
    branches->count = kept;
    kept = 0;
    for (size_t first = 0, count = 0; first < branches->count; first += count) {
        count = branches_of_line(branches, first);
        if (count > 1) {
            memmove(&items[kept], &items[first], count * sizeof *items);
            kept += count;
        }
    }
    branches->count = kept;
}

void branches_find(coverage_branches *branches, const coverage_language *language,
                   const source_file *text, const placed_function *functions, size_t count)
{
    outline lines;
    branches_read_outline(&lines, language, text, functions, count);
    for (size_t index = 0; index < count; index++)
        branches_add(branches, &functions[index], &lines);
    branches_settle(branches);
    bp_array_fini(&lines);
}
