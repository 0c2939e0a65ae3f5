/* What every view says, or writes, alike about a profile. */
#ifndef SERVER_PROFILE_WORDING_H
#define SERVER_PROFILE_WORDING_H

#include "base/buffer.h"
#include "server/profile/profile.h"
#include "server/support/json.h"

/* Appends a sentence if the counts are not of just what the samples are of: they cover whole
 * snapshots, and know no threads or tasks. */
void profile_put_counts_extent(bp_buffer *text, const profile *source);

/* The members that say which function an object is about. */
void profile_put_identity(json_writer *json, const profile_module *module,
                          const profile_function *function);

/* Writes a value under a key such as "self_ns" or "total_live_bytes"; null unless measured. */
void profile_put_value(json_writer *json, const char *prefix, measure_id measure, bool measured,
                       uint64_t value);

#endif
