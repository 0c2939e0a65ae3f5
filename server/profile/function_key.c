#include "server/profile/function_key.h"

#include "base/hash.h"

void function_key_put(bp_buffer *key, const profile_function *function, unsigned parts)
{
    bp_buffer_put_u8(key, (uint8_t)function->kind);
    if (parts & KEY_NAME)
        bp_buffer_put(key, function->name, strlen(function->name) + 1);
    if (parts & KEY_LINE)
        bp_buffer_put_varint(key, function->line);
    if (parts & KEY_POSITION)
        bp_buffer_put_varint(key, function->position);
    if (parts & KEY_TOKEN)
        bp_buffer_put_varint(key, function->token);
    if (parts & (KEY_HASH | KEY_CODE))
        bp_buffer_put_u64(key, function->code_hash);
    if ((parts & KEY_BLOCKS) || ((parts & KEY_CODE) && function->code_hash == 0)) {
        bp_buffer_put_varint(key, function->blocks.count);
        uint64_t offsets = 0;
        for (size_t index = 0; index < function->blocks.count; index++)
            offsets = bp_hash_number(offsets + function->blocks.items[index].offset + 1);
        bp_buffer_put_u64(key, offsets);
    }
    if (parts & KEY_FLOW)
        bp_buffer_put_u64(
            key, bp_hash_bytes(function->flow.items, function->flow.count * sizeof(profile_way)));
}

void function_keys_fini(function_keys *keys)
{
    bp_intern_fini(&keys->numbers);
    bp_buffer_fini(&keys->scratch);
}

static const bp_buffer *make_key(function_keys *keys, const char *path,
                                 const profile_function *function, unsigned parts)
{
    bp_buffer_clear(&keys->scratch);
    bp_buffer_put(&keys->scratch, path, strlen(path) + 1);
    function_key_put(&keys->scratch, function, parts);
    return &keys->scratch;
}

uint32_t function_keys_add(function_keys *keys, const char *path, const profile_function *function,
                           unsigned parts)
{
    const bp_buffer *key = make_key(keys, path, function, parts);
    return bp_intern_add(&keys->numbers, key->bytes, key->size, NULL);
}

uint32_t function_keys_find(function_keys *keys, const char *path, const profile_function *function,
                            unsigned parts)
{
    const bp_buffer *key = make_key(keys, path, function, parts);
    return bp_intern_find(&keys->numbers, key->bytes, key->size);
}
