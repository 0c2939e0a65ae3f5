#include "inject/libraries.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inject/restart.h"

enum { MAX_LIBRARIES = 16, MAX_CALLERS = 256 };

/* The code of one loaded object. */
typedef struct {
    uintptr_t start;
    uintptr_t size;
    bplua_lua *library;
} caller_range;

/* Entries are only ever added, under the lock, which is not held across the dynamic linker. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bplua_lua libraries[MAX_LIBRARIES];
static int library_count;
static caller_range callers[MAX_CALLERS];
static atomic_int caller_count;
static const bplua_protocol *_Atomic loaded_module;

typedef struct {
    uintptr_t address;
    int objects_to_skip; /* if there is no address */
    caller_range range;
    char *name;
} object_search;

static int find_object(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    object_search *search = user;
    bool is_found = !search->address && search->objects_to_skip-- == 0;
    for (int index = 0; !is_found && search->address && index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        search->range =
            (caller_range){object->dlpi_addr + segment->p_vaddr, segment->p_memsz, NULL};
        is_found = segment->p_type == PT_LOAD &&
                   search->address - search->range.start < search->range.size;
    }
    search->name = is_found ? strdup(object->dlpi_name) : NULL;
    return is_found;
}

/* A function that every Lua has, and for which nothing here stands in. */
static void *identity_in(const char *object_name)
{
    void *object =
        object_name && object_name[0] ? dlopen(object_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *identity = object ? dlsym(object, "lua_gettop") : NULL;
    if (object)
        dlclose(object);
    return identity;
}

/* A tail call hides its caller, whose Lua the rest of the process may not see. */
static void *identity_anywhere(void)
{
    void *identity = dlsym(RTLD_NEXT, "lua_gettop");
    for (int index = 0; !identity; index++) {
        object_search search = {.objects_to_skip = index};
        if (!dl_iterate_phdr(find_object, &search))
            break;
        identity = identity_in(search.name);
        free(search.name);
    }
    return identity;
}

/* The library stays loaded from now on. */
static bplua_lua describe_library(void *identity)
{
    Dl_info holder;
    void *object = identity && dladdr(identity, &holder)
                       ? dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    if (!object)
        abort();
    bplua_lua found = {.release = bplua_release_in(object), .identity = identity};
#define FIND_REAL(name) found.name = (bplua_real *)dlsym(object, #name);
    BPLUA_EACH_INTERPOSED(FIND_REAL)
    return found;
}

static bplua_lua *remember(const bplua_lua *found, const caller_range *range)
{
    pthread_mutex_lock(&lock);
    int index = 0;
    while (index < library_count && libraries[index].identity != found->identity)
        index++;
    if (index == MAX_LIBRARIES)
        abort();
    if (index == library_count)
        memcpy(&libraries[library_count++], found, sizeof *found);
    if (range && caller_count < MAX_CALLERS) {
        callers[caller_count] = (caller_range){range->start, range->size, &libraries[index]};
        caller_count++;
    }
    pthread_mutex_unlock(&lock);
    return &libraries[index];
}

static __attribute__((noinline)) bplua_lua *find_library(const void *caller)
{
    int saved_errno = errno;
    object_search search = {.address = (uintptr_t)caller};
    bool is_in_object = dl_iterate_phdr(find_object, &search);
    void *identity = identity_in(search.name);
    free(search.name);
    bplua_lua found = describe_library(identity ? identity : identity_anywhere());
    bplua_lua *library = remember(&found, is_in_object ? &search.range : NULL);
    dlerror();
    errno = saved_errno;
    return library;
}

bplua_lua *bplua_library_of(const void *caller)
{
    int count = atomic_load_explicit(&caller_count, memory_order_acquire);
    for (int index = 0; index < count; index++) {
        if ((uintptr_t)caller - callers[index].start < callers[index].size)
            return callers[index].library;
    }
    return find_library(caller);
}

char *bplua_module_path(const bplua_release *release)
{
    char path[sizeof "lua/5.1/blockpipe.so"];
    snprintf(path, sizeof path, "lua/%s/blockpipe.so", release->version);
    return bplua_beside_library(path);
}

/* The module has no library of its own to link with, and takes the Lua that comes first. */
const bplua_protocol *bplua_load_module(bplua_lua *library)
{
    if (library->module || !library->release ||
        dlsym(RTLD_DEFAULT, "lua_gettop") != library->identity ||
        dlsym(RTLD_DEFAULT, "bp_lua_start")) {
        dlerror();
        return library->module;
    }
    char *path = bplua_module_path(library->release);
    void *module = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    free(path);
    loaded_module = library->module = module ? dlsym(module, BPLUA_PROTOCOL_SYMBOL) : NULL;
    dlerror();
    return library->module;
}

const bplua_protocol *bplua_loaded_module(void)
{
    return loaded_module;
}
