/* Reads a file inside someone else's process. Closing any descriptor of a file releases the fcntl()
 * locks that the process has on it, so one of a locked file stays open, and is used again. */
#ifndef BASE_GUEST_FILE_H
#define BASE_GUEST_FILE_H

/* Gives a descriptor for pread(), or -1. Any thread. */
int bp_guest_file_open(const char *path);
void bp_guest_file_close(int descriptor);

#endif
