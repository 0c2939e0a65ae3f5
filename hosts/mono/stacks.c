#include "hosts/mono/stacks.h"

#include <stdatomic.h>
#include <unistd.h>

#define LAST_OFFSET UINT32_MAX /* the provider takes it for the last that a function has */
#define NATIVE_MARK 1U         /* in the lowest bit of a function's address */

/* Two callbacks from one interpreter frame are closer than this on the machine's stack. */
#define SAME_FRAME_BYTES 96

/* The thread writes its frames without a lock. The reader uses them only as keys, so the worst
 * that a race can do is to put a method under its predecessor's caller in one sample. */
typedef struct thread_stack {
    mono_host *host;
    bp_sampler *sampler;
    pid_t thread_id;
    unsigned first_period;
    atomic_uint period; /* the one that the frames are of */
    atomic_uint depth;
    unsigned thrown_depth; /* how many of the frames an exception has been thrown over */
    uint64_t entries;
    MonoMethod *_Atomic frames[STACK_MAX_DEPTH];
    _Atomic uint64_t serials[STACK_MAX_DEPTH]; /* which of its entries each frame was */
    uintptr_t addresses[STACK_MAX_DEPTH];      /* where the machine's stack stood at each entry */
} thread_stack;

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), (value), memory_order_relaxed)

/* Counts the switches on and off, so it is odd while frames are kept. */
static atomic_uint current_period;
static _Thread_local thread_stack *own_stack;

static void on_enter(mono_host *host, MonoMethod *method, MonoProfilerCallContext *context)
{
    (void)host, (void)context;
    thread_stack *stack = own_stack;
    if (!stack)
        return;
    if (LOAD(stack->period) != LOAD(current_period)) {
        STORE(stack->depth, 0);
        atomic_store_explicit(&stack->period, LOAD(current_period), memory_order_release);
    }
    unsigned depth = LOAD(stack->depth);
    if (depth == STACK_MAX_DEPTH)
        return;
    STORE(stack->serials[depth], UINT64_MAX);
    atomic_store_explicit(&stack->frames[depth], method, memory_order_release);
    atomic_store_explicit(&stack->serials[depth], ++stack->entries, memory_order_release);
    stack->addresses[depth] = (uintptr_t)__builtin_frame_address(0);
    atomic_store_explicit(&stack->depth, depth + 1, memory_order_release);
}

/* While it handles an exception, Mono reports the end of a filter or a finally clause as the end of
 * its method, and the end of an unwound frame twice. The false reports come from far up the
 * machine's stack. So does the true one of a method that used stackalloc, which is therefore
 * believed where no exception is involved. */
static void leave(MonoMethod *method, uintptr_t address)
{
    thread_stack *stack = own_stack;
    if (!stack)
        return;
    unsigned depth = LOAD(stack->depth);
    while (depth > 0 && stack->addresses[depth - 1] + SAME_FRAME_BYTES < address)
        depth--;
    bool is_plain = depth > stack->thrown_depth && depth < STACK_MAX_DEPTH;
    if (depth > 0 && LOAD(stack->frames[depth - 1]) == method &&
        (is_plain || stack->addresses[depth - 1] < address + SAME_FRAME_BYTES))
        depth--;
    if (depth < stack->thrown_depth)
        stack->thrown_depth = depth;
    STORE(stack->depth, depth);
}

static void on_leave(mono_host *host, MonoMethod *method, MonoProfilerCallContext *context)
{
    (void)host, (void)context;
    leave(method, (uintptr_t)__builtin_frame_address(0));
}

static void on_exception_leave(mono_host *host, MonoMethod *method, MonoObject *exception)
{
    (void)host, (void)exception;
    leave(method, (uintptr_t)__builtin_frame_address(0));
}

static void on_tail_call(mono_host *host, MonoMethod *method, MonoMethod *target)
{
    (void)host, (void)target;
    leave(method, (uintptr_t)__builtin_frame_address(0));
}

void stacks_note_throw(void)
{
    if (own_stack)
        own_stack->thrown_depth = LOAD(own_stack->depth);
}

static bp_function *add_label(bp_module *module, const char *name)
{
    bp_function_info info = {
        .size = sizeof info, .name = name, .flags = BP_FUNCTION_NATIVE | BP_FUNCTION_UNCOUNTED};
    bp_function *function = NULL;
    bp_function_register(module, &info, &function);
    return function;
}

void stacks_install(mono_host *host)
{
    bp_module_info info = {.size = sizeof info, .path = "[runtime]"};
    bp_module *module;
    if (bp_module_register(host->vm, &info, &module) == 0) {
        host->runtime_frame = add_label(module, "[mono]");
        host->earlier_frames = add_label(module, "[entered earlier]");
    }
}

void stacks_switch(mono_host *host, bool wanted)
{
    if (!host->profiler || wanted == (LOAD(current_period) % 2 == 1))
        return;
    atomic_fetch_add(&current_period, 1);
    MonoProfilerHandle profiler = host->profiler;
    /* In this order, no frame is entered whose end would be missed. */
    mono_profiler_set_method_leave_callback(profiler, wanted ? on_leave : NULL);
    mono_profiler_set_method_exception_leave_callback(profiler, wanted ? on_exception_leave : NULL);
    mono_profiler_set_method_tail_call_callback(profiler, wanted ? on_tail_call : NULL);
    mono_profiler_set_method_enter_callback(profiler, wanted ? on_enter : NULL);
}

void stacks_add_method(mono_host *host, MonoMethod *method, bp_function *function, bool is_native)
{
    *bp_map_insert(&host->functions, (uintptr_t)method) =
        (uintptr_t)function | (is_native ? NATIVE_MARK : 0);
}

static unsigned depth_of(thread_stack *stack)
{
    unsigned period = atomic_load_explicit(&stack->period, memory_order_acquire);
    unsigned depth = atomic_load_explicit(&stack->depth, memory_order_acquire);
    return period == LOAD(current_period) ? depth : 0;
}

/* The thread runs on meanwhile. A frame is the caller of the one above it only if it was entered
 * before that one; otherwise what was copied so far has returned, and is left out. */
static unsigned copy_frames(thread_stack *stack, MonoMethod **frames)
{
    unsigned depth = depth_of(stack);
    uint64_t serial_above = UINT64_MAX;
    for (unsigned i = depth; i-- > 0;) {
        uint64_t serial = atomic_load_explicit(&stack->serials[i], memory_order_acquire);
        frames[i] = atomic_load_explicit(&stack->frames[i], memory_order_acquire);
        bool is_whole = serial != UINT64_MAX && serial == LOAD(stack->serials[i]);
        if (!is_whole || serial > serial_above)
            depth = i + is_whole;
        serial_above = is_whole ? serial : UINT64_MAX;
    }
    return depth;
}

static void walk(void *user, bp_stack *sample)
{
    thread_stack *stack = user;
    mono_host *host = stack->host;
    MonoMethod *frames[STACK_MAX_DEPTH];
    unsigned depth = copy_frames(stack, frames);

    bool is_empty = true;
    while (depth-- > 0) {
        const uint64_t *entry = bp_map_find(&host->functions, (uintptr_t)frames[depth]);
        if (!entry || *entry == 0)
            continue; /* a wrapper, or code that the program generated */
        if (is_empty && (*entry & NATIVE_MARK))
            bp_stack_set_waiting(sample);
        is_empty = false;
        if (!bp_stack_push(sample, (bp_function *)(uintptr_t)(*entry & ~(uint64_t)NATIVE_MARK),
                           LAST_OFFSET))
            return;
    }
    bool is_whole = stack->first_period == LOAD(current_period);
    bp_function *root = !is_whole ? host->earlier_frames : is_empty ? host->runtime_frame : NULL;
    if (root)
        bp_stack_push(sample, root, 0);
    if (is_whole && is_empty)
        bp_stack_set_waiting(sample);
}

void stacks_adopt_threads(mono_host *host)
{
    for (size_t i = 0; host->is_loaded && i < host->stacks.count; i++) {
        thread_stack *stack = host->stacks.items[i];
        bool is_main = stack->thread_id == getpid();
        if (stack->sampler || (!is_main && depth_of(stack) == 0))
            continue;
        bp_sampler_options options = {
            .size = sizeof options,
            .name = is_main ? "main" : "worker",
            .thread_id = (uint64_t)stack->thread_id,
            .walk_stack = walk,
            .user = stack,
        };
        bp_sampler_create(host->vm, &options, &stack->sampler);
    }
}

void stacks_add_thread(mono_host *host)
{
    if (own_stack)
        return;
    own_stack = bp_allocate(NULL, sizeof *own_stack);
    own_stack->host = host;
    own_stack->thread_id = gettid();
    own_stack->first_period = LOAD(current_period);
    *bp_array_push(&host->stacks) = own_stack;
}

void stacks_remove_thread(mono_host *host)
{
    for (size_t i = 0; i < host->stacks.count; i++) {
        if (host->stacks.items[i] == own_stack) {
            host->stacks.items[i] = host->stacks.items[--host->stacks.count];
            bp_sampler_destroy(own_stack->sampler);
            bp_free(NULL, own_stack);
            own_stack = NULL;
            return;
        }
    }
}
