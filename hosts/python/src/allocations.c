#include "hosts/python/src/catalog.h"

#include "hosts/python/src/allocations.h"
#include "hosts/python/src/frames.h"

#if PY_VERSION_HEX < 0x030D0000
#define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
#endif

#define APART __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), (value), __ATOMIC_RELAXED)

enum { DOMAINS = 3, RAW_SLOTS = 8192, IS_FREED = 1, IS_SHARED = 2 };

/* Stands in while every call must take the slow path, which saves the fast one a test: its
 * countdown has run out, and it may hold any block. */
static bp_allocations no_sampler;

/* The hooks stay callable for ever, since one that was put on top may keep or restore them. They
 * take the context of what they stand on, so that a thread without the GIL reads a matching pair.
 */
static struct {
    bp_allocations *watched; /* `allocations`, or `no_sampler` */
    bp_allocations *allocations;
    PyMemAllocatorEx originals[DOMAINS];
    bool was_called[DOMAINS];
    bool is_inside; /* a slow path, which must not count what its allocator asks of the raw one */
    /* Sampled raw blocks, by address. A thread without the GIL can only mark one as freed. A slot
     * that two have wanted is IS_SHARED from then on. */
    uintptr_t raw_blocks[RAW_SLOTS];
    bool has_freed_raw_blocks;
} hooks;

void allocations_walk_stack(void *unused, bp_stack *stack)
{
    (void)unused;
    catalog_lock();
    for (const void *frame = frame_innermost(PyThreadState_Get()); frame;) {
        frame_view view = frame_read(frame);
        bp_function *function = view.code ? catalog_function(view.code) : NULL;
        uint32_t unit = function ? frame_unit(&view) : NO_UNIT;
        bool has_room = bp_stack_push(stack, function, unit == NO_UNIT ? 0 : unit * UNIT_SIZE);
        frame = has_room ? view.caller : NULL;
    }
    catalog_unlock();
}

/* ---- Raw blocks ---- */

static uintptr_t *raw_slot(const void *block)
{
    return &hooks.raw_blocks[((uintptr_t)block * 0x9E3779B97F4A7C15U >> 40) % RAW_SLOTS];
}

static void mark_freed_without_gil(const void *block)
{
    uintptr_t expected = (uintptr_t)block;
    if (block && LOAD(*raw_slot(block)) == expected &&
        __atomic_compare_exchange_n(raw_slot(block), &expected, expected | IS_FREED, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        __atomic_store_n(&hooks.has_freed_raw_blocks, true, __ATOMIC_SEQ_CST);
}

static void report_freed_raw_blocks(void)
{
    if (!__atomic_exchange_n(&hooks.has_freed_raw_blocks, false, __ATOMIC_SEQ_CST))
        return;
    for (size_t index = 0; index < RAW_SLOTS; index++) {
        uintptr_t entry = LOAD(hooks.raw_blocks[index]);
        if (!(entry & IS_FREED))
            continue;
        STORE(hooks.raw_blocks[index], 0);
        bp_allocations_remove(hooks.allocations, (const void *)(entry - IS_FREED));
    }
}

/* ---- The slow path ---- */

/* NULL unless a session asks, and the thread has the main interpreter's GIL. Another interpreter
 * may have a GIL of its own, so once one is seen, no call touches the sampler without asking. */
static INLINE bp_allocations *sampler_for_thread(PyMemAllocatorDomain domain)
{
    STORE(hooks.was_called[domain], true);
    const PyThreadState *thread = LOAD(hooks.allocations) ? PyThreadState_GetUnchecked() : NULL;
    if (!thread)
        return NULL;
    if (thread->interp == PyInterpreterState_Main())
        return hooks.is_inside ? NULL : hooks.allocations;
    STORE(hooks.watched, &no_sampler);
    return NULL;
}

typedef struct {
    PyMemAllocatorDomain domain;
    void *block; /* that is freed or resized, or NULL */
    size_t size;
    bool is_counted; /* by the fast path */
    bp_allocations *allocations;
} request;

static INLINE void begin(request *call)
{
    call->allocations = sampler_for_thread(call->domain);
    if (call->allocations)
        STORE(hooks.is_inside, true);
    else if (call->domain == PYMEM_DOMAIN_RAW)
        mark_freed_without_gil(call->block);
}

static INLINE void note_freed(bp_allocations *allocations, const void *block)
{
    if (!block || !bp_allocations_may_hold(allocations, block))
        return;
    if (LOAD(*raw_slot(block)) == (uintptr_t)block)
        STORE(*raw_slot(block), 0);
    bp_allocations_remove(allocations, block);
}

/* The interpreter makes an int for each offset that it tells our handlers of. Those are the cost of
 * counting blocks, and not the program's. */
static bool is_for_an_event(size_t size)
{
    const void *frame = frame_innermost(PyThreadState_Get());
    if (size > sizeof(PyLongObject) || !frame || !frame_may_be_in_event(frame))
        return false;
    const code_entry *entry = catalog_find(frame_read(frame).code);
    return entry && entry->blocks;
}

static APART void add_sample(PyMemAllocatorDomain domain, const void *block, size_t size)
{
    report_freed_raw_blocks();
    bp_allocations_set_thread(hooks.allocations, PyThreadState_Get()->native_thread_id);
    bp_allocations_add(hooks.allocations, NULL, is_for_an_event(size) ? NULL : block, size, NULL);
    if (domain == PYMEM_DOMAIN_RAW && block)
        STORE(*raw_slot(block), LOAD(*raw_slot(block)) ? IS_SHARED : (uintptr_t)block);
}

static INLINE void *end(const request *call, void *result)
{
    bp_allocations *allocations = call->allocations;
    if (!allocations)
        return result;
    if (result || call->size == 0)
        note_freed(allocations, call->block);
    bool is_counted = call->is_counted && LOAD(hooks.watched) == allocations;
    if (bp_allocations_count_down(allocations, is_counted || !result ? 0 : call->size))
        add_sample(call->domain, result, call->size);
    STORE(hooks.is_inside, false);
    return result;
}

static APART void *allocate_slowly(PyMemAllocatorDomain domain, size_t size, bool is_counted)
{
    const PyMemAllocatorEx *original = &hooks.originals[domain];
    request call = {domain, NULL, size, is_counted, NULL};
    begin(&call);
    return end(&call, original->malloc(original->ctx, size));
}

static APART void *allocate_zeroed_slowly(PyMemAllocatorDomain domain, size_t count, size_t size,
                                          bool is_counted)
{
    const PyMemAllocatorEx *original = &hooks.originals[domain];
    request call = {domain, NULL, count * size, is_counted, NULL};
    begin(&call);
    return end(&call, original->calloc(original->ctx, count, size));
}

static APART void *resize_slowly(PyMemAllocatorDomain domain, void *block, size_t size,
                                 bool is_counted)
{
    const PyMemAllocatorEx *original = &hooks.originals[domain];
    request call = {domain, block, size, is_counted, NULL};
    begin(&call);
    return end(&call, original->realloc(original->ctx, block, size));
}

static APART void release_slowly(PyMemAllocatorDomain domain, void *block)
{
    const PyMemAllocatorEx *original = &hooks.originals[domain];
    request call = {domain, block, 0, false, NULL};
    begin(&call);
    original->free(original->ctx, block);
    end(&call, NULL);
}

/* ---- The fast path ---- */

/* Python passes larger blocks on to the raw allocator, whose hook must not count them again. */
enum { LARGEST_SMALL_BLOCK = 512 };

typedef enum { PASSES, IS_SAMPLED, NEEDS_A_LOOK } verdict;

/* The raw domain is called without the GIL too, so it may not touch the sampler. */
static inline bool may_be_sampled(PyMemAllocatorDomain domain, const void *block)
{
    if (domain == PYMEM_DOMAIN_RAW)
        return LOAD(*raw_slot(block)) != 0;
    return bp_allocations_may_hold(LOAD(hooks.watched), block);
}

static inline verdict judge(PyMemAllocatorDomain domain, const void *block, size_t size)
{
    if (block && may_be_sampled(domain, block))
        return NEEDS_A_LOOK;
    if (domain == PYMEM_DOMAIN_RAW)
        return LOAD(hooks.is_inside) ? PASSES : NEEDS_A_LOOK;
    if (size > LARGEST_SMALL_BLOCK)
        return NEEDS_A_LOOK;
    return bp_allocations_count_down(LOAD(hooks.watched), size) ? IS_SAMPLED : PASSES;
}

#define DEFINE_HOOKS(name, domain)                                                                 \
    static void *name##_malloc(void *context, size_t size)                                         \
    {                                                                                              \
        verdict found = judge((domain), NULL, size);                                               \
        return found == PASSES ? hooks.originals[domain].malloc(context, size)                     \
                               : allocate_slowly((domain), size, found == IS_SAMPLED);             \
    }                                                                                              \
    static void *name##_calloc(void *context, size_t count, size_t size)                           \
    {                                                                                              \
        verdict found = judge((domain), NULL, count * size);                                       \
        return found == PASSES                                                                     \
                   ? hooks.originals[domain].calloc(context, count, size)                          \
                   : allocate_zeroed_slowly((domain), count, size, found == IS_SAMPLED);           \
    }                                                                                              \
    static void *name##_realloc(void *context, void *block, size_t size)                           \
    {                                                                                              \
        verdict found = judge((domain), block, size);                                              \
        return found == PASSES ? hooks.originals[domain].realloc(context, block, size)             \
                               : resize_slowly((domain), block, size, found == IS_SAMPLED);        \
    }                                                                                              \
    static void name##_free(void *context, void *block)                                            \
    {                                                                                              \
        if (!may_be_sampled((domain), block))                                                      \
            hooks.originals[domain].free(context, block);                                          \
        else                                                                                       \
            release_slowly((domain), block);                                                       \
    }

DEFINE_HOOKS(raw, PYMEM_DOMAIN_RAW)
DEFINE_HOOKS(buffer, PYMEM_DOMAIN_MEM)
DEFINE_HOOKS(object, PYMEM_DOMAIN_OBJ)

static const PyMemAllocatorEx own[DOMAINS] = {
    [PYMEM_DOMAIN_RAW] = {NULL, raw_malloc, raw_calloc, raw_realloc, raw_free},
    [PYMEM_DOMAIN_MEM] = {NULL, buffer_malloc, buffer_calloc, buffer_realloc, buffer_free},
    [PYMEM_DOMAIN_OBJ] = {NULL, object_malloc, object_calloc, object_realloc, object_free}};

/* ---- Switching ---- */

/* Only a call tells a hook that lies beneath another from one that was dropped. */
static void join_chain(PyMemAllocatorDomain domain)
{
    PyMemAllocatorEx top;
    PyMem_GetAllocator(domain, &top);
    if (top.malloc == own[domain].malloc)
        return;
    STORE(hooks.was_called[domain], false);
    top.free(top.ctx, top.malloc(top.ctx, LARGEST_SMALL_BLOCK + 1));
    if (LOAD(hooks.was_called[domain]))
        return;
    hooks.originals[domain] = top;
    PyMemAllocatorEx hook = own[domain];
    hook.ctx = top.ctx;
    PyMem_SetAllocator(domain, &hook);
}

static void leave_chain(PyMemAllocatorDomain domain)
{
    PyMemAllocatorEx top;
    PyMem_GetAllocator(domain, &top);
    if (top.malloc == own[domain].malloc)
        PyMem_SetAllocator(domain, &hooks.originals[domain]);
}

void allocations_maintain(void)
{
    if (!hooks.allocations)
        return;
    report_freed_raw_blocks();
    for (int domain = 0; domain < DOMAINS; domain++)
        join_chain((PyMemAllocatorDomain)domain);
}

void allocations_switch(bp_allocations *allocations)
{
    if (allocations == hooks.allocations)
        return;
    allocations_maintain();
    bool is_alone = PyInterpreterState_Head() == PyInterpreterState_Main();
    no_sampler.countdown = -1;
    memset(no_sampler.slots, 1, sizeof no_sampler.slots);
    STORE(hooks.watched, allocations && is_alone ? allocations : &no_sampler);
    STORE(hooks.allocations, allocations);
    for (size_t index = 0; index < RAW_SLOTS; index++)
        STORE(hooks.raw_blocks[index], 0);
    for (int domain = 0; domain < DOMAINS; domain++)
        (allocations ? join_chain : leave_chain)((PyMemAllocatorDomain)domain);
}
