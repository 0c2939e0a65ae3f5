#ifndef HOSTS_DOTNET_LAUNCHER_FILES_H
#define HOSTS_DOTNET_LAUNCHER_FILES_H

#include "base/buffer.h"

#define FILE_MAX_BYTES (1U << 30)
#define THIS_PROGRAM "/proc/self/exe"

/* These append a whole regular file, and give 0 or a negative errno. */
int file_read(const char *path, bp_buffer *content);
int file_read_descriptor(int descriptor, bp_buffer *content);

int file_write_descriptor(int descriptor, const void *bytes, size_t size);

/* The file appears whole or not at all. */
int file_replace(const char *path, const void *bytes, size_t size);

/* Removes a file, or a folder with all that it holds. Links are not followed. */
void entry_remove(int folder, const char *name);

/* Makes the folder, and those above it, for the user alone. */
void folder_create(const char *path);

/* The caller frees these. */
char *path_join(const char *folder, const char *name);
char *path_folder(const char *path);
char *path_without_extension(const char *path);
char *path_of_symbols(const char *assembly); /* which need not exist */

#endif
