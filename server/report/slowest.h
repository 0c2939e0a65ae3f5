/* What the slowest of the frames that a program marked were running. */
#ifndef SERVER_REPORT_SLOWEST_H
#define SERVER_REPORT_SLOWEST_H

#include "server/profile/trace_file.h"
#include "server/support/json.h"

typedef struct {
    uint32_t function;
    uint64_t self_ns;
    uint64_t total_ns;
    uint64_t self_await_ns;
    uint64_t total_await_ns;
    uint64_t nearness; /* as profile_nearness() has it */
} frame_function;

typedef struct {
    const profile_span *frame;
    uint64_t sampled_ns;                /* how much of it samples cover */
    uint64_t await_ns;                  /* how much of it its task awaited */
    char *task_name;                    /* or NULL */
    BP_ARRAY(frame_function) functions; /* by falling self time, run or awaited */
} slow_frame;

typedef BP_ARRAY(slow_frame) slow_frames;

/* Leaves only the `count` slowest frames in the file's profile, and lists them slowest first. The
 * file must have been opened for replay. Finish the list even after a failure. */
int slow_frames_find(trace_file *file, size_t count, slow_frames *frames, bp_error *error);
void slow_frames_fini(slow_frames *frames);

void slow_frames_print(FILE *stream, const profile *source, const slow_frames *frames, size_t top);
void slow_frames_put_json(json_writer *json, const profile *source, const slow_frames *frames);

#endif
