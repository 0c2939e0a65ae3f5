#include "hosts/dotnet/common/probe_map.h"

#define DEBUG_ID_BYTES 16
#define WORD_BYTES sizeof(uint32_t)

enum { ELEMENT_STRUCT = 0x11, ELEMENT_CLASS = 0x12 };

bp_cursor map_take_part(bp_cursor *cursor)
{
    uint32_t size = bp_cursor_u32(cursor);
    bp_cursor part = bp_cursor_slice(cursor, size);
    bp_cursor_take(cursor, (0 - size) % WORD_BYTES);
    return part;
}

static const char *take_text(const probe_map *map, bp_cursor *cursor)
{
    uint32_t offset = bp_cursor_u32(cursor);
    if (offset < map->texts.left)
        return (const char *)map->texts.next + offset;
    bp_cursor_fail(cursor);
    return "";
}

static map_words take_list(bp_cursor *cursor)
{
    uint32_t count = bp_cursor_u32(cursor);
    bool fits = count <= cursor->left / WORD_BYTES;
    const void *items = fits ? bp_cursor_take(cursor, count * WORD_BYTES) : NULL;
    if (items)
        return (map_words){items, count};
    bp_cursor_fail(cursor);
    return (map_words){0};
}

static const void *take_items(bp_cursor *cursor, size_t item_size, size_t *count)
{
    map_words words = take_list(cursor);
    *count = words.count * WORD_BYTES / item_size;
    return words.items;
}

static void take_source(const probe_map *map, bp_cursor *functions, bp_function_info *info)
{
    const char *path = take_text(map, functions);
    info->lines = take_items(functions, sizeof(bp_line), &info->line_count);
    info->source_path = path[0] != '\0' ? path : NULL;
    if (!info->source_path)
        info->line_count = 0; /* or the assembly itself would be taken for its source */
    for (size_t i = 0; i < info->line_count && info->line == 0; i++)
        info->line = info->lines[i].line;
}

bool probe_map_next(const probe_map *map, bp_cursor *functions, mapped_function *function)
{
    if (functions->left == 0)
        return false;
    bp_function_info *info = &function->info;
    *info = (bp_function_info){.size = sizeof *info};
    function->copy_token = bp_cursor_u32(functions);
    info->token = bp_cursor_u32(functions);
    info->code_hash = bp_cursor_u64(functions);
    info->code_size = bp_cursor_u32(functions);
    info->position = bp_cursor_u32(functions);
    function->owner =
        (bp_dotnet_type_info){.size = sizeof function->owner, .token = bp_cursor_u32(functions)};
    function->owner.element_type = bp_cursor_u32(functions) ? ELEMENT_STRUCT : ELEMENT_CLASS;
    function->owner.name = take_text(map, functions);
    function->name = take_text(map, functions);
    function->result = take_text(map, functions);
    function->parameters = take_text(map, functions);
    take_source(map, functions, info);
    info->blocks = take_items(functions, sizeof(bp_block), &info->block_count);
    info->edges = take_items(functions, sizeof(bp_edge), &info->edge_count);
    function->sums = take_list(functions);
    function->moves = take_list(functions);
    return !functions->failed;
}

map_words map_take_sum(map_words *sums)
{
    map_words probes = {sums->items + 1, sums->items[0]};
    *sums = (map_words){probes.items + probes.count, sums->count - 1 - probes.count};
    return probes;
}

static bool has_sound_sums(const probe_map *map, const mapped_function *function)
{
    size_t counters_left = 1 + function->info.block_count;
    for (size_t i = 0; i < function->info.edge_count; i++)
        counters_left += function->info.edges[i].kind >= BP_EDGE_ARM_PROBED;
    for (map_words sums = function->sums; sums.count > 0;) {
        if (counters_left-- == 0 || sums.items[0] >= sums.count)
            return false;
        map_words probes = map_take_sum(&sums);
        for (uint32_t i = 0; i < probes.count; i++) {
            if (probes.items[i] >= map->probe_count)
                return false;
        }
    }
    return true;
}

bool map_credits_fit(map_words credits, size_t source_count, size_t target_count)
{
    bool fit = credits.count % 2 == 0;
    for (uint32_t i = 0; fit && i < credits.count; i += 2)
        fit = credits.items[i] < source_count && credits.items[i + 1] < target_count;
    return fit;
}

void map_add_credits(map_words credits, const uint64_t *sources, uint64_t *targets)
{
    for (uint32_t i = 0; i < credits.count; i += 2)
        targets[credits.items[i + 1]] += sources[credits.items[i]];
}

bool probe_map_parse(bp_cursor bytes, probe_map *map)
{
    map->texts = map_take_part(&bytes);
    if (map->texts.left == 0 || map->texts.next[map->texts.left - 1] != '\0')
        return false;
    map->probe_count = bp_cursor_u32(&bytes);
    map->sets_labels = bp_cursor_u32(&bytes) != 0;
    map->original_hash = bp_cursor_u64(&bytes);
    map->debug_id = bp_cursor_take(&bytes, DEBUG_ID_BYTES);
    map->name = take_text(map, &bytes);
    map->credits = take_list(&bytes);
    map->library_credits = take_list(&bytes);
    if (!map_credits_fit(map->credits, map->probe_count, map->probe_count))
        return false;
    map->functions = bytes;
    for (mapped_function function; probe_map_next(map, &bytes, &function);) {
        if (!has_sound_sums(map, &function))
            return false;
    }
    return !bytes.failed;
}

uint32_t map_original_offset(map_words moves, uint32_t offset)
{
    for (uint32_t end = moves.count; end >= 2; end -= 2) {
        if (moves.items[end - 2] <= offset)
            return moves.items[end - 1] + (offset - moves.items[end - 2]);
    }
    return 0;
}
