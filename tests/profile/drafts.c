#include "tests/profile/drafts.h"

#include "base/hash.h"
#include "base/text.h"

uint64_t draft_ticks(uint64_t ms)
{
    return DRAFT_START_TICKS + ms * MS;
}

void draft_begin(bp_writer *draft)
{
    bp_writer_init(draft, NULL,
                   &(bp_writer_header){.start_unix_ms = 1709210096789, /* on a leap day */
                                       .start_ticks = DRAFT_START_TICKS,
                                       .ticks_per_second = 1000 * MS,
                                       .pid = 42,
                                       .sampling_interval_ns = MS});
    bp_write_module(draft, draft_ticks(0), BP_WRITER_AT_LOAD,
                    &(bp_writer_module){.id = 1, .path = "C:\\bin\\App.DLL"});
}

void draft_method(bp_writer *draft, uint64_t ms, method_moment moment, const char *name,
                  uint64_t address)
{
    static const bp_writer_type types[] = {
        [METHOD_LOAD] = {"Microsoft-Windows-DotNETRuntime", .event_id = 143},
        [METHOD_UNLOAD] = {"Microsoft-Windows-DotNETRuntime", .event_id = 144},
        [METHOD_RUNDOWN] = {"Microsoft-Windows-DotNETRuntimeRundown", .event_id = 144}};
    bp_buffer *payload = bp_writer_begin_payload(draft);
    bp_buffer_put_u64(payload, bp_fingerprint(0, name, strlen(name)));
    bp_buffer_put_u64(payload, 1);
    bp_buffer_put_u64(payload, address);
    bp_buffer_put_u32(payload, 16);
    bp_buffer_put_u32(payload, 0x06000001);
    bp_buffer_put_u32(payload, 8);
    bp_utf16_put(payload, "App.Type");
    bp_utf16_put(payload, name);
    bp_utf16_put(payload, "void  ()");
    bp_writer_put_payload(draft, &types[moment], BP_WRITER_OWN_THREAD, draft_ticks(ms));
}

void draft_sample(bp_writer *draft, uint64_t thread, uint64_t ms, bool waiting,
                  const uint64_t *addresses, size_t depth)
{
    uint32_t stack = depth > 0 ? bp_writer_stack(draft, addresses, depth) : 0;
    bp_write_sample(draft, &(bp_writer_sample){thread, draft_ticks(ms), stack, waiting, 0});
}

void draft_session(bp_writer *draft, Bp__Counts counts)
{
    Bp__Session session = BP__SESSION__INIT;
    session.runtime_name = "Toy";
    session.runtime_version = "1.0";
    session.counts = counts;
    session.interval_ns = MS;
    Bp__Record record = BP__RECORD__INIT;
    record.session = &session;
    bp_write_record(draft, draft_ticks(0), &record);
}

void draft_module(bp_writer *draft, uint64_t id, const char *path, uint64_t source_hash)
{
    Bp__Module module = BP__MODULE__INIT;
    module.id = id;
    module.path = (char *)path;
    module.name = (char *)basename(path);
    module.source_hash = source_hash;
    Bp__Record record = BP__RECORD__INIT;
    SET_LIST(record, modules, Bp__Module *, &module);
    bp_write_record(draft, draft_ticks(0), &record);
}

Bp__Function draft_function(uint64_t id, const char *name, uint32_t line)
{
    static uint32_t one_block[] = {0};
    Bp__Function function = BP__FUNCTION__INIT;
    function.id = id;
    function.module = 1;
    function.name = (char *)name;
    function.line = line;
    function.code_hash = 1;
    function.address = id * 0x1000;
    function.code_size = 100;
    function.counts = BP__COUNTS__COUNTS_BLOCKS;
    function.first_counter = id * 100;
    function.block_offsets = one_block;
    function.n_block_offsets = 1;
    return function;
}

void draft_describe(bp_writer *draft, Bp__Function *function)
{
    Bp__Record record = BP__RECORD__INIT;
    SET_LIST(record, functions, Bp__Function *, function);
    bp_write_record(draft, draft_ticks(0), &record);
}

static void write_snapshot(bp_writer *draft, uint64_t ms, Bp__Snapshot *snapshot)
{
    Bp__Record record = BP__RECORD__INIT;
    record.snapshot = snapshot;
    bp_write_record(draft, draft_ticks(ms), &record);
}

void draft_counts(bp_writer *draft, uint64_t ms, uint64_t function, const uint64_t *increases,
                  size_t count)
{
    bp_counter_changes changes = {0};
    for (size_t index = 0; index < count; index++)
        if (increases[index] > 0)
            bp_counter_changes_add(&changes, function * 100 + index, increases[index]);
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.changes = (ProtobufCBinaryData){changes.bytes.size, changes.bytes.bytes};
    write_snapshot(draft, ms, &snapshot);
    bp_buffer_fini(&changes.bytes);
}

void draft_early_exit(bp_writer *draft, uint64_t function, uint32_t offset, uint64_t count)
{
    Bp__EarlyExit left = BP__EARLY_EXIT__INIT;
    left.function = function;
    left.offset = offset;
    left.count = count;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    SET_LIST(snapshot, early_exits, Bp__EarlyExit *, &left);
    write_snapshot(draft, 0, &snapshot);
}

void draft_frame(bp_writer *draft, uint64_t thread, const char *name, uint64_t ms,
                 uint64_t length_ms)
{
    Bp__Frame frame = BP__FRAME__INIT;
    frame.thread = thread;
    frame.name = (char *)name;
    frame.start = draft_ticks(ms);
    frame.duration = length_ms * MS;
    Bp__Record record = BP__RECORD__INIT;
    SET_LIST(record, frames, Bp__Frame *, &frame);
    bp_write_record(draft, draft_ticks(ms + length_ms), &record);
}

bp_cursor draft_bytes(bp_writer *draft)
{
    ck_assert_int_eq(bp_writer_finish(draft), 0);
    size_t size = draft->output.size;
    bp_cursor bytes = bp_cursor_over(test_keep(bp_copy(NULL, draft->output.bytes, size)), size);
    bp_writer_fini(draft);
    return bytes;
}

profile *draft_profile(bp_writer *draft, const profile_selection *selection)
{
    bp_cursor bytes = draft_bytes(draft);
    return profile_of(bytes.next, bytes.left, selection);
}

void draft_save(bp_writer *draft, const char *path)
{
    bp_cursor bytes = draft_bytes(draft);
    test_write_bytes(path, bytes.next, bytes.left);
}
