#include "server/profile/store/frames.h"

#include "base/text.h"
#include "server/profile/missing_frames.h"

#define DOTNET_MAX_STACK_DEPTH 100
#define KERNEL_PID 0

void frames_init(frame_finder *finder, profile_store *store, method_naming *naming,
                 const char *function_glob)
{
    *finder = (frame_finder){store, naming, function_glob, naming->target->content,
                             .unresolved = PROFILE_NONE};
    profile_indexes_reset(&finder->spot_locations, store->rows.code.spots.count);
}

void frames_fini(frame_finder *finder)
{
    bp_map_fini(&finder->locations);
    bp_array_fini(&finder->spot_locations);
    bp_array_fini(&finder->located);
    bp_array_fini(&finder->matches);
    bp_array_fini(&finder->scratch);
}

/* ---- Locations ---- */

static uint32_t add_stand_in(frame_finder *finder, const char *path, const char *module,
                             const char *name, profile_function_kind kind)
{
    profile_module owner = {.path = (char *)path, .name = (char *)module};
    *bp_array_push(&finder->result->functions) =
        (profile_function){.module = catalog_add_module(finder->naming->target, &owner),
                           .name = bp_copy_string(NULL, name),
                           .kind = kind};
    return (uint32_t)finder->result->functions.count - 1;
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

static profile_location in_no_function(frame_finder *finder)
{
    if (finder->unresolved == PROFILE_NONE)
        finder->unresolved = add_stand_in(finder, "", "?", "?", PROFILE_FUNCTION_UNRESOLVED);
    return in_function(finder->unresolved);
}

/* Most addresses are where a call returns to, so they stand for the instruction before them. */
static profile_location in_method(frame_finder *finder, uint32_t function, const code_range *code,
                                  uint64_t address)
{
    profile_store *store = finder->store;
    il_compilation compilation = {code->process, code->method_id, code->version};
    uint32_t il_offset =
        il_maps_find(&store->il_maps, compilation, address - code->first - (address > code->first));
    if (il_offset == IL_OFFSET_UNKNOWN)
        return in_function(function);
    const named_method *method = bp_intern_key(&store->names.methods, code->method, NULL);
    const named_module *module = &store->names.modules.items[method->module];
    il_place place = {module->path ? module->path : "", module->debug_id, method->token, il_offset};
    return dotnet_sources_locate(&store->sources, finder->result, function, place);
}

static profile_location place_of(frame_finder *finder, const code_spot *spot)
{
    const profile_store *store = finder->store;
    if (spot->code == CODE_OF_HOST)
        return in_function(
            add_stand_in(finder, "[runtime]", "[runtime]", "[host]", PROFILE_FUNCTION_NATIVE));
    const code_range *code = code_at(store, spot);
    if (!code)
        return in_no_function(finder);
    const traced_process *process = store->table.processes.items[code->process];
    const described_function *described =
        descriptions_find(&store->descriptions, process, code->method_id);
    if (!described && code->method == PROFILE_NONE) /* it was forgotten */
        return store->descriptions.unloaded != PROFILE_NONE
                   ? in_function(store->descriptions.unloaded)
                   : in_no_function(finder);
    if (!described)
        return in_method(finder, naming_function(finder->naming, code->method, process->is_ours),
                         code, spot->address);
    const profile_function *function = &finder->result->functions.items[described->function];
    uint64_t offset = spot->address - described->address;
    if (function->kind != PROFILE_FUNCTION_CODE || offset >= function->code_size)
        return in_function(described->function);
    return (profile_location){described->function, (uint32_t)offset,
                              profile_function_line_at(function, (uint32_t)offset)};
}

__attribute__((noinline)) uint32_t frames_locate(frame_finder *finder, uint32_t spot)
{
    profile_location place = place_of(finder, &finder->store->rows.code.spots.items[spot]);
    uint64_t *index =
        bp_map_insert(&finder->locations, (uint64_t)place.function << 32 | place.offset);
    if (finder->locations.count > finder->result->locations.count) {
        *index = finder->result->locations.count;
        *bp_array_push(&finder->result->locations) = place;
    }
    *bp_array_push(&finder->located) = spot;
    return finder->spot_locations.items[spot] = (uint32_t)*index;
}

/* ---- Stacks ---- */

static bool selects_function(frame_finder *finder, uint32_t function)
{
    while (finder->matches.count <= function) {
        profile_function *next = &finder->result->functions.items[finder->matches.count];
        dotnet_sources_describe_one(&finder->store->sources, finder->result, next);
        bool matches = profile_function_matches(finder->result, next, finder->function_glob);
        *bp_array_push(&finder->matches) = matches;
    }
    return finder->matches.items[function];
}

static const profile_function *function_at(const profile *source, uint32_t location)
{
    return &source->functions.items[source->locations.items[location].function];
}

bool frames_find(frame_finder *finder, uint32_t path, profile_stack *stack)
{
    path_spots spots = paths_spots(&finder->store->rows.paths, path);
    bp_array_fill_to(&finder->scratch, spots.depth);
    uint32_t *locations = finder->scratch.items;
    const uint32_t *known = finder->spot_locations.items;
    for (uint32_t level = 0; level < spots.depth; level++) {
        uint32_t spot = path_spot(spots, level);
        locations[level] = known[spot] != PROFILE_NONE ? known[spot] : frames_locate(finder, spot);
    }
    stack->locations = locations;
    stack->depth = spots.depth;
    bool selected = !finder->function_glob;
    for (uint32_t level = 0; !selected && level < spots.depth; level++)
        selected =
            selects_function(finder, finder->result->locations.items[locations[level]].function);
    return selected;
}

static bool is_machinery(const char *const *globs, const profile_function *function)
{
    while (*globs && !bp_glob_matches(*globs, function->name))
        globs++;
    return *globs;
}

/* 0 unless the function is a method of one of the types, and the store has that as a tag. */
static uint32_t tag_of_method(const frame_finder *finder, const char *const *types,
                              const char *name)
{
    for (; types && *types; types++)
        if (strncmp(name, *types, strlen(*types)) == 0 && name[strlen(*types)] == '.')
            return bp_intern_find(&finder->store->rows.tags, *types, strlen(*types)) + 1;
    return 0;
}

/* The runtime's own frames for throwing or locking say nothing of who did it. The outermost says
 * which kind of lock was asked for, since one may be made of another. */
static void drop_machinery(const frame_finder *finder, row_lane lane, profile_stack *stack)
{
    const measure_row *measure = &measure_table[lane.measure];
    for (; measure->machinery && stack->depth > 1; stack->locations++, stack->depth--) {
        const profile_function *function = function_at(finder->result, stack->locations[0]);
        if (!is_machinery(measure->machinery, function))
            return;
        uint32_t tag = tag_of_method(finder, measure->frame_tags, function->name);
        stack->tag = tag != 0 && lane.tag == 0 ? tag : stack->tag;
    }
}

void frames_trim(const frame_finder *finder, row_lane lane, profile_stack *stack)
{
    const profile_store *store = finder->store;
    if (stack->depth == 0)
        return;
    const char *outermost = function_at(finder->result, stack->locations[stack->depth - 1])->name;
    stack->cut = (outermost[0] == '[' && strcmp(outermost, MISSING_FRAMES_NAME) == 0) ||
                 (stack->depth == DOTNET_MAX_STACK_DEPTH && !store->facts.machine_wide &&
                  !store->table.threads.items[lane.thread].process->is_ours);
    drop_machinery(finder, lane, stack);
}

bool frames_are_unresolved(const frame_finder *finder, const profile_stack *stack)
{
    for (uint32_t level = 0; finder->unresolved != PROFILE_NONE && level < stack->depth; level++)
        if (finder->result->locations.items[stack->locations[level]].function == finder->unresolved)
            return true;
    return false;
}
