/* How comparisons name a function, in text and in JSON. */
#ifndef SERVER_COMPARE_FUNCTION_NAME_H
#define SERVER_COMPARE_FUNCTION_NAME_H

#include "base/buffer.h"
#include "server/profile/profile.h"
#include "server/support/json.h"

/* Appends "name (module:line)", safe for a terminal. `line` may be 0. A line of compiled code
 * comes with the name of its source file in place of the module's. */
void function_name_put(bp_buffer *text, const profile_module *module,
                       const profile_function *function, uint32_t line);
void function_name_print(FILE *stream, const profile_module *module,
                         const profile_function *function, uint32_t line);

/* The members "module", "name", "line" and "token", as a report has them. */
void function_name_write_members(json_writer *json, const profile_module *module,
                                 const profile_function *function);

#endif
