/* Metadata: the definitions of event types. */
#include "base/text.h"
#include "schema/nettrace_reader_state.h"

enum {
    OPTION_OPCODE = 1,
    OPTION_KEYWORDS = 3,
    OPTION_TEMPLATE,
    OPTION_DESCRIPTION,
    OPTION_PAIR,
    OPTION_PROVIDER_GUID,
    OPTION_LEVEL,
    OPTION_VERSION
};

typedef struct {
    bp_reader_type type;
    bp_buffer texts; /* the provider, the name and each field's name, each with its NUL */
    BP_ARRAY(bp_reader_field) fields;
    bp_buffer definition;
} owned_type;

static size_t bytes_of(const owned_type *owned)
{
    return sizeof *owned + owned->texts.capacity + owned->definition.capacity +
           owned->fields.capacity * sizeof *owned->fields.items;
}

static void destroy_type(owned_type *owned)
{
    if (!owned)
        return;
    bp_buffer_fini(&owned->texts);
    bp_buffer_fini(&owned->definition);
    bp_array_fini(&owned->fields);
    bp_free(NULL, owned);
}

void bp_reader_forget_types(bp_reader *reader)
{
    const bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&reader->types, &position));)
        destroy_type(bp_map_entry_pointer(entry));
    bp_map_fini(&reader->types);
    reader->type_bytes = 0;
}

static void keep_utf16(owned_type *owned, bp_cursor *cursor)
{
    bp_utf16_read(cursor, &owned->texts);
    bp_buffer_put_u8(&owned->texts, 0);
}

static void keep_utf8(owned_type *owned, bp_cursor *cursor)
{
    bp_cursor text = bp_reader_take_string(cursor);
    bp_utf8_put_repaired(&owned->texts, text.next, text.left);
    bp_buffer_put_u8(&owned->texts, 0);
}

static void parse_record(owned_type *owned, bp_cursor *record)
{
    owned->type.id = bp_cursor_u32(record);
    keep_utf16(owned, record);
    owned->type.event_id = bp_cursor_u32(record);
    keep_utf16(owned, record);
    owned->type.keywords = bp_cursor_u64(record);
    owned->type.version = bp_cursor_u32(record);
    owned->type.level = bp_cursor_u32(record);
}

static void parse_options(bp_reader_type *type, bp_cursor options)
{
    while (options.left > 0) {
        uint8_t kind = bp_cursor_u8(&options);
        if (kind == OPTION_KEYWORDS)
            type->keywords = bp_cursor_u64(&options);
        else if (kind == OPTION_LEVEL)
            type->level = bp_cursor_u8(&options);
        else if (kind == OPTION_VERSION)
            type->version = bp_cursor_u8(&options);
        else if (kind == OPTION_OPCODE || kind == OPTION_PROVIDER_GUID)
            bp_cursor_take(&options, kind == OPTION_OPCODE ? 1 : 16);
        else if (kind >= OPTION_TEMPLATE && kind <= OPTION_PAIR)
            bp_reader_take_string(&options);
        else
            return; /* its size is unknown, so nothing after it can be read */
        if (kind == OPTION_PAIR)
            bp_reader_take_string(&options);
    }
}

static void parse_row(owned_type *owned, bp_cursor *row)
{
    owned->type.id = (uint32_t)bp_cursor_varint(row);
    keep_utf8(owned, row);
    owned->type.event_id = (uint32_t)bp_cursor_varint(row);
    keep_utf8(owned, row);
    for (uint16_t count = bp_cursor_u16(row); count > 0 && !row->failed; count--) {
        bp_cursor description = bp_cursor_slice(row, bp_cursor_u16(row));
        keep_utf8(owned, &description);
        bp_reader_field *field = bp_array_push(&owned->fields);
        if (field)
            field->code = bp_cursor_u8(&description);
        else
            owned->texts.failed = true;
    }
    if (row->left > 0)
        parse_options(&owned->type, bp_cursor_slice(row, bp_cursor_u16(row)));
}

static void point_at_texts(owned_type *owned)
{
    const char *text = (const char *)owned->texts.bytes;
    owned->type.provider = text;
    owned->type.name = text += strlen(text) + 1;
    for (size_t index = 0; index < owned->fields.count; index++)
        owned->fields.items[index].name = text += strlen(text) + 1;
    owned->type.fields = owned->fields.items;
    owned->type.field_count = owned->fields.count;
    owned->type.definition = bp_cursor_over(owned->definition.bytes, owned->definition.size);
}

static int enter_type(bp_reader *reader, owned_type *owned, bp_cursor definition)
{
    bp_buffer_put(&owned->definition, definition.next, definition.left);
    if (reader->header.version == 6)
        parse_row(owned, &definition);
    else
        parse_record(owned, &definition);
    if (definition.failed)
        return bp_reader_damaged(reader, "the definition of an event type is cut short");
    if (reader->type_bytes + bytes_of(owned) > BP_READER_MAX_TYPE_BYTES)
        return bp_reader_fail(reader, -E2BIG, "event types exceed the limit of 32 MiB");
    owned_type *replaced = bp_map_find_pointer(&reader->types, owned->type.id);
    if (owned->texts.failed || owned->definition.failed ||
        !bp_map_put_pointer(&reader->types, owned->type.id, owned))
        return bp_reader_out_of_memory(reader);
    point_at_texts(owned);
    reader->type_bytes += bytes_of(owned) - (replaced ? bytes_of(replaced) : 0);
    destroy_type(replaced);
    return 0;
}

int bp_reader_define_type(bp_reader *reader, bp_cursor definition)
{
    owned_type *owned = bp_allocate(NULL, sizeof *owned);
    int status = owned ? enter_type(reader, owned, definition) : bp_reader_out_of_memory(reader);
    if (status < 0 || !owned) {
        destroy_type(owned);
        return status;
    }
    return reader->handlers.on_type ? reader->handlers.on_type(reader->handlers.user, &owned->type)
                                    : 0;
}

int bp_reader_read_type_rows(bp_reader *reader, bp_cursor body)
{
    bp_cursor_take(&body, bp_cursor_u16(&body));
    int status = 0;
    while (status == 0 && body.left > 0) {
        reader->record = body.next;
        bp_cursor row = bp_cursor_slice(&body, bp_cursor_u16(&body));
        if (!body.failed)
            status = bp_reader_define_type(reader, row);
    }
    return body.failed ? bp_reader_damaged(reader, "an event type overruns its block") : status;
}
