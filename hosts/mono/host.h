/* The state that all of blockpipe-mono shares. It lives until the process ends, since Mono's
 * background threads may run probes to the last moment. */
#ifndef HOSTS_MONO_HOST_H
#define HOSTS_MONO_HOST_H

#include <blockpipe/dotnet.h>
#include <mono/metadata/profiler.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/intern.h"
#include "base/map.h"
#include "hosts/dotnet/launcher/service.h"
#include "hosts/mono/settings.h"

#define FUNCTION_NATIVE_MARK 1U /* in the lowest bit of an entry of `functions` */

/* A probed copy's functions, and the table of counters or flags that its probes write. */
typedef struct {
    counted_assembly assembly;
    void *table;
} counted_copy;

/* Mono's callbacks get a pointer to this struct, whose tag Mono chose. */
typedef struct _MonoProfiler {
    launch_settings settings;
    bp_provider *provider;
    bp_vm *vm;
    atomic_bool wants_exits; /* a session counts blocks */

    /* Whoever holds this is the provider's "VM thread". It guards all that follows. Under it, call
     * nothing of Mono's that can block or wait for the collector. */
    pthread_mutex_t lock;
    MonoProfilerHandle profiler; /* NULL once Mono has shut down */
    bool is_loaded; /* the probed copies are ready; until then time is not the program's */
    char *program_folder;
    bp_intern offered_paths; /* of the assemblies that were considered for probes */
    bp_map assemblies;       /* by MonoImage */
    BP_ARRAY(counted_copy) counted;
    uint64_t started_threads;
    bool approximate;
    bp_map functions; /* by MonoMethod, of all that Mono has compiled */
    BP_ARRAY(struct thread_stack *) stacks;
    bp_function *runtime_frame;
    bp_function *earlier_frames;
} mono_host;

static inline bool host_is_native(const mono_host *host, const MonoMethod *method)
{
    const uint64_t *entry = bp_map_find(&host->functions, (uintptr_t)method);
    return entry && (*entry & FUNCTION_NATIVE_MARK);
}

#endif
