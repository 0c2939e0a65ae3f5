#include "server/profile/trace_file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "server/profile/builder_state.h"
#include "server/support/scratch_file.h"

#define CHUNK_BYTES (256U << 10)
#define GZIP_MAGIC "\x1F\x8B"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_FREE_BYTES (UINT64_C(64) << 20)
#define GZIP_MAX_RATIO 250

struct trace_file {
    char *name;
    trace_file_options options;
    FILE *input;
    FILE *spool;   /* a copy of input that cannot be read twice, or NULL */
    off_t start;   /* where the trace begins in what a replay reads */
    uint64_t size; /* 0 if unknown */
    uint64_t bytes_read;
    profile *content;
    profile_indexes row_stacks;
};

/* One reading of the file. */
typedef struct {
    trace_file *file;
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

/* Fails only if bytes cannot be had. What the content stops is left in `stopped`. */
static int read_through(trace_pass *pass, FILE *input, FILE *copy, uint64_t limit, int *stopped,
                        bp_error *error)
{
    const trace_file *file = pass->file;
    *stopped = 0;
    while (*stopped == 0 && pass->bytes_read < limit) {
        uint64_t left = limit - pass->bytes_read;
        size_t size = fread(pass->input, 1, left < CHUNK_BYTES ? left : CHUNK_BYTES, input);
        if (ferror(input))
            return bp_fail(error, -errno, "cannot read %s: %s", file->name, strerror(errno));
        if (copy && (fwrite(pass->input, 1, size, copy) != size || fflush(copy) != 0))
            return bp_fail(error, -errno, "cannot keep a copy of %s in TMPDIR: %s", file->name,
                           strerror(errno));
        *stopped = feed(pass, size);
        if (file->options.on_progress)
            file->options.on_progress(file->options.user, pass->bytes_read, file->size);
        if (feof(input))
            break;
    }
    return 0;
}

static trace_pass *begin_pass(trace_file *file)
{
    trace_pass *pass = bp_allocate(NULL, sizeof *pass);
    pass->file = file;
    pass->builder = profile_builder_create(&file->options.selection);
    return pass;
}

static void end_pass(trace_pass *pass)
{
    if (pass->packed)
        inflateEnd(&pass->gzip);
    profile_builder_destroy(pass->builder);
    bp_free(NULL, pass);
}

static int refuse_unstarted(const trace_pass *pass, int stopped, bp_error *error)
{
    const char *name = pass->file->name;
    if (stopped < 0)
        return bp_fail(error, stopped, "%s: %s", name, pass->stop.message);
    if (pass->bytes_read == 0)
        return bp_fail(error, -EINVAL, "%s is empty; record a trace with 'blockpipe collect'",
                       name);
    return bp_fail(error, -EINVAL,
                   "%s is cut at byte offset %llu, before its header ends; record it again", name,
                   (unsigned long long)pass->bytes_read);
}

static int read_profile(trace_file *file, bp_error *error)
{
    trace_pass *pass = begin_pass(file);
    int stopped = 0;
    int status = read_through(pass, file->input, file->spool, UINT64_MAX, &stopped, error);
    if (status == 0 && !profile_builder_progress(pass->builder).started)
        status = refuse_unstarted(pass, stopped, error);
    if (status == 0) {
        if (stopped < 0 && !pass->builder->damage)
            pass->builder->damage = bp_copy_string(NULL, pass->stop.message);
        file->bytes_read = pass->bytes_read;
        timeline_end(pass->builder);
        file->content =
            assembly_build(pass->builder, file->options.replay ? &file->row_stacks : NULL);
    }
    end_pass(pass);
    return status;
}

static int open_input(trace_file *file, const char *path, bp_error *error)
{
    bool standard = strcmp(path, "-") == 0;
    file->name = bp_copy_string(NULL, standard ? "standard input" : path);
    file->input = standard ? stdin : fopen(path, "rbe");
    struct stat facts;
    if (!file->input || fstat(fileno(file->input), &facts) != 0)
        return bp_fail(error, -errno, "cannot open %s: %s; check the path", file->name,
                       strerror(errno));
    if (S_ISDIR(facts.st_mode))
        return bp_fail(error, -EISDIR, "%s is a directory; name a .nettrace file", file->name);
    if (!S_ISREG(facts.st_mode))
        return file->options.replay ? scratch_file_open(&file->spool, error) : 0;
    file->size = (uint64_t)facts.st_size;
    file->start = ftello(file->input);
    return 0;
}

int trace_file_open(const char *path, const trace_file_options *options, trace_file **file,
                    bp_error *error)
{
    trace_file *opened = bp_allocate(NULL, sizeof *opened);
    if (options)
        opened->options = *options;
    int status = open_input(opened, path, error);
    if (status == 0)
        status = read_profile(opened, error);
    if (status < 0)
        trace_file_close(opened);
    *file = status < 0 ? NULL : opened;
    return status;
}

void trace_file_close(trace_file *file)
{
    if (!file)
        return;
    if (file->input && file->input != stdin)
        fclose(file->input);
    if (file->spool)
        fclose(file->spool);
    profile_destroy(file->content);
    bp_array_fini(&file->row_stacks);
    bp_free(NULL, file->name);
    bp_free(NULL, file);
}

profile *trace_file_profile(trace_file *file)
{
    return file->content;
}

/* The same bytes give the same rows, so the first reading tells which stack each one is. */
typedef struct {
    const trace_file *file;
    void (*on_sample)(void *user, const trace_sample *sample);
    void *user;
} replay;

static void pass_sample_on(void *user, const weighed_sample *sample)
{
    const replay *target = user;
    const trace_file *file = target->file;
    if (sample->row >= file->row_stacks.count ||
        file->row_stacks.items[sample->row] == PROFILE_NONE)
        return;
    target->on_sample(target->user,
                      &(trace_sample){file->row_stacks.items[sample->row], sample->coroutine,
                                      sample->time_ns - file->content->skipped_ns,
                                      sample->weight_ns});
}

int trace_file_replay(trace_file *file, void (*on_sample)(void *user, const trace_sample *sample),
                      void *user, bp_error *error)
{
    FILE *input = file->spool ? file->spool : file->input;
    if (!file->options.replay || fseeko(input, file->start, SEEK_SET) != 0)
        return bp_fail(error, -ESPIPE, "cannot read %s a second time", file->name);
    trace_pass *pass = begin_pass(file);
    replay target = {file, on_sample, user};
    pass->builder->on_sample = pass_sample_on;
    pass->builder->user = &target;
    int stopped = 0;
    int status = read_through(pass, input, NULL, file->bytes_read, &stopped, error);
    timeline_end(pass->builder);
    if (status == 0 && (pass->bytes_read != file->bytes_read ||
                        pass->builder->timeline.rows.count != file->row_stacks.count))
        status = bp_fail(error, -ESTALE, "%s changed while it was read; try again", file->name);
    end_pass(pass);
    return status;
}
