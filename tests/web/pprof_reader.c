#include "tests/web/pprof_reader.h"

#include <stdio.h>
#include <zlib.h>

#include "base/array.h"
#include "base/intern.h"
#include "base/text.h"

enum { SAMPLE_TYPE = 1, SAMPLE = 2, STRING = 6, TIME_NANOS = 9, PERIOD_TYPE = 11 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { TYPE_NAME = 1, LENGTH_DELIMITED = 2, GZIP_WINDOW_BITS = 15 + 16 };

typedef struct {
    uint64_t number;
    bp_cursor content; /* a varint's bytes, or what a length covers */
} field;

static field next_field(bp_cursor *message)
{
    uint64_t tag = bp_cursor_varint(message);
    bp_cursor start = *message;
    uint64_t value = bp_cursor_varint(message);
    return (field){tag >> 3,
                   (tag & 7) == LENGTH_DELIMITED ? bp_cursor_slice(message, value) : start};
}

static uint64_t first_number(bp_cursor message, uint64_t wanted)
{
    while (message.left > 0) {
        field next = next_field(&message);
        if (next.number == wanted)
            return bp_cursor_varint(&next.content);
    }
    return 0;
}

static bool unzip(const void *gzipped, size_t size, bp_buffer *plain)
{
    uint8_t piece[16384];
    z_stream zip = {.next_in = (Bytef *)gzipped, .avail_in = (uInt)size};
    int status = inflateInit2(&zip, GZIP_WINDOW_BITS);
    while (status == Z_OK) {
        zip.next_out = piece;
        zip.avail_out = sizeof piece;
        status = inflate(&zip, Z_NO_FLUSH);
        bp_buffer_put(plain, piece, sizeof piece - zip.avail_out);
    }
    inflateEnd(&zip);
    return status == Z_STREAM_END;
}

static void add_type(pprof_facts *facts, bp_cursor profile, uint64_t string_index)
{
    while (profile.left > 0) {
        field next = next_field(&profile);
        size_t used = strlen(facts->types);
        if (next.number == STRING && string_index-- == 0)
            snprintf(facts->types + used, sizeof facts->types - used, "%.*s ",
                     (int)next.content.left, (const char *)next.content.next);
    }
}

static void add_sample(pprof_facts *facts, bp_cursor sample, bp_intern *label_sets)
{
    bp_buffer labels = {0};
    size_t depth = 0;
    facts->total += first_number(sample, SAMPLE_VALUES);
    while (sample.left > 0) {
        field next = next_field(&sample);
        if (next.number == SAMPLE_LABEL)
            bp_buffer_put(&labels, next.content.next, next.content.left);
        for (; next.number == SAMPLE_LOCATIONS && next.content.left > 0; depth++)
            bp_cursor_varint(&next.content);
    }
    facts->deepest_stack = depth > facts->deepest_stack ? depth : facts->deepest_stack;
    bp_intern_add(label_sets, bp_buffer_text(&labels), labels.size, NULL);
    facts->label_sets = label_sets->count;
    bp_buffer_fini(&labels);
}

pprof_facts pprof_read(const void *gzipped, size_t size)
{
    bp_buffer plain = {0};
    bp_intern label_sets = {0};
    bool is_whole = unzip(gzipped, size, &plain);
    bp_cursor profile = bp_cursor_over(plain.bytes, plain.size), rest = profile;
    pprof_facts facts = {.has_valid_text = true, .time_ns = first_number(profile, TIME_NANOS)};
    while (rest.left > 0) {
        field next = next_field(&rest);
        facts.has_period_type |= next.number == PERIOD_TYPE;
        facts.sample_count += next.number == SAMPLE;
        if (next.number == SAMPLE)
            add_sample(&facts, next.content, &label_sets);
        else if (next.number == SAMPLE_TYPE)
            add_type(&facts, profile, first_number(next.content, TYPE_NAME));
        else if (next.number == STRING)
            facts.has_valid_text &= bp_utf8_is_valid(next.content.next, next.content.left);
    }
    facts.size = is_whole && !rest.failed ? plain.size : 0;
    bp_intern_fini(&label_sets);
    bp_buffer_fini(&plain);
    return facts;
}
