#include "server/support/path.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool path_is_standard(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

bool path_has_suffix(const char *path, const char *suffix)
{
    size_t size = strlen(path);
    return size >= strlen(suffix) && strcasecmp(path + size - strlen(suffix), suffix) == 0;
}

bool path_is_regular_file(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

bool path_is_same_file(const char *path, const char *other)
{
    struct stat left, right;
    return stat(path, &left) == 0 && stat(other, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}
