#include "hosts/mono/stacks.h"

#include <stdatomic.h>
#include <unistd.h>

#include "hosts/mono/interpreter_frames.h"
#include "hosts/mono/machine_stack.h"

#define LAST_OFFSET UINT32_MAX /* the provider takes it for the last that a function has */
#define UNFINISHED UINT64_MAX

/* Two callbacks from one interpreter frame are closer than this on the machine's stack. */
#define SAME_FRAME_BYTES 96

/* A thread can note as many frames as its machine stack can hold, unless that has no limit. */
#define MOST_NOTED_FRAMES (1 << 20)

/* A sample starts from these innermost. Without the wrappers they are still more than it keeps. */
#define WALKED_FRAMES 4096

/* About how far up the machine's stack a callback is from the interpreter frame that it is for. */
#define CALLBACK_BYTES 64

typedef struct {
    MonoMethod *_Atomic method;
    _Atomic uint64_t serial; /* which of the thread's entries it was */
    uintptr_t address;       /* where the machine's stack stood at the entry */
} noted_frame;

/* The thread writes its frames without a lock, and the reader uses them only as keys. */
typedef struct thread_stack {
    mono_host *host;
    bp_sampler *sampler;
    machine_stack machine;
    pthread_t thread;
    char *name; /* NULL until the program gives one */
    bool predates_session;

    /* Its frames are not noted from the start of a session to its next call or return. It stands
     * still meanwhile, as far as frames go, so the polling thread looks for them. */
    atomic_bool is_stale;
    interpreter_frames found;
    bool needs_look;
    bool was_read;

    noted_frame *_Atomic top;
    noted_frame *thrown; /* the innermost frame that an exception has been thrown over */
    uint64_t entries;
    noted_frame *frames; /* the first is no method's, and never ends */
    noted_frame *last;
} thread_stack;

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), (value), memory_order_relaxed)
#define PUBLISH(variable, value) atomic_store_explicit(&(variable), (value), memory_order_release)
#define ACQUIRE(variable) atomic_load_explicit(&(variable), memory_order_acquire)
#define STACK_ADDRESS() ((uintptr_t)__builtin_dwarf_cfa())

static bool is_noting;
static bool has_found_frames; /* so this Mono's can be read, and a stack without any is empty */
static _Thread_local thread_stack *own_stack;

static inline void push(thread_stack *stack, MonoMethod *method, uintptr_t address)
{
    noted_frame *frame = LOAD(stack->top);
    if (frame++ == stack->last)
        return;
    STORE(frame->serial, UNFINISHED);
    PUBLISH(frame->method, method);
    PUBLISH(frame->serial, ++stack->entries);
    frame->address = address;
    PUBLISH(stack->top, frame);
}

static void forget_frames(thread_stack *stack)
{
    stack->thrown = stack->frames;
    STORE(stack->top, stack->frames);
}

static void find_frames(thread_stack *stack, uintptr_t pointer)
{
    stack->found.count = 0;
    stack->was_read =
        machine_stack_contains(&stack->machine, pointer) &&
        interpreter_frames_find(stack->host, pointer, stack->machine.end, &stack->found);
    has_found_frames |= stack->found.count > 0;
}

/* Notes the frames that were entered before the session, as if their callbacks had come. `method`
 * is the one whose callback this is. */
static void catch_up(thread_stack *stack, MonoMethod *method, uintptr_t address, bool is_entering)
{
    pthread_mutex_lock(&stack->host->lock);
    interpreter_frames *found = &stack->found;
    find_frames(stack, address);
    size_t own = 0;
    while (own < found->count && found->items[own].method != method)
        own++;
    forget_frames(stack);
    for (size_t i = found->count; i-- > own + 1;)
        push(stack, found->items[i].method, found->items[i].address - CALLBACK_BYTES);
    if (is_entering)
        push(stack, method, address);
    stack->needs_look = false;
    STORE(stack->is_stale, false);
    pthread_mutex_unlock(&stack->host->lock);
}

static void on_enter(mono_host *host, MonoMethod *method, MonoProfilerCallContext *context)
{
    (void)host, (void)context;
    thread_stack *stack = own_stack;
    if (stack && LOAD(stack->is_stale))
        catch_up(stack, method, STACK_ADDRESS(), true);
    else if (stack)
        push(stack, method, STACK_ADDRESS());
}

/* While it handles an exception, Mono reports the end of a filter or a finally clause as the end of
 * its method, and the end of an unwound frame twice. The false reports come from far up the
 * machine's stack. So does the true one of a method that used stackalloc, which is therefore
 * believed where no exception is involved. */
static inline void pop(thread_stack *stack, MonoMethod *method, uintptr_t address)
{
    noted_frame *top = LOAD(stack->top);
    while (top->address < address - SAME_FRAME_BYTES)
        top--;
    bool is_plain = top > stack->thrown && top < stack->last;
    if (LOAD(top->method) == method && (is_plain || top->address < address + SAME_FRAME_BYTES))
        top--;
    if (top < stack->thrown)
        stack->thrown = top;
    STORE(stack->top, top);
}

static inline void leave(MonoMethod *method, uintptr_t address)
{
    thread_stack *stack = own_stack;
    if (stack && LOAD(stack->is_stale))
        catch_up(stack, method, address, false);
    else if (stack)
        pop(stack, method, address);
}

static void on_leave(mono_host *host, MonoMethod *method, MonoProfilerCallContext *context)
{
    (void)host, (void)context;
    leave(method, STACK_ADDRESS());
}

static void on_exception_leave(mono_host *host, MonoMethod *method, MonoObject *exception)
{
    (void)host, (void)exception;
    leave(method, STACK_ADDRESS());
}

static void on_tail_call(mono_host *host, MonoMethod *method, MonoMethod *target)
{
    (void)host, (void)target;
    leave(method, STACK_ADDRESS());
}

void stacks_note_throw(void)
{
    if (own_stack)
        own_stack->thrown = LOAD(own_stack->top);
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
    if (!host->profiler || wanted == is_noting)
        return;
    is_noting = wanted;
    MonoProfilerHandle profiler = host->profiler;
    /* In this order, no frame is entered whose end would be missed. */
    mono_profiler_set_method_leave_callback(profiler, wanted ? on_leave : NULL);
    mono_profiler_set_method_exception_leave_callback(profiler, wanted ? on_exception_leave : NULL);
    mono_profiler_set_method_tail_call_callback(profiler, wanted ? on_tail_call : NULL);
    mono_profiler_set_method_enter_callback(profiler, wanted ? on_enter : NULL);
    for (size_t i = 0; wanted && i < host->stacks.count; i++) {
        thread_stack *stack = host->stacks.items[i];
        stack->is_stale = stack->needs_look = stack->predates_session = true;
        stack->was_read = false;
        stack->found.count = 0;
        machine_stack_forget(&stack->machine);
    }
}

void stacks_add_method(mono_host *host, MonoMethod *method, bp_function *function, bool is_native)
{
    *bp_map_insert(&host->functions, (uintptr_t)method) =
        (uintptr_t)function | (is_native ? FUNCTION_NATIVE_MARK : 0);
}

/* The thread runs on meanwhile. A frame is the caller of the one above it only if it was entered
 * before that one; otherwise what was copied so far has returned, and is left out. */
static size_t copy_noted(thread_stack *stack, MonoMethod **methods)
{
    noted_frame *top = ACQUIRE(stack->top);
    size_t depth = (size_t)(top - stack->frames);
    depth = depth < WALKED_FRAMES ? depth : WALKED_FRAMES;
    noted_frame *outermost = top - depth + 1;
    uint64_t serial_above = UNFINISHED;
    for (size_t i = depth; i-- > 0;) {
        noted_frame *frame = &outermost[i];
        uint64_t serial = ACQUIRE(frame->serial);
        methods[i] = ACQUIRE(frame->method);
        bool is_whole = serial != UNFINISHED && serial == LOAD(frame->serial);
        if (!is_whole || serial > serial_above)
            depth = i + is_whole;
        serial_above = is_whole ? serial : UNFINISHED;
    }
    return depth;
}

static size_t copy_found(const interpreter_frames *found, MonoMethod **methods)
{
    size_t depth = found->count < WALKED_FRAMES ? found->count : WALKED_FRAMES;
    for (size_t i = 0; i < depth; i++)
        methods[i] = found->items[depth - 1 - i].method;
    return depth;
}

static void walk(void *user, bp_stack *sample)
{
    thread_stack *stack = user;
    mono_host *host = stack->host;
    MonoMethod *frames[WALKED_FRAMES];
    size_t depth = stack->is_stale ? copy_found(&stack->found, frames) : copy_noted(stack, frames);

    bool is_empty = true;
    while (depth-- > 0) {
        const uint64_t *entry = bp_map_find(&host->functions, (uintptr_t)frames[depth]);
        if (!entry || *entry == 0)
            continue; /* a wrapper, or code that the program generated */
        if (is_empty && (*entry & FUNCTION_NATIVE_MARK))
            bp_stack_set_waiting(sample);
        is_empty = false;
        if (!bp_stack_push(sample,
                           (bp_function *)(uintptr_t)(*entry & ~(uint64_t)FUNCTION_NATIVE_MARK),
                           LAST_OFFSET))
            return;
    }
    bool is_whole = !stack->predates_session || (stack->was_read && has_found_frames);
    bp_function *root = !is_whole ? host->earlier_frames : is_empty ? host->runtime_frame : NULL;
    if (root)
        bp_stack_push(sample, root, 0);
    if (is_whole && is_empty)
        bp_stack_set_waiting(sample);
}

/* While Mono or a library works for a method, one that it called before may not be overwritten yet.
 * So the look is repeated until the thread is in the method itself, or in a native one. */
static void look_for_frames(thread_stack *stack)
{
    uintptr_t pointer = machine_stack_pointer(&stack->machine);
    if (!pointer)
        return;
    find_frames(stack, pointer);
    const interpreter_frame *innermost = stack->found.count > 0 ? stack->found.items : NULL;
    stack->needs_look = innermost && innermost->address - pointer > CALLBACK_BYTES &&
                        !host_is_native(stack->host, innermost->method);
}

static bool has_frames(thread_stack *stack)
{
    return stack->is_stale ? stack->found.count > 0 : LOAD(stack->top) != stack->frames;
}

void stacks_adopt_threads(mono_host *host)
{
    for (size_t i = 0; host->is_loaded && i < host->stacks.count; i++) {
        thread_stack *stack = host->stacks.items[i];
        if (is_noting && stack->needs_look)
            look_for_frames(stack);
        if (stack->sampler)
            continue;
        bool is_main = stack->machine.thread_id == getpid();
        if (!is_main && !(is_noting && has_frames(stack)))
            continue;
        bp_sampler_options options = {
            .size = sizeof options,
            .name = stack->name ? stack->name
                    : is_main   ? "main"
                                : "worker",
            .thread_id = (uint64_t)stack->machine.thread_id,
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
    own_stack->thread = pthread_self();
    machine_stack_init(&own_stack->machine);
    size_t depth = (own_stack->machine.end - own_stack->machine.start) / SAME_FRAME_BYTES;
    depth = depth > 0 && depth < MOST_NOTED_FRAMES ? depth : MOST_NOTED_FRAMES;
    own_stack->frames = bp_reallocate(NULL, NULL, 1 + depth, sizeof *own_stack->frames);
    own_stack->last = &own_stack->frames[depth];
    own_stack->frames[0] = (noted_frame){.address = UINTPTR_MAX}; /* the rest stay untouched */
    forget_frames(own_stack);
    *bp_array_push(&host->stacks) = own_stack;
}

void stacks_name_thread(mono_host *host, pthread_t thread, const char *name)
{
    for (size_t i = 0; i < host->stacks.count; i++) {
        thread_stack *stack = host->stacks.items[i];
        if (!pthread_equal(stack->thread, thread) ||
            (stack->name && strcmp(stack->name, name) == 0))
            continue;
        bp_free(NULL, stack->name);
        stack->name = bp_copy_string(NULL, name);
        bp_sampler_destroy(stack->sampler); /* the next one has the name */
        stack->sampler = NULL;
    }
}

void stacks_remove_thread(mono_host *host)
{
    for (size_t i = 0; i < host->stacks.count; i++) {
        if (host->stacks.items[i] == own_stack) {
            host->stacks.items[i] = host->stacks.items[--host->stacks.count];
            bp_sampler_destroy(own_stack->sampler);
            machine_stack_fini();
            bp_array_fini(&own_stack->found);
            bp_free(NULL, own_stack->frames);
            bp_free(NULL, own_stack->name);
            bp_free(NULL, own_stack);
            own_stack = NULL;
            return;
        }
    }
}
