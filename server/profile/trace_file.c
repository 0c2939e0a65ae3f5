#include "server/profile/trace_file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "server/profile/builder_state.h"

#define CHUNK_BYTES (256U << 10)
#define GZIP_MAGIC "\x1F\x8B"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_FREE_BYTES (UINT64_C(64) << 20)
#define GZIP_MAX_RATIO 250

struct trace_file {
    profile *content;
    sample_log *samples; /* NULL unless it was opened for replay */
    profile_indexes row_stacks;
    bool has_surplus;
};

/* The reading of a file. */
typedef struct {
    const char *name;
    trace_file_options options;
    FILE *stream;
    uint64_t size; /* 0 if unknown */
    profile_builder *builder;
    uint64_t bytes_read;
    bool packed;
    z_stream gzip;
    uint64_t unpacked_bytes;
    bp_error stop; /* why no more is fed */
    uint8_t input[CHUNK_BYTES];
    uint8_t output[CHUNK_BYTES];
} trace_pass;

static int inflate_some(trace_pass *pass)
{
    z_stream *gzip = &pass->gzip;
    gzip->next_out = pass->output;
    gzip->avail_out = sizeof pass->output;
    int outcome = inflate(gzip, Z_NO_FLUSH);
    size_t size = sizeof pass->output - gzip->avail_out;
    uint64_t offset = pass->bytes_read - gzip->avail_in;
    pass->builder->packed_bytes = offset;
    pass->unpacked_bytes += size;
    int status = profile_builder_feed(pass->builder, pass->output, size, &pass->stop);
    if (status < 0)
        return status;
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR)
        return bp_fail(&pass->stop, -EBADMSG, "damaged at byte offset %llu of its gzip data: %s",
                       (unsigned long long)offset, gzip->msg ? gzip->msg : "it cannot be unpacked");
    if (pass->unpacked_bytes > GZIP_FREE_BYTES + GZIP_MAX_RATIO * offset)
        return bp_fail(&pass->stop, -E2BIG,
                       "its gzip data expands more than the limit of %d times; unpack it first",
                       GZIP_MAX_RATIO);
    if (outcome != Z_STREAM_END)
        return 0;
    inflateReset(gzip); /* another member may follow */
    return profile_builder_progress(pass->builder).ended;
}

/* Gives 0 to go on, 1 at the trace's end, or a failure. */
static int feed(trace_pass *pass, size_t size)
{
    if (pass->bytes_read == 0 && size >= 2 && memcmp(pass->input, GZIP_MAGIC, 2) == 0) {
        if (inflateInit2(&pass->gzip, GZIP_WINDOW_BITS) != Z_OK)
            return bp_fail(&pass->stop, -ENOMEM, "out of memory");
        pass->packed = true;
    }
    pass->bytes_read += size;
    if (!pass->packed) {
        int status = profile_builder_feed(pass->builder, pass->input, size, &pass->stop);
        return status < 0 ? status : profile_builder_progress(pass->builder).ended;
    }
    pass->gzip.next_in = pass->input;
    pass->gzip.avail_in = (uInt)size;
    int status = 0;
    do
        status = inflate_some(pass);
    while (status == 0 && (pass->gzip.avail_in > 0 || pass->gzip.avail_out == 0));
    return status;
}

static int refuse(const trace_pass *pass, int stopped, bp_error *error)
{
    const char *name = pass->name;
    if (stopped < 0)
        return bp_fail(error, stopped, "%s: %s", name, pass->stop.message);
    if (pass->bytes_read == 0)
        return bp_fail(error, -EINVAL, "%s is empty; record a trace with 'blockpipe collect'",
                       name);
    return bp_fail(error, -EINVAL,
                   "%s is cut at byte offset %llu, before its header ends; record it again", name,
                   (unsigned long long)pass->bytes_read);
}

/* Fails only if there is no profile. Whatever stops the reading later makes it a cut one. */
static int read_through(trace_pass *pass, bp_error *error)
{
    int stopped = 0;
    while (stopped == 0 && !feof(pass->stream)) {
        size_t size = fread(pass->input, 1, CHUNK_BYTES, pass->stream);
        if (ferror(pass->stream))
            return bp_fail(error, -errno, "cannot read %s: %s", pass->name, strerror(errno));
        stopped = feed(pass, size);
        if (pass->options.on_progress)
            pass->options.on_progress(pass->options.user, pass->bytes_read, pass->size);
    }
    if (stopped == -ENOTSUP || !profile_builder_progress(pass->builder).started)
        return refuse(pass, stopped, error);
    if (stopped < 0 && !pass->builder->damage)
        pass->builder->damage = bp_copy_string(NULL, pass->stop.message);
    return 0;
}

static int read_profile(trace_pass *pass, trace_file *file, bp_error *error)
{
    int status = pass->options.replay ? sample_log_open(&file->samples, error) : 0;
    pass->builder->log = file->samples;
    if (status < 0 || (status = read_through(pass, error)) < 0)
        return status;
    bp_reader_progress progress = bp_reader_get_progress(pass->builder->reader);
    file->has_surplus =
        progress.ended && (progress.bytes > progress.whole_bytes || pass->gzip.avail_in > 0);
    timeline_end(pass->builder);
    file->content = assembly_build(pass->builder, file->samples ? &file->row_stacks : NULL);
    return 0;
}

static int open_stream(trace_pass *pass, const char *path, bp_error *error)
{
    bool standard = strcmp(path, "-") == 0;
    pass->name = standard ? "standard input" : path;
    pass->stream = standard ? stdin : fopen(path, "rbe");
    struct stat facts;
    if (!pass->stream || fstat(fileno(pass->stream), &facts) != 0)
        return bp_fail(error, -errno, "cannot open %s: %s; check the path and its permissions",
                       pass->name, strerror(errno));
    if (S_ISDIR(facts.st_mode))
        return bp_fail(error, -EISDIR, "%s is a directory; name a .nettrace file", pass->name);
    pass->size = S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : 0;
    return 0;
}

static void end_pass(trace_pass *pass)
{
    if (pass->stream && pass->stream != stdin)
        fclose(pass->stream);
    if (pass->packed)
        inflateEnd(&pass->gzip);
    profile_builder_destroy(pass->builder);
    bp_free(NULL, pass);
}

int trace_file_open(const char *path, const trace_file_options *options, trace_file **file,
                    bp_error *error)
{
    trace_file *opened = bp_allocate(NULL, sizeof *opened);
    trace_pass *pass = bp_allocate(NULL, sizeof *pass);
    if (options)
        pass->options = *options;
    pass->builder = profile_builder_create(&pass->options.selection);
    int status = open_stream(pass, path, error);
    if (status == 0)
        status = read_profile(pass, opened, error);
    end_pass(pass);
    if (status < 0)
        trace_file_close(opened);
    *file = status < 0 ? NULL : opened;
    return status;
}

void trace_file_close(trace_file *file)
{
    if (!file)
        return;
    sample_log_close(file->samples);
    profile_destroy(file->content);
    bp_array_fini(&file->row_stacks);
    bp_free(NULL, file);
}

profile *trace_file_profile(trace_file *file)
{
    return file->content;
}

bool trace_file_has_surplus(const trace_file *file)
{
    return file->has_surplus;
}

int trace_file_replay(trace_file *file, void (*on_sample)(void *user, const trace_sample *sample),
                      void *user, bp_error *error)
{
    if (!file->samples)
        return bp_fail(error, -EINVAL, "the trace was not opened for replay");
    int status = sample_log_rewind(file->samples, error);
    weighed_sample sample;
    while (status >= 0 && (status = sample_log_next(file->samples, &sample, error)) > 0) {
        uint32_t stack = file->row_stacks.items[sample.row];
        if (stack != PROFILE_NONE)
            on_sample(user, &(trace_sample){stack, sample.coroutine,
                                            sample.time_ns - file->content->skipped_ns,
                                            sample.weight_ns});
    }
    return status;
}
