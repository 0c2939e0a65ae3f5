/* Keeps weighed samples in a scratch file, which is far cheaper to read again than the trace. */
#ifndef SERVER_PROFILE_SAMPLE_LOG_H
#define SERVER_PROFILE_SAMPLE_LOG_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    uint32_t row; /* below 2^31 */
    uint64_t coroutine;
    uint64_t time_ns;
    uint64_t weight_ns;
} weighed_sample;

typedef struct sample_log sample_log;

int sample_log_open(sample_log **log, bp_error *error);
void sample_log_close(sample_log *log);

/* A failure shows at the next rewind. */
void sample_log_put(sample_log *log, const weighed_sample *sample);

/* Ends the writing, and goes back to the first sample. */
int sample_log_rewind(sample_log *log, bp_error *error);

/* Gives 1 and the next sample, 0 at the end, or a failure. */
int sample_log_next(sample_log *log, weighed_sample *sample, bp_error *error);

#endif
