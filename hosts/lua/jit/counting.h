/* What a chunk's probes do once it is loaded: they sleep, count or cover.
 *
 * A covering probe is one that is awake while its element is nil, so that it calls the table's
 * metamethods. They put it to sleep. Compiled code is made from what has run, and so has none.
 *
 * A frame in a stretch that is a sum *owes* its counter a pass, and so does one in a probe. If it
 * ends there, the pass is counted for it. Where a session or a label changes, every frame is
 * *settled* in that way and then *carried over*: its pass is prepaid, and not counted again. */
#ifndef HOSTS_LUA_JIT_COUNTING_H
#define HOSTS_LUA_JIT_COUNTING_H

#include "jit/chunk.h"
#include "jit/threads.h"

/* Adds what the probes have counted since the last time. Any thread, under the chunk's lock. */
void bplj_chunk_gather(bplj_chunk *chunk);

/* Wakes the probes that the sessions want, and no others. Returns whether any changed. */
bool bplj_chunk_switch(bplj_chunk *chunk);

/* For the metamethods: what a covering probe is to read, and that it has fired in `running`.
 * `threads` may be NULL. */
uint64_t bplj_chunk_read_element(const bplj_chunk *chunk, uint32_t element);
void bplj_chunk_cover(bplj_chunk *chunk, uint32_t element, bplj_threads *threads,
                      const bplj_thread *running);

/* What becomes of a frame of a function that has probes. */
typedef void bplj_fate(bplj_function *function, const bplj_frame *frame);

bplj_fate bplj_function_end_frame; /* it never goes on */

/* Before and after a switch. The second pair is for one that concerns a covering session. */
bplj_fate bplj_function_settle_frame;
bplj_fate bplj_function_carry_frame;
bplj_fate bplj_function_leave_frame;
bplj_fate bplj_function_resume_frame;

/* The two halves of the VM's tell_frames. */
bplj_fate bplj_function_put_off_frame;
bplj_fate bplj_function_prepay_frame;

#endif
