#include "server/profile/store/timeline.h"

#include "server/profile/catalog.h"

#define WINDOW_EVENTS 32768
#define SETTLED_SAMPLES 1024 /* which stay in the cache until they are added */
#define BATCH_SAMPLES ROWS_MOST_FETCHED

/* .NET in a browser has no thread to sample it. Its code takes the samples, unevenly, and none
 * while the page runs or rests: a gap of so many intervals is the page's. */
#define BROWSER_THREAD 1
#define BROWSER_GAP_INTERVALS 10

#define STRAY_SHARE 200 /* one part in so many */

void timeline_fini(sample_timeline *timeline)
{
    bp_array_fini(&timeline->samples);
    bp_array_fini(&timeline->events);
    bp_array_fini(&timeline->clocks);
    bp_array_fini(&timeline->runs);
}

/* Such a runtime says what it is only in its last events, so its header has to do. */
void timeline_set_header(sample_timeline *timeline, const bp_reader_header *header)
{
    if (header->pointer_size == 4 && header->processor_count == 1 && header->version == 4)
        timeline->browser_interval_ns = header->interval_ns;
}

/* ---- Weighing ---- */

static inline __attribute__((always_inline)) void add_time(row_table *rows, thread_clock *clock,
                                                           const row_entry *entry)
{
    rows_add(rows, entry);
    const stack_row *row = &rows->rows.items[entry->row];
    bool waiting = row->lane == clock->lanes[true];
    clock->total_ns += entry->value;
    if (row->value > clock->longest[waiting].ns) {
        clock->longest[waiting].row = entry->row;
        clock->longest[waiting].ns = row->value;
    }
}

static inline __attribute__((always_inline)) void weigh(sample_timeline *timeline,
                                                        thread_clock *clock, uint64_t weight_ns)
{
    clock->open.value = weight_ns;
    add_time(timeline->rows, clock, &clock->open);
    clock->open.row = PROFILE_NONE;
}

__attribute__((noinline)) static void weigh_before_gap(sample_timeline *timeline,
                                                       thread_clock *clock, uint64_t gap_ns)
{
    row_table *rows = timeline->rows;
    uint64_t own_ns = timeline->browser_interval_ns;
    weigh(timeline, clock, own_ns);
    add_time(rows, clock,
             &(row_entry){.row = rows_find(rows, rows_path_of_host(rows), clock->lanes[true]),
                          .time_ns = clock->open.time_ns + own_ns,
                          .value = gap_ns - own_ns});
}

/* `path` is PROFILE_NONE if the sample only ends the one before. */
static void add_sample(sample_timeline *timeline, const held_sample *sample, uint32_t path)
{
    thread_clock *clock = &timeline->clocks.items[sample->thread];
    uint64_t gap_ns =
        sample->time_ns > clock->open.time_ns ? sample->time_ns - clock->open.time_ns : 0;
    uint32_t row = clock->open.row;
    if (row != PROFILE_NONE && gap_ns > clock->most_ns)
        weigh_before_gap(timeline, clock, gap_ns);
    else if (row != PROFILE_NONE)
        weigh(timeline, clock, gap_ns);
    clock->open.time_ns += gap_ns;
    if (path == PROFILE_NONE)
        return;
    uint32_t lane = clock->lanes[sample->waiting];
    const stack_row *rows = timeline->rows->rows.items;
    if (row == PROFILE_NONE || rows[row].path != path || rows[row].lane != lane)
        row = rows_find(timeline->rows, path, lane);
    clock->open.row = row;
    clock->open.task = sample->task;
    clock->open.samples = 1U + sample->repeats;
    if (sample->weight_ns != WEIGHT_UNTIL_NEXT)
        weigh(timeline, clock, sample->weight_ns);
}

/* Our providers end a stretch of time with a sample that has no frames and stands for nothing. */
static bool is_closing(const traced_process *process, const bp_reader_stack *stack)
{
    return process->is_ours && (!stack || stack->depth == 0);
}

static traced_process *process_of(const sample_timeline *timeline, const held_sample *sample)
{
    return timeline->table->threads.items[sample->thread].process;
}

/* Most stacks have been seen before. The others are looked up together. */
static void find_paths(sample_timeline *timeline, const held_sample *samples, size_t count,
                       uint32_t *paths)
{
    row_table *rows = timeline->rows;
    uint16_t unnoted[BATCH_SAMPLES];
    size_t unnoted_count = 0;
    const traced_process *latest = process_of(timeline, samples);
    uint64_t validity = rows_validity(rows, latest);
    for (size_t index = 0; index < count; index++) {
        traced_process *process = process_of(timeline, &samples[index]);
        bp_reader_stack *stack = samples[index].stack;
        if (process != latest)
            validity = rows_validity(rows, latest = process);
        paths[index] = PROFILE_NONE;
        if (is_closing(process, stack) ||
            (stack && (paths[index] = rows_noted_path(stack, validity)) != PROFILE_NONE))
            continue;
        rows_expect(rows, process, stack);
        unnoted[unnoted_count++] = (uint16_t)index;
    }
    rows_settle(rows);
    for (size_t index = 0; index < unnoted_count; index++) {
        const held_sample *sample = &samples[unnoted[index]];
        paths[unnoted[index]] = rows_path(rows, process_of(timeline, sample), sample->stack);
    }
}

static void add_batch(sample_timeline *timeline, const held_sample *samples, size_t count)
{
    uint32_t paths[BATCH_SAMPLES];
    row_key keys[BATCH_SAMPLES];
    size_t changes = 0;
    find_paths(timeline, samples, count, paths);
    for (size_t index = 0; index < count; index++) {
        thread_clock *clock = &timeline->clocks.items[samples[index].thread];
        uint32_t state = paths[index] << 1 | samples[index].waiting;
        keys[changes] = (row_key){paths[index], clock->lanes[samples[index].waiting]};
        changes += state != clock->coming_state;
        clock->coming_state = state;
    }
    rows_fetch(timeline->rows, keys, changes);
    for (size_t index = 0; index < count; index++)
        add_sample(timeline, &samples[index], paths[index]);
}

static bool repeats(const held_sample *sample, const held_sample *first)
{
    return first && sample->stack == first->stack && sample->waiting == first->waiting &&
           (sample->weight_ns & first->weight_ns) == WEIGHT_UNTIL_NEXT &&
           first->repeats < UINT16_MAX;
}

/* Most samples repeat their thread's last. Of such a run the first can stand for all but the last,
 * whose weight is not known yet. Gives how many samples are left. */
static size_t fold_runs(sample_timeline *timeline, held_sample *samples, size_t count)
{
    bp_array_fill_to(&timeline->runs, timeline->clocks.count);
    sample_run *runs = timeline->runs.items;
    held_sample *kept = samples;
    for (const held_sample *sample = samples; sample < samples + count; sample++) {
        sample_run *run = &runs[sample->thread];
        if (!repeats(sample, run->first)) {
            *run = (sample_run){kept, NULL};
            *kept++ = *sample;
        } else if (!run->last) {
            run->last = kept;
            *kept++ = *sample;
        } else {
            run->first->repeats++;
            run->last->time_ns = sample->time_ns;
        }
    }
    for (const held_sample *sample = samples; sample < kept; sample++)
        runs[sample->thread].first = NULL;
    return (size_t)(kept - samples);
}

/* No code changes among these samples. A history, and a browser's gaps, need each one's time. */
static void add_samples(sample_timeline *timeline, held_sample *samples, size_t count)
{
    if (!timeline->rows->keeps_history && timeline->browser_interval_ns == 0)
        count = fold_runs(timeline, samples, count);
    for (size_t done = 0; done < count; done += BATCH_SAMPLES)
        add_batch(timeline, samples + done,
                  count - done < BATCH_SAMPLES ? count - done : BATCH_SAMPLES);
}

void timeline_visit_open(const sample_timeline *timeline, row_entry_handler *on_entry, void *user)
{
    for (size_t index = 0; index < timeline->clocks.count; index++) {
        row_entry open = timeline->clocks.items[index].open;
        open.value = 0;
        if (open.row != PROFILE_NONE)
            on_entry(user, &open);
    }
}

uint32_t timeline_resting_row(const sample_timeline *timeline, uint32_t thread,
                              bool tolerates_strays)
{
    const thread_clock *clock = &timeline->clocks.items[thread];
    const stack_row *rows = timeline->rows->rows.items;
    uint64_t waiting_ns = clock->longest[true].ns, running_ns = clock->longest[false].ns;
    if (waiting_ns <= running_ns)
        return PROFILE_NONE;
    uint32_t row = clock->longest[true].row;
    bool runs_there = running_ns > 0 && rows[clock->longest[false].row].path == rows[row].path;
    uint64_t stray_ns = clock->total_ns - waiting_ns - (runs_there ? running_ns : 0);
    return stray_ns <= (tolerates_strays ? clock->total_ns / STRAY_SHARE : 0) ? row : PROFILE_NONE;
}

/* ---- Ordering ---- */

#define COMPARE_MOMENTS(left, right)                                                               \
    ((left)->time_ns != (right)->time_ns ? BP_COMPARE((left)->time_ns, (right)->time_ns)           \
                                         : BP_COMPARE((left)->arrival, (right)->arrival))

static int by_sample_time(const void *left, const void *right)
{
    return COMPARE_MOMENTS((const held_sample *)left, (const held_sample *)right);
}

static int by_event_time(const void *left, const void *right)
{
    return COMPARE_MOMENTS((const held_event *)left, (const held_event *)right);
}

/* Where the samples from `first` that come before the event end, or `limit` if that is less. */
static size_t samples_before_event(const sample_timeline *timeline, size_t first, size_t limit,
                                   size_t event)
{
    size_t end = limit < timeline->samples.count ? limit : timeline->samples.count;
    while (event < timeline->events.count && first < end) {
        size_t middle = first + (end - first) / 2;
        if (COMPARE_MOMENTS(&timeline->events.items[event], &timeline->samples.items[middle]) < 0)
            end = middle;
        else
            first = middle + 1;
    }
    return end;
}

static void release_earliest(sample_timeline *timeline, size_t count)
{
    if (timeline->out_of_order)
        bp_array_sort(&timeline->samples, by_sample_time);
    timeline->out_of_order = false;
    bp_array_sort(&timeline->events, by_event_time);
    size_t samples = 0;
    size_t events = 0;
    while (samples + events < count) {
        size_t first = samples;
        samples = samples_before_event(timeline, first, count - events, events);
        if (samples > first) {
            add_samples(timeline, &timeline->samples.items[first], samples - first);
        } else {
            const held_event *event = &timeline->events.items[events++];
            event->apply(timeline, event);
        }
    }
    if ((timeline->samples.count -= samples) > 0)
        memmove(timeline->samples.items, timeline->samples.items + samples,
                timeline->samples.count * sizeof(held_sample));
    if ((timeline->events.count -= events) > 0)
        memmove(timeline->events.items, timeline->events.items + events,
                timeline->events.count * sizeof(held_event));
}

void timeline_release(sample_timeline *timeline)
{
    release_earliest(timeline, timeline->samples.count + timeline->events.count);
    timeline->arrivals = 0;
}

static void release_if_full(sample_timeline *timeline)
{
    if (timeline->samples.count + timeline->events.count >= 2 * WINDOW_EVENTS)
        release_earliest(timeline, WINDOW_EVENTS);
}

/* ---- Holding ---- */

static void add_clock(sample_timeline *timeline)
{
    uint32_t index = (uint32_t)timeline->clocks.count;
    const traced_thread *thread = &timeline->table->threads.items[index];
    bool is_in_browser = timeline->browser_interval_ns > 0 && thread->id == BROWSER_THREAD &&
                         !thread->process->is_ours;
    thread_clock *clock = bp_array_push(&timeline->clocks);
    clock->open = (row_entry){.row = PROFILE_NONE, .samples = 1};
    clock->lock_row = PROFILE_NONE;
    clock->most_ns =
        is_in_browser ? BROWSER_GAP_INTERVALS * timeline->browser_interval_ns : UINT64_MAX;
    for (uint16_t waiting = false; waiting <= true; waiting++)
        clock->lanes[waiting] =
            rows_lane(timeline->rows, (row_lane){.thread = index, .waiting = waiting});
}

thread_clock *timeline_clock(sample_timeline *timeline, uint32_t thread)
{
    while (timeline->clocks.count <= thread)
        add_clock(timeline);
    return &timeline->clocks.items[thread];
}

static recent_thread *recent_place(sample_timeline *timeline, uint64_t id)
{
    return &timeline->recent_threads[id % BP_COUNT_OF(timeline->recent_threads)];
}

static uint32_t find_thread(sample_timeline *timeline, traced_process *process,
                            const bp_reader_event *event)
{
    uint32_t index = process_table_thread(timeline->table, process, event->thread);
    traced_thread *thread = &timeline->table->threads.items[index];
    thread->is_sampled = true;
    if (event->thread_name && !thread->name)
        thread->name = catalog_text(event->thread_name, strlen(event->thread_name));
    timeline_clock(timeline, index);
    *recent_place(timeline, event->thread) = (recent_thread){event->thread, process, index};
    return index;
}

/* There must be room for it. */
static inline __attribute__((always_inline)) void append_sample(sample_timeline *timeline,
                                                                const traced_process *process,
                                                                const bp_event *taken,
                                                                held_sample sample)
{
    size_t count = timeline->samples.count++;
    held_sample *samples = timeline->samples.items;
    sample.time_ns = taken->time_ns;
    sample.stack = taken->raw->stack;
    sample.arrival = timeline->arrivals++;
    sample.waiting = taken->sample.waiting;
    samples[count] = sample;
    if (count > 0 && sample.time_ns < samples[count - 1].time_ns)
        timeline->out_of_order = true;
    timeline->sample_count += !is_closing(process, sample.stack);
    /* .NET marks an event before which nothing earlier can come. Our writer marks them all. */
    if (taken->raw->sorted && count >= SETTLED_SAMPLES && !process->is_ours &&
        !timeline->out_of_order && timeline->events.count == 0)
        timeline_release(timeline);
    else
        release_if_full(timeline);
}

/* Kept out of timeline_hold_sample(), which then calls nothing for most samples. */
__attribute__((noinline)) static void hold_any_sample(sample_timeline *timeline,
                                                      traced_process *process,
                                                      const bp_event *taken, uint64_t weight_ns)
{
    held_sample sample = {.weight_ns = weight_ns,
                          .thread = find_thread(timeline, process, taken->raw)};
    sample.task = process_table_task(timeline->table, process, taken->sample.coroutine);
    if (bp_array_reserve(&timeline->samples, timeline->samples.count + 1))
        append_sample(timeline, process, taken, sample);
}

void timeline_hold_sample(sample_timeline *timeline, traced_process *process, const bp_event *taken,
                          uint64_t weight_ns)
{
    const recent_thread *recent = recent_place(timeline, taken->raw->thread);
    if (recent->id != taken->raw->thread || recent->process != process ||
        (taken->sample.coroutine && timeline->rows->keeps_history) ||
        timeline->samples.count == timeline->samples.capacity)
        hold_any_sample(timeline, process, taken, weight_ns);
    else
        append_sample(timeline, process, taken,
                      (held_sample){.weight_ns = weight_ns, .thread = recent->thread});
}

void timeline_hold(sample_timeline *timeline, held_event event)
{
    event.arrival = timeline->arrivals++;
    *bp_array_push(&timeline->events) = event;
    release_if_full(timeline);
}

static void apply_code(sample_timeline *timeline, const held_event *event)
{
    code_map_see(&timeline->rows->code, &event->process->space, event->code.range,
                 event->code.unloading);
}

void timeline_hold_code(sample_timeline *timeline, traced_process *process, uint64_t time_ns,
                        code_range code, bool unloading)
{
    code.process = process->index;
    timeline_hold(timeline, (held_event){time_ns, .apply = apply_code, .process = process,
                                         .code = {code, unloading}});
}

static void apply_gone_code(sample_timeline *timeline, const held_event *event)
{
    code_map_drop(&timeline->rows->code, &event->process->space, event->code.range.first,
                  event->code.range.method_id);
}

void timeline_hold_gone_code(sample_timeline *timeline, traced_process *process, uint64_t time_ns,
                             code_range code)
{
    timeline_hold(timeline, (held_event){time_ns, .apply = apply_gone_code, .process = process,
                                         .code.range = code});
}
