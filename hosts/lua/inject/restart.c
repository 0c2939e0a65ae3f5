#include "inject/restart.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/which.h"

char *bplua_beside_library(const char *relative_path)
{
    Dl_info own;
    char *path = NULL;
    const char *slash =
        dladdr((void *)bplua_beside_library, &own) ? strrchr(own.dli_fname, '/') : NULL;
    if (!slash ||
        asprintf(&path, "%.*s/%s", (int)(slash - own.dli_fname), own.dli_fname, relative_path) < 0)
        return NULL;
    char *found = realpath(path, NULL);
    free(path);
    return found;
}

/* Compiled as C++, its errors are exceptions, on which the application may rely. */
bool bplua_is_replaceable(const void *function)
{
    Dl_info holder;
    void *library = function && dladdr(function, &holder)
                        ? dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (!library)
        return false;
    const bplua_release *release = bplua_release_in(library);
    bool is_replaceable = release && strcmp(release->version, "5.4") == 0 &&
                          !dlsym(library, "__cxa_throw") && !dlsym(library, "bp_lua_start");
    dlerror();
    dlclose(library);
    return is_replaceable;
}

/* Only glibc passes the arguments to a library's constructor. */
static char **read_arguments(char **text)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    size_t size = 0;
    FILE *copy = file ? open_memstream(text, &size) : NULL;
    size_t count = 0;
    for (int byte; copy && (byte = getc(file)) != EOF; count += byte == 0)
        putc(byte, copy);
    if (file)
        fclose(file);
    char **arguments =
        copy && fclose(copy) == 0 && count > 0 ? calloc(count + 1, sizeof(char *)) : NULL;
    for (size_t index = 0, at = 0; arguments && index < count; at += strlen(*text + at) + 1)
        arguments[index++] = *text + at;
    return arguments;
}

/* The path by which it was started names the process, unless that was a script's. */
static const char *own_program(char *buffer, size_t size)
{
    const char *given = (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    struct stat running;
    struct stat named;
    if (given && stat("/proc/self/exe", &running) == 0 && stat(given, &named) == 0 &&
        running.st_dev == named.st_dev && running.st_ino == named.st_ino)
        return given;
    ssize_t length = readlink("/proc/self/exe", buffer, size - 1);
    buffer[length > 0 ? length : 0] = '\0';
    return buffer;
}

void bplua_restart(const char *program)
{
    char buffer[PATH_MAX];
    char *text = NULL;
    /* Without a base for the dynamic linker, that is the program, and has changed the arguments. */
    char **arguments = getauxval(AT_BASE) ? read_arguments(&text) : NULL;
    if (arguments)
        execv(program ? program : own_program(buffer, sizeof buffer), arguments);
    free((void *)arguments);
    free(text);
}

void bplua_restart_preloading(const char *libraries)
{
    const char *present = getenv("LD_PRELOAD");
    char *earlier = present ? strdup(present) : NULL;
    if (earlier && setenv("LD_PRELOAD", libraries, 1) == 0) {
        bplua_restart(NULL);
        setenv("LD_PRELOAD", earlier, 1);
    }
    free(earlier);
}
