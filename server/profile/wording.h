/* What every view says, or writes, alike about a profile. */
#ifndef SERVER_PROFILE_WORDING_H
#define SERVER_PROFILE_WORDING_H

#include "base/buffer.h"
#include "base/error.h"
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

/* What follows the last slash or backslash. */
const char *profile_file_name(const char *path);

/* Appends "file:line", with the module for a function that has no source file of its own. `line`
 * may be 0. */
void profile_put_place(bp_buffer *text, const profile_module *module,
                       const profile_function *function, uint32_t line);

/* Says that `name` matches no function, and what it may have meant. Gives -ENOENT. `wanted` is such
 * as "function or file". */
int profile_refuse_name(const profile *source, const char *wanted, const char *name,
                        bp_error *error);

#endif
