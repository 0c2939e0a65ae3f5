#include "server/profile/sample_log.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "server/support/scratch_file.h"

#define BUFFER_WORDS 16384
#define IS_LONG (UINT64_C(1) << 31)

/* A sample is two words: the weight above the row, and the time. A long one has two more: the
 * whole weight, and the coroutine. */
struct sample_log {
    FILE *file;
    int failure;
    bool reading;
    size_t used;
    size_t filled; /* while reading */
    uint64_t words[BUFFER_WORDS];
};

int sample_log_open(sample_log **log, bp_error *error)
{
    FILE *file = NULL;
    int status = scratch_file_open(&file, error);
    if (status < 0)
        return status;
    *log = bp_allocate(NULL, sizeof **log);
    (*log)->file = file;
    return 0;
}

void sample_log_close(sample_log *log)
{
    if (log)
        fclose(log->file);
    bp_free(NULL, log);
}

static void write_words(sample_log *log)
{
    if (!log->failure &&
        (fwrite(log->words, sizeof *log->words, log->used, log->file) != log->used ||
         fflush(log->file) != 0))
        log->failure = -errno;
    log->used = 0;
}

static void put_pair(sample_log *log, uint64_t first, uint64_t second)
{
    log->words[log->used++] = first;
    log->words[log->used++] = second;
    if (log->used == BUFFER_WORDS)
        write_words(log);
}

void sample_log_put(sample_log *log, const weighed_sample *sample)
{
    bool is_long = sample->weight_ns > UINT32_MAX || sample->coroutine != 0;
    put_pair(log, sample->weight_ns << 32 | (is_long ? IS_LONG : 0) | sample->row, sample->time_ns);
    if (is_long)
        put_pair(log, sample->weight_ns, sample->coroutine);
}

static int report_failure(const sample_log *log, bp_error *error)
{
    return bp_fail(
        error, log->failure,
        "cannot keep the samples in a temporary file: %s; set TMPDIR to a folder with room",
        strerror(-log->failure));
}

int sample_log_rewind(sample_log *log, bp_error *error)
{
    if (!log->reading)
        write_words(log);
    log->reading = true;
    log->used = log->filled = 0;
    if (!log->failure && fseeko(log->file, 0, SEEK_SET) != 0)
        log->failure = -errno;
    return log->failure ? report_failure(log, error) : 0;
}

static const uint64_t *next_pair(sample_log *log)
{
    if (log->used == log->filled) {
        log->filled = 2 * fread(log->words, 2 * sizeof *log->words, BUFFER_WORDS / 2, log->file);
        log->used = 0;
        if (ferror(log->file))
            log->failure = -errno;
        if (log->filled == 0)
            return NULL;
    }
    log->used += 2;
    return &log->words[log->used - 2];
}

int sample_log_next(sample_log *log, weighed_sample *sample, bp_error *error)
{
    const uint64_t *pair = next_pair(log);
    if (pair)
        *sample = (weighed_sample){
            .row = pair[0] & (IS_LONG - 1), .time_ns = pair[1], .weight_ns = pair[0] >> 32};
    if (pair && (pair[0] & IS_LONG) && (pair = next_pair(log))) {
        sample->weight_ns = pair[0];
        sample->coroutine = pair[1];
    }
    return log->failure ? report_failure(log, error) : pair != NULL;
}
