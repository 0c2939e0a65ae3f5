#include "stock/functions.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>

#include "common/names.h"
#include "common/schema.h"
#include "common/source.h"

#define MAX_KNOWN_FUNCTIONS 50000
#define RECENT_BITS 12
#define SOURCE_BYTES_COMPARED 64

typedef struct {
    uint64_t source_name_hash;
    uint64_t code_hash;
    int first_line;
    int last_line;
} identity;

typedef struct bplua_known {
    identity key;
    bp_function *function;
    struct bplua_known *earlier;
} bplua_known;

/* What was last seen at an address. Other code may be there by now, so a copy is compared. */
typedef struct bplua_recent {
    const bplua_prototype *prototype;
    bp_function *function;
    const bplua_string *source;
    int first_line, code_size, constant_count;
    char *copy; /* the code, the constants and the start of the source's name */
} bplua_recent;

typedef struct {
    bplua_functions *functions;
    bp_module *module;
    uint64_t source_name_hash;
    const char *first_name; /* replaces that of the first function, unless it is NULL */
} learner;

static const char *source_name(const bplua_prototype *prototype)
{
    return prototype->source ? prototype->source->text : "";
}

static identity identify(const bplua_prototype *prototype, uint64_t source_name_hash)
{
    return (identity){source_name_hash, bplua_code_hash(prototype), prototype->first_line,
                      prototype->last_line};
}

static int compare_identities(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(identity));
}

static bp_function *look_up(const bplua_functions *functions, const identity *key)
{
    bplua_known *const *found = tfind(key, &functions->tree, compare_identities);
    return found ? (*found)->function : NULL;
}

static bool learn_function(void *user, const bplua_named_function *named)
{
    learner *learning = user;
    bplua_functions *functions = learning->functions;
    identity key = identify(named->prototype, learning->source_name_hash);
    const char *name = learning->first_name ? learning->first_name : named->name;
    learning->first_name = NULL;
    bplua_known *known = look_up(functions, &key) ? NULL : malloc(sizeof *known);
    if (!known)
        return true;
    *known = (bplua_known){
        key, bplua_register_function(learning->module, named->prototype, name, named->position),
        functions->latest};
    if (!known->function || !tsearch(known, &functions->tree, compare_identities)) {
        bp_function_release(known->function);
        free(known);
        return false;
    }
    if (functions->is_approximate)
        bp_function_mark_approximate(known->function);
    functions->latest = known;
    functions->count++;
    return true;
}

static void learn_chunk(learner *learning, const bplua_prototype *chunk, const bplua_source *source)
{
    learning->module = bplua_source_register(source, learning->functions->vm);
    if (learning->module)
        bplua_name_functions(chunk, learn_function, learning);
    bp_module_release(learning->module);
}

/* In a state of its own, so that the program's heap is left alone. */
static void learn_by_compiling(learner *learning, const char *name, const bplua_source *source)
{
    lua_State *scratch = source->hash != 0 ? luaL_newstate() : NULL;
    if (!scratch)
        return;
    int status = source->is_file ? luaL_loadfilex(scratch, source->path, "t")
                                 : luaL_loadbufferx(scratch, name, strlen(name), "=", "t");
    if (status == LUA_OK)
        learn_chunk(learning, bplua_prototype_at(scratch, -1), source);
    lua_close(scratch);
}

static bp_function *find_by_identity(bplua_functions *functions, const bplua_frame *frame)
{
    const bplua_prototype *prototype = bplua_frame_prototype(frame);
    const char *name = source_name(prototype);
    learner learning = {functions, NULL, bp_hash(0, name, strlen(name)), NULL};
    identity key = identify(prototype, learning.source_name_hash);
    bplua_source source;
    if (look_up(functions, &key) ||
        !bplua_source_init(&source, bplua_string_text(prototype->source)))
        return look_up(functions, &key);
    learn_by_compiling(&learning, name, &source);
    if (!look_up(functions, &key)) {
        source.hash = source.is_file ? 0 : source.hash; /* the file holds something else by now */
        if (prototype->first_line > 0)
            learning.first_name = bplua_name_at_call(functions->main_thread, frame);
        learn_chunk(&learning, prototype, &source);
    }
    bplua_source_fini(&source);
    return look_up(functions, &key);
}

static bool is_still(const bplua_recent *recent, const bplua_prototype *prototype)
{
    if (recent->prototype != prototype || recent->source != prototype->source ||
        recent->first_line != prototype->first_line || recent->code_size != prototype->code_size ||
        recent->constant_count != prototype->constant_count)
        return false;
    size_t code_bytes = (size_t)prototype->code_size * sizeof(uint32_t);
    size_t constant_bytes = (size_t)prototype->constant_count * sizeof(bplua_value);
    const char *constants = recent->copy + code_bytes;
    if (memcmp(recent->copy, prototype->code, code_bytes) != 0 ||
        strncmp(constants + constant_bytes, source_name(prototype), SOURCE_BYTES_COMPARED) != 0)
        return false;
    return constant_bytes == 0 || memcmp(constants, prototype->constants, constant_bytes) == 0;
}

static void remember(bplua_recent *recent, const bplua_prototype *prototype, bp_function *function)
{
    size_t code_bytes = (size_t)prototype->code_size * sizeof(uint32_t);
    size_t constant_bytes = (size_t)prototype->constant_count * sizeof(bplua_value);
    char *copy = calloc(1, code_bytes + constant_bytes + SOURCE_BYTES_COMPARED + 1);
    if (!copy)
        return;
    memcpy(copy, prototype->code, code_bytes);
    if (constant_bytes > 0)
        memcpy(copy + code_bytes, prototype->constants, constant_bytes);
    strncpy(copy + code_bytes + constant_bytes, source_name(prototype), SOURCE_BYTES_COMPARED);
    free(recent->copy);
    *recent = (bplua_recent){prototype,
                             function,
                             prototype->source,
                             prototype->first_line,
                             prototype->code_size,
                             prototype->constant_count,
                             copy};
}

bp_function *bplua_functions_find(bplua_functions *functions, const bplua_frame *frame)
{
    const bplua_prototype *prototype = bplua_frame_prototype(frame);
    if (!functions->recent)
        functions->recent = calloc(1 << RECENT_BITS, sizeof(bplua_recent));
    if (!functions->recent || !prototype)
        return NULL;
    uint32_t hash = (uint32_t)(uintptr_t)prototype * 0x9E3779B1U;
    bplua_recent *recent = &functions->recent[hash >> (32 - RECENT_BITS)];
    if (is_still(recent, prototype))
        return recent->function;
    bp_function *function = find_by_identity(functions, frame);
    if (function)
        remember(recent, prototype, function);
    return function;
}

static void forget(void *item)
{
    bplua_known *known = item;
    bp_function_release(known->function);
    free(known);
}

void bplua_functions_clear(bplua_functions *functions)
{
    tdestroy(functions->tree, forget);
    for (size_t index = 0; functions->recent && index < 1 << RECENT_BITS; index++)
        free(functions->recent[index].copy);
    free(functions->recent);
    *functions = (bplua_functions){.vm = functions->vm, .main_thread = functions->main_thread};
}

void bplua_functions_trim(bplua_functions *functions)
{
    bool is_approximate = functions->is_approximate;
    if (functions->count > MAX_KNOWN_FUNCTIONS)
        bplua_functions_clear(functions);
    functions->is_approximate = is_approximate;
}

void bplua_functions_mark_approximate(bplua_functions *functions)
{
    if (functions->is_approximate)
        return;
    functions->is_approximate = true;
    for (const bplua_known *known = functions->latest; known; known = known->earlier)
        bp_function_mark_approximate(known->function);
}
