/* Source text or bytecode, through naming and block analysis. Nothing is run. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include <blockpipe/lua.h>

#include "common/names.h"
#include "common/schema.h"

#define MAX_ALLOCATION_BYTES (1 << 20) /* Lua believes the sizes in a binary chunk */

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

typedef struct {
    const uint8_t *bytes;
    size_t size;
} input;

static void *allocate(void *user, void *memory, size_t old_size, size_t size)
{
    (void)user;
    (void)old_size;
    if (size > 0)
        return size <= MAX_ALLOCATION_BYTES ? realloc(memory, size) : NULL;
    free(memory);
    return NULL;
}

static void *refuse(void *user, void *memory, size_t size)
{
    (void)user;
    (void)memory;
    (void)size;
    return NULL;
}

static const char *read_all(lua_State *L, void *user, size_t *size)
{
    input *rest = user;
    (void)L;
    *size = rest->size;
    rest->size = 0;
    return (const char *)rest->bytes;
}

static bool analyse(void *user, const bplua_named_function *function)
{
    bplua_schema schema;
    (void)user;
    assert(function->name[0] && strlen(function->name) < BPLUA_NAME_SIZE);
    bplua_code_hash(function->prototype);
    bplua_schema_init(&schema, function->prototype);
    for (size_t index = 0; index < schema.block_count; index++) {
        assert(schema.blocks[index].offset < (uint32_t)function->prototype->code_size);
        assert(index == 0 || schema.blocks[index - 1].offset < schema.blocks[index].offset);
    }
    for (size_t index = 1; index < schema.line_count; index++)
        assert(schema.lines[index - 1].offset < schema.lines[index].offset);
    bplua_schema_fini(&schema);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* With no provider, a load does not go and read the file that a chunk names as its source. */
    bp_lua_start(&(bp_provider_options){.size = sizeof(bp_provider_options), .reallocate = refuse});
    lua_State *L = lua_newstate(allocate, NULL);
    if (lua_load(L, read_all, &(input){bytes, size}, "=input", NULL) == LUA_OK)
        bplua_name_functions(bplua_prototype_at(L, -1), analyse, NULL);
    lua_close(L);
    return 0;
}
