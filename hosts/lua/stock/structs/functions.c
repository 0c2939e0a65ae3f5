#include "stock/structs/functions.h"

#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>

#include "common/names.h"
#include "common/schema.h"
#include "stock/frames.h"

#define SOURCE_BYTES_COMPARED 64

typedef struct {
    const bplua_state *state;
    bplua_known *known;
    bp_module *module;
    uint64_t source_name_hash;
    const char *first_name; /* replaces that of the first function, unless it is NULL */
} learner;

static const char *source_name(const bplua_prototype *prototype)
{
    return prototype->source ? prototype->source->text : "";
}

static bplua_identity identify(const bplua_prototype *prototype, uint64_t source_name_hash)
{
    return (bplua_identity){source_name_hash, bplua_code_hash(prototype), prototype->first_line,
                            prototype->last_line};
}

static bool learn_function(void *user, const bplua_named_function *named)
{
    learner *learning = user;
    bplua_known *known = learning->known;
    bplua_identity key = identify(named->prototype, learning->source_name_hash);
    const char *name = learning->first_name ? learning->first_name : named->name;
    learning->first_name = NULL;
    return bplua_known_find(known, &key) ||
           bplua_known_add(
               known, &key,
               bplua_register_function(learning->module, named->prototype, name, named->position));
}

static void learn_chunk(learner *learning, const bplua_prototype *chunk, const bplua_source *source)
{
    learning->module = bplua_source_register(source, learning->state->vm);
    if (learning->module)
        bplua_name_functions(chunk, learn_function, learning);
    bp_module_release(learning->module);
}

/* In a state of its own, so that the program's heap is left alone. */
static void learn_by_compiling(learner *learning, const char *name, const bplua_source *source)
{
    bp_buffer text = {0};
    lua_State *scratch = bplua_source_read(source, name, &text) ? luaL_newstate() : NULL;
    if (scratch) {
        if (luaL_loadbufferx(scratch, (const char *)text.bytes, text.size, "=", "t") == LUA_OK)
            learn_chunk(learning, bplua_prototype_at(scratch, -1), source);
        lua_close(scratch);
    }
    bp_buffer_fini(&text);
}

void bplua_frames_learn_source(const bplua_state *state, bplua_known *known,
                               const bplua_source *source, const char *chunk_name)
{
    learner learning = {state, known, NULL, bp_hash(0, chunk_name, strlen(chunk_name)), NULL};
    learn_by_compiling(&learning, chunk_name, source);
}

bplua_identity bplua_frames_identify(const lua_Debug *frame, uint32_t *offset)
{
    const bplua_frame *call = (const bplua_frame *)frame->i_ci;
    const bplua_prototype *prototype = bplua_frame_prototype(call);
    ptrdiff_t next = call->next_instruction - prototype->code;
    *offset = next > 0 ? (uint32_t)next - 1 : 0;
    return identify(prototype, bp_hash(0, frame->source, strlen(frame->source)));
}

static bp_function *find_by_identity(bplua_state *state, const bplua_frame *frame)
{
    const bplua_prototype *prototype = bplua_frame_prototype(frame);
    const char *name = source_name(prototype);
    learner learning = {state, &state->known, NULL, bp_hash(0, name, strlen(name)), NULL};
    bplua_identity key = identify(prototype, learning.source_name_hash);
    bplua_source source;
    if (bplua_known_find(&state->known, &key) ||
        !bplua_source_init(&source, bplua_string_text(prototype->source)))
        return bplua_known_find(&state->known, &key);
    learn_by_compiling(&learning, name, &source);
    if (!bplua_known_find(&state->known, &key)) {
        source.hash = source.is_file ? 0 : source.hash; /* the file holds something else by now */
        if (prototype->first_line > 0)
            learning.first_name = bplua_name_at_call(state->main_thread, frame);
        learn_chunk(&learning, prototype, &source);
    }
    bplua_source_fini(&source);
    return bplua_known_find(&state->known, &key);
}

/* Its copy is the code, the constants and the start of the source's name. */
static bool is_still(const bplua_recent *recent, const bplua_prototype *prototype)
{
    if (recent->address != prototype || recent->source != prototype->source ||
        recent->numbers[0] != prototype->first_line || recent->numbers[1] != prototype->code_size ||
        recent->numbers[2] != prototype->constant_count)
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
    *recent =
        (bplua_recent){prototype,
                       prototype->source,
                       {prototype->first_line, prototype->code_size, prototype->constant_count},
                       function,
                       copy};
}

bp_function *bplua_function_of(void *user, const bplua_frame *frame)
{
    bplua_state *state = user;
    const bplua_prototype *prototype = bplua_frame_prototype(frame);
    bplua_recent *recent = bplua_known_recent(&state->known, (uintptr_t)prototype);
    if (!recent || !prototype)
        return NULL;
    if (is_still(recent, prototype))
        return recent->function;
    bp_function *function = find_by_identity(state, frame);
    if (function)
        remember(recent, prototype, function);
    return function;
}
