/* Decides which functions of the runs are the same. Code that has a hash is the same wherever it
 * stands in whichever version of its file. Code without one is the same only within one version. */
#include "server/compare/merge_state.h"
#include "server/profile/function_key.h"

typedef struct {
    merge_state *state;
    bp_buffer key;
} function_finder;

/* Where a function, or one of its aliases, stands. */
typedef struct {
    uint32_t module;
    uint32_t line;
    uint32_t position;
    uint32_t function;
} placement;

static void map_modules(merge_state *state, merge_run *run)
{
    for (size_t index = 0; index < run->source->modules.count; index++) {
        profile_module module = run->source->modules.items[index];
        module.path = source_map_path(&state->request->paths, module.path);
        *bp_array_push(&run->modules) = catalog_add_module(&state->catalog, &module);
        bp_free(NULL, module.path);
    }
}

/* A type comes after its arguments. */
static void map_types(merge_state *state, merge_run *run)
{
    profile_indexes arguments = {0};
    for (size_t index = 0; index < run->source->types.count; index++) {
        profile_type type = run->source->types.items[index];
        if (type.module != PROFILE_NONE)
            type.module = run->modules.items[type.module];
        arguments.count = 0;
        for (size_t argument = 0; argument < type.arguments.count; argument++)
            *bp_array_push(&arguments) = run->types.items[type.arguments.items[argument]];
        type.arguments = arguments;
        *bp_array_push(&run->types) = catalog_add_type(&state->catalog, &type);
    }
    bp_array_fini(&arguments);
}

static void put_code(bp_buffer *key, const profile_function *function, bool named)
{
    bp_buffer_put_u8(key, named);
    function_key_put(key, function, KEY_TOKEN | KEY_HASH | (named ? KEY_NAME : 0));
}

static int compare_placements(const void *left_placement, const void *right_placement)
{
    const placement *left = left_placement;
    const placement *right = right_placement;
    if (left->line != right->line)
        return BP_COMPARE(left->line, right->line);
    if (left->position != right->position)
        return BP_COMPARE(left->position, right->position);
    return BP_COMPARE(left->function, right->function);
}

/* Twins, with one name and equal code, are told apart by how many come before them in their
 * module. Gives that number for each function. */
static uint32_t *rank_twins(const profile *source)
{
    BP_ARRAY(placement) placements = {0};
    for (uint32_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        *bp_array_push(&placements) =
            (placement){function->module, function->line, function->position, index};
        for (size_t alias = 0; alias < function->aliases.count; alias++)
            *bp_array_push(&placements) =
                (placement){function->aliases.items[alias].module,
                            function->aliases.items[alias].line, function->position, index};
    }
    bp_array_sort(&placements, compare_placements);
    uint32_t *ranks = bp_allocate(NULL, (source->functions.count + 1) * sizeof *ranks);
    uint32_t *seen = bp_allocate(NULL, (placements.count + 1) * sizeof *seen);
    bp_intern twins = {0};
    bp_buffer key = {0};
    for (size_t index = 0; index < placements.count; index++) {
        placement place = placements.items[index];
        const profile_function *function = &source->functions.items[place.function];
        bp_buffer_clear(&key);
        bp_buffer_put_u32(&key, place.module);
        put_code(&key, function, true);
        uint32_t rank = seen[bp_intern_add(&twins, key.bytes, key.size, NULL)]++;
        if (place.module == function->module)
            ranks[place.function] = rank;
    }
    bp_buffer_fini(&key);
    bp_intern_fini(&twins);
    bp_free(NULL, seen);
    bp_array_fini(&placements);
    return ranks;
}

static void start_key(function_finder *finder, const profile_function *function, uint32_t module,
                      uint32_t rank, bool named)
{
    const profile_module *file = &finder->state->merged->modules.items[module];
    bp_buffer_clear(&finder->key);
    bp_buffer_put_u32(&finder->key, function->code_hash != 0 ? PROFILE_NONE : module);
    if (function->code_hash != 0) {
        const char *path = file->path[0] ? file->path : file->name;
        bp_buffer_put(&finder->key, path, strlen(path) + 1);
    }
    bp_buffer_put_u32(&finder->key, rank);
    put_code(&finder->key, function, named);
}

/* Lines count from the function's first, so that moving all of it changes nothing. */
static void put_schema(bp_buffer *key, const profile_function *function)
{
    function_key_put(key, function, KEY_BLOCKS);
    for (size_t index = 0; index < function->lines.count; index++) {
        profile_line stretch = function->lines.items[index];
        bp_buffer_put_u32(key, stretch.offset);
        bp_buffer_put_u32(key, stretch.line == 0 ? UINT32_MAX : stretch.line - function->line);
    }
}

/* The merged function with the key, or PROFILE_NONE. */
static uint64_t *function_with_key(const function_finder *finder)
{
    return merge_table_at(&finder->state->functions, finder->key.bytes, finder->key.size,
                          PROFILE_NONE);
}

static void take_flow(profile_function *merged, const profile_function *function)
{
    for (size_t index = 0; index < function->flow.count; index++)
        *bp_array_push(&merged->flow) = function->flow.items[index];
    bp_array_fill_to(&merged->arm_counts, function->arm_counts.count);
}

/* A function whose blocks were not counted has no flow, and goes with any. */
static bool flows_agree(const profile_function *merged, const profile_function *function)
{
    if (merged->counts != PROFILE_COUNTS_BLOCKS || function->counts != PROFILE_COUNTS_BLOCKS)
        return true;
    return merged->flow.count == function->flow.count &&
           (merged->flow.count == 0 || memcmp(merged->flow.items, function->flow.items,
                                              merged->flow.count * sizeof(profile_way)) == 0);
}

uint32_t merge_add_function(merge_state *state, const profile_function *function, uint32_t module)
{
    profile *merged = state->merged;
    bp_array_push(&state->entries);
    profile_function *added = bp_array_push(&merged->functions);
    *added = (profile_function){.module = module,
                                .name = bp_copy_string(NULL, function->name),
                                .kind = function->kind,
                                .line = function->line,
                                .position = function->position,
                                .token = function->token,
                                .code_hash = function->code_hash,
                                .code_size = function->code_size};
    if (function->source_path)
        added->source_path = source_map_path(&state->request->paths, function->source_path);
    for (size_t index = 0; index < function->blocks.count; index++) {
        profile_block block = function->blocks.items[index];
        block.count = 0;
        *bp_array_push(&added->blocks) = block;
    }
    for (size_t index = 0; index < function->lines.count; index++)
        *bp_array_push(&added->lines) = function->lines.items[index];
    take_flow(added, function);
    return (uint32_t)merged->functions.count - 1;
}

static bool has_schema(const profile_function *function)
{
    return function->blocks.count > 0 || function->edges.count > 0;
}

static void add_alias(merge_state *state, uint32_t function, uint32_t module, uint32_t line)
{
    if (module != state->merged->functions.items[function].module)
        catalog_add_alias(&state->catalog, function, (profile_alias){module, line});
}

/* The key in hand is to stand for a function with a schema, if it stands for none yet. */
static void prefer_schema(const function_finder *finder, uint32_t successor)
{
    merge_state *state = finder->state;
    uint64_t *found = function_with_key(finder);
    if (*found != PROFILE_NONE && state->entries.items[*found].has_schema)
        return;
    if (*found != PROFILE_NONE) {
        const profile_function *replaced = &state->merged->functions.items[*found];
        state->entries.items[*found].is_replaced = true;
        add_alias(state, successor, replaced->module, replaced->line);
        for (size_t index = 0; index < replaced->aliases.count; index++)
            add_alias(state, successor, replaced->aliases.items[index].module,
                      replaced->aliases.items[index].line);
        profile_function *function = &state->merged->functions.items[successor];
        function->counts =
            replaced->counts > function->counts ? replaced->counts : function->counts;
    }
    *found = successor;
}

/* A function without a schema joins the first with that code that has one. .NET counts a method by
 * its token, under the name of whichever instantiation ran. */
static uint32_t find_function(function_finder *finder, const profile_function *function,
                              uint32_t module, uint32_t rank)
{
    bool by_token = function->token != 0 && function->code_hash == 0;
    start_key(finder, function, module, rank, !by_token);
    if (has_schema(function))
        put_schema(&finder->key, function);
    else if (by_token && *function_with_key(finder) == PROFILE_NONE)
        start_key(finder, function, module, rank, true);
    uint64_t *found = function_with_key(finder);
    profile_function *known = finder->state->merged->functions.items;
    if (*found != PROFILE_NONE && has_schema(function) && !flows_agree(&known[*found], function)) {
        function_key_put(&finder->key, function, KEY_FLOW);
        found = function_with_key(finder);
    }
    if (*found != PROFILE_NONE && known[*found].flow.count == 0)
        take_flow(&known[*found], function);
    if (*found != PROFILE_NONE)
        return (uint32_t)*found;
    uint32_t added = merge_add_function(finder->state, function, module);
    *found = added;
    finder->state->entries.items[added].has_schema = has_schema(function);
    for (int named = !by_token; has_schema(function) && named <= 1; named++) {
        start_key(finder, function, module, rank, named);
        prefer_schema(finder, added);
    }
    return added;
}

static void map_functions(function_finder *finder, merge_run *run, const uint32_t *ranks,
                          bool with_schemas)
{
    for (size_t index = 0; index < run->source->functions.count; index++) {
        const profile_function *function = &run->source->functions.items[index];
        if (index == run->functions.count)
            *bp_array_push(&run->functions) = PROFILE_NONE;
        if (has_schema(function) != with_schemas || function->kind == PROFILE_FUNCTION_UNRESOLVED)
            continue;
        uint32_t module = run->modules.items[function->module];
        uint32_t merged = find_function(finder, function, module, ranks[index]);
        run->functions.items[index] = merged;
        profile_counts *counts = &finder->state->merged->functions.items[merged].counts;
        *counts = function->counts > *counts ? function->counts : *counts;
        add_alias(finder->state, merged, module, function->line);
        for (size_t alias = 0; alias < function->aliases.count; alias++)
            add_alias(finder->state, merged,
                      run->modules.items[function->aliases.items[alias].module],
                      function->aliases.items[alias].line);
    }
}

void merge_map_functions(merge_state *state, merge_run *run)
{
    function_finder finder = {.state = state};
    uint32_t *ranks = rank_twins(run->source);
    map_modules(state, run);
    map_types(state, run);
    map_functions(&finder, run, ranks, true);
    map_functions(&finder, run, ranks, false);
    bp_free(NULL, ranks);
    bp_buffer_fini(&finder.key);
}
