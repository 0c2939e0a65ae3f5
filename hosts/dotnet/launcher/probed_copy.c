#include "hosts/dotnet/launcher/probed_copy.h"

static map_words take_words(bp_cursor *cursor)
{
    bp_cursor part = map_take_part(cursor);
    return (map_words){(const void *)part.next, (uint32_t)(part.left / sizeof(uint32_t))};
}

bool probed_copy_parse(const bp_buffer *bytes, probed_copy *copy)
{
    bp_cursor cursor = bp_cursor_over(bytes->bytes, bytes->size);
    copy->image = map_take_part(&cursor);
    copy->symbols = map_take_part(&cursor);
    bp_cursor map = map_take_part(&cursor);
    copy->type_tokens = take_words(&cursor);
    copy->probe_positions = take_words(&cursor);
    return !cursor.failed && probe_map_parse(map, &copy->map);
}
