#include "server/profile/store/stacks.h"

#include "base/text.h"
#include "server/profile/missing_frames.h"

#define DOTNET_MAX_STACK_DEPTH 100
#define KERNEL_PID 0

/* The frames of one or more stacks. */
typedef struct {
    uint32_t first_row; /* of a chain of the selected rows that have these frames */
    bool selected;
    bool marked_cut;
    bool unresolved;
} frame_list;

typedef struct {
    profile_store *store;
    method_naming *naming;
    const char *function_glob;
    profile *result;
    stack_row *rows;     /* the store's, or a copy with the values of the scope */
    uint32_t unresolved; /* the function "?", or PROFILE_NONE */
    bp_map locations;    /* function and offset to the location */
    profile_indexes spot_locations;
    BP_ARRAY(bool) matches; /* for each function so far, whether the glob names it */
    bp_intern list_keys;
    BP_ARRAY(frame_list) lists;
    profile_indexes path_lists;
    profile_indexes scratch;
} stack_selection;

/* ---- Locations ---- */

static uint32_t add_stand_in(stack_selection *work, const char *path, const char *module,
                             const char *name, profile_function_kind kind)
{
    profile_module owner = {.path = (char *)path, .name = (char *)module};
    *bp_array_push(&work->result->functions) =
        (profile_function){.module = catalog_add_module(work->naming->target, &owner),
                           .name = bp_copy_string(NULL, name),
                           .kind = kind};
    return (uint32_t)work->result->functions.count - 1;
}

/* A machine-wide trace describes the kernel once, for all its processes. */
static const code_range *code_at(const profile_store *store, const code_spot *spot)
{
    uint32_t code = spot->code;
    const traced_process *kernel = bp_map_find_pointer(&store->table.latest_by_pid, KERNEL_PID);
    if (code == PROFILE_NONE && store->facts.machine_wide && kernel) {
        const range_entry *shared =
            range_tree_find(&kernel->space.present, spot->address, spot->address);
        code = shared ? shared->value : PROFILE_NONE;
    }
    return code == PROFILE_NONE ? NULL : &store->rows.code.codes.items[code];
}

static profile_location in_function(uint32_t function)
{
    return (profile_location){function, PROFILE_NONE, 0};
}

/* Most addresses are where a call returns to, so they stand for the instruction before them. */
static profile_location in_method(stack_selection *work, uint32_t function, const code_range *code,
                                  uint64_t address)
{
    profile_store *store = work->store;
    il_compilation compilation = {code->process, code->method_id, code->version};
    uint32_t il_offset =
        il_maps_find(&store->il_maps, compilation, address - code->first - (address > code->first));
    if (il_offset == IL_OFFSET_UNKNOWN)
        return in_function(function);
    const named_method *method = bp_intern_key(&store->names.methods, code->method, NULL);
    const named_module *module = &store->names.modules.items[method->module];
    il_place place = {module->path ? module->path : "", module->debug_id, method->token, il_offset};
    return dotnet_sources_locate(&store->sources, work->result, function, place);
}

static profile_location place_of(stack_selection *work, const code_spot *spot)
{
    const profile_store *store = work->store;
    if (spot->code == CODE_OF_HOST)
        return in_function(
            add_stand_in(work, "[runtime]", "[runtime]", "[host]", PROFILE_FUNCTION_NATIVE));
    const code_range *code = code_at(store, spot);
    if (!code && work->unresolved == PROFILE_NONE)
        work->unresolved = add_stand_in(work, "", "?", "?", PROFILE_FUNCTION_UNRESOLVED);
    if (!code)
        return in_function(work->unresolved);
    const traced_process *process = store->table.processes.items[code->process];
    const described_function *described =
        descriptions_find(&store->descriptions, process, code->method_id);
    if (!described)
        return in_method(work, naming_function(work->naming, code->method, process->is_ours), code,
                         spot->address);
    const profile_function *function = &work->result->functions.items[described->function];
    uint64_t offset = spot->address - described->address;
    if (function->kind != PROFILE_FUNCTION_CODE || offset >= function->code_size)
        return in_function(described->function);
    return (profile_location){described->function, (uint32_t)offset,
                              profile_function_line_at(function, (uint32_t)offset)};
}

__attribute__((noinline)) static uint32_t find_location(stack_selection *work, uint32_t spot)
{
    profile_location place = place_of(work, &work->store->rows.code.spots.items[spot]);
    uint64_t *index =
        bp_map_insert(&work->locations, (uint64_t)place.function << 32 | place.offset);
    if (work->locations.count > work->result->locations.count) {
        *index = work->result->locations.count;
        *bp_array_push(&work->result->locations) = place;
    }
    return work->spot_locations.items[spot] = (uint32_t)*index;
}

/* ---- Lists of frames ---- */

static bool selects_function(stack_selection *work, uint32_t function)
{
    while (work->matches.count <= function) {
        profile_function *next = &work->result->functions.items[work->matches.count];
        dotnet_sources_describe_one(&work->store->sources, work->result, next);
        bool matches = profile_function_matches(work->result, next, work->function_glob);
        *bp_array_push(&work->matches) = matches;
    }
    return work->matches.items[function];
}

static const profile_function *function_at(const profile *source, uint32_t location)
{
    return &source->functions.items[source->locations.items[location].function];
}

static frame_list describe_list(stack_selection *work, const profile_indexes *locations)
{
    frame_list list = {.first_row = PROFILE_NONE, .selected = !work->function_glob};
    bool asks = work->function_glob || work->unresolved != PROFILE_NONE;
    for (size_t level = 0; asks && level < locations->count; level++) {
        uint32_t function = work->result->locations.items[locations->items[level]].function;
        list.selected = list.selected || selects_function(work, function);
        list.unresolved |= function == work->unresolved;
    }
    list.marked_cut =
        locations->count > 0 &&
        strcmp(function_at(work->result, locations->items[locations->count - 1])->name,
               MISSING_FRAMES_NAME) == 0;
    return list;
}

static uint32_t list_of(stack_selection *work, uint32_t path)
{
    if (work->path_lists.items[path] != PROFILE_NONE)
        return work->path_lists.items[path];
    bp_cursor spots = rows_spots_of(&work->store->rows, path);
    profile_indexes *locations = &work->scratch;
    size_t depth = 0;
    for (bool has_room = bp_array_reserve(locations, spots.left); has_room && spots.left > 0;) {
        uint32_t spot = (uint32_t)bp_cursor_varint(&spots);
        uint32_t known = work->spot_locations.items[spot];
        locations->items[depth++] = known != PROFILE_NONE ? known : find_location(work, spot);
    }
    locations->count = depth;
    bool added = false;
    uint32_t list =
        bp_intern_add(&work->list_keys, locations->items, depth * sizeof *locations->items, &added);
    if (added)
        *bp_array_push(&work->lists) = describe_list(work, locations);
    return work->path_lists.items[path] = list;
}

/* ---- Stacks ---- */

static void chain_rows(stack_selection *work, profile_indexes *links)
{
    const row_table *table = &work->store->rows;
    profile_indexes_reset(&work->spot_locations, table->code.spots.count);
    profile_indexes_reset(&work->path_lists, table->paths.count);
    profile_indexes_reset(links, table->rows.count);
    for (uint32_t index = 0; index < links->count; index++) {
        const stack_row *row = &work->rows[index];
        if ((row->samples == 0 && row->value == 0) ||
            work->store->scope.threads.items[rows_lane_at(table, row->lane).thread] == PROFILE_NONE)
            continue;
        uint32_t number = list_of(work, row->path);
        frame_list *list = &work->lists.items[number];
        if (list->selected) {
            links->items[index] = list->first_row;
            list->first_row = index;
        }
    }
    bp_array_fini(&work->path_lists);
}

/* The runtime's own frames for throwing or locking say nothing of who did it. */
static void drop_machinery(const profile *source, const char *const *globs, profile_stack *stack)
{
    for (const char *const *glob = globs; glob && *glob && stack->depth > 1; glob++) {
        if (!bp_glob_matches(*glob, function_at(source, stack->locations[0])->name))
            continue;
        stack->locations++;
        stack->depth--;
        glob = globs - 1;
    }
}

static profile_stack empty_stack(const stack_selection *work, uint32_t list, row_lane lane)
{
    const profile_store *store = work->store;
    size_t size = 0;
    profile_stack stack = {.locations = bp_intern_key(&work->list_keys, list, &size),
                           .thread = store->scope.threads.items[lane.thread],
                           .waiting = lane.waiting,
                           .tag = lane.tag};
    stack.depth = (uint32_t)(size / sizeof *stack.locations);
    stack.cut = work->lists.items[list].marked_cut ||
                (stack.depth == DOTNET_MAX_STACK_DEPTH && !store->facts.machine_wide &&
                 !store->table.threads.items[lane.thread].process->is_ours);
    drop_machinery(work->result, measure_table[lane.measure].machinery, &stack);
    return stack;
}

/* The latest stack of a lane, and the list that it was for. */
typedef struct {
    uint32_t list_end; /* one more than the list */
    uint32_t stack;
} lane_stack;

/* Adds up a list's rows by lane, and replaces each row's link with its stack. */
static void add_list_stacks(stack_selection *work, uint32_t list, profile_indexes *links,
                            lane_stack *latest)
{
    profile *result = work->result;
    for (uint32_t index = work->lists.items[list].first_row, next = 0; index != PROFILE_NONE;
         index = next) {
        const stack_row *row = &work->rows[index];
        row_lane lane = rows_lane_at(&work->store->rows, row->lane);
        profile_measure *measure = &result->measures[lane.measure];
        if (latest[row->lane].list_end != list + 1) {
            latest[row->lane] = (lane_stack){list + 1, (uint32_t)measure->stacks.count};
            *bp_array_push(&measure->stacks) = empty_stack(work, list, lane);
        }
        profile_stack *stack = &measure->stacks.items[latest[row->lane].stack];
        stack->samples += row->samples;
        stack->value += row->value;
        profile_sum_merge(
            &measure->sum,
            &(profile_sum){row->samples, {row->value}, lane.waiting ? row->value : 0});
        if (lane.measure == MEASURE_TIME) {
            result->cut_stack_samples += stack->cut ? row->samples : 0;
            result->unresolved_samples += work->lists.items[list].unresolved ? row->samples : 0;
        }
        next = links->items[index];
        links->items[index] = latest[row->lane].stack;
    }
}

static void add_tags(const bp_intern *tags, profile *result)
{
    for (uint32_t tag = 0; tags->count > 0 && tag <= tags->count; tag++) {
        size_t size = 0;
        const void *text = tag > 0 ? bp_intern_key(tags, tag - 1, &size) : "";
        *bp_array_push(&result->tags) = catalog_text(text, size);
    }
}

/* ---- Values ---- */

bool stacks_has_entry(const profile_store *store, const row_entry *entry)
{
    const query_scope *scope = &store->scope;
    if (entry->time_ns >= scope->until_ns || !scope_has_task(scope, entry->task))
        return false;
    return entry->time_ns >= scope->from_ns ||
           measure_table[rows_lane_at(&store->rows, store->rows.rows.items[entry->row].lane)
                             .measure]
               .is_level;
}

static void add_entry(void *user, const row_entry *entry)
{
    stack_selection *work = user;
    if (stacks_has_entry(work->store, entry))
        row_apply(&work->rows[entry->row], entry);
}

static void take_entry_back(void *user, const row_entry *entry)
{
    row_entry opposite = *entry;
    opposite.takes_back = true;
    add_entry(user, &opposite);
}

static bool add_up_history(stack_selection *work)
{
    const row_table *table = &work->store->rows;
    work->rows = bp_allocate(NULL, table->rows.count * sizeof *work->rows);
    for (size_t index = 0; index < table->rows.count; index++)
        work->rows[index] =
            (stack_row){table->rows.items[index].path, table->rows.items[index].lane, 0, 0};
    return rows_replay(table, &(replay_position){0}, add_entry, work);
}

static void finish(stack_selection *work)
{
    work->result->stack_storage = work->list_keys.bytes;
    work->list_keys.bytes = NULL;
    bp_intern_fini(&work->list_keys);
    bp_map_fini(&work->locations);
    bp_array_fini(&work->spot_locations);
    bp_array_fini(&work->matches);
    bp_array_fini(&work->lists);
    bp_array_fini(&work->scratch);
    if (work->store->scope.needs_history)
        bp_free(NULL, work->rows);
}

bool stacks_select(profile_store *store, method_naming *naming, const char *function_glob)
{
    stack_selection work = {store,
                            naming,
                            function_glob,
                            naming->target->content,
                            store->rows.rows.items,
                            .unresolved = PROFILE_NONE};
    bool whole = !store->scope.needs_history || add_up_history(&work);
    timeline_visit_open(&store->timeline, add_entry, &work);
    chain_rows(&work, &store->row_stacks);
    lane_stack *latest = bp_allocate(NULL, store->rows.lanes.count * sizeof *latest);
    for (uint32_t list = 0; list < work.lists.count; list++)
        add_list_stacks(&work, list, &store->row_stacks, latest);
    bp_free(NULL, latest);
    timeline_visit_open(&store->timeline, take_entry_back, &work);
    add_tags(&store->rows.tags, work.result);
    finish(&work);
    return whole;
}
