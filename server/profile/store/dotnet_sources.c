#include "server/profile/store/dotnet_sources.h"

#include "base/hash.h"
#include "base/intern.h"
#include "server/clr/short_name.h"
#include "server/clr/symbols.h"
#include "server/support/format.h"
#include "server/support/source.h"

#define GENERATED_TYPE "dynamicClass."

void dotnet_sources_fini(dotnet_sources *sources)
{
    const bp_map_entry *entry;
    for (size_t position = 0; (entry = bp_map_next(&sources->symbols, &position));)
        clr_symbols_destroy(bp_map_entry_pointer(entry));
    bp_map_fini(&sources->symbols);
}

/* ---- Lines ---- */

static clr_symbols *read_symbols(const char *recorded_path, const uint8_t *debug_id)
{
    bp_cursor file = source_view_file(&(source_paths){0}, recorded_path);
    clr_symbols *symbols = file.left > 0 ? clr_symbols_create(file, debug_id) : NULL;
    source_release_view(file);
    return symbols;
}

/* From the PDB beside the assembly, or else from one inside it. */
static const clr_symbols *symbols_of(dotnet_sources *sources, const char *path,
                                     const uint8_t *debug_id)
{
    uint64_t key = bp_hash_bytes(debug_id, sizeof((profile_module){0}.debug_id));
    const char *suffix = strrchr(path, '.');
    if (!suffix || !profile_is_debug_id(debug_id))
        return NULL;
    if (bp_map_find(&sources->symbols, key))
        return bp_map_find_pointer(&sources->symbols, key);
    char *beside = format_text("%.*s.pdb", (int)(suffix - path), path);
    clr_symbols *symbols = read_symbols(beside, debug_id);
    bp_free(NULL, beside);
    if (!symbols)
        symbols = read_symbols(path, debug_id);
    bp_map_put_pointer(&sources->symbols, key, symbols);
    return symbols;
}

static void take_points(profile_function *function, const clr_sequence_points *points)
{
    uint32_t first_line = UINT32_MAX;
    for (const clr_sequence_point *point = points->items; point < points->items + points->count;
         point++) {
        *bp_array_push(&function->lines) = (profile_line){point->offset, point->line};
        first_line = point->line > 0 && point->line < first_line ? point->line : first_line;
        if (point->offset >= function->code_size)
            function->code_size = point->offset + 1;
    }
    function->line = first_line;
    for (size_t index = 0; index < function->blocks.count; index++) {
        profile_block *block = &function->blocks.items[index];
        block->line = profile_function_line_at(function, block->offset);
    }
}

/* A host's own description has a code hash, and all the lines that there are. */
static void add_lines(dotnet_sources *sources, const profile *target, profile_function *function)
{
    if (function->token == 0 || function->code_hash != 0 || function->lines.count > 0 ||
        function->source_path)
        return;
    const profile_module *module = &target->modules.items[function->module];
    const clr_symbols *symbols = symbols_of(sources, module->path, module->debug_id);
    clr_sequence_points points = {0};
    bp_buffer path = {0};
    if (symbols && clr_symbols_read_method(symbols, function->token, &points, &path)) {
        function->source_path = bp_buffer_take_text(&path);
        take_points(function, &points);
    }
    bp_buffer_fini(&path);
    bp_array_fini(&points);
}

/* Code that the compiler hid belongs to the line before it. */
static uint32_t line_of(dotnet_sources *sources, il_place place)
{
    const clr_symbols *symbols = symbols_of(sources, place.module_path, place.debug_id);
    clr_sequence_points points = {0};
    bp_buffer path = {0};
    uint32_t line = 0;
    if (symbols && clr_symbols_read_method(symbols, place.token, &points, &path))
        for (size_t index = 0; index < points.count && points.items[index].offset <= place.offset;
             index++)
            line = points.items[index].line ? points.items[index].line : line;
    bp_buffer_fini(&path);
    bp_array_fini(&points);
    return line;
}

profile_location dotnet_sources_locate(dotnet_sources *sources, profile *target, uint32_t function,
                                       il_place place)
{
    profile_function *method = &target->functions.items[function];
    uint32_t line = line_of(sources, place);
    add_lines(sources, target, method);
    for (size_t index = 0; line > 0 && index < method->lines.count; index++)
        if (method->lines.items[index].line == line)
            return (profile_location){function, method->lines.items[index].offset, line};
    return (profile_location){function, PROFILE_NONE, 0};
}

/* ---- Names ---- */

static bool is_method(const profile_function *function)
{
    return function->token != 0 ||
           strncmp(function->name, GENERATED_TYPE, strlen(GENERATED_TYPE)) == 0;
}

/* Names the functions at that detail, and leaves in the list those that it does not tell apart. */
static void name_methods(profile *target, profile_indexes *unsettled, clr_name_detail detail)
{
    bp_intern names = {0};
    BP_ARRAY(const char *) owners = {0}; /* the full name for each of those; NULL for several */
    profile_indexes numbers = {0};
    for (size_t index = 0; index < unsettled->count; index++) {
        profile_function *function = &target->functions.items[unsettled->items[index]];
        bp_buffer name = {0};
        clr_put_short_name(&name, function->name, detail);
        uint32_t number = bp_intern_add(&names, bp_buffer_text(&name), name.size, NULL);
        if (number >= owners.count)
            *bp_array_push(&owners) = function->name;
        else if (owners.items[number] && strcmp(owners.items[number], function->name) != 0)
            owners.items[number] = NULL;
        *bp_array_push(&numbers) = number;
        bp_free(NULL, function->short_name);
        function->short_name = bp_buffer_take_text(&name);
    }
    unsettled->count = 0;
    for (size_t index = 0; index < numbers.count; index++)
        if (!owners.items[numbers.items[index]])
            unsettled->items[unsettled->count++] = unsettled->items[index];
    bp_array_fini(&numbers);
    bp_array_fini(&owners);
    bp_intern_fini(&names);
}

void dotnet_sources_describe_one(dotnet_sources *sources, profile *target,
                                 profile_function *function)
{
    if (!is_method(function) || function->short_name)
        return;
    add_lines(sources, target, function);
    bp_buffer name = {0};
    clr_put_short_name(&name, function->name, CLR_NAME_BRIEF);
    function->short_name = bp_buffer_take_text(&name);
}

void dotnet_sources_describe(dotnet_sources *sources, profile *target)
{
    profile_indexes unsettled = {0};
    for (uint32_t index = 0; index < target->functions.count; index++) {
        if (!is_method(&target->functions.items[index]))
            continue;
        add_lines(sources, target, &target->functions.items[index]);
        *bp_array_push(&unsettled) = index;
    }
    for (clr_name_detail detail = CLR_NAME_BRIEF; detail <= CLR_NAME_WITH_NAMESPACE; detail++)
        name_methods(target, &unsettled, detail);
    bp_array_fini(&unsettled);
}
