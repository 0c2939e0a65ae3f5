/* The payloads of .NET's instrumentation event and its companions. What decodes must encode and
 * decode again to the same. */
#include <assert.h>

#include "base/array.h"
#include "schema/dotnet_pgo_companions.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void round_trip_counts(bp_cursor data)
{
    BP_ARRAY(bp_pgo_count) counts = {0};
    bp_buffer again = {0};
    bp_pgo_history reading = {0};
    bp_pgo_history writing = {0};
    for (bp_pgo_count count; bp_pgo_count_read(&data, &reading, &count) == 1;) {
        *bp_array_push(&counts) = count;
        bp_pgo_count_write(&again, &writing, &count, count.count > UINT32_MAX);
    }
    bp_pgo_counts_end(&again, &writing);

    data = bp_cursor_over(again.bytes, again.size);
    reading = (bp_pgo_history){0};
    for (size_t i = 0; i < counts.count; i++) {
        bp_pgo_count count;
        int status = bp_pgo_count_read(&data, &reading, &count);
        assert(status == 1 && count.count == counts.items[i].count &&
               count.offset == counts.items[i].offset && count.target == counts.items[i].target);
    }
    bp_buffer_fini(&again);
    bp_array_fini(&counts);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    round_trip_counts(bp_cursor_over(bytes, size));
    bp_pgo_chunk chunk;
    if (bp_pgo_chunk_decode(bytes, size, &chunk) == 0)
        round_trip_counts(chunk.data);

    bp_buffer scratch = {0};
    bp_pgo_method_details details;
    if (bp_pgo_method_details_decode(bytes, size, &details) == 0) {
        bp_pgo_method_details_encode(&scratch, &details);
        assert(scratch.size <= size && memcmp(scratch.bytes, bytes, scratch.size) == 0);
    }
    bp_cursor payload = bp_cursor_over(bytes, size);
    bp_pgo_type type;
    for (uint32_t left = bp_pgo_types_begin(&payload);
         left > 0 && bp_pgo_type_read(&payload, &type, &scratch) == 0; left--)
        bp_pgo_type_encode(&scratch, &type, "");
    bp_buffer_fini(&scratch);
    return 0;
}
