/* Keeps probed copies between launches. An entry is named after everything that it was made from,
 * appears by renaming and ends in a checksum, so none is ever stale or half written. */
#ifndef HOSTS_DOTNET_LAUNCHER_CACHE_H
#define HOSTS_DOTNET_LAUNCHER_CACHE_H

#include "hosts/dotnet/launcher/rewriter.h"

#define CACHE_UNUSED_DAYS 30

/* Whatever in the cache's folder starts with this is removed once it is unused. */
#define CACHE_PREFIX "probed-"

typedef struct {
    const char *path; /* of the assembly; all else is filled in */
    uint64_t key;     /* of all that the copy was made from */
    bp_buffer copy;   /* the rewriter's output, for the caller to free */
    int status;
    bp_error error;
} cache_request;

/* Runs the rewriter at most once for them all. A cache that cannot be used only costs time. */
void cache_fetch(const rewriter *maker, cache_request *requests, size_t count);

/* Absolute, since .NET loads from no other path. NULL if there is none that is safe to use. The
 * caller frees it. */
char *cache_folder(const rewriter *maker);

#endif
