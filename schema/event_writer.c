#include "schema/event_writer.h"

#include "base/array.h"
#include "base/text.h"
#include "schema/event_sources.h"

#define FIELDS(list) .fields = (list), .field_count = BP_COUNT_OF(list)

enum { KEYWORD_VALUES = 2 };
enum { SAMPLE_NATIVE = 1, SAMPLE_MANAGED = 2, METHOD_JITTED = 8, MODULE_MANIFEST = 8 };
enum { MAX_PIECE_BYTES = 32767 }; /* TraceEvent reads an array's length as signed */

static void put_texts(bp_buffer *payload, const char *const *texts, size_t count)
{
    for (size_t index = 0; index < count; index++)
        bp_utf16_put(payload, texts[index]);
}

/* ---- The runtime's events ---- */

void bp_write_process_info(bp_writer *writer, uint64_t ticks, const char *command_line,
                           const char *system, const char *architecture)
{
    static const bp_writer_field fields[] = {{"CommandLine", BP_WRITER_TEXT},
                                             {"OSInformation", BP_WRITER_TEXT},
                                             {"ArchInformation", BP_WRITER_TEXT}};
    static const bp_writer_type type = {BP_SOURCE_EVENT_PIPE, 1, "ProcessInfo", .version = 1,
                                        FIELDS(fields)};
    const char *texts[] = {command_line, system, architecture};
    put_texts(bp_writer_begin_payload(writer), texts, BP_COUNT_OF(texts));
    bp_writer_put_payload(writer, &type, writer->own_thread, ticks);
}

void bp_write_sample(bp_writer *writer, const bp_writer_sample *sample)
{
    static const bp_writer_type type = {BP_SOURCE_SAMPLES, .level = BP_LEVEL_INFORMATION};
    bp_buffer *payload = bp_writer_begin_payload(writer);
    bp_buffer_put_u32(payload, sample->waiting ? SAMPLE_NATIVE : SAMPLE_MANAGED);
    if (sample->coroutine)
        bp_buffer_put_varint(payload, sample->coroutine);
    writer->failed |= payload->failed;
    bp_writer_put(writer, &(bp_writer_event){&type, sample->thread, sample->ticks, sample->stack,
                                             payload->bytes, payload->size});
}

void bp_write_method(bp_writer *writer, uint64_t ticks, bp_writer_moment moment,
                     const bp_writer_method *method)
{
    static const bp_writer_type types[] = {
        [BP_WRITER_AT_LOAD] = {BP_SOURCE_RUNTIME, 143, NULL, BP_KEYWORD_JIT, 1,
                               .level = BP_LEVEL_VERBOSE},
        [BP_WRITER_AT_RUNDOWN] = {BP_SOURCE_RUNDOWN, 144, NULL, BP_KEYWORD_JIT, 1,
                                  .level = BP_LEVEL_VERBOSE},
    };
    bp_buffer *payload = bp_writer_begin_payload(writer);
    bp_buffer_put_u64(payload, method->id);
    bp_buffer_put_u64(payload, method->module);
    bp_buffer_put_u64(payload, method->address);
    bp_buffer_put_u32(payload, method->size);
    bp_buffer_put_u32(payload, method->token);
    bp_buffer_put_u32(payload, METHOD_JITTED);
    const char *texts[] = {method->name_space, method->name, method->signature};
    put_texts(payload, texts, BP_COUNT_OF(texts));
    bp_buffer_put_u16(payload, 0); /* the runtime's instance */
    bp_writer_put_payload(writer, &types[moment], writer->own_thread, ticks);
}

static void put_symbol_file(bp_buffer *payload, const uint8_t *debug_id)
{
    bp_buffer_put(payload, debug_id, BP_DEBUG_ID_BYTES);
    bp_buffer_put_u32(payload, 1); /* its age */
    bp_utf16_put(payload, "");
}

void bp_write_module(bp_writer *writer, uint64_t ticks, bp_writer_moment moment,
                     const bp_writer_module *module)
{
    static const uint8_t no_debug_id[BP_DEBUG_ID_BYTES];
    static const bp_writer_type types[] = {
        [BP_WRITER_AT_LOAD] = {BP_SOURCE_RUNTIME, 152, NULL, BP_KEYWORD_LOADER, 2,
                               .level = BP_LEVEL_INFORMATION},
        [BP_WRITER_AT_RUNDOWN] = {BP_SOURCE_RUNDOWN, 154, NULL, BP_KEYWORD_LOADER, 2,
                                  .level = BP_LEVEL_INFORMATION},
    };
    bp_buffer *payload = bp_writer_begin_payload(writer);
    bp_buffer_put_u64(payload, module->id);
    bp_buffer_put_u64(payload, module->id); /* its assembly */
    bp_buffer_put_u32(payload, MODULE_MANIFEST);
    bp_buffer_put_u32(payload, 0);
    bp_utf16_put(payload, module->path);
    bp_utf16_put(payload, ""); /* the native image */
    bp_buffer_put_u16(payload, 0);
    put_symbol_file(payload, module->debug_id ? module->debug_id : no_debug_id);
    put_symbol_file(payload, no_debug_id); /* of the native image */
    bp_writer_put_payload(writer, &types[moment], writer->own_thread, ticks);
}

/* ---- Meters ---- */

void bp_write_instrument(bp_writer *writer, uint64_t ticks, const bp_writer_instrument *instrument)
{
    static const bp_writer_field fields[] = {
        {"sessionId", BP_WRITER_TEXT},      {"meterName", BP_WRITER_TEXT},
        {"meterVersion", BP_WRITER_TEXT},   {"instrumentName", BP_WRITER_TEXT},
        {"instrumentType", BP_WRITER_TEXT}, {"unit", BP_WRITER_TEXT},
        {"description", BP_WRITER_TEXT},    {"instrumentTags", BP_WRITER_TEXT},
        {"meterTags", BP_WRITER_TEXT},      {"meterScopeHash", BP_WRITER_TEXT}};
    static const bp_writer_type type = {BP_SOURCE_METRICS, 7, "BeginInstrumentReporting",
                                        KEYWORD_VALUES,    1, BP_LEVEL_INFORMATION,
                                        FIELDS(fields)};
    const char *kind = instrument->is_counter ? "ObservableCounter`1" : "ObservableGauge`1";
    const char *texts[] = {instrument->session_id,
                           instrument->meter,
                           "",
                           instrument->name,
                           kind,
                           instrument->unit,
                           instrument->description,
                           "",
                           "",
                           ""};
    put_texts(bp_writer_begin_payload(writer), texts, BP_COUNT_OF(texts));
    bp_writer_put_payload(writer, &type, writer->own_thread, ticks);
}

static void put_decimal(bp_buffer *payload, uint64_t value)
{
    char digits[21] = {0};
    char *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    bp_utf16_put(payload, first);
}

void bp_write_measurement(bp_writer *writer, uint64_t ticks, const bp_writer_instrument *instrument,
                          uint64_t value, uint64_t increase)
{
    static const bp_writer_field gauge_fields[] = {
        {"sessionId", BP_WRITER_TEXT},    {"meterName", BP_WRITER_TEXT},
        {"meterVersion", BP_WRITER_TEXT}, {"instrumentName", BP_WRITER_TEXT},
        {"unit", BP_WRITER_TEXT},         {"tags", BP_WRITER_TEXT},
        {"lastValue", BP_WRITER_TEXT}};
    static const bp_writer_field counter_fields[] = {
        {"sessionId", BP_WRITER_TEXT},    {"meterName", BP_WRITER_TEXT},
        {"meterVersion", BP_WRITER_TEXT}, {"instrumentName", BP_WRITER_TEXT},
        {"unit", BP_WRITER_TEXT},         {"tags", BP_WRITER_TEXT},
        {"rate", BP_WRITER_TEXT},         {"value", BP_WRITER_TEXT}};
    static const bp_writer_type gauge = {BP_SOURCE_METRICS,   5, "GaugeValuePublished",
                                         KEYWORD_VALUES,      1, BP_LEVEL_INFORMATION,
                                         FIELDS(gauge_fields)};
    static const bp_writer_type counter = {BP_SOURCE_METRICS,     4, "CounterRateValuePublished",
                                           KEYWORD_VALUES,        1, BP_LEVEL_INFORMATION,
                                           FIELDS(counter_fields)};
    const char *texts[] = {instrument->session_id, instrument->meter, "",
                           instrument->name,       instrument->unit,  ""};
    bp_buffer *payload = bp_writer_begin_payload(writer);
    put_texts(payload, texts, BP_COUNT_OF(texts));
    if (instrument->is_counter)
        put_decimal(payload, increase);
    put_decimal(payload, value);
    bp_writer_put_payload(writer, instrument->is_counter ? &counter : &gauge, writer->own_thread,
                          ticks);
}

/* ---- Blockpipe's records ---- */

void bp_write_amount(bp_writer *writer, const bp_writer_amount *amount)
{
    static const bp_writer_field fields[] = {{"Data", BP_WRITER_BYTES}};
    static const bp_writer_type type = {BP_SOURCE_BLOCKPIPE, 3, "Amount",
                                        .level = BP_LEVEL_INFORMATION, FIELDS(fields)};
    const uint64_t numbers[] = {amount->measure, amount->value, amount->samples, amount->thread,
                                amount->task};
    size_t type_size = amount->type ? strnlen(amount->type, MAX_PIECE_BYTES / 2) : 0;
    bp_buffer *payload = bp_writer_begin_payload(writer);
    bp_buffer_put_u16(payload, 0);
    for (size_t index = 0; index < BP_COUNT_OF(numbers); index++)
        bp_buffer_put_varint(payload, numbers[index]);
    bp_buffer_put_u16(payload, (uint16_t)type_size);
    bp_buffer_put(payload, amount->type, type_size);
    bp_buffer_patch_u16(payload, 0, (uint16_t)(payload->size - sizeof(uint16_t)));
    writer->failed |= payload->failed;
    bp_writer_put(writer, &(bp_writer_event){&type, writer->own_thread, amount->ticks,
                                             amount->stack, payload->bytes, payload->size});
}

void bp_record_pack(bp_buffer *packed, const Bp__Record *record)
{
    uint8_t *target = bp_buffer_extend(packed, bp__record__get_packed_size(record));
    if (target)
        bp__record__pack(record, target);
}

static const bp_writer_type *record_type(bool is_last_piece)
{
    static const bp_writer_field fields[] = {{"Data", BP_WRITER_BYTES}};
    static const bp_writer_type last = {BP_SOURCE_BLOCKPIPE, 1, "Record",
                                        .level = BP_LEVEL_INFORMATION, FIELDS(fields)};
    static const bp_writer_type earlier = {BP_SOURCE_BLOCKPIPE, 2, "RecordPiece",
                                           .level = BP_LEVEL_INFORMATION, FIELDS(fields)};
    return is_last_piece ? &last : &earlier;
}

size_t bp_write_record_piece(bp_writer *writer, uint64_t ticks, const bp_buffer *packed,
                             size_t done)
{
    writer->failed |= packed->failed;
    size_t left = packed->size - done;
    size_t size = left < MAX_PIECE_BYTES ? left : MAX_PIECE_BYTES;
    bp_buffer *payload = bp_writer_begin_payload(writer);
    bp_buffer_put_u16(payload, (uint16_t)size);
    bp_buffer_put(payload, packed->bytes + done, size);
    bp_writer_put_payload(writer, record_type(size == left), writer->own_thread, ticks);
    return done + size;
}

void bp_write_packed_record(bp_writer *writer, uint64_t ticks, const bp_buffer *packed)
{
    writer->failed |= packed->failed;
    for (size_t done = 0; done < packed->size;)
        done = bp_write_record_piece(writer, ticks, packed, done);
}

void bp_write_record(bp_writer *writer, uint64_t ticks, const Bp__Record *record)
{
    bp_buffer packed = {.allocator = writer->output.allocator};
    bp_record_pack(&packed, record);
    bp_write_packed_record(writer, ticks, &packed);
    bp_buffer_fini(&packed);
}

void bp_counter_changes_add(bp_counter_changes *changes, uint64_t counter, uint64_t increase)
{
    bp_buffer_put_varint(&changes->bytes, counter - changes->next_counter);
    bp_buffer_put_varint(&changes->bytes, increase);
    changes->next_counter = counter + 1;
}
