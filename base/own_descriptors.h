/* Linux lets a thread leave the process's table of descriptors. The program can then neither close
 * what that thread opens nor pass it to a child. A record lock belongs to the table too, so nothing
 * that the thread closes releases one of the program's. */
#ifndef BASE_OWN_DESCRIPTORS_H
#define BASE_OWN_DESCRIPTORS_H

#include <stdbool.h>

/* Gives the calling thread, and those that it starts, an empty table. False where the system does
 * not allow it. */
bool bp_own_descriptors(void);

#endif
