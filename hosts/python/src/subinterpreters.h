/* Tells when having the main interpreter's GIL is not enough to use its objects. */
#ifndef HOSTS_PYTHON_SUBINTERPRETERS_H
#define HOSTS_PYTHON_SUBINTERPRETERS_H

#include <stdbool.h>

/* Whether there is one that has a GIL of its own, and yet shares the main one's allocator. Python
 * lets a program make those, which is safe for as long as it has a single thread. Needs the GIL. */
bool subinterpreters_share_allocator(void);

#endif
