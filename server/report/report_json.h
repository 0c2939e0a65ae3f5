/* A profile as the JSON of `blockpipe report --json`. */
#ifndef SERVER_REPORT_REPORT_JSON_H
#define SERVER_REPORT_REPORT_JSON_H

#include "server/profile/profile.h"
#include "server/support/json.h"

/* Writes the report's members into an object that the caller has begun and will end, and to which
 * it may add its own. Functions come hottest first. */
void report_put_json(json_writer *json, const profile *source);

#endif
