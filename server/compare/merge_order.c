/* Puts a merge's inputs in the order of their recording, without interpreting them. */
#include <zlib.h>

#include "schema/event_stream.h"
#include "server/compare/merge_state.h"

enum { CHUNK_BYTES = 64 << 10, HAS_HEADER = -1000 };

static int on_header(void *user, const bp_reader_header *header)
{
    merge_place *place = user;
    place->start_unix_ns = header->start_unix_ns;
    place->pid = header->pid;
    return HAS_HEADER;
}

/* False if the file is a beginning too short to be anything. Other flaws are left to show later. */
static bool look_into(merge_place *place)
{
    gzFile file = gzopen(place->input->name, "rbe");
    if (!file)
        return true;
    bp_event_stream *stream =
        bp_event_stream_create(&(bp_event_handlers){on_header, .user = place});
    uint8_t *bytes = bp_allocate(NULL, CHUNK_BYTES);
    int status = 0;
    int size = 0;
    while ((status == 0 || status == HAS_HEADER) && (size = gzread(file, bytes, CHUNK_BYTES)) > 0) {
        status = bp_event_stream_feed(stream, bytes, (size_t)size, NULL);
        place->checksum = crc32(place->checksum, bytes, (uInt)size);
    }
    bp_free(NULL, bytes);
    bp_event_stream_destroy(stream);
    gzclose(file);
    return status != 0 || size < 0;
}

static int compare_places(const void *left_place, const void *right_place)
{
    const merge_place *left = left_place;
    const merge_place *right = right_place;
    if (left->start_unix_ns != right->start_unix_ns)
        return BP_COMPARE(left->start_unix_ns, right->start_unix_ns);
    if (left->pid != right->pid)
        return BP_COMPARE(left->pid, right->pid);
    if (left->checksum != right->checksum)
        return BP_COMPARE(left->checksum, right->checksum);
    return BP_COMPARE(left->input->weight, right->input->weight);
}

void merge_order(const merge_request *request, merge_places *places)
{
    BP_ARRAY(const char *) empty = {0};
    for (size_t index = 0; index < request->input_count; index++) {
        const merge_input *input = &request->inputs[index];
        const profile *open = input->trace ? trace_file_profile(input->trace) : NULL;
        merge_place place = {.input = input};
        if (open)
            place =
                (merge_place){input, open->start_unix_ns, open->pid, .checksum = open->event_count};
        if (open || look_into(&place))
            *bp_array_push(places) = place;
        else
            *bp_array_push(&empty) = input->name;
    }
    for (size_t index = 0; index < empty.count && places->count > 0; index++)
        message_send(request->on_warning, "%s holds no recording, and is left out",
                     empty.items[index]);
    if (places->count == 0)
        bp_array_push(places)->input = request->inputs;
    bp_array_fini(&empty);
    bp_array_sort(places, compare_places);
}
