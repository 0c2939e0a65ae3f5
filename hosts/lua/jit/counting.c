#include "jit/counting.h"

/* An error may yet end the first pass through a stretch. A second shows that it did not. */
enum { PASSES_TO_COVER = 2 };

static void add_to(const bplj_function *function, int counter, uint64_t increase)
{
    for (; counter != BPLJ_NO_COUNTER; counter = function->counters.items[counter].sum)
        __atomic_fetch_add(&function->values[counter], increase, __ATOMIC_RELAXED);
}

static void gather_function(const bplj_function *function)
{
    for (size_t index = 0; index < function->probes.count; index++) {
        bplj_probe *probe = &function->probes.items[index];
        uint64_t count = bplj_count_in(&function->chunk->elements[probe->element]);
        if (count > probe->reported) {
            add_to(function, probe->counter, count - probe->reported);
            probe->reported = count;
        }
    }
}

void bplj_chunk_gather(bplj_chunk *chunk)
{
    for (size_t index = 0; index < chunk->dump.functions.count; index++)
        gather_function(&chunk->functions[index]);
}

/* ---- Switching ---- */

static bplj_mode wanted_mode(const bplj_function *function)
{
    bp_counts counts = bp_function_counts(function->handle);
    if (counts != BP_COUNTS_BLOCKS && bp_function_is_covered(function->handle))
        return counts == BP_COUNTS_NONE ? BPLJ_COVERS : BPLJ_COUNTS_BLOCKS;
    if (counts == BP_COUNTS_NONE)
        return BPLJ_SLEEPS;
    return counts == BP_COUNTS_CALLS ? BPLJ_COUNTS_CALLS : BPLJ_COUNTS_BLOCKS;
}

static void set_element(const bplj_function *function, const bplj_probe *probe, uint64_t bits)
{
    __atomic_store_n(&function->chunk->elements[probe->element], bits, __ATOMIC_RELAXED);
}

static void switch_probe(const bplj_function *function, const bplj_probe *probe)
{
    bplj_counter *counter = &function->counters.items[probe->counter];
    bool is_awake =
        function->mode == BPLJ_COUNTS_CALLS ? counter->counts_calls : function->mode != BPLJ_SLEEPS;
    function->prototype->code[probe->offset] = is_awake ? probe->awake : probe->asleep;
    counter->covered_passes = 0;
    set_element(function, probe,
                function->mode == BPLJ_COVERS ? BPLJ_NIL : bplj_count_bits(probe->reported));
}

static bool switch_function(bplj_function *function, pthread_mutex_t *lock)
{
    bplj_mode mode = wanted_mode(function);
    if ((mode == function->mode && !function->has_fired) || function->probes.count == 0)
        return false;
    function->mode = mode;
    function->has_fired = false;
    pthread_mutex_lock(lock);
    gather_function(function);
    for (size_t index = 0; index < function->probes.count; index++)
        switch_probe(function, &function->probes.items[index]);
    pthread_mutex_unlock(lock);
    return true;
}

bool bplj_chunk_switch(bplj_chunk *chunk, pthread_mutex_t *lock)
{
    bool has_changed = false;
    for (size_t index = 0; index < chunk->dump.functions.count; index++)
        has_changed |= switch_function(&chunk->functions[index], lock);
    return has_changed;
}

/* ---- Covering ---- */

static bplj_function *function_of(const bplj_chunk *chunk, uint32_t element)
{
    size_t low = 0;
    for (size_t high = chunk->dump.functions.count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (chunk->functions[middle].first_element <= element)
            low = middle;
        else
            high = middle;
    }
    return &chunk->functions[low];
}

static const bplj_probe *probe_of(const bplj_function *function, uint32_t element)
{
    return &function->probes.items[element - function->first_element];
}

uint64_t bplj_chunk_read_element(const bplj_chunk *chunk, uint32_t element)
{
    return probe_of(function_of(chunk, element), element)->reported;
}

/* The element becomes a number again, which keeps a trace that was being recorded from calling. */
void bplj_chunk_cover(bplj_chunk *chunk, uint32_t element)
{
    bplj_function *function = function_of(chunk, element);
    const bplj_probe *probe = probe_of(function, element);
    bplj_counter *counter = &function->counters.items[probe->counter];
    function->has_fired = true;
    add_to(function, probe->counter, 1);
    if (++counter->covered_passes < PASSES_TO_COVER && counter->offset >= 0)
        return;
    function->prototype->code[probe->offset] = probe->asleep;
    set_element(function, probe, bplj_count_bits(probe->reported));
}

/* ---- Frames that stop within a stretch ---- */

static int original_offset(const bplj_function *function, uint64_t offset)
{
    int64_t original = bplj_original_offset(&function->probes, offset);
    return original < bplj_original_of(function)->code_size ? (int)original : -1;
}

/* Whether the stretch's counter has this pass, which is then taken back if it only covers. */
static bool take_pass(const bplj_function *function, bplj_counter *counter)
{
    if (function->mode != BPLJ_COVERS || counter->is_sum)
        return function->mode != BPLJ_COUNTS_CALLS;
    if (counter->covered_passes == 0 || counter->covered_passes >= PASSES_TO_COVER)
        return false;
    counter->covered_passes--;
    return true;
}

void bplj_function_tell_error(bplj_function *function, uint64_t offset)
{
    int original = function->mode == BPLJ_SLEEPS ? -1 : original_offset(function, offset);
    if (original < 0 || function->probes.count == 0)
        return;
    int stretch = bplj_counter_at(&function->counters, original);
    if (function->counters.items[stretch].is_sum)
        add_to(function, stretch, 1);
    if (take_pass(function, &function->counters.items[stretch]))
        bp_function_left_early(function->handle, (uint32_t)original);
}

/* A stretch that is a sum is counted whole, when it ends. One that has not begun is its probe's. */
void bplj_function_tell_stop(const bplj_function *function, uint64_t offset)
{
    int last = original_offset(function, offset - 1);
    if (last < 0 || function->probes.count == 0)
        return;
    const bplj_counter *counters = function->counters.items;
    int next = bplj_counter_at(&function->counters, last + 1);
    bool starts_block = counters[next].offset == last + 1 && next <= (int)function->block_count;
    if (!starts_block && !counters[bplj_counter_at(&function->counters, last)].is_sum)
        bp_function_under_way(function->handle, (uint32_t)last);
}
