/* How comparisons name a function. */
#ifndef SERVER_COMPARE_FUNCTION_NAME_H
#define SERVER_COMPARE_FUNCTION_NAME_H

#include <stdio.h>

#include "base/buffer.h"
#include "server/profile/profile.h"

/* Appends "name (file:line)", safe for a terminal. `line` may be 0. */
void function_name_put(bp_buffer *text, const profile_module *module,
                       const profile_function *function, uint32_t line);
void function_name_print(FILE *stream, const profile_module *module,
                         const profile_function *function, uint32_t line);

#endif
