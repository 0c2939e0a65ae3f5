#include "server/coverage/labels.h"

void label_index_init(label_index *index, const profile *source)
{
    size_t count = source->functions.count;
    size_t *starts = bp_allocate(NULL, (count + 2) * sizeof *starts);
    const profile_label *labels = source->labels.items;
    for (size_t label = 0; label < source->labels.count; label++)
        for (size_t item = 0; item < labels[label].changes.count; item++)
            starts[labels[label].changes.items[item].function + 2]++;
    for (size_t function = 0; function < count; function++)
        starts[function + 2] += starts[function + 1];
    *index = (label_index){
        source, bp_allocate(NULL, (starts[count + 1] + 1) * sizeof(labelled_change)), starts};
    for (uint32_t label = 0; label < source->labels.count; label++) {
        for (size_t item = 0; item < labels[label].changes.count; item++) {
            const profile_change *change = &labels[label].changes.items[item];
            index->changes[starts[change->function + 1]++] = (labelled_change){label, change};
        }
    }
}

void label_index_fini(label_index *index)
{
    bp_free(NULL, index->changes);
    bp_free(NULL, index->starts);
}

static bool has_waypoints(const profile_function *function)
{
    for (size_t index = 0; index < function->flow.count; index++)
        if (function->flow.items[index].kind == PROFILE_WAY_WAYPOINT)
            return true;
    return false;
}

static void copy_places(profile_places *copy, const profile_places *places)
{
    for (size_t index = 0; index < places->count; index++)
        *bp_array_push(copy) = places->items[index];
}

/* A function with just its lines, and blocks, waypoints and places of its own. */
static profile_function copy_blocks(const profile_function *function)
{
    profile_function copy = {.counts = function->counts, .covered = true, .lines = function->lines};
    for (size_t index = 0; index < function->blocks.count; index++)
        *bp_array_push(&copy.blocks) = function->blocks.items[index];
    copy_places(&copy.early_exits, &function->early_exits);
    copy_places(&copy.late_entries, &function->late_entries);
    copy_places(&copy.unfinished, &function->unfinished);
    if (!has_waypoints(function))
        return copy;
    for (size_t index = 0; index < function->flow.count; index++)
        *bp_array_push(&copy.flow) = function->flow.items[index];
    for (size_t index = 0; index < function->arm_counts.count; index++)
        *bp_array_push(&copy.arm_counts) = function->arm_counts.items[index];
    return copy;
}

static void clear_counts(profile_function *copy)
{
    for (size_t index = 0; index < copy->blocks.count; index++)
        copy->blocks.items[index].count = 0;
    for (size_t index = 0; index < copy->arm_counts.count; index++)
        copy->arm_counts.items[index] = 0;
    for (profile_change_kind kind = PROFILE_EARLY_EXIT; kind <= PROFILE_UNFINISHED; kind++) {
        profile_places *places = profile_function_places(copy, kind);
        for (size_t index = 0; index < places->count; index++)
            places->items[index].count = 0;
    }
}

/* NULL if the change does not bear on which lines ran. */
static uint64_t *count_of(profile_function *copy, const profile_change *change)
{
    if (change->kind == PROFILE_COUNTER && change->where > 0 &&
        change->where <= copy->blocks.count + copy->arm_counts.count)
        return profile_function_counter(copy, change->where);
    if (change->kind == PROFILE_COUNTER)
        return NULL;
    profile_places *places = profile_function_places(copy, change->kind);
    for (size_t index = 0; index < places->count; index++)
        if (places->items[index].offset == change->where)
            return &places->items[index].count;
    return NULL;
}

static void move_change(profile_function *rest, profile_function *part,
                        const profile_change *change)
{
    uint64_t *left = count_of(rest, change);
    if (!left)
        return;
    uint64_t moved = change->count < *left ? change->count : *left;
    *left -= moved;
    *count_of(part, change) += moved;
}

static void visit_lines(const profile_function *part, uint32_t label, labelled_line_handler *visit,
                        void *user)
{
    profile_line_counts lines = {0};
    profile_function_line_counts(part, &lines);
    for (size_t index = 0; index < lines.count; index++)
        if (lines.items[index].count > 0)
            visit(user, label, lines.items[index].line);
    bp_array_fini(&lines);
}

void label_index_visit(const label_index *index, const profile_function *function,
                       labelled_line_handler *visit, void *user)
{
    size_t number = (size_t)(function - index->source->functions.items);
    const labelled_change *next = &index->changes[index->starts[number]];
    const labelled_change *end = &index->changes[index->starts[number + 1]];
    profile_function rest = copy_blocks(function), part = copy_blocks(function);
    while (next < end) {
        uint32_t label = next->label;
        clear_counts(&part);
        for (; next < end && next->label == label; next++)
            move_change(&rest, &part, next->change);
        visit_lines(&part, label, visit, user);
    }
    visit_lines(&rest, PROFILE_NONE, visit, user);
    profile_function_drop_counts(&rest);
    profile_function_drop_counts(&part);
}
