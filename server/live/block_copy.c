#include "server/live/block_copy.h"

#include "server/support/units.h"

#define END_MARKER 1

void live_copy_header(bp_writer *writer, const bp_reader_header *header, uint32_t type_id_offset,
                      uint64_t own_thread)
{
    bp_writer_init(
        writer, NULL,
        &(bp_writer_header){.start_unix_ms = (int64_t)(header->start_unix_ns / NS_PER_MS),
                            .start_ticks = header->start_ticks,
                            .ticks_per_second = header->ticks_per_second,
                            .pointer_size = header->pointer_size,
                            .pid = header->pid,
                            .processor_count = header->processor_count,
                            .sampling_interval_ns = header->interval_ns});
    writer->type_id_offset = type_id_offset;
    writer->own_thread = own_thread;
    writer->empty_stack = LIVE_NO_STACK;
}

void live_copy_block(bp_writer *writer, bp_reader_block_kind kind, bp_cursor body)
{
    static const char *const names[BP_READER_BLOCK_END] = {
        [BP_READER_BLOCK_METADATA] = "MetadataBlock",
        [BP_READER_BLOCK_STACKS] = "StackBlock",
        [BP_READER_BLOCK_EVENTS] = "EventBlock",
        [BP_READER_BLOCK_SEQUENCE_POINT] = "SPBlock"};
    if (kind == BP_READER_BLOCK_END)
        bp_buffer_put_u8(&writer->output, END_MARKER);
    else if (names[kind])
        bp_writer_copy_block(writer, names[kind], body.next, body.left);
}
