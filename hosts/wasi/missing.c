#include <errno.h>
#include <missing.h>
#include <stdio.h>
#include <stdlib.h>

struct _IO_FILE *tmpfile(void)
{
    errno = ENOTSUP;
    return NULL;
}

char *tmpnam(char *name)
{
    (void)name;
    return NULL;
}

/* Without a command, the question is whether there is a shell. */
int system(const char *command)
{
    errno = ENOTSUP;
    return command ? -1 : 0;
}

/* WASI shows no folder's true name. A runner that passes PWD on makes sources easier to find. */
char *realpath(const char *path, char *resolved)
{
    const char *folder = *path == '/' ? NULL : getenv("PWD");
    char *whole = NULL;
    if (resolved) {
        errno = ENOTSUP;
        return NULL;
    }
    return asprintf(&whole, "%s%s%s", folder ? folder : "", folder ? "/" : "", path) < 0 ? NULL
                                                                                         : whole;
}
