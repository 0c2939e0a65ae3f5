/* The provider's data, which its parts share.
 *
 * Two locks guard it, taken in this order. `pump_lock` is held for a whole turn of the pump, and
 * guards the loop, connections and sessions' output: VM threads never wait for it while they run
 * code. `lock` guards the rest, and is never held across I/O or a call into a VM but `interrupt`.
 */
#ifndef PROVIDER_STATE_H
#define PROVIDER_STATE_H

#include <blockpipe/memory.h>

#include "provider/pacing.h"
#include "provider/platform.h"
#include "provider/queue.h"
#include "provider/registry.h"
#include "provider/session_state.h"

#define BP_MAX_SESSIONS 128
#define BP_MAX_STACK_FRAMES 1024 /* the innermost ones are kept */
#define BP_FIRST_STACK_FRAMES 32 /* the room before a walk, which stand-ins rely on */
#define BP_MAX_MARK_BYTES 255    /* of a frame mark's name */

/* The pump works in slices. Work is counted in rough nanoseconds, since clocks may be coarse. */
#define BP_SLICE_WORK 150000

/* Functions that stand for time in no known code. */
typedef enum {
    BP_STAND_IN_HOST,
    BP_STAND_IN_NATIVE,
    BP_STAND_IN_TRUNCATED,
    BP_STAND_INS
} bp_stand_in;

/* What bp_provider_set_shadow_stack() was given. */
typedef struct {
    bp_shadow_stack_options options; /* `report` is NULL while it is off; `filter` is unused */
    char filter[BP_MAX_MARK_BYTES + 1];
    uint64_t revision;
} bp_call_watch;

typedef struct {
    bp_function *function;
    uint64_t depth;
    uint64_t start_ns;
} bp_open_call;

typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
} bp_stretch;

#define BP_REMEMBERED_STOPS 32

/* What no session can see; provider/gaps.h keeps it. Times are the host's clock's, unless noted. */
typedef struct {
    /* Under pump_lock: the pump's last turn. */
    uint64_t pulse_ns; /* by the system's clock */
    uint64_t pulse_host_ns;
    uint64_t pulse_cpu_ns;

    /* Under lock. */
    bp_stretch stops[BP_REMEMBERED_STOPS]; /* of the process, oldest first */
    size_t stop_count;
    bool has_missed_start;
    uint64_t started_at_ns;
    uint32_t *missed_children; /* shared with them; or NULL */
    uint32_t *missed_siblings; /* the parent's `missed_children` */
} bp_gaps;

struct bp_provider {
    bp_link link;                /* among the process's */
    bp_provider_options options; /* with its own copies of the texts */
    bp_allocator own_allocator;
    const bp_allocator *allocator;
    bp_lock *pump_lock;
    bp_lock *lock;

    /* Atomic. */
    bool is_forked;   /* this is a child that has yet to open its own endpoint */
    bool is_finished; /* set once, when finishing starts */
    bool is_starting; /* it is open again after a fork, and the program has yet to go on */
    bool is_ticker_resting;
    uint32_t last_heap_name;
    uint32_t walkers;     /* stacks that are being walked, whose functions must stay */
    uint64_t pump_due_ns; /* when sample points should next drive the pump */

    /* Under pump_lock. */
    bp_loop *loop;
    bp_thread *thread;
    bp_process_facts facts;
    bp_buffer command_line;
    bp_listener *listener;
    void *label;
    bp_link connections;
    size_t connection_count;
    bp_link ports;
    bp_link regions;
    bool listener_awaits_resume;
    bool has_had_command;
    bool has_forked;
    bool has_recorded;
    bool is_awaited; /* a tool wants the process that a fork or an exec leads to */
    bool is_closed_for_exec;
    uint64_t last_legacy_id; /* while a forked child starts: its parent's last_sent_id; else 0 */
    bp_gaps gaps;
    uint64_t opened_at_ns;
    uint64_t suspend_limit_ns;
    uint64_t cover_at_ns;
    uint64_t *addresses; /* room for one stack */

    /* Under lock. The list of sessions changes only under both. */
    bool can_wake;     /* the loop exists and is this process's */
    int64_t work_left; /* in this slice */
    bp_registry registry;
    bp_link own_modules;
    bp_function *stand_ins[BP_STAND_INS];
    bp_link vms;
    bp_link ended_tracks; /* spans in the queue may still point to them */
    bp_link sessions;
    size_t session_count;
    bp_queue queue;
    bp_probes probes;
    bool wants_marks;
    bool has_had_heap;  /* some VM could list its own */
    bp_map left_blocks; /* the sampled ones that the last destroyed VM held, by address */
    char *count_label;  /* or NULL */
    bp_call_watch call_watch;
    uint64_t last_question;
    uint64_t last_session_id;
    uint64_t last_vm_id;
    uint32_t last_thread_id;
    const struct bp_extension *extension;
    void *extension_state;
};

/* What a VM is interrupted for. */
enum {
    BP_WANT_PROBES = 1,
    BP_WANT_SAMPLES = 2,
    BP_WANT_COUNTERS = 4,
    BP_WANT_START = 8, /* the counters where a session starts */
    BP_WANT_STOP = 16,
    BP_WANT_HEAP = 32,
    BP_WANT_HEAP_WALK = 64,
    BP_WANT_COVER = 128, /* probes that have fired, on again */
};

typedef struct {
    bp_function *function;
    uint32_t offset;
} bp_frame_place;

struct bp_vm {
    bp_link link;
    bp_provider *provider;
    bp_vm_options options;
    uint64_t id;
    bp_link modules;
    bp_link tracks; /* changes on the VM thread, under the lock */
    uint32_t wants; /* written under the lock, atomically */
    uint64_t wanted_since_ns;
    uint64_t asked; /* the last question put to it, and the last that it answered */
    uint64_t answered;
    uint64_t answering; /* the one that it answers, or answered last */
    uint64_t excused;   /* the last that its host said it cannot answer */
    uint64_t vouched;   /* the last of those for which its counters were up to date */
    bool is_answering;
    uint64_t heap_bytes;
    bp_memory_options memory;
    uint64_t walked_question;           /* of the last heap snapshot that it served */
    struct bp_session *asks_for_frames; /* during tell_frames, while the VM is silent */
    uint64_t told_question;             /* the last stop for which that told of any */

    /* The VM thread's. */
    bool is_changing_label;                   /* during tell_frames */
    BP_ARRAY(bp_frame_place) frames_at_label; /* those that it told of */
    bp_probes probes;
    bp_memory_probes memory_probes;
    bool samples_allocations; /* as those say, but under the lock */

    uint64_t paused_ns; /* and not yet reported */
    uint64_t pause_reported_ns;
    bool marks_frames;
    bp_call_watch call_watch;
    bool is_polling;
};

struct bp_stack {
    BP_ARRAY(bp_stack_frame) frames;
    uint64_t coroutine;
    bp_execution execution;
    uint64_t cpu_ns;    /* as the host gives it, or BP_NEVER */
    uint64_t thread_id; /* likewise, or 0 */
    bool is_waiting;
    bool is_truncated;
};

/* Where a thread waits. Under the lock, but for the stack while the host is being asked. */
typedef struct {
    bp_stack stack;
    bool is_being_asked;
    bool is_held;             /* the stack is whole, and holds its functions */
    uint64_t silent_since_ns; /* of the silence that it belongs to */
    uint64_t asked_ns;
    uint64_t asked_question; /* the VM's last, by then */
    bp_thread_usage usage;   /* at the last reading */
    bool is_running;         /* before it */
} bp_blocked;

/* The whole of a bp_sampler. */
typedef struct bp_track {
    bp_link link;
    bp_sampler sampler;
    bp_vm *vm;
    uint64_t vm_id;
    bp_sampler_options options;
    bool is_outside;     /* atomic */
    uint64_t covered_ns; /* under the lock: up to here its time has been given to some stack */
    bp_blocked blocked;

    /* The VM thread's. */
    int32_t resting_threshold; /* 1 if no timer says when a sample is due, so that it must look */
    uint64_t due_ns;
    bp_pacer pacer;
    bool has_own_id;       /* the host gave it, so it may be the system's */
    bool was_in_native;    /* at the last sample */
    bp_thread_usage usage; /* at the last sample */
    bp_stack stack;
    BP_ARRAY(bp_open_call) calls;
    uint64_t last_instant_ns; /* a call that started before it is reported */
    uint64_t next_instant_ns;
    bool is_in_mark;
    uint64_t mark_start_ns;
    char mark_name[BP_MAX_MARK_BYTES + 1];
} bp_track;

static inline uint64_t bp_now_ns(const bp_provider *provider)
{
    const bp_provider_options *options = &provider->options;
    return options->clock_ns ? options->clock_ns(options->user) : bp_platform_now_ns();
}

static inline uint64_t bp_earlier(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

static inline uint64_t bp_later(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

static inline bp_session *bp_next_session(const bp_provider *provider, const bp_session *session)
{
    return bp_list_next(&provider->sessions, session ? &session->link : &provider->sessions);
}

static inline bp_vm *bp_next_vm(const bp_provider *provider, const bp_vm *vm)
{
    return bp_list_next(&provider->vms, vm ? &vm->link : &provider->vms);
}

static inline bp_track *bp_next_track(const bp_vm *vm, const bp_track *track)
{
    return bp_list_next(&vm->tracks, track ? &track->link : &vm->tracks);
}

/* Makes the pump take a turn soon. Under the lock. */
static inline void bp_wake_pump(bp_provider *provider)
{
    __atomic_store_n(&provider->pump_due_ns, 0, __ATOMIC_RELAXED);
    if (provider->can_wake)
        bp_loop_wake(provider->loop);
}

static inline void bp_warn(const bp_provider *provider, const bp_error *error)
{
    if (provider->options.warn)
        provider->options.warn(provider->options.user, error->message);
}

/* Reads a public struct that may come from an older or a newer header. */
static inline bool bp_read_options(void *options, size_t size, const void *given)
{
    size_t given_size = 0;
    if (given)
        memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return false;
    memset(options, 0, size);
    memcpy(options, given, given_size < size ? given_size : size);
    return true;
}

#endif
