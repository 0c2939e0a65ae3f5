/* Naming and block analysis. The input is Lua source, then a NUL, then edits to what it compiled
 * to: Lua's loader of binary chunks does not survive damage, so the damage is done afterwards. */
#include <assert.h>
#include <string.h>

#include <blockpipe/lua.h>
#include <lauxlib.h>

#include "base/cursor.h"
#include "common/names.h"
#include "common/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The collector reads none of the members that this changes. */
static void apply_edit(const bplua_prototype *prototype, bp_cursor *edits)
{
    uint8_t kind = bp_cursor_u8(edits);
    for (int depth = kind / 4 % 4; depth > 0 && prototype->child_count > 0; depth--)
        prototype = prototype->children[bp_cursor_u8(edits) % prototype->child_count];
    int place = bp_cursor_u16(edits);
    uint32_t value = bp_cursor_u32(edits);
    if (kind % 4 < 2) {
        ((uint32_t *)prototype->code)[place % prototype->code_size] = value;
    } else if (kind % 4 == 2) {
        ((int8_t *)prototype->line_steps)[place % prototype->line_step_count] = (int8_t)value;
    } else if (prototype->local_count > 0) {
        bplua_local *local = (bplua_local *)&prototype->locals[place % prototype->local_count];
        local->first_offset = (int16_t)value;
        local->end_offset = (int16_t)(value >> 16);
    }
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
    bp_cursor input = bp_cursor_over(bytes, size);
    size_t source_size = size > 0 ? strnlen((const char *)bytes, size) : 0;
    bp_cursor_take(&input, source_size + 1);
    bp_lua_start(&(bp_provider_options){
        .size = sizeof(bp_provider_options), .driver = BP_DRIVER_HOST, .no_listener = true});
    lua_State *L = luaL_newstate();
    if (luaL_loadbufferx(L, (const char *)bytes, source_size, "=input", "t") == LUA_OK) {
        while (input.left > 0)
            apply_edit(bplua_prototype_at(L, -1), &input);
        bplua_name_functions(bplua_prototype_at(L, -1), analyse, NULL);
    }
    lua_close(L);
    return 0;
}
