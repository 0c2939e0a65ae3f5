/* Blocks and names of chunks that were only loaded, damaged ones included. */
#include <blockpipe/lua.h>
#include <lauxlib.h>

#include "common/names.h"
#include "common/schema.h"
#include "support/lua_test.h"

static lua_State *open_state(void)
{
    bp_lua_start(&(bp_provider_options){
        .size = sizeof(bp_provider_options), .driver = BP_DRIVER_HOST, .no_listener = true});
    return luaL_newstate();
}

static const bplua_prototype *load(lua_State *L, const char *source)
{
    ck_assert_int_eq(luaL_loadstring(L, source), LUA_OK);
    return bplua_prototype_at(L, -1);
}

START_TEST(blocks_are_the_reachable_ones)
{
    lua_State *L = open_state();
    const bplua_prototype *function = load(L, "return function(n)\n"
                                              "  while n > 0 do\n"
                                              "    n = n - 1\n"
                                              "  end\n"
                                              "  do return n end\n"
                                              "  n = 5\n"
                                              "end")
                                          ->children[0];
    static const bp_block blocks[] = {
        {0, BP_BLOCK_LOOP_HEAD}, {2, BP_BLOCK_OTHER}, {5, BP_BLOCK_OTHER}};
    static const bp_line lines[] = {{0, 2}, {2, 3}, {5, 5}, {6, 0}};
    bplua_schema schema;
    ck_assert(bplua_schema_init(&schema, function));
    ck_assert_uint_eq(schema.block_count, BP_COUNT_OF(blocks));
    ck_assert_mem_eq(schema.blocks, blocks, sizeof blocks);
    ck_assert_uint_eq(schema.line_count, BP_COUNT_OF(lines));
    ck_assert_mem_eq(schema.lines, lines, sizeof lines);
    bplua_schema_fini(&schema);
    lua_close(L);
}
END_TEST

static uint64_t hash_of_child(lua_State *L, const char *source)
{
    return bplua_code_hash(load(L, source)->children[0]);
}

START_TEST(the_hash_follows_the_code_and_not_its_place)
{
    lua_State *L = open_state();
    uint64_t hash = hash_of_child(L, "return function() return 'a', function() end end");
    ck_assert_uint_eq(
        hash, hash_of_child(L, "\n\nreturn function()\nreturn 'a', function() return 1 end end"));
    ck_assert_uint_ne(hash, hash_of_child(L, "return function() return 'b', function() end end"));
    lua_close(L);
}
END_TEST

static bool check_function(void *user, const bplua_named_function *function)
{
    bplua_schema schema;
    ck_assert(function->name[0] && strlen(function->name) < BPLUA_NAME_SIZE);
    ck_assert(bplua_schema_init(&schema, function->prototype));
    for (size_t index = 1; index < schema.block_count; index++) {
        if (schema.blocks[index - 1].offset >= schema.blocks[index].offset ||
            schema.blocks[index].offset >= (uint32_t)function->prototype->code_size)
            ck_abort_msg("block %zu is out of place", index);
    }
    bplua_schema_fini(&schema);
    ++*(int *)user;
    return true;
}

static void damage(const bplua_prototype *prototype, uint64_t *random)
{
    uint32_t *code = (uint32_t *)prototype->code;
    code[test_random(random) % (uint64_t)prototype->code_size] = (uint32_t)test_random(random);
    for (int index = 0; index < prototype->child_count; index++)
        damage(prototype->children[index], random);
}

START_TEST(any_instructions_give_a_valid_schema_and_a_name)
{
    lua_State *L = open_state();
    const bplua_prototype *chunk = load(L, test_read_file(lua_program("names"), NULL));
    uint64_t random = 1;
    for (int round = 0; round < 300; round++) {
        int visited = 0;
        damage(chunk, &random);
        bplua_name_functions(chunk, check_function, &visited);
        ck_assert_int_gt(visited, chunk->child_count);
    }
    lua_close(L);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.analysis");
    TCase *cases = test_case(suite, "analysis");
    tcase_add_test(cases, blocks_are_the_reachable_ones);
    tcase_add_test(cases, the_hash_follows_the_code_and_not_its_place);
    tcase_add_test(cases, any_instructions_give_a_valid_schema_and_a_name);
    return suite;
}
