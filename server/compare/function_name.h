/* How comparisons name a function. */
#ifndef SERVER_COMPARE_FUNCTION_NAME_H
#define SERVER_COMPARE_FUNCTION_NAME_H

#include <stdio.h>

#include "server/profile/profile.h"

/* "name (file:line)", which the caller frees, or printed safely. `line` may be 0. */
char *function_name(const profile_module *module, const profile_function *function, uint32_t line);
void function_name_print(FILE *stream, const profile_module *module,
                         const profile_function *function, uint32_t line);

#endif
