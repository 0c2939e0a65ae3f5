/* What Blockpipe's records say of modules, types and functions. docs/format.md has their rules. */
#ifndef SERVER_PROFILE_STORE_DESCRIPTIONS_H
#define SERVER_PROFILE_STORE_DESCRIPTIONS_H

#include "server/profile/catalog.h"
#include "server/profile/store/timeline.h"

/* What a function id stands for. */
typedef struct {
    uint32_t function;
    uint32_t site; /* among the function's, or PROFILE_NONE */
    uint64_t address;
    uint64_t first_counter;
} described_function;

typedef struct {
    catalog known;       /* with the counts so far */
    bp_intern functions; /* their keys, numbered as in the catalog */
    BP_ARRAY(described_function) described;
    bp_intern sites;              /* inlining sites... */
    profile_indexes site_indexes; /* ...and their index in their function's array */
    bp_buffer key;
} description_table;

void descriptions_init(description_table *table);
void descriptions_fini(description_table *table);

/* Those of an unknown mode are none. */
profile_counts descriptions_counts(Bp__Counts counts);

/* NULL if the id was never described. */
const described_function *descriptions_find(const description_table *table,
                                            const traced_process *process, uint64_t id);

/* Applies what the record describes, in its snapshot too. Gives NULL, or what is wrong with it. It
 * stops early, with NULL, once the allowance has run out. */
const char *descriptions_add(description_table *table, sample_timeline *timeline,
                             traced_process *process, const bp_event *record_event);

/* Lets go of what the record says is gone. Its counts and samples stay. */
void descriptions_forget(description_table *table, traced_process *process,
                         const Bp__Record *record);

#endif
