#ifndef HOSTS_MONO_FILES_H
#define HOSTS_MONO_FILES_H

#include "base/buffer.h"

#define FILE_MAX_BYTES (1U << 30)

/* These append a whole regular file, and give 0 or a negative errno. */
int file_read(const char *path, bp_buffer *content);
int file_read_descriptor(int descriptor, bp_buffer *content);

int file_write_descriptor(int descriptor, const bp_buffer *content);

/* Makes the folder, and those above it, for the user alone. */
void folder_create(const char *path);

/* The caller frees these. */
char *path_folder(const char *path);
char *path_without_extension(const char *path);

#endif
