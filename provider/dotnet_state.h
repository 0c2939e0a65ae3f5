/* What the provider keeps about .NET types and methods, under its lock. It holds ids and copies
 * rather than pointers into the registry, and only grows, so nothing here dangles after an unload.
 */
#ifndef PROVIDER_DOTNET_STATE_H
#define PROVIDER_DOTNET_STATE_H

#include <blockpipe/dotnet.h>

#include "provider/catalog.h"
#include "provider/extension.h"

typedef struct {
    uint64_t id;
    uint64_t source_hash;
    uint8_t debug_id[BP_DEBUG_ID_BYTES];
    const char *name;
    char path[]; /* and then the name */
} bp_dotnet_module;

struct bp_dotnet_type {
    uint64_t id; /* from 1, and higher than those of its arguments */
    const bp_dotnet_module *module;
    uint32_t token;
    uint32_t element_type;
    const char *name;
    size_t argument_count;
    uint64_t arguments[]; /* and then the name */
};

typedef struct bp_dotnet_instance {
    const struct bp_dotnet_instance *previous; /* of the same method */
    uint64_t function_id;
    uint64_t page_id;
    uint32_t slot;
    uint64_t owner;
    size_t argument_count;
    uint64_t arguments[];
} bp_dotnet_instance;

typedef struct {
    const bp_dotnet_type *owner;
    const bp_dotnet_instance *last_instance;
    const char *signature;
    char name[]; /* and then the signature */
} bp_dotnet_method;

typedef struct {
    bp_map modules; /* by the module's id */
    bp_map methods; /* by the function's id */
    bp_intern type_keys;
    BP_ARRAY(bp_dotnet_type *) types; /* by their keys' numbers */
    bp_intern instance_keys;
    BP_ARRAY(bp_dotnet_instance *) instances;
} bp_dotnet_state;

/* What one session has been sent. */
typedef struct {
    bp_map recorded_modules; /* these three in Blockpipe's records */
    bp_map recorded_types;
    size_t recorded_instances;
    size_t seen_instances;    /* how many there were at the last snapshot */
    bp_map announced_modules; /* these two in .NET's events */
    bp_map announced_types;
} bp_dotnet_session;

/* Creates it if need be. NULL if memory ran out, which cuts the session. */
static inline bp_dotnet_session *bp_dotnet_session_of(bp_session *session)
{
    const bp_allocator *allocator = session->provider->allocator;
    bp_dotnet_session *sent = session->extension_state;
    if (!sent && (sent = bp_allocate(allocator, sizeof *sent))) {
        sent->recorded_modules.allocator = sent->recorded_types.allocator = allocator;
        sent->announced_modules.allocator = sent->announced_types.allocator = allocator;
        session->extension_state = sent;
    }
    if (!sent)
        bp_session_lack_memory(session);
    return sent;
}

/* Adds the id to a set of the session's, and says whether it was new. */
static inline bool bp_dotnet_mark(bp_session *session, bp_map *set, uint64_t id)
{
    uint64_t *visits = bp_map_insert(set, id);
    if (!visits)
        bp_session_lack_memory(session);
    return visits && (*visits)++ == 0;
}

void bp_dotnet_write_records(bp_session *session);
void bp_dotnet_write_totals(bp_session *session, const bp_function *function,
                            const uint64_t *totals);

#endif
