/* What a host can report besides time and counts: amounts by stack, allocations and which of
 * them are alive, the pauses of its garbage collector, and snapshots of its heap.
 *
 * The rules of <blockpipe/provider.h> on errors, ownership, threads and growth hold here too. */
#ifndef BLOCKPIPE_MEMORY_H
#define BLOCKPIPE_MEMORY_H

#include <blockpipe/provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Amounts by stack ---- */

typedef uint32_t bp_measure;
enum {
    BP_MEASURE_AWAIT = 1,      /* nanoseconds for which a task was suspended */
    BP_MEASURE_EXCEPTIONS = 6, /* how many were thrown */
    BP_MEASURE_CONTENTION = 7  /* nanoseconds of waiting for a lock */
};

typedef struct {
    size_t size;
    bp_measure measure;
    uint64_t amount;       /* 0 only names the task */
    uint64_t start_ns;     /* of the stretch that it stands for; 0 takes the present */
    const char *type;      /* optional: of what was thrown, or waited for */
    const char *task_name; /* optional: names what bp_stack_set_coroutine() was given */
    bp_sampler *sampler;   /* optional: the thread that it belongs to */
    /* Pushes the frames, as a sampler's does. NULL takes the sampler's. */
    void (*walk_stack)(void *user, bp_stack *stack);
    void *user;
} bp_value;

/* Adds an amount to a stack, in every open session. Like a sample, it is dropped and counted if a
 * reader falls behind. */
BP_API int bp_vm_add_value(bp_vm *vm, const bp_value *value);

/* ---- Watching a VM's memory ---- */

typedef struct bp_heap bp_heap;

#define BP_ALLOCATION_SLOTS 65536

/* Samples a VM's allocations, one in 102,400 bytes on average. The provider allocates it; only the
 * inline functions below use these members, whose places and meaning are therefore fixed. */
typedef struct bp_allocations {
    int64_t countdown;
    uint8_t slots[BP_ALLOCATION_SLOTS]; /* not 0 where a sampled block may be alive */
} bp_allocations;

/* The union of what the open sessions need. A host may ignore members that are appended later. */
typedef struct {
    bp_allocations *allocations; /* NULL, or where to report; it lasts until the next switch */
    bool pauses;                 /* call bp_pause_begin() and bp_pause_end() */
} bp_memory_probes;

/* The callbacks run on the VM thread. */
typedef struct {
    size_t size;
    /* Optional: called after switch_probes when these have changed. Where allocations go off, it
     * may still report to the earlier sampler the blocks that it knows to be garbage. */
    void (*switch_memory)(void *user, const bp_memory_probes *probes);
    /* Pushes the frames of the code that is allocating. NULL offers no allocations. */
    void (*walk_stack)(void *user, bp_stack *stack);
    /* Optional: lists the heap with the bp_heap_ functions, inside bp_vm_poll(). */
    void (*walk_heap)(void *user, bp_heap *heap);
    void *user;
} bp_memory_options;

/* Offers these to sessions. Call it once, before the VM's first bp_vm_poll(). */
BP_API int bp_vm_watch_memory(bp_vm *vm, const bp_memory_options *options);

/* ---- Allocations ----
 *
 * A reallocation is a freeing and an allocation. Blocks that were not reported as freed when the VM
 * is destroyed stay alive until another VM allocates. So a host that stops reporting before it
 * tears the heap down shows what the program held at its end. */

/* Goes where a block was allocated. If it gives true, call bp_allocations_add(). */
static inline bool bp_allocations_count_down(bp_allocations *allocations, size_t size)
{
    return (allocations->countdown -= (int64_t)size) < 0;
}

/* Reports the block with the present stack, and winds the countdown up again, which is all that it
 * does for a NULL block. `sampler`, which is its thread, and `type` may be NULL. */
BP_API void bp_allocations_add(bp_allocations *allocations, bp_sampler *sampler, const void *block,
                               size_t size, const char *type);

/* For a host whose threads have no sampler in this VM: the id of the thread that the reports
 * without one come from, until the next call. */
BP_API void bp_allocations_set_thread(bp_allocations *allocations, uint64_t thread_id);

/* Optional: walks the stack now, for the bp_allocations_add() that must follow. For a host that
 * cannot walk it once a block has moved. */
BP_API void bp_allocations_walk(bp_allocations *allocations);

/* In place of bp_allocations_add(), where the stack cannot be given now: keeps the sample, and the
 * pointer `type`, for later. The block may be removed meanwhile. False if the sample was dropped.
 */
BP_API bool bp_allocations_defer(bp_allocations *allocations, const void *block, size_t size,
                                 const char *type);

/* Reports the oldest deferred sample with the present stack. False if there is none. */
BP_API bool bp_allocations_settle(bp_allocations *allocations, bp_sampler *sampler);

static inline size_t bp_allocation_slot(const void *block)
{
    return (size_t)((uintptr_t)block >> 4) % BP_ALLOCATION_SLOTS;
}

/* Goes where a block is freed. If it gives true, call bp_allocations_remove(). */
static inline bool bp_allocations_may_hold(const bp_allocations *allocations, const void *block)
{
    return allocations->slots[bp_allocation_slot(block)] != 0;
}

/* Reports the block as freed, if it was sampled. */
BP_API void bp_allocations_remove(bp_allocations *allocations, const void *block);

/* ---- Pauses ---- */

/* Bracket a stretch in which the garbage collector holds the program up. The first gives what the
 * second takes. `sampler` is the thread that is held up, or NULL if all are. */
BP_API uint64_t bp_pause_begin(bp_vm *vm);
BP_API void bp_pause_end(bp_vm *vm, bp_sampler *sampler, uint64_t begun);

/* ---- Heap snapshots ----
 *
 * Objects come in any order, each followed by its references. A reference to something that is
 * never listed is ignored. Leave weak references out. Texts are `size` bytes without a NUL. */

/* Calls walk_heap for each session that waits, as bp_vm_poll() does. A sampler's walk_blocked_stack
 * may call it too, while it keeps the VM's thread from running. There it also calls switch_memory,
 * if the last session that samples allocations is stopping. */
BP_API void bp_vm_list_heap(bp_vm *vm);

/* Whether a session waits for that, for a host to whom holding the thread is dear. Any thread. */
BP_API bool bp_vm_owes_heap(bp_vm *vm);

/* Goes where the VM is about to tear its heap down. If it is the process's last, this lists the
 * heap for the sessions that want a snapshot of the program's end. */
BP_API void bp_vm_offer_last_heap(bp_vm *vm);

/* Number the name of a type, and of a field. The same text gives the same number within a walk. A
 * field gets 0, which stands for no name, once there are too many. */
BP_API uint32_t bp_heap_type(bp_heap *heap, const char *name, size_t size);
BP_API uint32_t bp_heap_field(bp_heap *heap, const char *name, size_t size);

/* False once the snapshot can take no more: stop walking then. */
BP_API bool bp_heap_add_object(bp_heap *heap, const void *object, uint64_t bytes, uint32_t type);

/* From the object that was added last. */
BP_API void bp_heap_add_reference(bp_heap *heap, const void *target, uint32_t field);

/* Says that `key` keeps `value` alive, as in a table with weak keys. */
BP_API void bp_heap_add_dependent(bp_heap *heap, const void *key, const void *value);

/* Says that the object is alive whoever refers to it. `name` says why: "registry". */
BP_API void bp_heap_add_root(bp_heap *heap, const void *object, const char *name);

/* Tells the user why the snapshot is not whole. */
BP_API void bp_heap_mark_incomplete(bp_heap *heap, const char *reason);

#ifdef __cplusplus
}
#endif

#endif
