#include "server/profile/trace_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "server/support/gzip_stream.h"
#include "server/support/path.h"

#define CHUNK_BYTES (256U << 10)
#define GZIP_MAGIC "\x1F\x8B"

/* The reading of a file. */
typedef struct {
    char *name;
    trace_file_options options;
    FILE *stream;
    uint64_t size; /* 0 if unknown */
    profile_store *store;
    uint64_t bytes_read;
    bool may_grow;
    bool packed;
    z_stream gzip;
    uint64_t unpacked_bytes;
    int stopped;   /* 1 at the trace's end, or a failure... */
    bp_error stop; /* ...and its reason */
    uint8_t input[CHUNK_BYTES];
    uint8_t output[CHUNK_BYTES];
} trace_pass;

struct trace_file {
    profile *content;
    profile_store *store; /* NULL unless it was opened for replay */
    trace_pass *pass;     /* NULL unless more may be read */
    bool has_surplus;
};

static int inflate_some(trace_pass *pass)
{
    z_stream *gzip = &pass->gzip;
    gzip->next_out = pass->output;
    gzip->avail_out = sizeof pass->output;
    int outcome = inflate(gzip, Z_NO_FLUSH);
    size_t size = sizeof pass->output - gzip->avail_out;
    uint64_t offset = pass->bytes_read - gzip->avail_in;
    profile_store_set_packed_bytes(pass->store, offset);
    pass->unpacked_bytes += size;
    int status = profile_store_feed(pass->store, pass->output, size, &pass->stop);
    if (status < 0)
        return status;
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR)
        return bp_fail(&pass->stop, -EBADMSG, "damaged at byte offset %llu of its gzip data: %s",
                       (unsigned long long)offset, gzip->msg ? gzip->msg : "it cannot be unpacked");
    if (gzip_expands_too_far(offset, pass->unpacked_bytes))
        return bp_fail(&pass->stop, -E2BIG,
                       "its gzip data expands more than the limit of %d times; unpack it first",
                       GZIP_MAX_RATIO);
    if (outcome != Z_STREAM_END)
        return 0;
    inflateReset(gzip); /* another member may follow */
    return profile_store_progress(pass->store).ended;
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
        int status = profile_store_feed(pass->store, pass->input, size, &pass->stop);
        return status < 0 ? status : profile_store_progress(pass->store).ended;
    }
    pass->gzip.next_in = pass->input;
    pass->gzip.avail_in = (uInt)size;
    int status = 0;
    do
        status = inflate_some(pass);
    while (status == 0 && (pass->gzip.avail_in > 0 || pass->gzip.avail_out == 0));
    return status;
}

static int refuse(const trace_pass *pass, bp_error *error)
{
    const char *name = pass->name;
    if (pass->stopped < 0)
        return bp_fail(error, pass->stopped, "%s: %s", name, pass->stop.message);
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
    for (clearerr(pass->stream); pass->stopped == 0 && !feof(pass->stream);) {
        size_t size = fread(pass->input, 1, CHUNK_BYTES, pass->stream);
        if (ferror(pass->stream))
            return bp_fail(error, -errno, "cannot read %s: %s", pass->name, strerror(errno));
        pass->stopped = feed(pass, size);
        if (pass->options.on_progress)
            pass->options.on_progress(pass->bytes_read, pass->size);
    }
    if (pass->stopped == -ENOTSUP || !profile_store_progress(pass->store).started)
        return refuse(pass, error);
    return 0;
}

static int open_stream(trace_pass *pass, const char *path, bp_error *error)
{
    bool standard = path_is_standard(path);
    pass->name = bp_copy_string(NULL, standard ? "standard input" : path);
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

static void end_pass(trace_file *file)
{
    trace_pass *pass = file->pass;
    if (!pass)
        return;
    if (pass->stream && pass->stream != stdin)
        fclose(pass->stream);
    if (pass->packed)
        inflateEnd(&pass->gzip);
    bp_free(NULL, pass->name);
    bp_free(NULL, pass);
    file->pass = NULL;
}

int trace_file_read_more(trace_file *file, bp_error *error)
{
    trace_pass *pass = file->pass;
    if (!pass)
        return 0;
    int status = read_through(pass, error);
    if (status < 0 || (pass->stopped == 0 && pass->may_grow))
        return status;
    profile_progress progress = profile_store_progress(file->store);
    file->has_surplus = progress.has_surplus || (progress.ended && pass->gzip.avail_in > 0);
    profile_store_end(file->store, pass->stopped < 0 ? pass->stop.message : NULL);
    end_pass(file);
    return 0;
}

static trace_file *create(const trace_file_options *options)
{
    trace_file *file = bp_allocate(NULL, sizeof *file);
    file->store = profile_store_create(options->replay ||
                                       profile_selection_needs_history(&options->selection));
    if (options->earlier)
        profile_store_inherit(file->store, options->earlier);
    file->pass = bp_allocate(NULL, sizeof *file->pass);
    file->pass->options = *options;
    file->pass->store = file->store;
    return file;
}

/* After a failure the file is closed, and NULL. */
static int begin(trace_file **file, const char *path, bp_error *error)
{
    int status = open_stream((*file)->pass, path, error);
    if (status == 0)
        status = trace_file_read_more(*file, error);
    if (status < 0) {
        trace_file_close(*file);
        *file = NULL;
    }
    return status;
}

int trace_file_open(const char *path, const trace_file_options *options, trace_file **file,
                    bp_error *error)
{
    static const trace_file_options defaults;
    options = options ? options : &defaults;
    *file = create(options);
    int status = begin(file, path, error);
    if (status < 0)
        return status;
    (*file)->content = profile_store_query((*file)->store, &options->selection);
    if (!options->replay) {
        profile_store_destroy((*file)->store);
        (*file)->store = NULL;
    }
    return 0;
}

int trace_file_follow(const char *path, trace_file **file, bp_error *error)
{
    *file = create(&(trace_file_options){.replay = true});
    (*file)->pass->may_grow = true;
    profile_store_forget_gone((*file)->store);
    return begin(file, path, error);
}

void trace_file_close(trace_file *file)
{
    if (!file)
        return;
    end_pass(file);
    profile_store_destroy(file->store);
    profile_destroy(file->content);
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

profile_store *trace_file_store(trace_file *file)
{
    return file->store;
}

int trace_file_replay(trace_file *file, trace_sample_handler *on_sample, void *user,
                      bp_error *error)
{
    if (!file->store)
        return bp_fail(error, -EINVAL, "the trace was not opened for replay");
    return profile_store_replay(file->store, false, on_sample, user, error);
}
