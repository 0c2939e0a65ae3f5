#include "provider/memory_watch.h"

#include <errno.h>

#include "base/hash.h"
#include "provider/catalog.h"
#include "provider/demand.h"
#include "provider/observation.h"

#define SHORT_PAUSES_NS (BP_MILLISECOND / 4)

enum { MAX_DEFERRED = 1 << 16 };

typedef struct {
    const void *block; /* NULL once it is freed */
    size_t size;
    const char *type;
} sampled_block;

/* The whole of a bp_allocations. */
typedef struct {
    bp_vm *vm;
    bp_map live; /* by address: 0 for a block that was reported, or 1 + its index in `deferred` */
    BP_ARRAY(sampled_block) deferred;
    size_t settled_count;
    uint64_t random;
    uint64_t thread_id;
    bp_stack stack;
    bool has_stack;
    bool is_walking; /* what the walk itself allocates is not the program's */
    bp_allocations allocations;
} allocation_sampler;

static allocation_sampler *sampler_of(bp_allocations *allocations)
{
    return BP_CONTAINER_OF(allocations, allocation_sampler, allocations);
}

/* ---- The countdown ---- */

/* -ln(numerator / 2^32), from the series of atanh, so that a host need not link libm. */
static double negative_logarithm(uint32_t numerator)
{
    const double ln_2 = 0.6931471805599453;
    int halvings = __builtin_clz(numerator);
    double fraction = (double)(numerator << halvings) / 4294967296.0;
    double ratio = (1 - fraction) / (1 + fraction);
    double square = ratio * ratio;
    return halvings * ln_2 +
           2 * ratio * (1 + square * (1.0 / 3 + square * (1.0 / 5 + square * (1.0 / 7))));
}

/* Exponential gaps give every byte the same chance, whatever was allocated before it. */
static void wind_up(allocation_sampler *sampler)
{
    sampler->random = sampler->random * 6364136223846793005U + 1442695040888963407U;
    uint32_t uniform = (uint32_t)(bp_hash_number(sampler->random) >> 32) | 1;
    sampler->allocations.countdown =
        (int64_t)(BP_ALLOCATION_INTERVAL_BYTES * negative_logarithm(uniform));
}

/* ---- Allocations ---- */

static void report_freed(bp_provider *provider, uint64_t address)
{
    bp_observation_add(provider, &(bp_observation){.event = BP_EVENT_FREED, .subject = address});
}

/* The process goes on, so what a destroyed VM held at its end is gone. */
static void free_left_blocks(bp_provider *provider, bp_map successor)
{
    bp_lock_acquire(provider->lock);
    bp_map left = provider->left_blocks;
    provider->left_blocks = successor;
    bp_lock_release(provider->lock);
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&left, &position));)
        report_freed(provider, entry->key);
    bp_map_fini(&left);
}

/* A slot that has filled up stays full. */
static void count_in_slot(bp_allocations *allocations, const void *block, int change)
{
    uint8_t *slot = &allocations->slots[bp_allocation_slot(block)];
    if (*slot < UINT8_MAX)
        *slot = (uint8_t)(*slot + change);
}

/* False if memory ran out. */
static bool remember(allocation_sampler *self, const void *block, uint64_t place)
{
    bp_allocations_remove(&self->allocations, block);
    uint64_t *entry = bp_map_insert(&self->live, (uintptr_t)block);
    if (!entry)
        return false;
    *entry = place;
    count_in_slot(&self->allocations, block, 1);
    return true;
}

static void forget(allocation_sampler *self, const void *block)
{
    bp_map_remove(&self->live, (uintptr_t)block);
    count_in_slot(&self->allocations, block, -1);
}

/* With the stack that was walked. False if it was dropped. */
static bool report(allocation_sampler *self, bp_sampler *thread, sampled_block sample)
{
    bp_provider *provider = self->vm->provider;
    bool has_type = sample.type && strnlen(sample.type, BP_MAX_NAME_BYTES) < BP_MAX_NAME_BYTES;
    free_left_blocks(provider, (bp_map){0});
    bp_buffer payload = {.allocator = provider->allocator};
    bp_put_allocation(&payload, (uintptr_t)sample.block, sample.size, has_type ? sample.type : "");
    bool is_added =
        bp_observation_add(provider, &(bp_observation){.event = BP_EVENT_ALLOCATION,
                                                       .subject = (uintptr_t)sample.block,
                                                       .sampler = thread,
                                                       .thread_id = self->thread_id,
                                                       .stack = &self->stack,
                                                       .payload = &payload});
    bp_buffer_fini(&payload);
    return is_added;
}

static void drop_stack(allocation_sampler *self)
{
    if (self->has_stack)
        bp_observation_end_walk(self->vm->provider);
    self->has_stack = false;
}

void bp_allocations_set_thread(bp_allocations *allocations, uint64_t thread_id)
{
    sampler_of(allocations)->thread_id = thread_id == BP_WRITER_OWN_THREAD ? 0 : thread_id;
}

void bp_allocations_walk(bp_allocations *allocations)
{
    allocation_sampler *self = sampler_of(allocations);
    const bp_vm *vm = self->vm;
    if (self->has_stack || self->is_walking)
        return;
    self->is_walking = true;
    bp_observation_walk(vm->provider, &self->stack, vm->memory.walk_stack, vm->memory.user);
    self->is_walking = false;
    self->has_stack = true;
}

void bp_allocations_add(bp_allocations *allocations, bp_sampler *sampler, const void *block,
                        size_t size, const char *type)
{
    allocation_sampler *self = sampler_of(allocations);
    int saved_errno = errno;
    if (block)
        bp_allocations_walk(allocations);
    if (block && self->has_stack && remember(self, block, 0) &&
        !report(self, sampler, (sampled_block){block, size, type}))
        forget(self, block);
    drop_stack(self);
    wind_up(self);
    errno = saved_errno;
}

bool bp_allocations_defer(bp_allocations *allocations, const void *block, size_t size,
                          const char *type)
{
    allocation_sampler *self = sampler_of(allocations);
    int saved_errno = errno;
    size_t count = self->deferred.count;
    bool is_kept = block && !self->is_walking && count < MAX_DEFERRED &&
                   bp_array_reserve(&self->deferred, count + 1) && remember(self, block, count + 1);
    if (is_kept)
        self->deferred.items[self->deferred.count++] = (sampled_block){block, size, type};
    wind_up(self);
    errno = saved_errno;
    return is_kept;
}

/* The address of one that is freed may be another's by now, so it is reported at address 0. */
bool bp_allocations_settle(bp_allocations *allocations, bp_sampler *sampler)
{
    allocation_sampler *self = sampler_of(allocations);
    if (self->settled_count == self->deferred.count || self->is_walking)
        return false;
    int saved_errno = errno;
    bp_allocations_walk(allocations);
    sampled_block sample = self->deferred.items[self->settled_count++];
    if (self->settled_count == self->deferred.count)
        self->settled_count = self->deferred.count = 0;
    bool is_reported = report(self, sampler, sample);
    if (sample.block && is_reported)
        *bp_map_find(&self->live, (uintptr_t)sample.block) = 0;
    else if (sample.block)
        forget(self, sample.block);
    else if (is_reported)
        report_freed(self->vm->provider, 0);
    drop_stack(self);
    errno = saved_errno;
    return true;
}

void bp_allocations_remove(bp_allocations *allocations, const void *block)
{
    allocation_sampler *self = sampler_of(allocations);
    const uint64_t *entry = bp_map_find(&self->live, (uintptr_t)block);
    if (!entry)
        return;
    if (*entry > 0)
        self->deferred.items[*entry - 1].block = NULL;
    else
        report_freed(self->vm->provider, (uintptr_t)block);
    forget(self, block);
}

/* ---- Pauses ---- */

uint64_t bp_pause_begin(bp_vm *vm)
{
    return vm->memory_probes.pauses ? bp_now_ns(vm->provider) : 0;
}

/* A small heap may be collected every few microseconds. Such pauses are reported as their sum. */
void bp_pause_end(bp_vm *vm, bp_sampler *sampler, uint64_t begun)
{
    if (!begun)
        return;
    uint64_t now_ns = bp_now_ns(vm->provider);
    vm->paused_ns += now_ns - begun;
    if (vm->paused_ns < SHORT_PAUSES_NS && now_ns - vm->pause_reported_ns < BP_MILLISECOND)
        return;
    bp_observation_add(vm->provider, &(bp_observation){.event = BP_EVENT_PAUSE_BEGIN,
                                                       .start_ns = now_ns - vm->paused_ns,
                                                       .sampler = sampler});
    vm->paused_ns = 0;
    vm->pause_reported_ns = now_ns;
}

/* ---- Switching ---- */

int bp_vm_watch_memory(bp_vm *vm, const bp_memory_options *options)
{
    bp_memory_options given;
    if (!vm || !bp_read_options(&given, sizeof given, options) || vm->memory.size != 0 ||
        (given.walk_stack && !given.switch_memory))
        return -EINVAL;
    bp_lock_acquire(vm->provider->lock);
    vm->memory = given;
    vm->provider->has_had_heap |= given.walk_heap != NULL;
    bp_lock_release(vm->provider->lock);
    return 0;
}

static bp_allocations *create_sampler(bp_vm *vm)
{
    allocation_sampler *sampler = bp_allocate(vm->provider->allocator, sizeof *sampler);
    if (!sampler)
        return NULL;
    sampler->vm = vm;
    sampler->live.allocator = sampler->deferred.allocator = vm->provider->allocator;
    sampler->random = bp_platform_now_ns() ^ (uintptr_t)sampler;
    wind_up(sampler);
    return &sampler->allocations;
}

static void destroy_sampler(bp_allocations *allocations)
{
    allocation_sampler *sampler = sampler_of(allocations);
    bp_map_fini(&sampler->live);
    bp_array_fini(&sampler->deferred);
    bp_array_fini(&sampler->stack.frames);
    bp_free(sampler->vm->provider->allocator, sampler);
}

static bp_memory_probes choose_probes(bp_vm *vm)
{
    bp_provider *provider = vm->provider;
    bp_memory_probes probes = {0};
    bp_allocations *allocations = vm->memory_probes.allocations;
    bp_lock_acquire(provider->lock);
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        if (!bp_session_needs_probes(session))
            continue;
        probes.pauses |= session->request.pauses;
        if (!session->request.allocations || !vm->memory.walk_stack)
            continue;
        probes.allocations = allocations = allocations ? allocations : create_sampler(vm);
        if (!allocations)
            bp_session_lack_memory(session);
    }
    vm->samples_allocations = probes.allocations != NULL;
    bp_lock_release(provider->lock);
    return probes;
}

void bp_memory_watch_switch(bp_vm *vm)
{
    if (!vm->memory.switch_memory)
        return;
    bp_memory_probes before = vm->memory_probes;
    bp_memory_probes probes = choose_probes(vm);
    if (probes.allocations == before.allocations && probes.pauses == before.pauses)
        return;
    vm->memory_probes = probes;
    vm->memory.switch_memory(vm->memory.user, &probes);
    if (before.allocations && !probes.allocations)
        destroy_sampler(before.allocations);
}

const bp_session *bp_memory_watch_garbage_owed_by(const bp_vm *vm)
{
    const bp_session *stopping = NULL;
    for (const bp_session *session = NULL; (session = bp_next_session(vm->provider, session));) {
        if (session->request.allocations && bp_session_needs_probes(session))
            return NULL;
        if (session->request.allocations && session->state == BP_SESSION_STOPPING)
            stopping = session;
    }
    return vm->samples_allocations && vm->memory.walk_heap ? stopping : NULL;
}

void bp_memory_watch_fini(bp_vm *vm)
{
    bp_allocations *allocations = vm->memory_probes.allocations;
    if (!allocations)
        return;
    free_left_blocks(vm->provider, sampler_of(allocations)->live);
    sampler_of(allocations)->live = (bp_map){0};
    destroy_sampler(allocations);
}
