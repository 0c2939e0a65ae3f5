/* Supplies two things that .NET's traces leave out: the names of threads, and a name for the
 * precompiled stubs through which it calls native code. A zeroed one knows nothing. */
#ifndef SERVER_LIVE_OMISSIONS_H
#define SERVER_LIVE_OMISSIONS_H

#include "base/array.h"
#include "schema/nettrace_items.h"
#include "schema/nettrace_writer.h"

typedef struct {
    uint64_t address;
    uint64_t caller;
} live_stub;

typedef struct {
    uint64_t pid; /* of the process on this machine, or 0 */
    bp_map threads;
    BP_ARRAY(uint64_t) new_threads;
    bp_map innermost;          /* the addresses at which a thread was in native code */
    BP_ARRAY(live_stub) stubs; /* those of them that may lack a name, oldest first */
} live_omissions;

void live_omissions_fini(live_omissions *omissions);
void live_omissions_note_sample(live_omissions *omissions, const bp_reader_event *sample);

/* Writes a record with the threads that were first sampled since the last call. */
void live_omissions_name_threads(live_omissions *omissions, bp_writer *writer, uint64_t ticks);

/* Names the first `count` stubs, which a whole rundown has had the chance to name. `find_module`
 * gives the module of the code at an address, or 0 if that has no name. */
void live_omissions_name_stubs(live_omissions *omissions, size_t count,
                               uint64_t (*find_module)(void *user, uint64_t address), void *user,
                               bp_writer *writer, uint64_t ticks);

#endif
