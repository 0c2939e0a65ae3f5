/* A profile as the JSON of `blockpipe report --json`. */
#ifndef SERVER_REPORT_REPORT_JSON_H
#define SERVER_REPORT_REPORT_JSON_H

#include "server/profile/profile.h"
#include "server/support/json.h"

/* Writes the report's members into an object that the caller has begun and will end, and to which
 * it may add its own. Functions come hottest first. */
void report_put_json(json_writer *json, const profile *source);

/* The members that say which function an object is about. */
void report_put_identity(json_writer *json, const profile_module *module,
                         const profile_function *function);

/* Writes a value under a key such as "self_ns" or "total_live_bytes"; null unless measured. */
void report_put_value(json_writer *json, const char *prefix, measure_id measure, bool measured,
                      uint64_t value);

#endif
