#include "stock/glimpse.h"

#include <string.h>
#include <unistd.h>

#include "stock/frames.h"

enum { TEXT_STEP = 256, TYPE_BITS = 0x0F };

bool bplua_glimpse_read(bplua_glimpse *glimpse, void *copy, const void *address, size_t size)
{
    glimpse->has_failed |=
        pread(glimpse->memory, copy, size, (off_t)(uintptr_t)address) != (ssize_t)size;
    if (glimpse->has_failed)
        memset(copy, 0, size);
    return !glimpse->has_failed;
}

bplua_seen_frame *bplua_glimpse_add(bplua_glimpse *glimpse, const void *frame, const void *value)
{
    const void *addresses[] = {frame, value};
    glimpse->fingerprint = bp_hash(glimpse->fingerprint, addresses, sizeof addresses);
    bplua_seen_frame *seen = &glimpse->frames[glimpse->frame_count++];
    *seen = (bplua_seen_frame){.value = value};
    return glimpse->describes && !glimpse->has_failed ? seen : NULL;
}

/* One that does not fit is taken for that of a stripped chunk. */
static const char *copy_source(bplua_glimpse *glimpse, const char *address)
{
    for (size_t index = 0; index < glimpse->frame_count; index++) {
        if (glimpse->frames[index].source_address == address && glimpse->frames[index].source)
            return glimpse->frames[index].source;
    }
    char *copy = glimpse->texts + glimpse->text_size;
    for (size_t size = 0; glimpse->text_size + size + TEXT_STEP <= sizeof glimpse->texts;) {
        ssize_t got =
            pread(glimpse->memory, copy + size, TEXT_STEP, (off_t)(uintptr_t)(address + size));
        glimpse->has_failed |= got <= 0;
        if (got <= 0)
            break;
        if (memchr(copy + size, '\0', (size_t)got)) {
            glimpse->text_size += strlen(copy) + 1;
            return copy;
        }
        size += (size_t)got;
    }
    return "=?";
}

void bplua_glimpse_describe(bplua_glimpse *glimpse, bplua_seen_frame *frame, lua_Debug record)
{
    frame->source = copy_source(glimpse, record.source);
    frame->source_address = record.source;
    frame->line = record.currentline;
    record.source = frame->source;
    frame->identity = bplua_frames_identify(&record, &frame->offset);
}

/* ---- Lua 5.1 to 5.5 ---- */

#if LUA_VERSION_NUM == 501
typedef struct {
    const void *base;
    const bplua_slot *function;
    const void *rest[2];
    int counts[2];
} call;

typedef struct {
    bplua_thread_head head;
    const void *base, *global;
    const call *innermost;
    const void *rest[4];
    const call *outermost;
} whole_thread;

static const call *innermost_call(lua_State *thread)
{
    return ((const whole_thread *)thread)->innermost;
}

/* False for the one that stands for no call. */
static bool open_call(lua_State *thread, const call *address, const call *copy, lua_Debug *record,
                      const call **caller)
{
    (void)copy;
    uintptr_t outermost = (uintptr_t)((const whole_thread *)thread)->outermost;
    record->i_ci = (int)(((uintptr_t)address - outermost) / sizeof *address);
    *caller = address - 1;
    return (uintptr_t)address > outermost;
}
#else
typedef struct call {
    const bplua_slot *function;
    const void *top;
    const struct call *caller;
} call;

static const call *innermost_call(lua_State *thread)
{
    lua_Debug record;
    return lua_getstack(thread, 0, &record) ? (const call *)record.i_ci : NULL;
}

static bool open_call(lua_State *thread, const call *address, const call *copy, lua_Debug *record,
                      const call **caller)
{
    (void)thread;
    record->i_ci = (void *)address;
    *caller = copy->caller;
    return copy->caller != NULL;
}
#endif

/* A finalizer runs without hooks, so the innermost call may be half made and have a stale place.
 * Lua is therefore never asked for its line. A thread that has resumed another waits in C. */
static void describe_call(bplua_glimpse *glimpse, bplua_seen_frame *frame, lua_State *thread,
                          lua_Debug *record, bool is_innermost)
{
    lua_getinfo(thread, "S", record);
    bool is_lua = record->what[0] != 'C';
    bool is_resumer = is_innermost && thread != glimpse->innermost;
    glimpse->has_failed |= is_lua && is_resumer;
    if (glimpse->has_failed)
        return;
    record->currentline = record->linedefined;
    lua_getinfo(thread, is_innermost ? "nu" : "lnu", record);
    const char *name = is_resumer && record->nups > 0 ? "coroutine.wrap" : record->name;
    if (name && name[0] != '?')
        memcpy(frame->name, name, strnlen(name, sizeof frame->name - 1));
    if (is_lua)
        bplua_glimpse_describe(glimpse, frame, *record);
    if (is_innermost)
        frame->offset = 0;
}

static void add_thread(bplua_glimpse *glimpse, lua_State *thread)
{
    const call *top = innermost_call(thread);
    const call *caller;
    call copy;
    lua_Debug record = {0};
    glimpse->has_failed |= lua_status(thread) != LUA_OK;
    for (const call *address = top;
         address && bplua_glimpse_goes_on(glimpse) && BPLUA_READ(glimpse, &copy, address) &&
         open_call(thread, address, &copy, &record, &caller);
         address = caller) {
        bplua_slot function;
        BPLUA_READ(glimpse, &function, copy.function);
        glimpse->has_failed |= (function.tag & TYPE_BITS) != LUA_TFUNCTION;
        glimpse->fingerprint = bp_hash(glimpse->fingerprint, &(uint8_t){(uint8_t)function.tag}, 1);
        bplua_seen_frame *frame = bplua_glimpse_add(glimpse, copy.function, function.as.object);
        if (frame)
            describe_call(glimpse, frame, thread, &record, address == top);
    }
}

void bplua_glimpse_take(bplua_glimpse *glimpse, const bplua_state *state)
{
    const bplua_resume *resume = bplua_resumes_innermost(&state->resumes);
    glimpse->innermost = resume->thread;
    for (; resume; resume = resume->outer)
        add_thread(glimpse, resume->thread);
}
