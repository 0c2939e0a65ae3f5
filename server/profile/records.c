/* Applies the records of the event provider "Blockpipe". docs/format.md has their rules. */
#include "schema/event_writer.h"
#include "server/profile/record_functions.h"

#define RECORD_MAX_BYTES (64U << 20)

static void replace_text(char **kept, const char *text)
{
    bp_free(NULL, *kept);
    *kept = text[0] ? records_text(text) : NULL;
}

/* ---- Facts ---- */

static void apply_session(profile_builder *builder, const Bp__Session *session)
{
    profile *facts = builder->records.known.content;
    bp_buffer runtime = {0};
    bp_buffer_printf(&runtime, "%s%s%s", session->runtime_name,
                     session->runtime_version[0] ? " " : "", session->runtime_version);
    replace_text(&facts->runtime, bp_buffer_text(&runtime));
    bp_buffer_fini(&runtime);
    replace_text(&facts->notice, session->notice);
    facts->counts = records_counts(session->counts);
    facts->covered = session->covered;
    facts->interval_ns = session->interval_ns;
    facts->cpu_clock = session->clock == BP__CLOCK__CLOCK_CPU;
    builder->records.filtered = session->n_filters > 0;
    builder->sampled |= session->interval_ns > 0;
    builder->own_stream = true;
}

static void apply_module(profile_builder *builder, const Bp__Module *record)
{
    profile_module module = {.path = records_text(record->path),
                             .name = records_text(record->name),
                             .source_hash = record->source_hash};
    if (record->debug_id.len == sizeof module.debug_id)
        memcpy(module.debug_id, record->debug_id.data, sizeof module.debug_id);
    *bp_map_insert(&builder_process(builder)->record_modules, record->id) =
        catalog_add_module(&builder->records.known, &module);
    builder->spent += 4 * (strlen(module.path) + strlen(module.name) + BYTES_PER_ID);
    bp_free(NULL, module.path);
    bp_free(NULL, module.name);
}

static int apply_type(profile_builder *builder, const Bp__Type *record)
{
    traced_process *process = builder_process(builder);
    profile_type type = {.module = index_for_id(&process->record_modules, record->module),
                         .token = record->token,
                         .element_type = (uint8_t)record->element_type,
                         .name = records_text(record->name)};
    bool whole =
        records_find_types(builder, record->arguments, record->n_arguments, &type.arguments);
    if (whole)
        *bp_map_insert(&process->record_types, record->id) =
            catalog_add_type(&builder->records.known, &type);
    builder->spent +=
        4 * (strlen(type.name) + sizeof type + record->n_arguments * sizeof(uint32_t));
    bp_free(NULL, type.name);
    bp_array_fini(&type.arguments);
    return whole ? 0 : builder_damaged(builder, "a type refers to one that was never described");
}

static void apply_thread(profile_builder *builder, const Bp__Thread *record)
{
    uint32_t index = timeline_thread(builder, builder->process, record->id);
    replace_text(&builder->timeline.threads.items[index].name, record->name);
    builder->spent += 2 * strlen(record->name);
}

static void apply_frame(profile_builder *builder, const Bp__Frame *record)
{
    uint64_t start_ns = builder_time_of(builder, record->start);
    if (!builder_selects_time(builder, start_ns))
        return;
    profile_span frame = {timeline_thread(builder, builder->process, record->thread),
                          records_text(record->name), start_ns,
                          builder_ticks_to_ns(builder, record->duration), .task = record->task};
    traced_thread *thread = &builder->timeline.threads.items[frame.thread];
    thread->frame_count++;
    thread->frame_ns += frame.duration_ns;
    builder->spent += sizeof frame + strlen(frame.name);
    profile *facts = builder->records.known.content;
    *bp_array_push(&facts->frames) = frame;
    if (facts->frames.count >= 2 * PROFILE_MAX_FRAMES)
        profile_spans_keep_longest(&facts->frames, PROFILE_MAX_FRAMES);
}

/* ---- Records ---- */

static int apply_record(profile_builder *builder, const Bp__Record *record)
{
    if (record->session && record->session->format_version > BP_WRITER_FORMAT_VERSION)
        return bp_reader_refuse(
            builder->reader, -ENOTSUP,
            "its records were written by a newer Blockpipe; upgrade to read them");
    int status = 0;
    if (record->session)
        apply_session(builder, record->session);
    for (size_t index = 0; index < record->n_modules; index++)
        apply_module(builder, record->modules[index]);
    for (size_t index = 0; status == 0 && index < record->n_types; index++)
        status = apply_type(builder, record->types[index]);
    for (size_t index = 0; status == 0 && index < record->n_functions; index++)
        status = builder_allowance(builder) > 0
                     ? records_apply_function(builder, record->functions[index])
                     : builder_refuse_cost(builder);
    for (size_t index = 0; status == 0 && index < record->n_threads; index++)
        apply_thread(builder, record->threads[index]);
    if (status == 0 && record->snapshot)
        status = records_apply_snapshot(builder, record->snapshot);
    for (size_t index = 0; status == 0 && index < record->n_frames; index++)
        apply_frame(builder, record->frames[index]);
    if (record->end && record->end->cut_reason[0])
        replace_text(&builder->records.known.content->cut_reason, record->end->cut_reason);
    return status;
}

/* Two bytes of protobuf can ask for a whole struct, so unpacking draws on the allowance. */
static void *allocate_within(void *user, size_t size)
{
    uint64_t *allowance = user;
    uint64_t cost = (uint64_t)size + 16;
    *allowance = cost < *allowance ? *allowance - cost : 0;
    return *allowance > 0 ? bp_reallocate(NULL, NULL, 1, size) : NULL;
}

static void free_within(void *user, void *memory)
{
    (void)user;
    bp_free(NULL, memory);
}

static int unpack_record(profile_builder *builder, bp_cursor packed)
{
    uint64_t allowance = builder_allowance(builder);
    ProtobufCAllocator allocator = {allocate_within, free_within, &allowance};
    Bp__Record *record = bp__record__unpack(&allocator, packed.left, packed.next);
    if (!record)
        return allowance == 0 ? builder_refuse_cost(builder)
                              : builder_damaged(builder, "a Blockpipe record is malformed");
    int status = apply_record(builder, record);
    bp__record__free_unpacked(record, &allocator);
    return status;
}

int records_on_piece(profile_builder *builder, const bp_reader_event *event, bool last)
{
    bp_cursor payload = event->payload;
    bp_cursor piece = bp_cursor_slice(&payload, bp_cursor_u16(&payload));
    bp_buffer *pieces = &builder_process(builder)->record_pieces;
    if (piece.failed)
        return builder_damaged(builder, "a Blockpipe record overruns its event");
    if (last && pieces->size == 0)
        return unpack_record(builder, piece);
    if (pieces->size + piece.left > RECORD_MAX_BYTES)
        return bp_reader_refuse(builder->reader, -E2BIG, "a record exceeds the limit of 64 MiB");
    bp_buffer_put(pieces, piece.next, piece.left);
    builder->spent += piece.left;
    if (!last)
        return 0;
    int status = unpack_record(builder, bp_cursor_over(pieces->bytes, pieces->size));
    bp_buffer_fini(pieces);
    return status;
}

void records_fini(record_data *records)
{
    profile_destroy(catalog_finish(&records->known));
    bp_intern_fini(&records->functions);
    bp_array_fini(&records->described);
    bp_intern_fini(&records->places);
    bp_array_fini(&records->place_indexes);
}
