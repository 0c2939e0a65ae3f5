#include "jit/chunks.h"

#include <errno.h>

#include "common/compat.h"
#include "jit/bytecode.h"
#include "jit/counting.h"

#define OWNER_TYPE "blockpipe.chunk"
#define ELEMENTS_TYPE "blockpipe.elements"
#define OWNER_KEY (-1)
#define MAX_FRAMES_TOLD 1024

typedef struct {
    bplj_chunks *chunks;
    bplj_chunk *chunk;
} owner;

void bplj_chunks_init(bplj_chunks *chunks)
{
    *chunks = (bplj_chunks){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static void add(bplj_chunks *chunks, bplj_chunk *chunk)
{
    for (size_t index = 0; index < chunk->dump.functions.count; index++)
        bp_map_put_pointer(&chunks->functions, (uintptr_t)chunk->functions[index].prototype,
                           &chunk->functions[index]);
    pthread_mutex_lock(&chunks->lock);
    chunk->link = &chunks->first;
    chunk->next = chunks->first;
    if (chunk->next)
        chunk->next->link = &chunk->next;
    chunks->first = chunk;
    pthread_mutex_unlock(&chunks->lock);
}

static void discard(bplj_chunks *chunks, bplj_chunk *chunk)
{
    pthread_mutex_lock(&chunks->lock);
    bplj_chunk_gather(chunk);
    *chunk->link = chunk->next;
    if (chunk->next)
        chunk->next->link = chunk->link;
    pthread_mutex_unlock(&chunks->lock);
    for (size_t index = 0; index < chunk->dump.functions.count; index++)
        bp_map_remove(&chunks->functions, (uintptr_t)chunk->functions[index].prototype);
    bplj_chunk_destroy(chunk);
}

void bplj_chunks_release(bplj_chunks *chunks)
{
    while (chunks->first)
        discard(chunks, chunks->first);
    chunks->is_released = true;
}

void bplj_chunks_fini(bplj_chunks *chunks)
{
    bp_map_fini(&chunks->functions);
}

/* ---- Loading ---- */

static int finalize(lua_State *L)
{
    owner *self = lua_touserdata(L, 1);
    if (self->chunk && !self->chunks->is_released)
        discard(self->chunks, self->chunk);
    self->chunk = NULL;
    return 0;
}

/* For a metamethod of the elements. NULL if the chunk is gone, or the key is no probe's. */
static bplj_chunk *chunk_of_elements(lua_State *L, uint32_t element)
{
    lua_rawgeti(L, 1, OWNER_KEY);
    const owner *self = lua_touserdata(L, -1);
    bplj_chunk *chunk = self && !self->chunks->is_released ? self->chunk : NULL;
    return chunk && element < chunk->element_count ? chunk : NULL;
}

static int read_element(lua_State *L)
{
    uint32_t element = (uint32_t)lua_tointeger(L, 2);
    const bplj_chunk *chunk = chunk_of_elements(L, element);
    lua_pushnumber(L, chunk ? (lua_Number)bplj_chunk_read_element(chunk, element) : 0);
    return 1;
}

static int write_element(lua_State *L)
{
    uint32_t element = (uint32_t)lua_tointeger(L, 2);
    bplj_chunk *chunk = chunk_of_elements(L, element);
    if (chunk)
        bplj_chunk_cover(chunk, element);
    return 0;
}

static void set_metatable(lua_State *L, const char *type, const luaL_Reg *methods)
{
    if (luaL_newmetatable(L, type))
        luaL_register(L, NULL, methods);
    lua_setmetatable(L, -2);
}

/* With the function on top. Pushes the table, and gives the owner in it. */
static owner *push_elements(lua_State *L, bplj_chunks *chunks, int count)
{
    static const luaL_Reg of_elements[] = {
        {"__index", read_element}, {"__newindex", write_element}, {NULL, NULL}};
    static const luaL_Reg of_owner[] = {{"__gc", finalize}, {NULL, NULL}};
    lua_createtable(L, count + 1, 1);
    set_metatable(L, ELEMENTS_TYPE, of_elements);
    for (int index = 0; index < count; index++) {
        lua_pushinteger(L, 0);
        lua_rawseti(L, -2, index);
    }
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, count);
    owner *self = lua_newuserdata(L, sizeof *self);
    *self = (owner){chunks, NULL};
    set_metatable(L, OWNER_TYPE, of_owner);
    lua_pushvalue(L, -2);
    lua_setfenv(L, -2);
    lua_rawseti(L, -2, OWNER_KEY);
    return self;
}

typedef struct {
    bplj_chunks *chunks;
    bplj_chunk *chunk;
    bp_buffer probed;
} loading;

/* Takes the loading and the original, and returns the copy. */
static int load_copy(lua_State *L)
{
    loading *load = lua_touserdata(L, 1);
    bplj_chunk *chunk = load->chunk;
    if (luaL_loadbuffer(L, (const char *)load->probed.bytes, load->probed.size, "=") != LUA_OK ||
        !bplj_chunk_bind(chunk, bplj_prototype_at(L, -1)))
        return 0;
    lua_getfenv(L, 2);
    lua_setfenv(L, -2);
    owner *self = push_elements(L, load->chunks, (int)chunk->element_count);
    chunk->elements = ((const bplj_table *)lua_topointer(L, -1))->array;
    lua_setupvalue(L, -2,
                   chunk->dump.functions.items[chunk->dump.functions.count - 1].upvalue_count + 1);
    bplj_chunk_switch(chunk, &load->chunks->lock);
    add(load->chunks, chunk);
    self->chunk = chunk;
    return 1;
}

static int prepare_and_load(lua_State *L, loading *load)
{
    lua_pushcfunction(L, load_copy);
    lua_pushlightuserdata(L, load);
    lua_pushvalue(L, -3);
    return lua_pcall(L, 2, 1, 0);
}

static int append(lua_State *L, const void *bytes, size_t size, void *user)
{
    (void)L;
    bp_buffer_put(user, bytes, size);
    return ((bp_buffer *)user)->failed;
}

static void mark_approximate(const bplj_chunk *chunk)
{
    for (size_t index = 0; index < chunk->dump.functions.count; index++)
        bp_function_mark_approximate(chunk->functions[index].handle);
}

void bplj_chunks_add_probes(bplj_chunks *chunks, bp_vm *vm, lua_State *L)
{
    if (chunks->is_loading || !bplj_prototype_at(L, -1) || bplj_chunks_find(chunks, L, -1) ||
        !lua_checkstack(L, 3))
        return;
    int saved_errno = errno;
    bp_buffer original = {0};
    loading load = {.chunks = chunks};
    chunks->is_loading = true;
    if (lua_dump(L, append, &original) == 0)
        load.chunk = bplj_chunk_create(vm, &original, &load.probed);
    if (load.chunk && prepare_and_load(L, &load) == LUA_OK && lua_isfunction(L, -1)) {
        lua_replace(L, -2);
        if (chunks->misses_errors)
            mark_approximate(load.chunk);
    } else if (load.chunk) {
        lua_pop(L, 1);
        mark_approximate(load.chunk);
        bplj_chunk_destroy(load.chunk);
    }
    chunks->is_loading = false;
    bp_buffer_fini(&original);
    bp_buffer_fini(&load.probed);
    errno = saved_errno;
}

/* ---- Looking up ---- */

const bplj_function *bplj_chunks_find(const bplj_chunks *chunks, lua_State *L, int index)
{
    return bp_map_find_pointer(&chunks->functions, (uintptr_t)bplj_prototype_at(L, index));
}

/* The API tells a frame's line and no more. Gives -1 if nothing fits. */
static int first_on_line(const bplj_dumped *function, int line, bool must_call)
{
    for (int offset = 0; offset < function->code_size; offset++) {
        if ((!must_call || bplj_is_call(bplj_opcode(bplj_instruction(function, offset)))) &&
            bplj_line(function, offset) == (uint32_t)line)
            return offset;
    }
    return -1;
}

bp_function *bplj_chunks_find_line(const bplj_chunks *chunks, const bplj_prototype *prototype,
                                   int line, uint32_t *offset)
{
    const bplj_function *function = bp_map_find_pointer(&chunks->functions, (uintptr_t)prototype);
    if (!function)
        return NULL;
    int found = first_on_line(bplj_original_of(function), line, false);
    *offset = found > 0 ? (uint32_t)found : 0;
    return function->handle;
}

bool bplj_chunks_put_original(const bplj_chunks *chunks, lua_State *L, int index, bp_buffer *dump)
{
    const bplj_function *function = bplj_chunks_find(chunks, L, index);
    if (!function)
        return false;
    const bplj_dump *whole = &function->chunk->dump;
    const bplj_dumped *last = bplj_original_of(function);
    const uint8_t *start = whole->functions.items[last->first_descendant].whole.next;
    bp_buffer_put(dump, whole->header.next, whole->header.left);
    bp_buffer_put(dump, start, (size_t)(last->whole.next - start) + last->whole.left);
    bp_buffer_put_u8(dump, 0);
    return true;
}

static uintptr_t offset_before(const bplj_prototype *prototype, const uint32_t *next_instruction)
{
    return ((uintptr_t)next_instruction - (uintptr_t)prototype->code) / sizeof *next_instruction -
           1;
}

/* It stands in a hook, before an instruction. */
static void tell_running_frame(const bplj_chunks *chunks, lua_State *thread, lua_Debug *frame)
{
    const bplj_c_frame *c_frame = bplj_c_frame_at(((const bplj_thread *)thread)->c_frame);
    lua_getinfo(thread, "f", frame);
    const bplj_function *function = bplj_chunks_find(chunks, thread, -1);
    lua_pop(thread, 1);
    if (function && c_frame)
        bplj_function_tell_stop(function,
                                offset_before(function->prototype, c_frame->next_instruction));
}

void bplj_chunks_tell_frames(const bplj_chunks *chunks, lua_State *thread)
{
    lua_Debug frame;
    if (!chunks->misses_errors && lua_getstack(thread, 0, &frame))
        tell_running_frame(chunks, thread, &frame);
    for (int level = 1; level < MAX_FRAMES_TOLD && lua_getstack(thread, level, &frame); level++) {
        lua_getinfo(thread, "lf", &frame);
        const bplj_function *function = bplj_chunks_find(chunks, thread, -1);
        lua_pop(thread, 1);
        int offset =
            function ? first_on_line(bplj_original_of(function), frame.currentline, true) : -1;
        if (offset >= 0)
            bp_function_under_way(function->handle, (uint32_t)offset);
    }
}

void bplj_chunks_tell_error(const bplj_chunks *chunks, const bplj_prototype *prototype,
                            const uint32_t *next_instruction)
{
    bplj_function *function = bp_map_find_pointer(&chunks->functions, (uintptr_t)prototype);
    if (function)
        bplj_function_tell_error(function, offset_before(prototype, next_instruction));
}

/* ---- All of them ---- */

bool bplj_chunks_switch(bplj_chunks *chunks)
{
    bool has_changed = false;
    for (bplj_chunk *chunk = chunks->first; chunk; chunk = chunk->next)
        has_changed |= bplj_chunk_switch(chunk, &chunks->lock);
    return has_changed;
}

void bplj_chunks_mark_approximate(bplj_chunks *chunks)
{
    for (const bplj_chunk *chunk = chunks->first; chunk; chunk = chunk->next)
        mark_approximate(chunk);
}

void bplj_chunks_gather(bplj_chunks *chunks)
{
    pthread_mutex_lock(&chunks->lock);
    for (bplj_chunk *chunk = chunks->first; chunk; chunk = chunk->next)
        bplj_chunk_gather(chunk);
    pthread_mutex_unlock(&chunks->lock);
}
