#include "tests/export/made_trace.h"

#include <stdlib.h>

#include "base/hash.h"
#include "schema/event_writer.h"

enum { SAMPLE_NS = 1000000, MOST_THREADS = 8, FUNCTION_BYTES = 0x100, COUNTERS_EACH = 16 };

static uint64_t address_of(size_t function)
{
    return (function + 1) * FUNCTION_BYTES;
}

static const char *path_of(const made_function *function)
{
    return function->path ? function->path : "/app/app.lua";
}

static void write_standard_name(bp_writer *writer, const made_function *function, size_t index)
{
    bp_write_module(writer, 1, BP_WRITER_AT_LOAD,
                    &(bp_writer_module){.id = index + 1, .path = path_of(function)});
    bp_write_method(writer, 1, BP_WRITER_AT_LOAD,
                    &(bp_writer_method){index + 1, index + 1, address_of(index), FUNCTION_BYTES, 0,
                                        "Space", function->name, "()"});
}

static void write_counts(bp_writer *writer, const Bp__Function *described, const uint64_t *counts,
                         uint64_t errors)
{
    bp_counter_changes changes = {0};
    bp_counter_changes_add(&changes, described->first_counter, counts[0]);
    for (size_t block = 0; block < described->n_block_offsets; block++)
        if (described->counts == BP__COUNTS__COUNTS_BLOCKS)
            bp_counter_changes_add(&changes, described->first_counter + 1 + block, counts[block]);
    Bp__EarlyExit early_exit = BP__EARLY_EXIT__INIT;
    early_exit.function = described->id;
    early_exit.offset = 1;
    early_exit.count = errors;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.changes = (ProtobufCBinaryData){changes.bytes.size, changes.bytes.bytes};
    snapshot.n_early_exits = errors > 0;
    snapshot.early_exits = (Bp__EarlyExit *[]){&early_exit};
    Bp__Record record = BP__RECORD__INIT;
    record.n_functions = 1;
    record.functions = (Bp__Function *[]){(Bp__Function *)described};
    record.snapshot = &snapshot;
    bp_write_record(writer, 1, &record);
    bp_buffer_fini(&changes.bytes);
}

static void write_module(bp_writer *writer, const made_function *function, size_t index)
{
    Bp__Module module = BP__MODULE__INIT;
    module.id = index + 1;
    module.path = (char *)path_of(function);
    module.name = strrchr(module.path, '/') ? strrchr(module.path, '/') + 1 : module.path;
    module.source_hash = function->source_hash;
    Bp__Record record = BP__RECORD__INIT;
    record.n_modules = 1;
    record.modules = (Bp__Module *[]){&module};
    bp_write_record(writer, 1, &record);
}

static void write_function(bp_writer *writer, const made_trace *content, size_t index)
{
    const made_function *function = &content->functions[index];
    uint32_t offsets[MADE_MOST_BLOCKS];
    uint32_t lines[MADE_MOST_BLOCKS];
    for (uint32_t block = 0; block < MADE_MOST_BLOCKS; block++) {
        offsets[block] = block * MADE_BLOCK_SIZE;
        lines[block] = function->line + 1 + block;
    }
    Bp__Function message = BP__FUNCTION__INIT;
    message.id = message.module = index + 1;
    message.name = (char *)function->name;
    message.line = function->line;
    message.code_hash = function->code_hash
                            ? function->code_hash
                            : bp_fingerprint(0, function->name, strlen(function->name));
    message.address = address_of(index);
    message.code_size = FUNCTION_BYTES;
    message.counts = content->calls_only ? BP__COUNTS__COUNTS_CALLS : BP__COUNTS__COUNTS_BLOCKS;
    message.first_counter = index * COUNTERS_EACH;
    message.n_block_offsets = message.n_line_offsets = message.n_line_numbers =
        function->block_count;
    message.block_offsets = message.line_offsets = offsets;
    message.line_numbers = lines;
    write_module(writer, function, index);
    write_counts(writer, &message, function->counts, function->errors);
    if (function->inlined_calls == 0)
        return;
    message.id += content->function_count;
    message.address = 0;
    message.first_counter += COUNTERS_EACH / 2;
    message.inlined_into = 1;
    write_counts(writer, &message, (uint64_t[MADE_MOST_BLOCKS]){function->inlined_calls}, 0);
}

static void write_session(bp_writer *writer, const made_trace *content)
{
    Bp__Session session = BP__SESSION__INIT;
    session.format_version = BP_WRITER_FORMAT_VERSION;
    session.runtime_name = "Made";
    session.counts = content->calls_only ? BP__COUNTS__COUNTS_CALLS : BP__COUNTS__COUNTS_BLOCKS;
    session.interval_ns = content->sample_count > 0 ? SAMPLE_NS : 0;
    Bp__Record record = BP__RECORD__INIT;
    record.session = &session;
    bp_write_record(writer, 1, &record);
}

static uint32_t write_stack(bp_writer *writer, const char *indexes)
{
    size_t room = strlen(indexes) + 1;
    uint64_t *addresses = calloc(room, sizeof *addresses);
    size_t first = room;
    for (char *next = (char *)indexes; *next;)
        addresses[--first] = address_of(strtoul(next, &next, 10));
    uint32_t stack = bp_writer_stack(writer, addresses + first, room - first);
    free(addresses);
    return stack;
}

static void write_samples(bp_writer *writer, const made_trace *content)
{
    uint64_t elapsed[MOST_THREADS] = {0};
    for (size_t index = 0; index < content->sample_count; index++) {
        const made_samples *run = &content->samples[index];
        bp_writer_sample sample = {.thread = 100 + run->thread,
                                   .stack = write_stack(writer, run->stack),
                                   .waiting = run->waiting};
        for (uint64_t count = 0; count < run->count; count++) {
            sample.ticks = ++elapsed[run->thread] * SAMPLE_NS;
            bp_write_sample(writer, &sample);
        }
    }
    for (uint64_t thread = 0; thread < MOST_THREADS; thread++)
        if (elapsed[thread] > 0)
            bp_write_sample(writer,
                            &(bp_writer_sample){.thread = 100 + thread,
                                                .ticks = (elapsed[thread] + 1) * SAMPLE_NS});
}

void make_trace(const char *path, const made_trace *content)
{
    bp_writer writer;
    bp_writer_init(&writer, NULL,
                   &(bp_writer_header){.start_unix_ms = 1700000000000,
                                       .ticks_per_second = 1000000000,
                                       .pid = 42,
                                       .sampling_interval_ns = SAMPLE_NS});
    bp_write_process_info(&writer, 1, "made </title><script>window.broken=1</script>\x1b[2J", "",
                          "");
    if (!content->like_dotnet)
        write_session(&writer, content);
    for (size_t index = 0; index < content->function_count; index++) {
        if (content->like_dotnet)
            write_standard_name(&writer, &content->functions[index], index);
        else
            write_function(&writer, content, index);
    }
    write_samples(&writer, content);
    bp_writer_lose(&writer, BP_WRITER_OWN_THREAD, content->lost_events);
    ck_assert_int_eq(bp_writer_finish(&writer), 0);
    uint8_t *mark = memmem(writer.output.bytes, writer.output.size, "!\0\xFF\xF8", 4);
    if (content->like_dotnet && mark)
        mark[3] = 0xD8;
    test_write_bytes(path, writer.output.bytes, writer.output.size);
    bp_writer_fini(&writer);
}

void make_hostile_trace(const char *path, bool like_dotnet)
{
    static const made_function functions[] = {
        {"main", .line = 1, .block_count = 1, .counts = {1}},
        {"say \"hi\" \\ 'there', all", .line = 3, .block_count = 1, .counts = {2}},
        {"semi;colon 12", .line = 5, .block_count = 1, .counts = {3}},
        {"line\nend_of_record\r\nbreak", .line = 7, .block_count = 1, .counts = {4}},
        {"</script><!--<script><img src=x onerror=\"window.broken=1\">/* data */", .line = 9,
         .block_count = 1, .counts = {5}},
        {"\x1b[31mred\x1b]0;title\a\xC2\x9B", .line = 11, .block_count = 1, .counts = {6}},
        {"emoji \xF0\x9F\x94\xA5 \xE2\x80\xA8", .line = 13, .block_count = 1, .counts = {7}},
        {"bad \xFF\xC0 !\xEF\xA3\xBF", .line = 15, .block_count = 1, .counts = {8}},
        {"<module>", .line = 17, .block_count = 2, .counts = {9, 0}},
        {"twin", .line = 20, .block_count = 1, .counts = {10}},
        {"twin", "/app/odd;\x1b name.lua", 22, .block_count = 1, .counts = {11}},
    };
    static const made_samples samples[] = {
        {"0 1", .count = 11},     {"0 1 2", .count = 12},   {"0 3", 13, .waiting = true},
        {"0 4 4 4", .count = 14}, {"0 5", 15, .thread = 1}, {"0 6 5", 16, .thread = 1},
        {"0 7", .count = 17},     {"0 8", 18, .thread = 1}, {"0 9", .count = 19},
        {"0 10", .count = 20},    {"0", .count = 21},       {"0 1", .count = 22},
    };
    make_trace(path, &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples),
                                   .lost_events = 3, .like_dotnet = like_dotnet});
}

void record_lua(const char *trace_path, const char *arguments)
{
    test_run_ok("BLOCKPIPE_OUTPUT=%s BLOCKPIPE_COUNTS=blocks blockpipe-lua %s", trace_path,
                arguments);
}
