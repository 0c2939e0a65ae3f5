/* Hands each event to the part of the builder that knows it. */
#include "server/profile/builder.h"

#include "base/text.h"
#include "schema/event_writer.h"
#include "server/profile/builder_state.h"
#include "server/support/units.h"

#define NOTE_IS_RUNDOWN 0x100U

/* ---- Processes ---- */

static void add_process(profile_builder *builder, uint64_t pid)
{
    traced_process *process = bp_allocate(NULL, sizeof *process);
    process->pid = pid;
    builder->process = (uint32_t)builder->processes.count;
    *bp_array_push(&builder->processes) = process;
    *bp_map_insert(&builder->process_indexes, pid) = builder->process;
    builder->spent += 4 * sizeof *process;
}

static void enter_process(profile_builder *builder, uint64_t pid)
{
    builder->process = index_for_id(&builder->process_indexes, pid);
    if (builder->process == PROFILE_NONE)
        add_process(builder, pid);
}

static void destroy_process(traced_process *process)
{
    address_space_fini(&process->space);
    bp_map *maps[] = {&process->threads,      &process->modules,         &process->mappings,
                      &process->types,        &process->chunks,          &process->record_modules,
                      &process->record_types, &process->record_functions};
    for (size_t index = 0; index < BP_COUNT_OF(maps); index++)
        bp_map_fini(maps[index]);
    range_tree_fini(&process->counters);
    bp_buffer_fini(&process->record_pieces);
    bp_free(NULL, process);
}

static int on_process_info(profile_builder *builder, const bp_reader_event *event)
{
    bp_cursor payload = event->payload;
    builder->own_stream |= event->thread == BP_WRITER_OWN_THREAD;
    if (builder->command)
        return 0;
    bp_buffer command = {0};
    bp_utf16_read(&payload, &command);
    builder->command = catalog_text(command.bytes, command.size);
    bp_buffer_fini(&command);
    return 0;
}

/* ---- Machine-wide samples ---- */

/* A machine-wide trace samples a thread only while it runs, so its events bring their weights. */
static int on_machine_cpu(profile_builder *builder, const bp_reader_event *event)
{
    uint64_t interval_ns = builder->header.interval_ns ? builder->header.interval_ns : NS_PER_MS;
    uint64_t weight = bp_decode_weight(event);
    builder->machine_wide = true;
    timeline_hold_sample(builder, event, (bp_decoded_sample){.waiting = false}, builder->now_ns,
                         weight < LONGEST_TIME_NS / interval_ns ? weight * interval_ns
                                                                : LONGEST_TIME_NS);
    return 0;
}

/* The thread is switched in, having been blocked with this stack. */
static int on_machine_switch(profile_builder *builder, const bp_reader_event *event)
{
    uint64_t blocked_ns = builder_ticks_to_ns(builder, bp_decode_weight(event));
    if (blocked_ns > builder->now_ns)
        blocked_ns = builder->now_ns;
    builder->machine_wide = true;
    timeline_hold_sample(builder, event, (bp_decoded_sample){.waiting = true},
                         builder->now_ns - blocked_ns, blocked_ns);
    return 0;
}

/* ---- The reader's handlers ---- */

/* Kept out of on_event(), which samples should find small. */
__attribute__((noinline)) static int
on_other_event(profile_builder *builder, const bp_reader_event *event, bp_decoded_kind kind)
{
    switch (kind) {
    case BP_DECODED_METHOD:
    case BP_DECODED_METHOD_UNLOAD:
        return methods_on_method(builder, event, kind == BP_DECODED_METHOD_UNLOAD);
    case BP_DECODED_MODULE:
        return methods_on_module(builder, event);
    case BP_DECODED_PROCESS_INFO:
        return on_process_info(builder, event);
    case BP_DECODED_PGO_COUNTS:
        return builder_selects_time(builder, builder->now_ns)
                   ? instrumentation_on_counts(builder, event)
                   : 0;
    case BP_DECODED_PGO_TYPES:
        return instrumentation_on_types(builder, event);
    case BP_DECODED_PGO_METHOD_DETAILS:
        return instrumentation_on_details(builder, event);
    case BP_DECODED_RECORD:
    case BP_DECODED_RECORD_PIECE:
        return records_on_piece(builder, event, kind == BP_DECODED_RECORD);
    case BP_DECODED_MACHINE_CPU:
        return on_machine_cpu(builder, event);
    case BP_DECODED_MACHINE_SWITCH:
        return on_machine_switch(builder, event);
    case BP_DECODED_MACHINE_MAPPING:
        return methods_on_mapping(builder, event);
    case BP_DECODED_MACHINE_SYMBOL:
        return methods_on_symbol(builder, event);
    case BP_DECODED_MACHINE_PROCESS:
        if (builder_process(builder)->exited) /* its pid was used again */
            add_process(builder, event->pid);
        return 0;
    case BP_DECODED_MACHINE_EXIT:
        builder_process(builder)->exited = true;
        return 0;
    default:
        return 0;
    }
}

static int on_event(void *user, const bp_reader_event *event)
{
    profile_builder *builder = user;
    uint64_t note = event->type->note;
    builder->now_ns = builder_time_of(builder, event->ticks);
    if (builder->now_ns > builder->end_ns && !(note & NOTE_IS_RUNDOWN))
        builder->end_ns = builder->now_ns;
    bp_decoded_kind kind = note & ~NOTE_IS_RUNDOWN;
    if (kind == BP_DECODED_OTHER)
        return 0;
    if (event->pid != builder_process(builder)->pid)
        enter_process(builder, event->pid);
    uint64_t spent = builder->spent;
    int status = 0;
    if (kind == BP_DECODED_SAMPLE)
        timeline_hold_sample(builder, event, bp_decode_sample(event->payload), builder->now_ns,
                             WEIGHT_UNTIL_NEXT);
    else
        status = on_other_event(builder, event, kind);
    if (status == 0 && builder->spent != spent && builder_allowance(builder) == 0)
        return builder_refuse_cost(builder);
    return status;
}

static int on_header(void *user, const bp_reader_header *header)
{
    profile_builder *builder = user;
    builder->header = *header;
    add_process(builder, header->pid);
    return 0;
}

static int on_type(void *user, bp_reader_type *type)
{
    (void)user;
    type->note = bp_decode_kind(type) | (bp_decode_is_rundown(type) ? NOTE_IS_RUNDOWN : 0);
    return 0;
}

static int on_sequence_point(void *user, uint64_t ticks)
{
    (void)ticks;
    timeline_release(user);
    return 0;
}

static int on_block(void *user, const bp_reader_block *block)
{
    if (block->kind == BP_READER_BLOCK_END)
        timeline_release(user);
    return builder_allowance(user) > 0 ? 0 : builder_refuse_cost(user);
}

/* ---- The interface ---- */

profile_builder *profile_builder_create(const profile_selection *selection)
{
    profile_builder *builder = bp_allocate(NULL, sizeof *builder);
    if (selection)
        builder->selection = *selection;
    builder->origin_ns = builder->selection.from_ns;
    catalog_init(&builder->records.known);
    builder->reader = bp_reader_create(
        &(bp_reader_handlers){on_header, on_type, on_event, on_sequence_point, on_block, builder});
    return builder;
}

void profile_builder_destroy(profile_builder *builder)
{
    if (!builder)
        return;
    bp_reader_destroy(builder->reader);
    for (size_t index = 0; index < builder->processes.count; index++)
        destroy_process(builder->processes.items[index]);
    bp_array_fini(&builder->processes);
    bp_map_fini(&builder->process_indexes);
    timeline_fini(&builder->timeline);
    methods_fini(&builder->names);
    instrumentation_fini(&builder->instrumentation);
    records_fini(&builder->records);
    bp_free(NULL, builder->damage);
    bp_free(NULL, builder->command);
    bp_free(NULL, builder);
}

int profile_builder_feed(profile_builder *builder, const void *bytes, size_t size, bp_error *error)
{
    bp_error failure;
    int status = bp_reader_feed(builder->reader, bytes, size, &failure);
    if (status == 0)
        return 0;
    if (!builder->damage)
        builder->damage = bp_copy_string(NULL, failure.message);
    return bp_fail(error, status, "%s", failure.message);
}

profile_progress profile_builder_progress(const profile_builder *builder)
{
    bp_reader_progress progress = bp_reader_get_progress(builder->reader);
    return (profile_progress){.started = progress.started,
                              .ended = progress.ended,
                              .bytes = progress.bytes,
                              .samples = builder->timeline.sample_count,
                              .lost_events = progress.lost_events,
                              .counted_ns = builder->records.counted_ns,
                              .notice = builder->records.known.content->notice};
}

profile *profile_builder_build(profile_builder *builder)
{
    return assembly_build(builder, NULL);
}

void profile_builder_start_interval(profile_builder *builder)
{
    bp_reader_progress progress = bp_reader_get_progress(builder->reader);
    builder->earlier_events = progress.events;
    builder->earlier_losses = progress.lost_events;
    if (builder->end_ns > builder->origin_ns)
        builder->origin_ns = builder->end_ns;
    timeline_start_interval(builder);
    instrumentation_forget_counts(&builder->instrumentation);
    records_forget_counts(&builder->records);
}
