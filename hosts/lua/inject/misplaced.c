/* Part of libblockpipe-lua. Preloaded into a program that is not linked with Lua 5.4, it would take
 * the place of whatever Lua that program has or loads later. So it starts the program again with
 * libblockpipe-inject in its place, which serves any. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/which.h"
#include "inject/restart.h"

#define OWN_NAME "libblockpipe-lua.so"

static __attribute__((constructor)) void step_aside(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    const char *own = preloaded ? strstr(preloaded, OWN_NAME) : NULL;
    const bplua_release *next = own ? bplua_release_in(RTLD_NEXT) : NULL;
    if (!own || (next && strcmp(next->version, "5.4") == 0))
        return;
    const char *start = own;
    while (start > preloaded && !strchr(": ", start[-1]))
        start--;
    char *inject = bplua_beside_library("libblockpipe-inject.so");
    char *libraries = NULL;
    if (asprintf(&libraries, "%.*s%s%s", (int)(start - preloaded), preloaded, inject ? inject : "",
                 own + strcspn(own, ": ")) >= 0) {
        bplua_restart_preloading(libraries);
        free(libraries);
    }
    free(inject);
}
