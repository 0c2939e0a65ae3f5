/* Puts samples and changes of code into time order, weighs the samples and adds them up.
 *
 * A stream is in order only within each capture thread, so events wait here until a sequence point
 * or until a window of them has gathered. */
#include "base/hash.h"
#include "server/profile/builder_state.h"

#define WINDOW_EVENTS 32768
#define NOTE_PATH_BITS 26
#define NOTE_PROCESS_BITS 16
#define BYTES_PER_SPOT (sizeof(code_spot) + 2 * sizeof(bp_map_entry) + RANGE_TREE_BYTES_PER_RANGE)
#define BYTES_PER_ROW (sizeof(sample_row) + 4 * sizeof(uint32_t) + sizeof(profile_stack))

void timeline_fini(sample_timeline *timeline)
{
    for (size_t index = 0; index < timeline->threads.count; index++)
        bp_free(NULL, timeline->threads.items[index].name);
    bp_array_fini(&timeline->threads);
    bp_array_fini(&timeline->held_samples);
    bp_array_fini(&timeline->held_codes);
    code_map_fini(&timeline->code);
    bp_intern_fini(&timeline->paths);
    bp_buffer_fini(&timeline->path);
    bp_array_fini(&timeline->rows);
    bp_array_fini(&timeline->coming_rows);
    bp_array_fini(&timeline->row_slots);
}

uint32_t timeline_thread(profile_builder *builder, uint32_t process, uint64_t id)
{
    bp_map *ids = &builder->processes.items[process]->threads;
    uint32_t index = index_for_id(ids, id);
    if (index != PROFILE_NONE)
        return index;
    index = (uint32_t)builder->timeline.threads.count;
    *bp_map_insert(ids, id) = index;
    *bp_array_push(&builder->timeline.threads) =
        (traced_thread){.id = id, .process = process, .open_row = PROFILE_NONE};
    builder->spent += sizeof(traced_thread) + 2 * sizeof(bp_map_entry) + sizeof(profile_thread);
    return index;
}

/* ---- Adding up ---- */

__attribute__((noinline)) static uint32_t find_path(profile_builder *builder, uint32_t process,
                                                    const bp_reader_stack *stack)
{
    sample_timeline *timeline = &builder->timeline;
    address_space *space = &builder->processes.items[process]->space;
    size_t known_spots = timeline->code.spots.count;
    uint32_t depth = stack && builder_allowance(builder) > 0 ? stack->depth : 0;
    bp_buffer_clear(&timeline->path);
    for (uint32_t index = 0; index < depth; index++)
        bp_buffer_put_varint(&timeline->path, code_map_spot(&timeline->code, space,
                                                            bp_reader_stack_address(stack, index)));
    builder->spent += (timeline->code.spots.count - known_spots) * BYTES_PER_SPOT + depth;
    bool added = false;
    uint32_t path =
        bp_intern_add(&timeline->paths, timeline->path.bytes, timeline->path.size, &added);
    builder->spent += added ? timeline->path.size + depth * sizeof(uint32_t) : 0;
    return path;
}

/* A stack's note holds its path, under the code map's generation and the process for which it was
 * found. Should those outgrow their bits, it never matches. */
static uint32_t path_of(profile_builder *builder, uint32_t process, bp_reader_stack *stack)
{
    uint64_t validity =
        (builder->timeline.code.generation + UINT64_C(1)) << NOTE_PROCESS_BITS | process;
    if (stack && stack->note >> NOTE_PATH_BITS == validity)
        return stack->note & ((1U << NOTE_PATH_BITS) - 1);
    uint32_t path = find_path(builder, process, stack);
    bool fits = !(path >> NOTE_PATH_BITS) && !(validity >> (64 - NOTE_PATH_BITS)) &&
                !(builder->processes.count >> NOTE_PROCESS_BITS);
    if (stack)
        stack->note = fits ? validity << NOTE_PATH_BITS | path : 0;
    return path;
}

static uint32_t hash_of_row(uint32_t path, uint32_t thread, bool waiting)
{
    return (uint32_t)bp_hash_number(bp_hash_number((uint64_t)path << 32 | thread << 1 | waiting));
}

/* The slot that holds the row's index, or the free one where that would go. */
static uint32_t *row_slot(const sample_timeline *timeline, const sample_row *key)
{
    size_t mask = timeline->row_slots.count - 1;
    for (size_t index = hash_of_row(key->path, key->thread, key->waiting);; index++) {
        uint32_t *slot = &timeline->row_slots.items[index & mask];
        if (*slot == PROFILE_NONE)
            return slot;
        const sample_row *row = &timeline->rows.items[*slot];
        if (row->path == key->path && row->thread == key->thread && row->waiting == key->waiting)
            return slot;
    }
}

/* The rows all differ, so none has to be compared with another. */
static void grow_row_slots(sample_timeline *timeline)
{
    profile_indexes *slots = &timeline->row_slots;
    profile_indexes_reset(slots, slots->count > 0 ? 2 * slots->count : 2);
    for (uint32_t index = 0; index < timeline->rows.count; index++) {
        const sample_row *row = &timeline->rows.items[index];
        size_t place = hash_of_row(row->path, row->thread, row->waiting);
        while (slots->items[place & (slots->count - 1)] != PROFILE_NONE)
            place++;
        slots->items[place & (slots->count - 1)] = index;
    }
}

static uint32_t find_row(profile_builder *builder, uint32_t path, uint32_t thread, bool waiting)
{
    sample_timeline *timeline = &builder->timeline;
    size_t count = timeline->rows.count;
    if (count >= timeline->row_slots.count / 2)
        grow_row_slots(timeline);
    sample_row key = {.path = path, .thread = thread, .waiting = waiting};
    uint32_t *slot = row_slot(timeline, &key);
    if (*slot == PROFILE_NONE) {
        *slot = (uint32_t)count;
        *bp_array_push(&timeline->rows) = key;
        size_t path_bytes = 0;
        bp_intern_key(&timeline->paths, path, &path_bytes);
        builder->spent += BYTES_PER_ROW + path_bytes / 2; /* views walk the path for each row */
    }
    return *slot;
}

static void weigh(profile_builder *builder, traced_thread *thread, uint64_t weight_ns)
{
    builder->timeline.rows.items[thread->open_row].ns += weight_ns;
    if (builder->log)
        sample_log_put(builder->log, &(weighed_sample){thread->open_row, thread->latest_coroutine,
                                                       thread->latest_ns, weight_ns});
    thread->open_row = PROFILE_NONE;
}

/* Our providers end a stretch of time with a sample that has no frames and stands for nothing. */
static bool is_closing(const profile_builder *builder, const held_sample *sample)
{
    return builder->own_stream && (!sample->stack || sample->stack->depth == 0);
}

static void find_sample_path(profile_builder *builder, held_sample *sample)
{
    uint64_t until_ns = builder->selection.until_ns;
    bool wanted = !is_closing(builder, sample) && (until_ns == 0 || sample->time_ns < until_ns);
    traced_thread *thread = &builder->timeline.threads.items[sample->thread];
    sample->path = wanted ? path_of(builder, thread->process, sample->stack) : PROFILE_NONE;
    uint32_t state = sample->path << 1 | sample->waiting;
    if (state != thread->coming_state)
        *bp_array_push(&builder->timeline.coming_rows) =
            hash_of_row(sample->path, sample->thread, sample->waiting);
    thread->coming_state = state;
}

static void add_sample(profile_builder *builder, const held_sample *sample)
{
    sample_timeline *timeline = &builder->timeline;
    traced_thread *thread = &timeline->threads.items[sample->thread];
    uint64_t time_ns = sample->time_ns > thread->latest_ns ? sample->time_ns : thread->latest_ns;
    uint32_t row = thread->open_row;
    if (row != PROFILE_NONE)
        weigh(builder, thread, time_ns - thread->latest_ns);
    thread->latest_ns = time_ns;
    thread->latest_coroutine = sample->coroutine;
    uint32_t path = sample->path;
    if (path == PROFILE_NONE || !builder_selects_time(builder, time_ns))
        return;
    if (row == PROFILE_NONE || timeline->rows.items[row].path != path ||
        timeline->rows.items[row].waiting != sample->waiting)
        row = find_row(builder, path, sample->thread, sample->waiting);
    timeline->rows.items[row].samples++;
    thread->open_row = row;
    if (sample->weight_ns != WEIGHT_UNTIL_NEXT)
        weigh(builder, thread, sample->weight_ns);
}

/* The rows outgrow the processor's cache. Fetching those that a window will need, all at once,
 * takes a fraction of the time that waiting for each in turn does. */
static void fetch_rows(sample_timeline *timeline)
{
    const profile_indexes *slots = &timeline->row_slots;
    for (size_t index = 0; slots->count > 0 && index < timeline->coming_rows.count; index++) {
        for (uint32_t step = 0; step < 2; step++) { /* a search seldom goes further */
            uint32_t row =
                slots->items[(timeline->coming_rows.items[index] + step) & (slots->count - 1)];
            __builtin_prefetch(&timeline->rows.items[row == PROFILE_NONE ? 0 : row]);
        }
    }
    timeline->coming_rows.count = 0;
}

/* ---- Ordering ---- */

static int compare_moments(uint64_t left_ns, uint32_t left_arrival, uint64_t right_ns,
                           uint32_t right_arrival)
{
    return left_ns != right_ns ? BP_COMPARE(left_ns, right_ns)
                               : BP_COMPARE(left_arrival, right_arrival);
}

static int by_sample_time(const void *left, const void *right)
{
    const held_sample *first = left;
    const held_sample *second = right;
    return compare_moments(first->time_ns, first->arrival, second->time_ns, second->arrival);
}

static int by_code_time(const void *left, const void *right)
{
    const held_code *first = left;
    const held_code *second = right;
    return compare_moments(first->time_ns, first->arrival, second->time_ns, second->arrival);
}

static void apply_code(profile_builder *builder, const held_code *held)
{
    code_map *map = &builder->timeline.code;
    size_t known = map->codes.count;
    code_map_see(map, &builder->processes.items[held->code.process]->space, held->code,
                 held->unloading);
    builder->spent +=
        (map->codes.count - known) * (sizeof(code_range) + RANGE_TREE_BYTES_PER_RANGE);
}

static bool code_comes_next(const sample_timeline *timeline, size_t sample, size_t code)
{
    if (code == timeline->held_codes.count || sample == timeline->held_samples.count)
        return code < timeline->held_codes.count;
    const held_code *first = &timeline->held_codes.items[code];
    const held_sample *second = &timeline->held_samples.items[sample];
    return compare_moments(first->time_ns, first->arrival, second->time_ns, second->arrival) < 0;
}

static void release_earliest(profile_builder *builder, size_t count)
{
    sample_timeline *timeline = &builder->timeline;
    if (timeline->out_of_order)
        bp_array_sort(&timeline->held_samples, by_sample_time);
    timeline->out_of_order = false;
    bp_array_sort(&timeline->held_codes, by_code_time);
    size_t samples = 0;
    size_t codes = 0;
    while (samples + codes < count)
        if (code_comes_next(timeline, samples, codes))
            apply_code(builder, &timeline->held_codes.items[codes++]);
        else
            find_sample_path(builder, &timeline->held_samples.items[samples++]);
    fetch_rows(timeline);
    for (size_t index = 0; index < samples; index++)
        add_sample(builder, &timeline->held_samples.items[index]);
    if ((timeline->held_samples.count -= samples) > 0)
        memmove(timeline->held_samples.items, timeline->held_samples.items + samples,
                timeline->held_samples.count * sizeof(held_sample));
    if ((timeline->held_codes.count -= codes) > 0)
        memmove(timeline->held_codes.items, timeline->held_codes.items + codes,
                timeline->held_codes.count * sizeof(held_code));
}

static size_t held_count(const sample_timeline *timeline)
{
    return timeline->held_samples.count + timeline->held_codes.count;
}

void timeline_release(profile_builder *builder)
{
    release_earliest(builder, held_count(&builder->timeline));
    builder->timeline.arrivals = 0;
}

static uint32_t thread_of(profile_builder *builder, const bp_reader_event *event)
{
    sample_timeline *timeline = &builder->timeline;
    uint32_t *guess =
        &timeline->recent_threads[event->thread % BP_COUNT_OF(timeline->recent_threads)];
    if (*guess < timeline->threads.count && timeline->threads.items[*guess].id == event->thread &&
        timeline->threads.items[*guess].process == builder->process)
        return *guess;
    *guess = timeline_thread(builder, builder->process, event->thread);
    traced_thread *thread = &timeline->threads.items[*guess];
    if (event->thread_name && !thread->name) {
        thread->name = catalog_text(event->thread_name, strlen(event->thread_name));
        builder->spent += 2 * strlen(thread->name);
    }
    return *guess;
}

void timeline_hold_sample(profile_builder *builder, const bp_reader_event *event,
                          bp_decoded_sample state, uint64_t time_ns, uint64_t weight_ns)
{
    sample_timeline *timeline = &builder->timeline;
    uint32_t thread = thread_of(builder, event);
    size_t count = timeline->held_samples.count;
    if (!bp_array_reserve(&timeline->held_samples, count + 1))
        return;
    held_sample *sample = &timeline->held_samples.items[timeline->held_samples.count++];
    *sample = (held_sample){time_ns, weight_ns,     state.coroutine,     {event->stack},
                            thread,  state.waiting, timeline->arrivals++};
    if (count > 0 && time_ns < sample[-1].time_ns)
        timeline->out_of_order = true;
    builder->sampled = true;
    timeline->sample_count += !is_closing(builder, sample);
    if (held_count(timeline) >= 2 * WINDOW_EVENTS)
        release_earliest(builder, WINDOW_EVENTS);
}

void timeline_hold_code(profile_builder *builder, uint64_t time_ns, code_range code, bool unloading)
{
    sample_timeline *timeline = &builder->timeline;
    *bp_array_push(&timeline->held_codes) =
        (held_code){time_ns, timeline->arrivals++, unloading, code};
    if (held_count(timeline) >= 2 * WINDOW_EVENTS)
        release_earliest(builder, WINDOW_EVENTS);
}

void timeline_end(profile_builder *builder)
{
    timeline_release(builder);
    sample_timeline *timeline = &builder->timeline;
    for (size_t index = 0; index < timeline->threads.count; index++)
        if (timeline->threads.items[index].open_row != PROFILE_NONE)
            weigh(builder, &timeline->threads.items[index], 0);
    bp_array_fini(&timeline->held_samples);
    bp_array_fini(&timeline->held_codes);
    bp_array_fini(&timeline->row_slots);
}

/* The latest sample of each thread stays, uncounted, to take the weight that it still lacks. */
void timeline_start_interval(profile_builder *builder)
{
    timeline_release(builder);
    sample_timeline *timeline = &builder->timeline;
    bp_intern old_paths = timeline->paths;
    __typeof__(timeline->rows) old_rows = timeline->rows;
    timeline->paths = (bp_intern){0};
    timeline->rows = (__typeof__(timeline->rows)){0};
    bp_array_fini(&timeline->row_slots);
    timeline->code.generation++;
    for (uint32_t index = 0; index < timeline->threads.count; index++) {
        traced_thread *thread = &timeline->threads.items[index];
        thread->frame_count = thread->frame_ns = 0;
        if (thread->open_row == PROFILE_NONE)
            continue;
        const sample_row *row = &old_rows.items[thread->open_row];
        size_t size = 0;
        const void *spots = bp_intern_key(&old_paths, row->path, &size);
        thread->open_row = find_row(builder, bp_intern_add(&timeline->paths, spots, size, NULL),
                                    index, row->waiting);
    }
    bp_intern_fini(&old_paths);
    bp_array_fini(&old_rows);
}
