/* The rows of the page's table of functions. */
#ifndef SERVER_WEB_FUNCTION_TABLE_H
#define SERVER_WEB_FUNCTION_TABLE_H

#include "server/profile/pairing.h"
#include "server/support/json.h"

/* Writes "functions", "function_count" and the totals of the counts. `changes` is NULL, or pairs a
 * base with `source`: each row then has the base's figures too. */
void web_put_function_table(json_writer *json, const profile *source, const pairing *changes);

#endif
