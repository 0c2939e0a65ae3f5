/* What a path says, and what it leads to. Links are followed. */
#ifndef SERVER_SUPPORT_PATH_H
#define SERVER_SUPPORT_PATH_H

#include <stdbool.h>

/* Whether it is "-", which stands for standard input or output. Accepts NULL. */
bool path_is_standard(const char *path);

/* In any case. */
bool path_has_suffix(const char *path, const char *suffix);

bool path_is_regular_file(const char *path);
bool path_is_folder(const char *path);
bool path_is_same_file(const char *path, const char *other);

#endif
