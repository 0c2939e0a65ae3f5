#include "schema/dotnet_pgo_companions.h"

#include <errno.h>

#include "base/text.h"

#define ONLY_DOMAIN_ID 1

static bp_cursor take_ids(bp_cursor *cursor, uint32_t count)
{
    if (count > cursor->left / sizeof(uint64_t))
        bp_cursor_fail(cursor);
    return bp_cursor_slice(cursor, cursor->failed ? 0 : count * sizeof(uint64_t));
}

static uint32_t id_count(bp_cursor ids)
{
    return (uint32_t)(ids.left / sizeof(uint64_t));
}

uint32_t bp_pgo_types_begin(bp_cursor *payload)
{
    uint32_t count = bp_cursor_u32(payload);
    bp_cursor_u16(payload); /* the runtime's instance */
    return payload->failed ? 0 : count;
}

int bp_pgo_type_read(bp_cursor *payload, bp_pgo_type *type, bp_buffer *name)
{
    type->id = bp_cursor_u64(payload);
    type->module_id = bp_cursor_u64(payload);
    type->token = bp_cursor_u32(payload);
    bp_cursor_u32(payload); /* flags */
    type->element_type = bp_cursor_u8(payload);
    bp_utf16_read(payload, name);
    type->arguments = take_ids(payload, bp_cursor_u32(payload));
    return payload->failed ? -EBADMSG : 0;
}

void bp_pgo_type_encode(bp_buffer *payload, const bp_pgo_type *type, const char *name)
{
    bp_buffer_put_u32(payload, 1);
    bp_buffer_put_u16(payload, 0);
    bp_buffer_put_u64(payload, type->id);
    bp_buffer_put_u64(payload, type->module_id);
    bp_buffer_put_u32(payload, type->token);
    bp_buffer_put_u32(payload, 0);
    bp_buffer_put_u8(payload, type->element_type);
    bp_utf16_put(payload, name);
    bp_buffer_put_u32(payload, id_count(type->arguments));
    bp_buffer_put(payload, type->arguments.next, type->arguments.left);
}

int bp_pgo_method_details_decode(const void *payload, size_t size, bp_pgo_method_details *details)
{
    bp_cursor cursor = bp_cursor_over(payload, size);
    details->method_id = bp_cursor_u64(&cursor);
    details->owner_id = bp_cursor_u64(&cursor);
    details->token = bp_cursor_u32(&cursor);
    uint32_t argument_count = bp_cursor_u32(&cursor);
    details->loader_module_id = bp_cursor_u64(&cursor);
    details->arguments = take_ids(&cursor, argument_count);
    return cursor.failed ? -EBADMSG : 0;
}

void bp_pgo_method_details_encode(bp_buffer *payload, const bp_pgo_method_details *details)
{
    bp_buffer_put_u64(payload, details->method_id);
    bp_buffer_put_u64(payload, details->owner_id);
    bp_buffer_put_u32(payload, details->token);
    bp_buffer_put_u32(payload, id_count(details->arguments));
    bp_buffer_put_u64(payload, details->loader_module_id);
    bp_buffer_put(payload, details->arguments.next, details->arguments.left);
}

void bp_pgo_jitting_started_encode(bp_buffer *payload, const bp_pgo_method *method,
                                   uint32_t code_size)
{
    bp_buffer_put_u64(payload, method->method_id);
    bp_buffer_put_u64(payload, method->module_id);
    bp_buffer_put_u32(payload, method->token);
    bp_buffer_put_u32(payload, code_size);
    bp_utf16_put(payload, method->type_name);
    bp_utf16_put(payload, method->name);
    bp_utf16_put(payload, method->signature);
    bp_buffer_put_u16(payload, 0);
}

void bp_pgo_assembly_load_encode(bp_buffer *payload, uint64_t assembly_id, const char *full_name)
{
    bp_buffer_put_u64(payload, assembly_id);
    bp_buffer_put_u64(payload, ONLY_DOMAIN_ID);
    bp_buffer_put_u64(payload, 0); /* the binding */
    bp_buffer_put_u32(payload, 0); /* flags */
    bp_utf16_put(payload, full_name);
    bp_buffer_put_u16(payload, 0);
}
