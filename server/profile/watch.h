/* A query that is asked again and again of a store that grows, as a live view's is. It costs what
 * has arrived since, and the functions, but not the stacks that came before. Nor does it spell any
 * stack out, so it takes a few bytes for each. The store needs a history, and must outlive it. */
#ifndef SERVER_PROFILE_WATCH_H
#define SERVER_PROFILE_WATCH_H

#include "server/profile/stack_tree.h"
#include "server/profile/store.h"

typedef struct profile_watch profile_watch;

profile_watch *profile_watch_create(profile_store *store);
void profile_watch_destroy(profile_watch *watch); /* accepts NULL */

/* Gives the profile so far, which holds until the next update. It is as with `omits_frames`, and
 * its functions have sums of the shown measure only. With a range, its stacks may give one thread
 * the time of others. `selection` must be the same each time, and names no function. */
profile *profile_watch_update(profile_watch *watch, const profile_selection *selection);

/* ---- These go with the latest update, so the store must not have been fed since. They are of the
 * shown measure, without what is folded away. ---- */

profile *profile_watch_profile(const profile_watch *watch);

typedef void profile_stack_handler(void *user, const profile_stack *stack);

/* Updates are numbered from 1. */
uint64_t profile_watch_update_count(const profile_watch *watch);

/* Whether it can tell what its stacks have gained since that update. */
bool profile_watch_remembers(const profile_watch *watch, uint64_t update);

/* Calls back with the frames of the stacks that have gained since an update that it remembers, or
 * since 0, and with their gain as the value. A loss wraps around. Threads are not told apart. */
void profile_watch_visit(const profile_watch *watch, uint64_t update,
                         profile_stack_handler *on_stack, void *user);

/* Where a replay stopped. Zero is the start. */
typedef struct {
    uint64_t offset;
    uint64_t time_ns;
} replay_position;

/* `function` is the innermost, or PROFILE_NONE. */
typedef void watched_sample_handler(void *user, uint32_t function, uint64_t time_ns,
                                    uint64_t value);

/* Calls back for the samples that have got their weight since `position`. */
int profile_watch_replay(const profile_watch *watch, replay_position *position,
                         watched_sample_handler *on_sample, void *user, bp_error *error);

typedef void watched_task_handler(void *user, const char *name, profile_sum time);

/* Calls back for each name of the store's tasks, whatever is selected. Awaiting is waiting. */
void profile_watch_visit_tasks(const profile_watch *watch, watched_task_handler *on_task,
                               void *user);

/* The frames of its tree: these two stand in as in missing_frames.h, and the rest are functions. */
enum { WATCH_NO_STACK, WATCH_TRUNCATED, WATCH_FIRST_FUNCTION };

/* If it is `inverted`, the root's children are the innermost functions. */
stack_tree *profile_watch_tree(profile_watch *watch, bool inverted);

/* One of the versions of the function that a frame stands for. */
uint32_t profile_watch_function(const profile_watch *watch, uint32_t frame);

/* Fills `frames` by function, with PROFILE_NONE for those in no stack. Gives a number above all. */
uint32_t profile_watch_frames(const profile_watch *watch, profile_indexes *frames);

#endif
