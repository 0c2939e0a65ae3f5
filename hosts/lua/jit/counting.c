#include "jit/counting.h"

#include "jit/bytecode.h"

enum { MOST_THREADS_SEARCHED = 4096 };

/* Under the lock. False if any of the increase had been prepaid. */
static bool add_to(const bplj_function *function, int number, uint64_t increase)
{
    uint64_t rest = increase;
    while (number != BPLJ_NO_COUNTER) {
        bplj_counter *counter = &function->counters.items[number];
        uint32_t prepaid = rest < counter->prepaid ? (uint32_t)rest : counter->prepaid;
        counter->prepaid -= prepaid;
        rest -= prepaid;
        __atomic_fetch_add(&function->values[number], rest, __ATOMIC_RELAXED);
        number = counter->sum;
    }
    return rest == increase;
}

static bool add_pass(const bplj_function *function, int number)
{
    pthread_mutex_lock(function->chunk->lock);
    bool is_new = add_to(function, number, 1);
    pthread_mutex_unlock(function->chunk->lock);
    return is_new;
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

static bool is_counted(const bplj_function *function, int number)
{
    return function->mode == BPLJ_COUNTS_CALLS ? function->counters.items[number].counts_calls
                                               : function->mode != BPLJ_SLEEPS;
}

static void switch_probe(const bplj_function *function, const bplj_probe *probe)
{
    function->prototype->code[probe->offset] =
        is_counted(function, probe->counter) ? probe->awake : probe->asleep;
    set_element(function, probe,
                function->mode == BPLJ_COVERS ? BPLJ_NIL : bplj_count_bits(probe->reported));
}

static void reset_counter(bplj_counter *counter)
{
    counter->prepaid = counter->passes = counter->arrivals = 0;
    counter->is_unproven = counter->is_covered = false;
}

static bool switch_function(bplj_function *function)
{
    bplj_mode mode = wanted_mode(function);
    if ((mode == function->mode && !function->has_fired) || function->probes.count == 0)
        return false;
    function->mode = mode;
    function->has_fired = false;
    pthread_mutex_lock(function->chunk->lock);
    gather_function(function);
    for (size_t index = 0; index < function->probes.count; index++)
        switch_probe(function, &function->probes.items[index]);
    for (size_t index = 0; index < function->counters.count; index++)
        reset_counter(&function->counters.items[index]);
    pthread_mutex_unlock(function->chunk->lock);
    return true;
}

bool bplj_chunk_switch(bplj_chunk *chunk)
{
    bool has_changed = false;
    for (size_t index = 0; index < chunk->dump.functions.count; index++)
        has_changed |= switch_function(&chunk->functions[index]);
    return has_changed;
}

/* ---- Where a frame stands ---- */

typedef struct {
    int owed;              /* a counter, or BPLJ_NO_COUNTER */
    int offset;            /* in the original code; negative between two stretches */
    bplj_counter *stretch; /* NULL unless its own probe has been passed */
    bool is_calling;
} standing;

static const standing nowhere = {BPLJ_NO_COUNTER, -1, NULL, false};

/* A jump before a probe belongs to the other arm of a test. A probe that has begun counts, even if
 * it has been put to sleep since. */
static standing stand_in_probe(const bplj_function *function, const bplj_probe *probe,
                               uint64_t offset)
{
    const bplj_counter *counter = &function->counters.items[probe->counter];
    if (offset < probe->offset)
        return (standing){counter->sum, -1, NULL, false};
    bool is_asleep = offset == probe->offset && function->prototype->code[offset] == probe->asleep;
    if (is_asleep || offset > probe->store)
        return nowhere;
    return (standing){probe->counter, counter->offset, NULL, false};
}

static standing stand(const bplj_function *function, const bplj_frame *frame)
{
    const bplj_dumped *code = bplj_original_of(function);
    uint64_t offset = bplj_frame_offset(frame, function->prototype);
    uint64_t original = 0;
    const bplj_probe *probe = bplj_probe_at(&function->probes, offset, &original);
    if (probe)
        return stand_in_probe(function, probe, offset);
    if (original >= (uint64_t)code->code_size)
        return nowhere;
    int number = bplj_counter_at(&function->counters, (int)original);
    bplj_counter *counter = &function->counters.items[number];
    if (counter->is_sum)
        return (standing){is_counted(function, number) ? number : BPLJ_NO_COUNTER, (int)original,
                          NULL, false};
    return (standing){BPLJ_NO_COUNTER, (int)original, counter,
                      bplj_is_call(bplj_opcode(bplj_instruction(code, (int)original)))};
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

typedef struct {
    const bplj_function *function;
    const bplj_counter *stretch;
    uint32_t count;
} waiting_search;

static void count_if_waiting(void *user, const bplj_frame *frame)
{
    waiting_search *search = user;
    if (bplj_frame_prototype(frame) != search->function->prototype)
        return;
    standing place = stand(search->function, frame);
    search->count += place.stretch == search->stretch && !place.is_calling;
}

/* An error may yet end the pass that begins now. An earlier one has reached the stretch's last
 * line, unless it still waits. Looking at each doubling keeps a recursion from taking its square.
 */
static bool has_whole_pass(waiting_search *search, bplj_counter *counter, bplj_threads *threads,
                           const bplj_thread *running)
{
    if (counter->passes < 2 || (counter->passes & (counter->passes - 1)) != 0)
        return false;
    if (!counter->spans_lines || !threads)
        return true;
    counter->is_unproven = bplj_threads_count(threads) > MOST_THREADS_SEARCHED;
    if (counter->is_unproven)
        bplj_visit_frames(running, count_if_waiting, search);
    else
        bplj_threads_visit_frames(threads, count_if_waiting, search);
    return search->count < counter->passes - 1;
}

/* The element becomes a number again, which keeps a trace that was being recorded from calling. */
void bplj_chunk_cover(bplj_chunk *chunk, uint32_t element, bplj_threads *threads,
                      const bplj_thread *running)
{
    bplj_function *function = function_of(chunk, element);
    const bplj_probe *probe = probe_of(function, element);
    bplj_counter *counter = &function->counters.items[probe->counter];
    waiting_search search = {function, counter, 0};
    function->has_fired = true;
    bool is_new = add_pass(function, probe->counter);
    counter->passes++;
    counter->is_covered =
        is_new && (counter->offset < 0 || has_whole_pass(&search, counter, threads, running));
    if (counter->is_covered) {
        function->prototype->code[probe->offset] = probe->asleep;
        set_element(function, probe, bplj_count_bits(probe->reported));
    }
}

/* ---- Frames that stop within a stretch ---- */

/* Whether a covering probe has counted a pass that may be this one, which is then taken back. */
static bool take_pass(const bplj_function *function, bplj_counter *stretch, bool is_suspended)
{
    if (stretch->is_covered && stretch->is_unproven && is_suspended)
        bp_function_mark_approximate(function->handle);
    uint32_t *passes = stretch->passes > 0 ? &stretch->passes : &stretch->arrivals;
    if (stretch->is_covered || *passes == 0)
        return false;
    --*passes;
    return true;
}

static bool is_on_last_line(const bplj_function *function, int offset)
{
    const bplj_dumped *code = bplj_original_of(function);
    int stretch = bplj_counter_at(&function->counters, offset);
    int next = offset + 1;
    while (next < code->code_size && bplj_line(code, next) == bplj_line(code, offset))
        next++;
    return next == code->code_size || bplj_counter_at(&function->counters, next) != stretch;
}

/* Gives whether the counts now hold the rest of its stretch, which it has not run. */
static bool settle(const bplj_function *function, standing place, const bplj_frame *frame)
{
    if (place.owed != BPLJ_NO_COUNTER)
        add_pass(function, place.owed);
    if (place.offset < 0)
        return false;
    if (function->mode != BPLJ_COVERS)
        return function->mode == BPLJ_COUNTS_BLOCKS;
    /* Or the probe of a line that calls `error` would never sleep. */
    if (place.is_calling && (place.stretch->is_covered || is_on_last_line(function, place.offset)))
        return false;
    return !place.stretch || take_pass(function, place.stretch,
                                       !place.is_calling && frame->thread->status == LUA_YIELD);
}

static void prepay(const bplj_function *function, standing place)
{
    if (place.owed == BPLJ_NO_COUNTER)
        return;
    pthread_mutex_lock(function->chunk->lock);
    gather_function(function);
    function->counters.items[place.owed].prepaid++;
    pthread_mutex_unlock(function->chunk->lock);
}

/* Whether covering is to count the rest of its stretch from here on. The lines after a call have a
 * waypoint for that. */
static bool arrive(const bplj_function *function, standing place)
{
    if (function->mode != BPLJ_COVERS || place.offset < 0 || place.is_calling ||
        (place.stretch && place.stretch->is_covered))
        return false;
    if (place.stretch)
        place.stretch->arrivals++;
    return true;
}

void bplj_function_end_frame(bplj_function *function, const bplj_frame *frame)
{
    standing place = stand(function, frame);
    bool has_rest = !place.is_calling || frame->thread->status != LUA_YIELD;
    if (has_rest && settle(function, place, frame))
        bp_function_left_early(function->handle, (uint32_t)place.offset);
}

void bplj_function_settle_frame(bplj_function *function, const bplj_frame *frame)
{
    settle(function, stand(function, frame), frame);
}

void bplj_function_carry_frame(bplj_function *function, const bplj_frame *frame)
{
    standing place = stand(function, frame);
    prepay(function, place);
    if (place.offset >= 0)
        bp_function_under_way(function->handle, (uint32_t)place.offset);
}

void bplj_function_leave_frame(bplj_function *function, const bplj_frame *frame)
{
    standing place = stand(function, frame);
    if (!place.is_calling && settle(function, place, frame))
        bp_function_left_early(function->handle, (uint32_t)place.offset);
}

void bplj_function_resume_frame(bplj_function *function, const bplj_frame *frame)
{
    standing place = stand(function, frame);
    prepay(function, place);
    if (place.is_calling)
        bp_function_under_way(function->handle, (uint32_t)place.offset);
    else if (function->mode == BPLJ_COUNTS_BLOCKS ? place.offset >= 0 : arrive(function, place))
        bp_function_resumed(function->handle, (uint32_t)place.offset);
}

void bplj_function_put_off_frame(bplj_function *function, const bplj_frame *frame)
{
    standing place = stand(function, frame);
    if (place.is_calling || !settle(function, place, frame))
        return;
    bp_function_under_way(function->handle, (uint32_t)place.offset);
    arrive(function, place);
}

void bplj_function_prepay_frame(bplj_function *function, const bplj_frame *frame)
{
    prepay(function, stand(function, frame));
}
