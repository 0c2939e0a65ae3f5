#include "server/export/pprof_writer.h"

#include <assert.h>

#include "base/intern.h"
#include "server/export/pprof.pb-c.h"
#include "server/profile/wording.h"
#include "server/support/display.h"
#include "server/support/gzip_stream.h"

enum { ONLY_MAPPING = 1 };

struct pprof_writer {
    FILE *stream;
    bp_buffer packed;
    bp_buffer text;
    size_t value_count;
    bp_intern strings;
    bp_intern functions;
    bp_intern locations;
};

/* `part` needs only its members set. */
static void put_part(pprof_writer *writer, Pprof__Profile part)
{
    bp_buffer *packed = &writer->packed;
    bp_buffer_clear(packed);
    part.base = ((Pprof__Profile)PPROF__PROFILE__INIT).base;
    pprof__profile__pack(&part, bp_buffer_extend(packed, pprof__profile__get_packed_size(&part)));
    fwrite_unlocked(packed->bytes, 1, packed->size, writer->stream);
}

/* pprof prints strings to a terminal as they are. */
static int64_t string_index(pprof_writer *writer, const char *text)
{
    bool added = false;
    uint32_t index = bp_intern_add(&writer->strings, text, strlen(text), &added);
    if (added) {
        bp_buffer_clear(&writer->text);
        display_put(&writer->text, text);
        char *safe = (char *)bp_buffer_text(&writer->text);
        put_part(writer, (Pprof__Profile){.n_strings = 1, .strings = &safe});
    }
    return index;
}

static int64_t clamp(uint64_t value)
{
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

/* Without a mapping that claims to have symbols, pprof looks for a binary to take them from. */
static void put_mapping(pprof_writer *writer, const profile *source)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = ONLY_MAPPING;
    mapping.filename = string_index(writer, source->runtime ? source->runtime : "");
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
    put_part(writer, (Pprof__Profile){.n_mappings = 1, .mappings = (Pprof__Mapping *[]){&mapping}});
}

static void put_heading(pprof_writer *writer, const profile *source, const pprof_value_type *types,
                        pprof_value_type period_type, uint64_t period)
{
    Pprof__ValueType messages[PPROF_MOST_VALUES + 1]; /* the period's comes last */
    Pprof__ValueType *pointers[PPROF_MOST_VALUES + 1];
    Pprof__Profile part = PPROF__PROFILE__INIT;
    for (size_t index = 0; index <= writer->value_count; index++) {
        pprof_value_type type = index < writer->value_count ? types[index] : period_type;
        pprof__value_type__init(&messages[index]);
        messages[index].type = string_index(writer, type.type);
        messages[index].unit = string_index(writer, type.unit);
        part.period_type = pointers[index] = &messages[index];
    }
    part.n_sample_types = writer->value_count;
    part.sample_types = pointers;
    part.period = clamp(period);
    part.start_unix_ns = clamp(source->start_unix_ns);
    part.duration_ns = clamp(source->duration_ns);

    char *caveats = export_caveats(source);
    int64_t comment = string_index(writer, caveats);
    part.n_comments = caveats[0] != '\0';
    part.comments = &comment;
    bp_free(NULL, caveats);
    put_part(writer, part);
}

pprof_writer *pprof_writer_create(FILE *stream, const profile *source,
                                  const pprof_value_type *types, size_t type_count,
                                  pprof_value_type period_type, uint64_t period)
{
    assert(type_count <= PPROF_MOST_VALUES);
    pprof_writer *writer = bp_allocate(NULL, sizeof *writer);
    writer->stream = gzip_stream_open(stream);
    writer->value_count = type_count;
    string_index(writer, ""); /* must be number 0 */
    put_heading(writer, source, types, period_type, period);
    put_mapping(writer, source);
    return writer;
}

void pprof_writer_put_counts_extent(pprof_writer *writer, const profile *source)
{
    bp_buffer extent = {0};
    profile_put_counts_extent(&extent, source);
    int64_t comment = string_index(writer, bp_buffer_text(&extent));
    put_part(writer, (Pprof__Profile){.n_comments = extent.size > 0, .comments = &comment});
    bp_buffer_fini(&extent);
}

void pprof_writer_finish(pprof_writer *writer)
{
    fclose(writer->stream);
    bp_buffer_fini(&writer->packed);
    bp_buffer_fini(&writer->text);
    bp_intern_fini(&writer->strings);
    bp_intern_fini(&writer->functions);
    bp_intern_fini(&writer->locations);
    bp_free(NULL, writer);
}

static uint64_t function_id(pprof_writer *writer, const export_label *label)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = string_index(writer, label->text);
    function.filename = string_index(writer, label->path);
    function.start_line = label->line;
    const int64_t key[] = {function.name, function.filename, function.start_line};
    bool added = false;
    function.id = (uint64_t)bp_intern_add(&writer->functions, key, sizeof key, &added) + 1;
    if (added)
        put_part(writer,
                 (Pprof__Profile){.n_functions = 1, .functions = (Pprof__Function *[]){&function}});
    return function.id;
}

uint64_t pprof_writer_location(pprof_writer *writer, const export_label *function, uint32_t offset,
                               uint32_t line)
{
    Pprof__Line place = PPROF__LINE__INIT;
    place.function = function_id(writer, function);
    place.line = line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.mapping = ONLY_MAPPING;
    location.address = offset == PROFILE_NONE ? 0 : offset;
    location.n_lines = 1;
    location.lines = (Pprof__Line *[]){&place};
    const uint64_t key[] = {place.function, location.address, line};
    bool added = false;
    location.id = (uint64_t)bp_intern_add(&writer->locations, key, sizeof key, &added) + 1;
    if (added)
        put_part(writer,
                 (Pprof__Profile){.n_locations = 1, .locations = (Pprof__Location *[]){&location}});
    return location.id;
}

void pprof_writer_put(pprof_writer *writer, const pprof_sample *sample)
{
    int64_t values[PPROF_MOST_VALUES];
    Pprof__Label labels[PPROF_MOST_TAGS];
    Pprof__Label *pointers[PPROF_MOST_TAGS];
    Pprof__Sample message = PPROF__SAMPLE__INIT;
    message.n_locations = sample->depth;
    message.locations = sample->locations;
    message.n_values = writer->value_count;
    message.values = values;
    message.labels = pointers;
    for (size_t index = 0; index < writer->value_count; index++)
        values[index] = clamp(sample->values[index]);
    for (size_t index = 0; index < PPROF_MOST_TAGS && sample->tags[index].key; index++) {
        pprof__label__init(&labels[index]);
        labels[index].key = string_index(writer, sample->tags[index].key);
        labels[index].text = string_index(writer, sample->tags[index].text);
        pointers[message.n_labels++] = &labels[index];
    }
    put_part(writer, (Pprof__Profile){.n_samples = 1, .samples = (Pprof__Sample *[]){&message}});
}
