/* Tells the user what a merge kept apart, and why. */
#include "server/compare/function_name.h"
#include "server/compare/merge_state.h"

typedef struct {
    const merge_run *run;
    const profile_function *function;
} version;

static void put_block(bp_buffer *text, version side, size_t index)
{
    const profile_function *function = side.function;
    if (index >= function->blocks.count)
        bp_buffer_put_text(text, "none");
    else
        bp_buffer_printf(text, "offset %u", function->blocks.items[index].offset);
    if (index < function->blocks.count && function->blocks.items[index].line > 0)
        bp_buffer_printf(text, " (line %u)", function->blocks.items[index].line);
    bp_buffer_printf(text, " in %s", side.run->input.name);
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
    bp_buffer text = {0};
    function_name_put(&text, &later.run->source->modules.items[function->module], function,
                      function->line);
    bp_buffer_put_text(&text, " has two schemas, and both are kept: ");
    if (block == SIZE_MAX) {
        bp_buffer_printf(&text, "its blocks start at the same offsets in %s and %s, but its %s",
                         earlier.run->input.name, later.run->input.name,
                         !same_hash                                   ? "code differs"
                         : earlier.function->token != function->token ? "token differs"
                                                                      : "lines differ");
    } else {
        bp_buffer_printf(&text, "they part at block %zu, which is at ", block);
        put_block(&text, earlier, block);
        bp_buffer_put_text(&text, " and at ");
        put_block(&text, later, block);
    }
    message_send(state->request->on_warning, state->request->user, "%s", bp_buffer_text(&text));
    bp_buffer_fini(&text);
    return true;
}

/* Each function that a run is the first to bring is compared with a namesake from an earlier run
 * that this run does not have. */
typedef struct {
    const merge_state *state;
    version *first_seen;       /* by merged function */
    const merge_run **last_in; /* likewise */
    uint32_t *next_namesake;   /* likewise */
    bp_intern names;
    profile_indexes latest_namesake; /* by name */
    size_t other_builds;
} version_search;

static uint32_t *latest_namesake(version_search *search, uint32_t merged)
{
    const profile *content = search->state->merged;
    const profile_function *function = &content->functions.items[merged];
    const char *path = content->modules.items[function->module].path;
    bp_buffer key = {0};
    bp_buffer_put(&key, path, strlen(path) + 1);
    bp_buffer_put_text(&key, function->name);
    uint32_t name = bp_intern_add(&search->names, key.bytes, key.size, NULL);
    bp_buffer_fini(&key);
    if (name == search->latest_namesake.count)
        *bp_array_push(&search->latest_namesake) = PROFILE_NONE;
    return &search->latest_namesake.items[name];
}

static void check_newcomer(version_search *search, uint32_t merged, version newcomer)
{
    enum { MOST_NAMESAKES_TRIED = 1000 };
    uint32_t *latest = latest_namesake(search, merged);
    uint32_t rival = PROFILE_NONE;
    uint32_t namesake = *latest;
    for (int tried = 0; namesake != PROFILE_NONE && tried < MOST_NAMESAKES_TRIED; tried++) {
        bool same_line = search->first_seen[namesake].function->line == newcomer.function->line;
        if (search->last_in[namesake] != newcomer.run && (rival == PROFILE_NONE || same_line))
            rival = namesake;
        namesake = search->next_namesake[namesake];
    }
    if (rival != PROFILE_NONE) {
        search->last_in[rival] = newcomer.run;
        search->other_builds +=
            !report_versions(search->state, search->first_seen[rival], newcomer);
    }
    search->first_seen[merged] = newcomer;
    search->next_namesake[merged] = *latest;
    *latest = merged;
}

static void check_run(version_search *search, const merge_run *run)
{
    for (size_t index = 0; index < run->functions.count; index++)
        if (run->functions.items[index] != PROFILE_NONE)
            search->last_in[run->functions.items[index]] = run;
    for (size_t index = 0; index < run->functions.count; index++) {
        uint32_t merged = run->functions.items[index];
        if (merged != PROFILE_NONE && !search->first_seen[merged].run)
            check_newcomer(search, merged, (version){run, &run->source->functions.items[index]});
    }
}

/* Points out, once, a file that two runs know under different paths. */
static void report_moved_file(const merge_state *state)
{
    bp_map first_run = {0}; /* by content */
    uint64_t *last_run = bp_allocate(NULL, (state->merged->modules.count + 1) * sizeof *last_run);
    const profile_module *modules = state->merged->modules.items;
    bool reported = false;
    for (size_t number = 1; number <= state->runs.count && !reported; number++) {
        const profile_indexes *own = &state->runs.items[number - 1].modules;
        for (size_t index = 0; index < own->count; index++)
            last_run[own->items[index]] = number;
        for (size_t index = 0; index < own->count && !reported; index++) {
            const profile_module *module = &modules[own->items[index]];
            uint64_t content = 0;
            memcpy(&content, module->debug_id, sizeof content);
            content ^= module->source_hash;
            uint64_t *first = bp_map_insert(&first_run, content);
            if (*first == 0)
                *first = own->items[index] + 1;
            const profile_module *earlier = &modules[*first - 1];
            reported = content != 0 && last_run[*first - 1] != number &&
                       strcmp(earlier->name, module->name) == 0;
            if (reported)
                message_send(state->request->on_warning, state->request->user,
                             "%s and %s are equal files, kept apart; --path-map adds them up",
                             earlier->path, module->path);
        }
    }
    bp_free(NULL, last_run);
    bp_map_fini(&first_run);
}

void merge_report_versions(const merge_state *state)
{
    size_t count = state->merged->functions.count + 1;
    version_search search = {.state = state,
                             .first_seen = bp_allocate(NULL, count * sizeof(version)),
                             .last_in = bp_allocate(NULL, count * sizeof(merge_run *)),
                             .next_namesake = bp_allocate(NULL, count * sizeof(uint32_t))};
    for (size_t index = 0; index < state->runs.count; index++)
        check_run(&search, &state->runs.items[index]);
    if (search.other_builds > 0)
        message_send(state->request->on_warning, state->request->user,
                     "functions kept apart because they come from different builds: %zu",
                     search.other_builds);
    report_moved_file(state);
    bp_free(NULL, search.first_seen);
    bp_free(NULL, search.last_in);
    bp_free(NULL, search.next_namesake);
    bp_intern_fini(&search.names);
    bp_array_fini(&search.latest_namesake);
}
