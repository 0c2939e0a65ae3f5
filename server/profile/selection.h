/* What a query asks of the store: which measure to show, and which part of the trace. */
#ifndef SERVER_PROFILE_SELECTION_H
#define SERVER_PROFILE_SELECTION_H

#include "server/profile/measure.h"

/* All zero shows time, and keeps everything. */
typedef struct {
    const char *thread;   /* an id, or a glob over thread names */
    const char *process;  /* a pid, or a glob over command lines */
    const char *task;     /* an id, or a glob over task names */
    const char *function; /* a glob: keeps stacks that pass through a match, and its counts */
    uint64_t from_ns;     /* since the start */
    uint64_t until_ns;    /* 0 is the end */
    measure_id measure;
    bool folds_idle;   /* leaves the idle stacks out of the functions' time */
    bool running_only; /* leaves out all time that was spent blocked */
    /* For views of the functions' and threads' sums alone. It saves most of a large profile's
     * memory: stacks may then have no frames, and there is nothing to replay. */
    bool omits_frames;
} profile_selection;

/* Whoever names a thread, a task or a function wants to see its waiting too. */
static inline bool profile_selection_may_fold_idle(const profile_selection *selection)
{
    return !selection->thread && !selection->task && !selection->function;
}

#endif
