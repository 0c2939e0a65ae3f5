/* Blockpipe's provider: what an interpreter embeds to become attachable.
 *
 * A provider is one diagnostics endpoint, usually one for the process. It holds VMs; a VM holds
 * modules, their functions with counters, and a sampler for each thread that runs its code.
 *
 * Errors.    A function that returns int gives 0 or a negative errno value, and changes nothing
 *            when it fails. Nothing here prints, exits or takes a signal, and a call waits for
 *            a tool or a file only where it says so.
 * Ownership. Arguments are borrowed for the call, and copied where they are needed for longer.
 *            Destructors accept NULL, and destroy what the object still holds.
 * Threads.   "VM thread" means whichever thread has the VM to itself at that moment, be it by
 *            owning it or by holding the interpreter's lock. Calls on a VM, or on what belongs to
 *            it, are made on the VM thread unless they say otherwise. No call is safe in a signal
 *            handler.
 * Callbacks. They must return: no longjmp() and no C++ exception may pass through the provider.
 * Growth.    Set `size` to the sizeof of its struct and leave unused members zero. Later versions
 *            only add functions and constants, and append members whose zero keeps today's
 *            behaviour. So a program runs with any library of its header's major version that is
 *            at least as new. A flag or constant that the library does not know gives -EINVAL.
 *
 * The header is C11 and C++11, with the atomic built-ins of GCC and Clang. */
#ifndef BLOCKPIPE_PROVIDER_H
#define BLOCKPIPE_PROVIDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef BP_API
#define BP_API __attribute__((visibility("default")))
#endif

#define BP_VERSION_MAJOR 1
#define BP_VERSION_MINOR 1
#define BP_VERSION_PATCH 0

/* As one number that rises with each release: 1.2.3 is 0x010203. */
#define BP_VERSION (BP_VERSION_MAJOR << 16 | BP_VERSION_MINOR << 8 | BP_VERSION_PATCH)

/* The BP_VERSION of the library that is running. Any thread. */
BP_API uint32_t bp_version(void);

typedef struct bp_provider bp_provider;
typedef struct bp_vm bp_vm;
typedef struct bp_module bp_module;
typedef struct bp_function bp_function;
typedef struct bp_stack bp_stack;
typedef struct bp_region bp_region;
struct bp_extension;

/* What is counted. Each mode includes the ones before it. */
typedef uint32_t bp_counts;
enum { BP_COUNTS_NONE, BP_COUNTS_CALLS, BP_COUNTS_BLOCKS };

/* ---- Provider ---- */

typedef uint32_t bp_driver;
enum {
    BP_DRIVER_THREAD, /* a background thread serves sessions, also while the VM is blocked */
    BP_DRIVER_HOST    /* no thread and no signal: sample points and bp_provider_pump() do */
};

typedef struct {
    size_t size;
    const char *runtime_name;    /* "Lua"; required */
    const char *runtime_version; /* "5.4.4" */
    bp_driver driver;            /* BLOCKPIPE_DRIVER=thread|host overrides it */
    bp_counts default_counts;    /* what is cheap enough for a session that names no mode */
    bp_counts most_counts;       /* the most that a session gets; never less than the default */
    const char *counts_hint;     /* tells the user how to get more than most_counts */
    const char *ports;           /* where to connect; NULL reads DOTNET_DiagnosticPorts */
    const char *output;          /* a file to record to; NULL reads BLOCKPIPE_OUTPUT */
    bool no_listener;            /* do not open the Unix socket that `blockpipe ps` finds */
    /* The callbacks run on any thread, perhaps with a lock held, and must not call the provider. */
    /* Like realloc, but size 0 frees. NULL uses the C library. */
    void *(*reallocate)(void *user, void *memory, size_t size);
    /* Monotonic nanoseconds. NULL uses the system's clock. */
    uint64_t (*clock_ns)(void *user);
    void *user;
    /* Optional: gets one line for the user about something that went wrong without stopping the
     * provider, such as an unwritable output. */
    void (*warn)(void *user, const char *message);
    const struct bp_extension *extension; /* such as bp_dotnet_extension(), or NULL */
    /* Its VMs follow bp_probes.covering. Otherwise a session in that mode gets block counts. */
    bool can_cover;
    /* Under BP_DRIVER_THREAD, in a process that is recorded from its start: where SIGTERM would end
     * it, sessions end properly first. It dies of the signal all the same, within seconds at most.
     */
    bool finish_on_sigterm;
    /* .NET runs in this process, and keeps the socket's usual name. The provider listens beside it,
     * where `blockpipe` finds it and joins its counts to the runtime's samples. */
    bool beside_dotnet;
    bool no_samples; /* the host has no sampler, so traces show times as unmeasured, not as zero */
} bp_provider_options;

/* Opens the endpoint. If a port says `suspend`, this waits until a tool resumes the process or a
 * time limit passes, so call it before the program starts. Any thread. */
BP_API int bp_provider_create(const bp_provider_options *options, bp_provider **provider);

/* Where creating cannot wait, as in a browser: whether the program should not start yet, because a
 * tool has still to resume it and the time limit has not passed. Any thread. */
BP_API bool bp_provider_is_suspended(bp_provider *provider);

/* Ends every session properly, waiting a bounded time for readers, and closes the endpoint. It
 * frees nothing and waits for no VM; they may run on. exit() does this too. Any thread. */
BP_API void bp_provider_finish(bp_provider *provider);

/* For a host whose programs can call exec, which would cut every trace and leave the socket behind.
 * The first ends the sessions and closes the endpoint, as bp_provider_finish() does. The second
 * opens it again, as in a forked child; call bp_vm_poll() after it. Any thread. */
BP_API void bp_provider_before_exec(bp_provider *provider);
BP_API void bp_provider_after_failed_exec(bp_provider *provider);

/* Finishes, and frees everything. No other call may be under way, on any thread. */
BP_API void bp_provider_destroy(bp_provider *provider);

/* With BP_DRIVER_HOST, does a bounded slice of work without blocking, and returns how many
 * milliseconds may pass before the next call. An idle host calls it from its event loop. Any
 * thread. */
BP_API int bp_provider_pump(bp_provider *provider);

/* With BP_DRIVER_HOST, a descriptor that is readable when bp_provider_pump() has work, or a
 * negative value. It stays the provider's, changes in a forked child and if the program closes it,
 * and means nothing after bp_provider_finish(). */
BP_API int bp_provider_descriptor(bp_provider *provider);

/* A fingerprint of bytes that is the same in every release. Start with `previous` 0, and pass the
 * result back in to add more bytes. Any thread. */
BP_API uint64_t bp_hash(uint64_t previous, const void *bytes, size_t size);

/* ---- VMs ---- */

/* The union of what the open sessions need. All zero means: run at full speed. A host may ignore
 * the members that later versions append. */
typedef struct {
    bool sample_points;   /* call bp_sample_point(); BP_DRIVER_HOST needs them to be attachable */
    bool samples;         /* someone wants stacks: report native calls too */
    bp_counts counts;     /* the most that bp_function_counts() gives for any function */
    uint64_t interval_ns; /* the shortest sampling interval, for hosts that bring their own timer */
    bool shadow_stack;    /* call bp_call_enter() and bp_call_leave() */
    /* How many sessions ask whether code runs, and not how often. They do not raise `counts`. While
     * there are any, raise every counter of each function that bp_function_is_covered(), at least
     * the first time that its place is reached after each switch_probes or cover_again. */
    uint64_t covering;
    /* This is a forked child, and every session only adds to what bp_vm_before_fork() sent. So the
     * covering probes may stay as the fork left them. */
    bool inherits;
} bp_probes;

/* What makes a VM take its samples under BP_DRIVER_THREAD. */
typedef uint32_t bp_sampling;
enum {
    /* It calls bp_sample_point() as it runs. */
    BP_SAMPLE_AT_POINTS,
    /* `interrupt` is called when a sample is due, and bp_vm_poll() walks the stack of each of the
     * VM's samplers. Sample points are asked for only under BP_DRIVER_HOST. */
    BP_SAMPLE_ON_INTERRUPT,
    /* It has a timer of its own, and calls bp_sampler_poll() or bp_sampler_add(). */
    BP_SAMPLE_ON_OWN_TIMER,
    /* Another VM takes them, so a session that wants nothing else does not wait for this one. */
    BP_SAMPLE_NEVER
};

typedef struct {
    size_t size;
    const char *name; /* NULL takes the runtime's */
    /* Makes the VM thread call bp_vm_poll() soon. Called on any thread, with a lock held: it must
     * not block or call the provider. It is also called in a forked child before fork() returns,
     * and during exit(). Required. */
    void (*interrupt)(void *user);
    /* Switches to `probes`, on the VM thread, inside bp_vm_poll() or a sample point. Called
     * whenever a session starts or stops. When counts come on, register every loaded function,
     * also those that never ran. Required. */
    void (*switch_probes)(void *user, const bp_probes *probes);
    /* Optional, for hosts whose counters are derived or kept elsewhere: brings them up to date.
     * Called on the VM thread before a snapshot, and with `boundary` set where a session starts
     * (after switch_probes) or stops (before it). bp_vm_destroy(), bp_provider_finish() and exit()
     * do not call it, so bring the counters up to date before those. */
    void (*refresh_counters)(void *user, bool boundary);
    /* Optional: the size of the VM's heap. Called on the VM thread. */
    uint64_t (*heap_bytes)(void *user);
    void *user;
    bp_sampling sampling;
    /* A session starts and stops once every VM has answered `interrupt`. One that is silent for
     * this long is taken to be blocked, so raise it if code can run in between. 0 takes 100. */
    uint32_t answer_timeout_ms;
    /* Optional: switches on again the probes that have fired for bp_probes.covering, when the label
     * changes. Called on the VM thread. NULL has switch_probes called instead. */
    void (*cover_again)(void *user);
    /* Optional, for a host that can copy its counts into the counters at any moment. Called on any
     * thread before the counters are read, with a lock held: it must not call the provider. */
    void (*gather_counters)(void *user);
    /* Optional: calls bp_function_under_way() for each frame whose block has been counted beyond
     * where it stands. Called on the VM thread when it changes the label. With `is_silent` it is
     * called on any thread, for a session that stops without the VM's answer; false then marks
     * the trace as cut. The VM needs a sampler for that. A host with gather_counters too may
     * raise counters here and in switch_probes, for passes that began earlier. It is therefore
     * also called for a session that starts without the VM's answer. */
    bool (*tell_frames)(void *user, bool is_silent);
} bp_vm_options;

/* Call bp_vm_poll() before running code, since a session may be open already. */
BP_API int bp_vm_create(bp_provider *provider, const bp_vm_options *options, bp_vm **vm);

/* Open sessions still get its last counts. */
BP_API void bp_vm_destroy(bp_vm *vm);

/* Does what `interrupt` was called for. Harmless at any other time. In a forked child, the first
 * call opens the child's own endpoint, and waits for a tool that has asked for children. */
BP_API void bp_vm_poll(bp_vm *vm);

/* ---- Code and counters ---- */

typedef struct {
    size_t size;
    const char *path;        /* absolute if it is a file; otherwise any label */
    const char *name;        /* for display; NULL takes the path's last part */
    uint64_t source_hash;    /* bp_hash() of the file's bytes, or 0 if unknown */
    const uint8_t *debug_id; /* optional: 16 bytes that identify its symbol file */
} bp_module_info;

/* The same path and hash give the same module, which lives as long as its VM, or until it was
 * released as often as it was registered and has no functions left. */
BP_API int bp_module_register(bp_vm *vm, const bp_module_info *info, bp_module **module);
BP_API void bp_module_release(bp_module *module);

/* The rule of sessions' filters: the glob matches the function's name, the module's name or path,
 * or MODULE!FUNCTION. */
BP_API bool bp_filter_matches(const char *glob, const bp_module *module, const char *function_name);

/* False only if the open sessions' filters leave out every function of a module with this path. A
 * host need not register such code until a stack has it, or the next switch_probes. */
BP_API bool bp_vm_may_count(bp_vm *vm, const char *path);

typedef uint32_t bp_block_kind;
enum { BP_BLOCK_OTHER, BP_BLOCK_ENTRY, BP_BLOCK_LOOP_HEAD };

/* This and bp_line come in arrays, so they will never grow. */
typedef struct {
    uint32_t offset;
    bp_block_kind kind;
} bp_block;

/* The code from `offset` up to the next entry belongs to `line`. Line 0 is no line. */
typedef struct {
    uint32_t offset;
    uint32_t line;
} bp_line;

typedef uint32_t bp_edge_kind;
enum {
    BP_EDGE_FLOW,     /* a jump, or running on into the next block */
    BP_EDGE_SAME_RUN, /* a jump back that starts no line anew, as in a comprehension or an await */
    BP_EDGE_ERROR,    /* an error at `from`, or later in its block, may lead to this handler */
    /* The arms of a branch, which share their `from`. */
    BP_EDGE_ARM,        /* the only way into its block, whose counter therefore counts it */
    BP_EDGE_ARM_PROBED, /* it has a counter of its own */
    /* It is taken whenever no other arm is, so it needs no probe while blocks are counted. Its own
     * counter is read only by covering sessions. A branch has at most one of these. */
    BP_EDGE_ARM_REST,
    /* No edge, but a probe before the instruction at `from`, inside a block. Its own counter gives
     * the count of the code from there on, for a host that cannot see errors leave a block. */
    BP_EDGE_WAYPOINT
};

/* A way from the instruction at `from` to the block at `to`. A block without one leaves the
 * function. From the edges, readers work out how often each line began to run, and its branches. */
typedef struct {
    uint32_t from;
    uint32_t to;
    bp_edge_kind kind;
} bp_edge;

enum {
    BP_FUNCTION_NATIVE = 1,      /* not bytecode, so it has no blocks; its calls may be counted */
    BP_FUNCTION_APPROXIMATE = 2, /* its counts may be off, for instance because threads race */
    BP_FUNCTION_UNCOUNTED = 4    /* it appears in stacks, but has no probes, not even for calls */
};

typedef struct {
    size_t size;
    const char *name;       /* required */
    uint32_t line;          /* where it is defined, or 0 */
    uint32_t position;      /* tells apart functions of one module that share name, line and code */
    uint64_t code_hash;     /* of the code alone: equal hashes promise equal blocks */
    uint32_t code_size;     /* one more than the highest offset */
    uint32_t flags;         /* BP_FUNCTION_ flags */
    const bp_block *blocks; /* every reachable block, by rising offset */
    size_t block_count;
    const bp_line *lines; /* by rising offset */
    size_t line_count;
    uint32_t token;          /* its .NET method token, or 0 */
    const char *source_path; /* the file that its lines refer to, if that is not the module */
    /* Optional: the whole flow graph, by rising `from`. Without it there are no branches, and a
     * line's count is the largest of its code's. */
    const bp_edge *edges;
    size_t edge_count;
} bp_function_info;

/* For a host that must settle its probes before any session: whether a session with these filters
 * would count such a function. A glob may also match its source_path, and one after a `!` excludes.
 */
BP_API bool bp_filters_select(const char *const *globs, size_t count, const bp_module *module,
                              const bp_function_info *info);

/* The same module, name, line, position, token and code hash give the same function and counters,
 * as it was first described. Fails with -E2BIG for more than 1,048,576 blocks, line entries or
 * edges. */
BP_API int bp_function_register(bp_module *module, const bp_function_info *info,
                                bp_function **function);

enum {
    BP_INLINE_BY_SITE = 1,          /* count this copy apart from the function's other ones */
    BP_INLINE_SKIP_SINGLE_BLOCK = 2 /* do not count an inlinee that has just one block */
};

/* Gives the function whose counters the probes of `inlinee` increment where it is inlined into
 * `caller` at `offset`: `inlinee` itself by default, or NULL if it gets no probes. Release it like
 * any other. `caller` may be a result of this function. */
BP_API int bp_function_inline(bp_function *inlinee, bp_function *caller, uint32_t offset,
                              uint32_t flags, bp_function **copy);

/* Undoes one registration. After the last, do not touch the counters: the provider frees them once
 * every session has their final values. */
BP_API void bp_function_release(bp_function *function);

/* Counter 0 counts calls, and counter 1 + i the entries into block i. One for each
 * edge of the last three kinds follows, in the edges' order. They never move, and must
 * only ever rise. */
BP_API uint64_t *bp_function_counters(bp_function *function);

/* What the sessions' modes and filters want of this function. Ask again at each switch_probes. */
BP_API bp_counts bp_function_counts(const bp_function *function);

/* Whether a covering session wants this function. Ask again at each switch_probes. */
BP_API bool bp_function_is_covered(const bp_function *function);

/* Records that an error left the block at the instruction `offset`, so that the rest of the block
 * is not reported as run. While a function is only covered, tell this of just those passes through
 * the block that raised its counter, and switch the block's probe on again. */
BP_API void bp_function_left_early(bp_function *function, uint32_t offset);

/* The opposite: a pass that has not raised the block's counter goes on after the instruction at
 * `offset`. For a covering probe within a block, which a frame may reach under another label than
 * the one under which it entered. A host with tell_frames may tell of a frame in switch_probes as
 * having left and then resumed: each session gets its part, whether it covers or counts. */
BP_API void bp_function_resumed(bp_function *function, uint32_t offset);

/* Says that a frame has begun the instruction at `offset`, and not the next. Call it for every
 * frame in each switch_probes: a session that starts then counts the rest of the block, and one
 * that stops does not. A covering session learns only that the frame was there at its start: raise
 * the block's counter if the rest is to count. In tell_frames the rest is put off, for sessions of
 * both kinds. At any other time it says that the frame ends there, with the program. */
BP_API void bp_function_under_way(bp_function *function, uint32_t offset);

/* Says that the function's counts are not exact from now on. */
BP_API void bp_function_mark_approximate(bp_function *function);

/* A probe, for a counter with one writer at a time. */
static inline void bp_count(uint64_t *counter)
{
    __atomic_store_n(counter, __atomic_load_n(counter, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
}

/* A probe, for a counter that threads share without a lock. */
static inline void bp_count_shared(uint64_t *counter)
{
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

/* ---- Sampling ---- */

/* One thread's timeline of samples. The provider allocates it; only the inline functions below
 * use these members, whose places and meaning are therefore fixed. */
typedef struct bp_sampler {
    int32_t countdown;
    int32_t threshold; /* not 0 when a sample may be due */
} bp_sampler;

typedef struct {
    size_t size;
    const char *name;   /* NULL takes the VM's */
    uint64_t thread_id; /* 0 lets the provider choose; .NET's tools keep 32 bits of it */
    /* Pushes the thread's frames, innermost first. It may register functions. Required. */
    void (*walk_stack)(void *user, bp_stack *stack);
    void *user;
    /* Optional: called on the provider's thread while the VM does not answer `interrupt`, after
     * each answer_timeout_ms. It pushes the frames of a thread that is blocked, and gives true if
     * it could do so safely: they then get the thread's time until the VM answers. It may register
     * code and open files, but cannot use the program's descriptors, which that thread may not
     * share. */
    bool (*walk_blocked_stack)(void *user, bp_stack *stack);
} bp_sampler_options;

BP_API int bp_sampler_create(bp_vm *vm, const bp_sampler_options *options, bp_sampler **sampler);
BP_API void bp_sampler_destroy(bp_sampler *sampler);

/* Adds the next frame outwards; a NULL function is left out. Returns false when the stack is full:
 * stop walking then. The stack lasts only for the call of walk_stack. */
BP_API bool bp_stack_push(bp_stack *stack, bp_function *function, uint32_t offset);

/* Names the coroutine or task that the stack belongs to; 0, the default, is the thread itself. */
BP_API void bp_stack_set_coroutine(bp_stack *stack, uint64_t coroutine);

/* Marks the sample as blocked or in native code, rather than running bytecode. Unless the stack is
 * for bp_sampler_add(), the thread's CPU clock then decides: native code that computes is running.
 */
BP_API void bp_stack_set_waiting(bp_stack *stack);

typedef uint32_t bp_execution;
enum { BP_EXECUTION_UNKNOWN, BP_EXECUTION_COMPILED, BP_EXECUTION_INTERPRETED };

/* For a VM with a JIT compiler: says how the sample's innermost frame was being run. */
BP_API void bp_stack_set_execution(bp_stack *stack, bp_execution execution);

/* For walk_blocked_stack: the system's id of the thread, whose CPU clock then tells when it
 * computes. Without it, the thread waits. */
BP_API void bp_stack_set_thread(bp_stack *stack, uint64_t thread_id);

/* Reads the clock, takes a sample if one is due, and winds the countdown up again. A host with a
 * timer of its own calls this at each tick, in place of the sample points. */
BP_API void bp_sampler_poll(bp_sampler *sampler);

/* For a host that observes stacks earlier than it can report them: calls walk_stack, and gives that
 * stack the time between two readings of the provider's clock. Report stretches in time order. */
BP_API void bp_sampler_add(bp_sampler *sampler, uint64_t start_ns, uint64_t end_ns);

/* Count the samples of such a stretch as lost: the host had no room for its stack, or the stack
 * changed while the host read it. */
BP_API void bp_sampler_add_lost(bp_sampler *sampler, uint64_t start_ns, uint64_t end_ns);
BP_API void bp_sampler_add_torn(bp_sampler *sampler, uint64_t start_ns, uint64_t end_ns);

/* Whether bp_sampler_poll() would take a sample now; it may read the clock. With it a host can move
 * a sample off a sample point, or tell the time before a native call from the time inside. */
BP_API bool bp_sampler_is_due(bp_sampler *sampler);

/* The first half of bp_sample_point(), for a host that must save its state before it polls. */
static inline bool bp_sampler_count_down(bp_sampler *sampler)
{
    return --sampler->countdown <= __atomic_load_n(&sampler->threshold, __ATOMIC_RELAXED);
}

/* Goes at function entries and loop back-edges while bp_probes.sample_points is set. */
static inline void bp_sample_point(bp_sampler *sampler)
{
    if (bp_sampler_count_down(sampler))
        bp_sampler_poll(sampler);
}

/* The slow path of bp_sampler_native_returned(). It never calls switch_probes. */
BP_API void bp_sampler_poll_native(bp_sampler *sampler);

/* Goes where a native call returns, with its frame still on the stack, while bp_probes.samples is
 * set. Samples that fell due during the call are back-dated over it. */
static inline void bp_sampler_native_returned(bp_sampler *sampler)
{
    if (__atomic_load_n(&sampler->threshold, __ATOMIC_RELAXED) != 0)
        bp_sampler_poll_native(sampler);
}

/* Bracket the time that the thread spends outside the VM, which is shown as [host]. */
BP_API void bp_sampler_leave_vm(bp_sampler *sampler);
BP_API void bp_sampler_enter_vm(bp_sampler *sampler);

/* ---- Regions and frame marks ---- */

typedef struct {
    size_t size;
    const char *path;     /* required; {pid} stands for the process id */
    const char *counts;   /* "none", "calls", "blocks" or "covered"; NULL takes the default */
    uint64_t interval_ns; /* 0 takes 1 ms */
} bp_region_options;

/* Starts recording to a file, and waits for the VMs to answer. `vm`, the caller's, has switched its
 * probes on return. Fails with -EBUSY if the file is being recorded to, and with -EDEADLK inside
 * bp_vm_poll(). */
BP_API int bp_region_start(bp_vm *vm, const bp_region_options *options, bp_region **region);

/* Waits until the file is whole, and frees the region, also if it fails because not all could be
 * written. Call it on the thread of the region's VM, or on any once that is destroyed. In a forked
 * child it only frees. */
BP_API int bp_region_stop(bp_region *region);

/* Gives all that the process counts from now on this label, such as a test's name; NULL gives it
 * none. Each session takes a snapshot first. Nearly free with no session. Fails with -EDEADLK
 * inside bp_vm_poll(). */
BP_API int bp_vm_set_label(bp_vm *vm, const char *label);

/* Optional, just before fork(). Sends what was counted to the readers that add up a process and its
 * forks, so that the child need not repeat it. It waits for no reader. Nearly free without one. */
BP_API void bp_vm_before_fork(bp_vm *vm);

/* Bracket one unit of work on the sampler's thread: a game's frame, a server's request. Beginning
 * one ends the one before, so a game loop needs only that call. Nearly free with no session. */
BP_API void bp_frame_begin(bp_sampler *sampler, const char *name);
BP_API void bp_frame_end(bp_sampler *sampler);

/* ---- Timed calls, for a flame chart such as a browser's ---- */

typedef struct {
    size_t size;
    /* Gets a call that has ended, on its VM thread, children before their parents. Of the calls
     * shorter than the interval only a sample is reported, always with all of their callers.
     * Times are the provider's clock's. It must not call the provider. Required. */
    void (*report)(void *user, const char *name, uint64_t start_ns, uint64_t end_ns);
    uint64_t interval_ns; /* 0 takes 1 ms */
    const char *filter;   /* a glob, as for bp_filter_matches(); NULL reports every function */
    void *user;
} bp_shadow_stack_options;

/* Starts reporting calls, or stops if `options` is NULL. It needs no session. Each VM follows at
 * its next bp_vm_poll(), and reports the calls that are open then. Any thread. */
BP_API int bp_provider_set_shadow_stack(bp_provider *provider,
                                        const bp_shadow_stack_options *options);

/* These go where a frame starts and ends, while bp_probes.shadow_stack is set. `depth` is any
 * number that is higher for a callee than for its caller. Both first end the frames at that depth
 * and deeper, so a tail call needs no leave, and an error just one where it is caught. A coroutine
 * that yields leaves its outermost frame, and enters all its frames again when it resumes. */
BP_API void bp_call_enter(bp_sampler *sampler, bp_function *function, uint64_t depth);
BP_API void bp_call_leave(bp_sampler *sampler, uint64_t depth);

#ifdef __cplusplus
}
#endif

#endif
