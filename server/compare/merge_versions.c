/* Tells the user what a merge kept apart, and why. */
#include "server/compare/function_name.h"
#include "server/compare/merge_state.h"

#define KEPT_APART "%s has two schemas, and both are kept: "

typedef struct {
    const char *input;
    const profile_function *function;
} version;

/* Where a block is: "offset 4 (line 2)". */
static units_text block_text(const profile_function *function, size_t index)
{
    if (index >= function->blocks.count)
        return (units_text){"none"};
    profile_block block = function->blocks.items[index];
    return block.line > 0 ? units_format("offset %u (line %u)", block.offset, block.line)
                          : units_format("offset %u", block.offset);
}

/* The first block at which two schemas differ in offset or, if `by_line`, in line; or SIZE_MAX. */
static size_t parting_block(const profile_function *left, const profile_function *right,
                            bool by_line)
{
    size_t index = 0;
    for (; index < left->blocks.count && index < right->blocks.count; index++) {
        profile_block one = left->blocks.items[index];
        profile_block other = right->blocks.items[index];
        if (one.offset != other.offset ||
            (by_line && one.line - left->line != other.line - right->line))
            return index;
    }
    return index == 0 || left->blocks.count == right->blocks.count ? SIZE_MAX : index;
}

/* False if nothing is known to differ but the build that they come from. */
static bool report_versions(const merge_state *state, version earlier, version later)
{
    const profile_function *function = later.function;
    size_t block = parting_block(earlier.function, function, false);
    bool same_hash = earlier.function->code_hash == function->code_hash;
    if (block == SIZE_MAX && same_hash && function->code_hash == 0)
        return false;
    if (block == SIZE_MAX && same_hash)
        block = parting_block(earlier.function, function, true);
    char *name =
        function_name(&state->merged->modules.items[function->module], function, function->line);
    if (block == SIZE_MAX)
        message_send(state->request->on_warning,
                     KEPT_APART "its blocks start at the same offsets in %s and %s, but its %s",
                     name, earlier.input, later.input,
                     !same_hash                                   ? "code differs"
                     : earlier.function->token != function->token ? "token differs"
                                                                  : "lines differ");
    else
        message_send(state->request->on_warning,
                     KEPT_APART "they part at block %zu, which is at %s in %s and at %s in %s",
                     name, block, block_text(earlier.function, block).text, earlier.input,
                     block_text(function, block).text, later.input);
    bp_free(NULL, name);
    return true;
}

static uint64_t *latest_namesake(merge_state *state, const profile_function *function)
{
    const char *path = state->merged->modules.items[function->module].path;
    bp_buffer key = {0};
    bp_buffer_put(&key, path, strlen(path) + 1);
    bp_buffer_put_text(&key, function->name);
    uint64_t *latest = merge_table_at(&state->namesakes, key.bytes, key.size, PROFILE_NONE);
    bp_buffer_fini(&key);
    return latest;
}

/* A function that a run is the first to bring is compared with a namesake from an earlier run that
 * this run does not have. */
static void check_newcomer(merge_state *state, const merge_run *run, uint32_t newcomer)
{
    enum { MOST_NAMESAKES_TRIED = 1000 };
    const profile_function *functions = state->merged->functions.items;
    merge_entry *entries = state->entries.items;
    uint64_t *latest = latest_namesake(state, &functions[newcomer]);
    uint32_t rival = PROFILE_NONE;
    uint32_t namesake = (uint32_t)*latest;
    for (int tried = 0; namesake != PROFILE_NONE && tried < MOST_NAMESAKES_TRIED; tried++) {
        bool same_line = functions[namesake].line == functions[newcomer].line;
        if (entries[namesake].last_run != run->number && !entries[namesake].is_replaced &&
            (rival == PROFILE_NONE || same_line))
            rival = namesake;
        namesake = entries[namesake].earlier_namesake;
    }
    if (rival != PROFILE_NONE) {
        entries[rival].last_run = run->number;
        state->other_builds +=
            !report_versions(state, (version){entries[rival].first_input, &functions[rival]},
                             (version){run->input->name, &functions[newcomer]});
    }
    entries[newcomer].first_input = run->input->name;
    entries[newcomer].earlier_namesake = (uint32_t)*latest;
    *latest = newcomer;
}

static bool has_module(const merge_run *run, uint64_t module)
{
    for (size_t index = 0; index < run->modules.count; index++)
        if (run->modules.items[index] == module)
            return true;
    return false;
}

/* Points out, once, a file that two runs know under different paths. */
static void report_moved_file(merge_state *state, const merge_run *run)
{
    const profile_module *modules = state->merged->modules.items;
    for (size_t index = 0; index < run->modules.count && !state->told_of_moved_file; index++) {
        const profile_module *module = &modules[run->modules.items[index]];
        uint64_t content = 0;
        memcpy(&content, module->debug_id, sizeof content);
        content ^= module->source_hash;
        uint64_t *first = bp_map_insert(&state->files, content);
        if (*first == 0)
            *first = run->modules.items[index] + 1;
        const profile_module *earlier = &modules[*first - 1];
        state->told_of_moved_file = content != 0 && earlier != module &&
                                    strcmp(earlier->name, module->name) == 0 &&
                                    !has_module(run, *first - 1);
        if (state->told_of_moved_file)
            message_send(state->request->on_warning,
                         "%s and %s are equal files, kept apart; --path-map adds them up",
                         earlier->path, module->path);
    }
}

/* Python calls all such code <string>, so namesakes there are no versions of each other. */
static bool is_from_a_string(const profile *merged, uint32_t function)
{
    const profile_module *module = &merged->modules.items[merged->functions.items[function].module];
    return module->path[0] == '<' && module->source_hash == 0;
}

void merge_report_versions(merge_state *state, const merge_run *run)
{
    for (size_t index = 0; index < run->functions.count; index++)
        if (run->functions.items[index] != PROFILE_NONE)
            state->entries.items[run->functions.items[index]].last_run = run->number;
    for (size_t index = 0; index < run->functions.count; index++) {
        uint32_t merged = run->functions.items[index];
        if (merged != PROFILE_NONE && !state->entries.items[merged].first_input &&
            !is_from_a_string(state->merged, merged))
            check_newcomer(state, run, merged);
    }
    report_moved_file(state, run);
}
