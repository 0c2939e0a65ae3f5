#include "server/profile/store/amounts.h"

#include <math.h>

#include "base/text.h"

/* Of a process that has yet to show that it tells of survivors: 20 GB of allocations. */
#define MAX_UNHEARD_OBJECTS 200000

void amounts_fini(amount_decoders *self)
{
    bp_buffer_fini(&self->text);
}

/* ---- Applying, in time order ---- */

static uint32_t row_of(row_table *rows, const held_event *event, measure_id measure)
{
    row_lane lane = event->amount.lane;
    lane.measure = (uint16_t)measure;
    uint32_t path = rows_path(rows, event->process, event->amount.stack);
    return rows_find(rows, path, rows_lane(rows, lane));
}

static uint32_t add_to(sample_timeline *timeline, const held_event *event, measure_id measure,
                       uint64_t value)
{
    row_table *rows = timeline->rows;
    uint32_t row = row_of(rows, event, measure);
    rows_add(rows, &(row_entry){row, event->amount.task, event->time_ns, event->amount.samples,
                                .value = value});
    return row;
}

static void apply_amount(sample_timeline *timeline, const held_event *event)
{
    add_to(timeline, event, event->amount.lane.measure, event->amount.value);
}

static void count_live(row_table *rows, const live_object *object, uint64_t time_ns, bool has_died)
{
    rows_add(rows, &(row_entry){object->bytes_row, 0, time_ns, 1, object->bytes, has_died});
    rows_add(rows, &(row_entry){object->objects_row, 0, time_ns, 1, object->objects, has_died});
}

static void free_object(row_table *rows, traced_process *process, uint64_t address,
                        uint64_t time_ns)
{
    live_object *object = bp_map_find_pointer(&process->live_objects, address);
    if (!object)
        return;
    if (!object->is_unproven)
        count_live(rows, object, time_ns, true);
    bp_map_remove(&process->live_objects, address);
    bp_free(NULL, object);
}

static void apply_death(sample_timeline *timeline, const held_event *event)
{
    free_object(timeline->rows, event->process, event->amount.address, event->time_ns);
}

static void apply_birth(sample_timeline *timeline, const held_event *event)
{
    apply_death(timeline, event); /* of one that was there before */
    live_object object = {row_of(timeline->rows, event, MEASURE_LIVE_BYTES),
                          row_of(timeline->rows, event, MEASURE_LIVE_OBJECTS), event->amount.value,
                          event->amount.objects, event->amount.is_unproven};
    if (!object.is_unproven)
        count_live(timeline->rows, &object, event->time_ns, false);
    bp_map_put_pointer(&event->process->live_objects, event->amount.address,
                       bp_copy(NULL, &object, sizeof object));
}

/* Its address is 0 unless its death will be heard of. */
static void apply_allocation(sample_timeline *timeline, const held_event *event)
{
    add_to(timeline, event, MEASURE_ALLOC_BYTES, event->amount.value);
    if (event->amount.objects > 0)
        add_to(timeline, event, MEASURE_ALLOC_OBJECTS, event->amount.objects);
    if (event->amount.address != 0)
        apply_birth(timeline, event);
}

/* All leave their places before any takes its new one. */
static void apply_fates(row_table *rows, traced_process *process, const garbage_collection *ended,
                        uint64_t time_ns)
{
    const object_fate *fates = ended->fates.items;
    live_object **survivors = bp_allocate(NULL, (ended->fates.count + 1) * sizeof(live_object *));
    for (size_t index = 0; index < ended->fates.count; index++) {
        if (fates[index].new_address == 0)
            free_object(rows, process, fates[index].address, time_ns);
        survivors[index] = bp_map_find_pointer(&process->live_objects, fates[index].address);
        bp_map_remove(&process->live_objects, fates[index].address);
    }
    for (size_t index = 0; index < ended->fates.count; index++) {
        if (!survivors[index])
            continue;
        if (survivors[index]->is_unproven)
            count_live(rows, survivors[index], time_ns, false);
        survivors[index]->is_unproven = false;
        free_object(rows, process, fates[index].new_address, time_ns);
        bp_map_put_pointer(&process->live_objects, fates[index].new_address, survivors[index]);
    }
    bp_free(NULL, (void *)survivors);
}

static void apply_collection(sample_timeline *timeline, const held_event *event)
{
    traced_process *process = event->process;
    void *payload = bp_map_find_pointer(&process->held_payloads, event->collection.payload);
    const garbage_collection *ended =
        collections_follow(&process->collections, event->collection.event_id,
                           bp_cursor_over(payload, event->collection.size),
                           event->collection.pointer_size, &process->live_objects);
    if (ended)
        apply_fates(timeline->rows, process, ended, event->time_ns);
    bp_map_remove(&process->held_payloads, event->collection.payload);
    bp_free(NULL, payload);
}

/* The start of a wait has the stack, and its end the time. */
static void apply_lock_wait(sample_timeline *timeline, const held_event *event)
{
    uint32_t row = add_to(timeline, event, MEASURE_CONTENTION, 0);
    timeline_clock(timeline, event->amount.lane.thread)->lock_row = row;
}

static void apply_lock_taken(sample_timeline *timeline, const held_event *event)
{
    thread_clock *clock = timeline_clock(timeline, event->amount.lane.thread);
    if (clock->lock_row != PROFILE_NONE)
        rows_add(timeline->rows, &(row_entry){clock->lock_row, .time_ns = event->time_ns,
                                              .value = event->amount.value});
    clock->lock_row = PROFILE_NONE;
}

/* ---- Decoding ---- */

static held_event one_sample(amount_decoders *self, traced_process *process, const bp_event *event,
                             uint64_t thread, measure_id measure)
{
    held_event held = {event->time_ns, .apply = apply_amount, .process = process};
    held.amount.stack = event->raw->stack;
    held.amount.lane = (row_lane){process_table_thread(self->timeline->table, process, thread),
                                  .measure = (uint16_t)measure};
    held.amount.samples = 1;
    self->recorded[measure] = true;
    return held;
}

static uint32_t tag_of_utf16(amount_decoders *self, bp_cursor text)
{
    bp_buffer_clear(&self->text);
    bp_utf16_read(&text, &self->text);
    return rows_tag(self->timeline->rows, self->text.bytes, self->text.size);
}

/* A server has no end of unnamed tasks, which must not take a row each. Hosts send the names of
 * only those that last. */
void amounts_name_task(amount_decoders *self, traced_process *process, const Bp__Task *task)
{
    const char *name = task->name;
    if (task_is_unnamed(name))
        bp_map_remove(&process->task_tags, task->id);
    else
        *bp_map_insert(&process->task_tags, task->id) =
            rows_tag(self->timeline->rows, name, strlen(name));
}

static uint32_t tag_of_task(amount_decoders *self, const traced_process *process, uint64_t task)
{
    static const char unnamed[] = UNNAMED_TASK "*";
    uint32_t tag = task != 0 ? index_for_id(&process->task_tags, task) : 0;
    return tag != PROFILE_NONE ? tag : rows_tag(self->timeline->rows, unnamed, strlen(unnamed));
}

static void on_amount(amount_decoders *self, traced_process *process, const bp_event *event)
{
    const bp_decoded_amount *amount = &event->amount;
    if (amount->measure == MEASURE_TIME || amount->measure >= MEASURE_COUNT)
        return;
    held_event held = one_sample(self, process, event, amount->thread, (measure_id)amount->measure);
    held.amount.task = process_table_task(self->timeline->table, process, amount->task);
    held.amount.samples = amount->samples;
    held.amount.value = amount->value;
    if (measure_table[amount->measure].tag_name)
        held.amount.lane.tag =
            amount->type.left > 0
                ? rows_tag(self->timeline->rows, amount->type.next, amount->type.left)
                : tag_of_task(self, process, amount->task);
    timeline_hold(self->timeline, held);
}

static uint64_t whole_number(double value)
{
    return value > 0 && value < (double)BP_LONGEST_TIME_NS ? (uint64_t)value : 0;
}

/* A sample of large objects stands for one and a bit, so the bits are carried on. */
static uint64_t whole_objects(amount_decoders *self, double objects)
{
    double whole = floor(objects + self->part_object);
    self->part_object += objects - whole;
    return whole_number(whole);
}

static void on_allocation(amount_decoders *self, traced_process *process, const bp_event *event)
{
    const bp_decoded_allocation *allocation = &event->allocation;
    bool is_tick = event->kind == BP_DECODED_ALLOCATION_TICK;
    process->samples_allocations |= !is_tick;
    if (is_tick && process->samples_allocations)
        return;
    self->has_ticks |= is_tick;
    held_event held = one_sample(self, process, event, event->raw->thread, MEASURE_ALLOC_BYTES);
    held.apply = apply_allocation;
    held.amount.lane.tag = tag_of_utf16(self, allocation->type_name);
    held.amount.value = whole_number(round(allocation->objects * (double)allocation->size));
    if (!is_tick || event->raw->type->version >= BP_TICK_VERSION_WITH_SIZE) {
        held.amount.objects = whole_objects(self, allocation->objects);
        self->recorded[MEASURE_ALLOC_OBJECTS] = true;
    }
    if (allocation->is_freeing_heard) {
        held.amount.address = allocation->address;
        self->recorded[MEASURE_LIVE_BYTES] = self->recorded[MEASURE_LIVE_OBJECTS] = true;
    } else if (process->tells_survivors || process->live_objects.count < MAX_UNHEARD_OBJECTS) {
        held.amount.address = allocation->address;
        held.amount.is_unproven = true;
    }
    timeline_hold(self->timeline, held);
}

static void on_collection(amount_decoders *self, traced_process *process, const bp_event *event)
{
    bp_cursor payload = event->raw->payload;
    process->tells_survivors |= event->kind == BP_DECODED_SURVIVORS;
    if (payload.left == 0)
        return;
    if (process->tells_survivors && self->recorded[MEASURE_ALLOC_BYTES]) {
        self->recorded[MEASURE_LIVE_BYTES] = true;
        self->recorded[MEASURE_LIVE_OBJECTS] = self->recorded[MEASURE_ALLOC_OBJECTS];
    }
    bp_map_put_pointer(&process->held_payloads, ++self->last_payload,
                       bp_copy(NULL, payload.next, payload.left));
    timeline_hold(self->timeline,
                  (held_event){event->time_ns, .apply = apply_collection, .process = process,
                               .collection = {self->last_payload, payload.left,
                                              event->raw->type->event_id, self->pointer_size}});
}

static void on_exception(amount_decoders *self, traced_process *process, const bp_event *event)
{
    held_event held = one_sample(self, process, event, event->raw->thread, MEASURE_EXCEPTIONS);
    held.amount.lane.tag = tag_of_utf16(self, event->raw->payload);
    held.amount.value = 1;
    timeline_hold(self->timeline, held);
}

static void on_contention(amount_decoders *self, traced_process *process, const bp_event *event)
{
    held_event held = one_sample(self, process, event, event->raw->thread, MEASURE_CONTENTION);
    for (const char *const *type = measure_table[MEASURE_CONTENTION].frame_tags; *type; type++)
        rows_tag(self->timeline->rows, *type, strlen(*type));
    bool has_ended = event->kind == BP_DECODED_CONTENTION_END;
    held.apply = has_ended ? apply_lock_taken : apply_lock_wait;
    held.amount.value = has_ended ? whole_number(event->waited_ns) : 0;
    timeline_hold(self->timeline, held);
}

void amounts_on_event(amount_decoders *self, traced_process *process, const bp_event *event)
{
    switch (event->kind) {
    case BP_DECODED_AMOUNT:
        on_amount(self, process, event);
        break;
    case BP_DECODED_ALLOCATION:
    case BP_DECODED_ALLOCATION_TICK:
        on_allocation(self, process, event);
        break;
    case BP_DECODED_FREED:
        timeline_hold(self->timeline,
                      (held_event){event->time_ns, .apply = apply_death, .process = process,
                                   .amount.address = event->address});
        break;
    case BP_DECODED_COLLECTION:
    case BP_DECODED_SURVIVORS:
        on_collection(self, process, event);
        break;
    case BP_DECODED_EXCEPTION:
        on_exception(self, process, event);
        break;
    case BP_DECODED_CONTENTION_BEGIN:
    case BP_DECODED_CONTENTION_END:
        on_contention(self, process, event);
        break;
    default:
        break;
    }
}

/* ---- Inheriting ---- */

/* Its stack goes back to being addresses, which the new trace will name again. */
static void inherit_object(amount_decoders *self, const sample_timeline *earlier, uint64_t address,
                           const live_object *object)
{
    const stack_row *row = &earlier->rows->rows.items[object->bytes_row];
    bp_buffer_clear(&self->text);
    bp_buffer_put_zeros(&self->text, sizeof(bp_reader_stack));
    path_spots spots = paths_spots(&earlier->rows->paths, row->path);
    for (uint32_t level = 0; level < spots.depth; level++)
        bp_buffer_put_u64(&self->text,
                          earlier->rows->code.spots.items[path_spot(spots, level)].address);
    bp_reader_stack *stack = (bp_reader_stack *)self->text.bytes;
    stack->pointer_size = sizeof(uint64_t);
    stack->depth = spots.depth;

    row_lane lane = rows_lane_at(earlier->rows, row->lane);
    const traced_thread *thread = &earlier->table->threads.items[lane.thread];
    traced_process *process = process_table_process(self->timeline->table, thread->pid, false);
    size_t tag_size = 0;
    const void *tag = lane.tag ? bp_intern_key(&earlier->rows->tags, lane.tag - 1, &tag_size) : "";
    lane.tag = rows_tag(self->timeline->rows, tag, tag_size);
    lane.thread = process_table_thread(self->timeline->table, process, thread->id);
    apply_birth(self->timeline,
                &(held_event){.process = process,
                              .amount = {stack, lane, 0, 1, object->bytes, object->objects, address,
                                         object->is_unproven}});
}

void amounts_inherit(amount_decoders *self, const amount_decoders *earlier)
{
    const process_table *table = earlier->timeline->table;
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++)
        self->recorded[measure] = measure != MEASURE_TIME && earlier->recorded[measure];
    for (size_t index = 0; index < table->processes.count; index++) {
        const traced_process *process = table->processes.items[index];
        const bp_map_entry *entry = NULL;
        for (size_t position = 0; process->is_heard && !process->exited &&
                                  (entry = bp_map_next(&process->live_objects, &position));)
            inherit_object(self, earlier->timeline, entry->key, bp_map_entry_pointer(entry));
    }
}
