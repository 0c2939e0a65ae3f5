/* A shell with job control on a real pseudo-terminal. A test can have one. */
#ifndef TESTS_LIVE_TERMINAL_H
#define TESTS_LIVE_TERMINAL_H

#include "tests/support/test.h"

#define CTRL_C "\3"
#define CTRL_Z "\32"
#define CTRL_BACKSLASH "\34"

void start_on_terminal(const char *script);

/* Unless `keys` is empty, forgets what was shown so far and types them. Then waits for the text,
 * and gives all that is shown. */
const char *type_and_see(const char *keys, const char *text);

void resize_terminal(unsigned short lines, unsigned short columns);
pid_t foreground_job(void);
bool modes_are_restored(void);

#endif
