/* A glimpse of LuaJIT's frames. Its debug interface does not know where compiled code is, so this
 * reads them itself. Of a trace it sees the function that it began in, and not those it inlines. */
#include "stock/glimpse.h"

#include <string.h>

#include "jit/jit.h"
#include "jit/state.h"

enum { MAX_THREADS = 2 * BPLUA_MAX_RESUMES, STRING_TEXT = 24, FIRST_UPVALUE = 48, CODE_STEP = 256 };

static uint64_t read_slot(bplua_glimpse *glimpse, const void *address)
{
    uint64_t slot;
    BPLUA_READ(glimpse, &slot, address);
    return slot;
}

/* NULL unless it has that type. */
static const void *object_in(uint64_t slot, unsigned type)
{
    return ~slot >> BPLJ_TAG_SHIFT == type ? bplj_pointer_in(slot & BPLJ_ADDRESS_BITS) : NULL;
}

/* ---- Lines ---- */

/* The loop that a trace starts from names it. Gives -1 for a trace that continues another. */
static int64_t find_loop(bplua_glimpse *glimpse, const uint32_t *code, uint32_t size, int trace)
{
    uint32_t copy[CODE_STEP];
    for (uint32_t first = 0; first < size; first += CODE_STEP) {
        uint32_t count = size - first < CODE_STEP ? size - first : CODE_STEP;
        if (!bplua_glimpse_read(glimpse, copy, code + first, count * sizeof *copy))
            break;
        for (uint32_t index = 0; index < count; index++) {
            unsigned opcode = bplj_opcode(copy[index]);
            if ((opcode == BPLJ_JFORL || opcode == BPLJ_JITERL || opcode == BPLJ_JLOOP) &&
                bplj_d(copy[index]) == trace)
                return first + index;
        }
    }
    return -1;
}

static int line_at(bplua_glimpse *glimpse, const bplj_prototype *copy, int64_t offset)
{
    size_t width = copy->line_span < 0x100 ? 1 : copy->line_span < 0x10000 ? 2 : 4;
    uint32_t line = 0; /* both processors are little-endian */
    if (copy->lines && offset >= 0 && offset + 1 < copy->code_size)
        bplua_glimpse_read(glimpse, &line, copy->lines + (size_t)offset * width, width);
    return (int)(copy->first_line + line);
}

/* `next` is the instruction at which the frame goes on, or NULL. */
static void describe(bplua_glimpse *glimpse, const bplua_jit *jit, bplua_seen_frame *frame,
                     const bplj_prototype *prototype, const uint32_t *next)
{
    bplj_prototype copy;
    BPLUA_READ(glimpse, &copy, prototype);
    glimpse->has_failed |= copy.type != BPLJ_TYPE_PROTOTYPE;
    if (glimpse->has_failed || (int32_t)copy.first_line < 0) /* built in, though written in Lua */
        return;
    int64_t offset = next ? ((intptr_t)next - (intptr_t)prototype->code) / 4 - 1 : -1;
    if (glimpse->is_compiled && frame == glimpse->frames) {
        offset = find_loop(glimpse, prototype->code, copy.code_size - 1, jit->core->doing);
        glimpse->lacks_line = offset < 0;
    }
    lua_Debug record = {.source = copy.chunk_name + STRING_TEXT,
                        .linedefined = (int)copy.first_line,
                        .lastlinedefined = (int)(copy.first_line + copy.line_span),
                        .currentline = line_at(glimpse, &copy, offset)};
    bplua_glimpse_describe(glimpse, frame, record);
    frame->function =
        bplj_chunks_find_line(&jit->chunks, prototype, record.currentline, &frame->offset);
}

/* ---- Frames ---- */

/* Gives the caller's link, and where the caller goes on. */
static const uint64_t *step_out(bplua_glimpse *glimpse, const uint64_t *link, const uint32_t **next)
{
    uint64_t word = read_slot(glimpse, link);
    if (word % BPLJ_LINK_KINDS == BPLJ_LINK_VARARG) {
        link -= word / BPLJ_LINK_KINDS;
        word = read_slot(glimpse, link);
    }
    *next = bplj_return_address(&word);
    if (*next) {
        uint32_t call;
        BPLUA_READ(glimpse, &call, *next - 1);
        return link - 2 - bplj_a(call);
    }
    if (word % BPLJ_LINK_KINDS == BPLJ_LINK_METAMETHOD)
        *next = bplj_pointer_in(read_slot(glimpse, link - 2));
    glimpse->has_failed |= word < BPLJ_LINK_KINDS;
    return link - word / BPLJ_LINK_KINDS;
}

/* An error can leave a frame that has the thread for a function. */
static void add_thread(bplua_glimpse *glimpse, const bplua_jit *jit, const bplj_thread *thread,
                       const uint64_t *base)
{
    bplj_thread copy;
    BPLUA_READ(glimpse, &copy, thread);
    const uint64_t *top = (base ? base : copy.base) - 1;
    const uint64_t *link = top;
    const uint32_t *next = NULL;
    glimpse->has_failed |= link > copy.last_slot;
    for (; link > copy.stack + 1 && bplua_glimpse_goes_on(glimpse);
         link = step_out(glimpse, link, &next)) {
        const void *function = bplj_pointer_in(read_slot(glimpse, link - 1) & BPLJ_ADDRESS_BITS);
        bplj_closure closure;
        if (function == thread || !BPLUA_READ(glimpse, &closure, function))
            continue;
        glimpse->has_failed |= closure.type != BPLJ_TYPE_FUNCTION;
        bplua_seen_frame *frame = bplua_glimpse_add(glimpse, link, function);
        if (frame && !closure.built_in)
            describe(glimpse, jit, frame, bplj_prototype_of(&closure), next);
        else if (frame && link == top && (const void *)thread != glimpse->innermost &&
                 closure.built_in > BPLJ_C_FUNCTION)
            strcpy(frame->name, "coroutine.wrap");
    }
    glimpse->has_failed |= link < copy.stack + 1;
}

/* As bplua_jit_resumed_by(). */
static const bplj_thread *resumed_by(bplua_glimpse *glimpse, const bplj_thread *thread)
{
    bplj_thread copy;
    bplj_closure closure;
    BPLUA_READ(glimpse, &copy, thread);
    const char *function = object_in(read_slot(glimpse, copy.base - 2), BPLJ_TYPE_FUNCTION);
    if (!function || !BPLUA_READ(glimpse, &closure, function) ||
        closure.built_in <= BPLJ_C_FUNCTION)
        return NULL;
    const void *slot =
        closure.upvalue_count > 0 ? function + FIRST_UPVALUE : (const void *)copy.base;
    const bplj_thread *resumed = object_in(read_slot(glimpse, slot), BPLJ_TYPE_THREAD);
    bool is_running =
        resumed && resumed != thread && BPLUA_READ(glimpse, &copy, resumed) && copy.c_frame;
    return is_running ? resumed : NULL;
}

/* Outermost first. The frames of `compiled`, which runs a trace, are out of date. */
static int list_threads(bplua_glimpse *glimpse, const bplua_resumes *resumes,
                        const bplj_thread *compiled, const bplj_thread **threads)
{
    int count = 0;
    for (int depth = 0; depth <= resumes->depth; depth++) {
        const void *next_link = depth < resumes->depth ? resumes->links[depth + 1].thread : NULL;
        for (const bplj_thread *thread = (const bplj_thread *)resumes->links[depth].thread;
             thread && thread != next_link && thread != compiled && count < MAX_THREADS - 1;
             thread = resumed_by(glimpse, thread))
            threads[count++] = thread;
        if ((const void *)resumes->links[depth].thread == compiled)
            break;
    }
    if (compiled)
        threads[count++] = compiled;
    return count;
}

/* The chunks change while one is loaded, and in finalizers. */
static bool is_at_rest(const bplua_jit *jit)
{
    return jit->running && !jit->is_in_callback && !jit->chunks.is_loading &&
           !(jit->core->hooks & BPLJ_IN_FINALIZER) &&
           (jit->core->doing >= 0 || jit->core->doing == BPLJ_IN_C);
}

bool bplua_jit_glimpse(bplua_glimpse *glimpse, const bplua_state *state)
{
    const bplua_jit *jit = state->jit;
    if (!jit || !is_at_rest(jit))
        return jit != NULL;
    glimpse->is_compiled = jit->core->doing >= 0;
    const bplj_running *running = glimpse->is_compiled ? jit->running : NULL;
    const bplj_thread *threads[MAX_THREADS];
    int count = list_threads(glimpse, &state->resumes, running ? running->thread : NULL, threads);
    if (count == 0)
        return true;
    glimpse->innermost = (lua_State *)threads[count - 1];
    glimpse->has_failed |= running && !running->trace_base;
    add_thread(glimpse, jit, threads[--count], running ? running->trace_base : NULL);
    while (count > 0)
        add_thread(glimpse, jit, threads[--count], NULL);
    return true;
}
