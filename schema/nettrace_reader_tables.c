/* What events refer to and sequence points end: stacks, threads and their sequence numbers. */
#include "base/text.h"
#include "schema/nettrace_reader_state.h"

enum { THREAD_NAME = 1, THREAD_PID, THREAD_ID, THREAD_PAIR };
enum { FORGET_THREADS = 1, FORGET_TYPES = 2 };

#define BYTES_PER_MAP_KEY (2 * sizeof(bp_map_entry))

/* ---- Stacks ---- */

void bp_reader_forget_stacks(bp_reader *reader)
{
    for (size_t index = 0; index < reader->stack_blocks.count; index++)
        bp_free(NULL, reader->stack_blocks.items[index]);
    bp_array_fini(&reader->stack_blocks);
    bp_array_fini(&reader->counted_stacks);
    bp_map_fini(&reader->other_stacks);
    reader->stack_bytes = 0;
}

static size_t stored_size(size_t address_bytes)
{
    return sizeof(bp_reader_stack) + (address_bytes + 7) / 8 * 8;
}

/* The bytes that it takes to store the stacks, or SIZE_MAX if they are damaged. */
static size_t measure_stacks(bp_reader *reader, bp_cursor stacks, uint32_t count)
{
    size_t total = 0;
    for (; count > 0 && !stacks.failed; count--) {
        reader->record = stacks.next;
        uint32_t size = bp_cursor_u32(&stacks);
        bp_cursor_take(&stacks, size & (reader->header.pointer_size - 1) ? SIZE_MAX : size);
        total += stored_size(size);
    }
    return stacks.failed ? SIZE_MAX : total;
}

static bool enter_stack(bp_reader *reader, uint32_t id, bp_reader_stack *stack)
{
    size_t index = id - 1;
    if (index > reader->counted_stacks.count)
        return bp_map_put_pointer(&reader->other_stacks, id, stack);
    if (index == reader->counted_stacks.count && !bp_array_push(&reader->counted_stacks))
        return false;
    reader->counted_stacks.items[index] = stack;
    return true;
}

int bp_reader_read_stacks(bp_reader *reader, bp_cursor body)
{
    uint32_t id = bp_cursor_u32(&body);
    uint32_t count = bp_cursor_u32(&body);
    size_t total = measure_stacks(reader, body, count);
    if (total == SIZE_MAX)
        return bp_reader_damaged(reader, "a stack has an impossible size");
    if (count == 0)
        return 0;
    if (count > BP_READER_MAX_BLOCK_STACKS)
        return bp_reader_fail(reader, -E2BIG, "a block exceeds the limit of 524,288 stacks");
    reader->stack_bytes += total + count * BYTES_PER_MAP_KEY;
    if (reader->stack_bytes > BP_READER_MAX_STACK_BYTES)
        return bp_reader_fail(reader, -E2BIG,
                              "stacks exceed the limit of 256 MiB between sequence points");
    void **block = bp_array_push(&reader->stack_blocks);
    if (!block || !(*block = bp_reallocate(NULL, NULL, 1, total)))
        return bp_reader_out_of_memory(reader);
    for (uint8_t *next = *block; count > 0; count--) {
        bp_cursor addresses = bp_cursor_slice(&body, bp_cursor_u32(&body));
        bp_reader_stack *stack = (bp_reader_stack *)next;
        *stack = (bp_reader_stack){.depth = (uint32_t)addresses.left / reader->header.pointer_size,
                                   .pointer_size = reader->header.pointer_size};
        if (addresses.left > 0)
            memcpy(stack->addresses, addresses.next, addresses.left);
        next += stored_size(addresses.left);
        if (!enter_stack(reader, id++, stack))
            return bp_reader_out_of_memory(reader);
    }
    return 0;
}

/* ---- Threads ---- */

static void remove_thread(bp_reader *reader, uint64_t index)
{
    bp_free(NULL, bp_map_find_pointer(&reader->threads, index));
    bp_map_remove(&reader->threads, index);
}

void bp_reader_forget_threads(bp_reader *reader)
{
    const bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&reader->threads, &position));)
        bp_free(NULL, bp_map_entry_pointer(entry));
    bp_map_fini(&reader->threads);
    bp_map_fini(&reader->sequences);
}

static bp_reader_thread *parse_thread(uint64_t pid, uint64_t id, bp_cursor *row)
{
    bp_reader_thread known = {pid, id};
    bp_cursor name = {0};
    while (row->left > 0) {
        uint8_t kind = bp_cursor_u8(row);
        if (kind == THREAD_NAME) {
            name = bp_reader_take_string(row);
        } else if (kind == THREAD_PID) {
            known.pid = bp_cursor_varint(row);
        } else if (kind == THREAD_ID) {
            known.id = bp_cursor_varint(row);
        } else if (kind == THREAD_PAIR) {
            bp_reader_take_string(row);
            bp_reader_take_string(row);
        } else {
            break; /* its size is unknown, so nothing after it can be read */
        }
    }
    bp_buffer thread = {0};
    bp_buffer_put(&thread, &known, sizeof known);
    bp_utf8_put_repaired(&thread, name.next, name.left);
    return (bp_reader_thread *)bp_buffer_take_text(&thread);
}

static int define_thread(bp_reader *reader, bp_cursor row)
{
    if (reader->threads.count >= BP_READER_MAX_THREADS)
        return bp_reader_fail(reader, -E2BIG, "more than the limit of 1,048,576 threads");
    uint64_t index = bp_cursor_varint(&row);
    remove_thread(reader, index);
    bp_reader_thread *thread = parse_thread(reader->header.pid, index, &row);
    if (!thread || !bp_map_put_pointer(&reader->threads, index, thread)) {
        bp_free(NULL, thread);
        return bp_reader_out_of_memory(reader);
    }
    return row.failed ? bp_reader_damaged(reader, "a thread overruns its row") : 0;
}

int bp_reader_read_threads(bp_reader *reader, bp_cursor body)
{
    int status = 0;
    while (status == 0 && body.left > 0) {
        reader->record = body.next;
        status = define_thread(reader, bp_cursor_slice(&body, bp_cursor_u16(&body)));
    }
    return status;
}

/* ---- Sequence numbers ---- */

uint64_t *bp_reader_reach_sequence(bp_reader *reader, uint64_t capture_thread, uint32_t reached)
{
    size_t known_count = reader->sequences.count;
    uint64_t *last = bp_map_insert(&reader->sequences, capture_thread);
    if (!last) {
        bp_reader_out_of_memory(reader);
        return NULL;
    }
    if (reader->sequences.count > BP_READER_MAX_THREADS) {
        bp_reader_fail(reader, -E2BIG, "more than the limit of 1,048,576 threads");
        return NULL;
    }
    /* As in TraceEvent, a thread of version 4 may enter a file at any number. A step backwards is
     * a new thread with the id of an old one. */
    bool entering = reader->header.version != 6 && reader->sequences.count > known_count;
    uint32_t gap = reached - (uint32_t)*last;
    if (!entering && gap <= INT32_MAX)
        reader->progress.lost_events += gap;
    *last = reached;
    return last;
}

static int read_sequence(bp_reader *reader, bp_cursor *body, uint64_t *capture_thread)
{
    bool compact = reader->header.version == 6;
    reader->record = body->next;
    *capture_thread = compact ? bp_cursor_varint(body) : bp_cursor_u64(body);
    uint32_t reached = compact ? (uint32_t)bp_cursor_varint(body) : bp_cursor_u32(body);
    if (body->failed)
        return bp_reader_damaged(reader, "a list of threads overruns its block");
    return bp_reader_reach_sequence(reader, *capture_thread, reached) ? 0 : reader->failure;
}

int bp_reader_read_removed_threads(bp_reader *reader, bp_cursor body)
{
    int status = 0;
    uint64_t index = 0;
    while (body.left > 0 && (status = read_sequence(reader, &body, &index)) == 0) {
        remove_thread(reader, index);
        bp_map_remove(&reader->sequences, index);
    }
    return status;
}

int bp_reader_read_sequence_point(bp_reader *reader, bp_cursor body)
{
    uint64_t ticks = bp_cursor_u64(&body);
    uint32_t flags = reader->header.version == 6 ? bp_cursor_u32(&body) : 0;
    uint32_t count = bp_cursor_u32(&body);
    int status = body.failed ? bp_reader_damaged(reader, "a sequence point is too short") : 0;
    for (uint64_t thread = 0; count > 0 && status == 0; count--)
        status = read_sequence(reader, &body, &thread);
    if (status == 0 && reader->handlers.on_sequence_point)
        status = reader->handlers.on_sequence_point(reader->handlers.user, ticks);
    if (status < 0)
        return status;
    bp_reader_forget_stacks(reader);
    if (flags & FORGET_THREADS)
        bp_reader_forget_threads(reader);
    if (flags & FORGET_TYPES)
        bp_reader_forget_types(reader);
    return 0;
}
