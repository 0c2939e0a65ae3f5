/* A debugger moves a frame by assigning to its f_lineno, which no event reports. */
#ifndef HOSTS_PYTHON_JUMPS_H
#define HOSTS_PYTHON_JUMPS_H

#include <stdbool.h>

/* While this is on, a function in which a frame is moved is marked approximate. Needs the GIL. */
void jumps_watch(bool on);

#endif
