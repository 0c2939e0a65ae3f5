/* A file of /proc that stays open for reading. Where the program shares the table of descriptors,
 * it may close any and use its number again, so the number is a high one, and is closed only while
 * it still means this file. */
#ifndef HOSTS_PYTHON_PROC_FILE_H
#define HOSTS_PYTHON_PROC_FILE_H

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed one is closed. */
typedef struct {
    int number;
    dev_t device;
    ino_t inode;
} proc_file;

bool proc_file_open(proc_file *file, const char *path);

/* False also if the program has closed it. */
bool proc_file_is_open(const proc_file *file);

void proc_file_close(proc_file *file);

#endif
