/* What a chunk's probes do once it is loaded: they sleep, count or cover.
 *
 * A covering probe is one that is awake while its element is nil, so that it calls the table's
 * metamethods. They put it to sleep. Compiled code is made from what has run, and so has none. */
#ifndef HOSTS_LUA_JIT_COUNTING_H
#define HOSTS_LUA_JIT_COUNTING_H

#include <pthread.h>

#include "jit/chunk.h"

/* Adds what the probes have counted since the last time. Any thread, one at a time. */
void bplj_chunk_gather(bplj_chunk *chunk);

/* Wakes the probes that the sessions want, and no others. `lock` is held while gathering. Returns
 * whether any probe changed. */
bool bplj_chunk_switch(bplj_chunk *chunk, pthread_mutex_t *lock);

/* For the metamethods: what a covering probe is to read, and that it has fired. */
uint64_t bplj_chunk_read_element(const bplj_chunk *chunk, uint32_t element);
void bplj_chunk_cover(bplj_chunk *chunk, uint32_t element);

/* These take an offset in the code with probes: of the instruction that an error has ended, and of
 * the one before which the running frame has stopped. */
void bplj_function_tell_error(bplj_function *function, uint64_t offset);
void bplj_function_tell_stop(const bplj_function *function, uint64_t offset);

#endif
