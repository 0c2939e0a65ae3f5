/* The name of a process's listening socket: DIRECTORY/dotnet-diagnostic-PID-KEY-socket. */
#ifndef TRANSPORT_ENDPOINT_H
#define TRANSPORT_ENDPOINT_H

#include "base/buffer.h"

/* $TMPDIR, or /tmp. */
const char *bp_endpoint_directory(void);

/* The key is the time when the process started, which tells a reused pid apart; 0 if unknown. */
uint64_t bp_endpoint_key(uint64_t pid);

/* How long ago that was, to a tick of the kernel's clock; UINT64_MAX if unknown. */
uint64_t bp_endpoint_age_ms(uint64_t pid);

/* Appends the path on which the calling process should listen. */
void bp_endpoint_put_own_path(bp_buffer *path);

/* Makes the path of a runtime's socket that of the provider in the same process, whose file is
 * blockpipe-counted-PID-KEY-socket. False, with no change, if it is the path of no such socket. */
bool bp_endpoint_make_companion(bp_buffer *path);

/* How a provider's runtime identifier in ProcessInfo begins, and the label below. */
#define BP_ENDPOINT_LABEL_PREFIX "blockpipe:"

/* Shows a runtime's name and version in /proc/PID/maps, as the name of an empty mapping, so that
 * processes can be listed without connecting to them. NULL if the system does not allow it. */
void *bp_endpoint_add_label(const char *runtime_name, const char *runtime_version);
void bp_endpoint_remove_label(void *label); /* accepts NULL */

typedef struct {
    uint64_t pid; /* as the process itself sees it */
    uint64_t key;
    bool is_router; /* dotnet-dsrouter's socket for the process behind it */
} bp_endpoint;

/* False if the file name is not an endpoint's. */
bool bp_endpoint_parse_name(const char *file_name, bp_endpoint *endpoint);

/* Removes the sockets that this user's processes left in the directory when they were killed or
 * called exec. It gives up after this many files, so that a crowded directory delays nobody. */
void bp_endpoint_sweep(size_t most_files);

#endif
