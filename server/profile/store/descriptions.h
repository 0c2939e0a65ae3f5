/* What Blockpipe's records say of modules, types and functions. docs/format.md has their rules. */
#ifndef SERVER_PROFILE_STORE_DESCRIPTIONS_H
#define SERVER_PROFILE_STORE_DESCRIPTIONS_H

#include "server/profile/catalog.h"
#include "server/profile/store/timeline.h"

/* What a function id stands for. */
typedef struct {
    uint32_t function; /* PROFILE_NONE if the entry is free */
    uint32_t site;     /* among the function's, or PROFILE_NONE */
    uint64_t address;
    uint64_t first_counter;
    uint64_t id;
    uint32_t process;
    bool is_gone;
    uint64_t samples; /* roughly, and only in a store that forgets */
} described_function;

typedef struct {
    catalog known;              /* with the counts so far */
    bp_intern functions;        /* their keys, numbered as in the catalog */
    BP_ARRAY(uint64_t) serials; /* by function, and rising: they outlast a change of indexes */
    uint64_t next_serial;
    uint32_t unloaded; /* the function that stands for forgotten ones, or PROFILE_NONE */
    uint64_t forgotten_count;
    uint8_t *forgotten_marks; /* a Bloom filter of their keys; NULL until there is one */
    BP_ARRAY(described_function) described;
    profile_indexes free_descriptions;
    size_t gone_count;            /* among the described */
    bp_intern sites;              /* inlining sites... */
    profile_indexes site_indexes; /* ...and their index in their function's array */
    bp_buffer key;
} description_table;

void descriptions_init(description_table *table);
void descriptions_fini(description_table *table);

/* NULL if the id was never described. */
const described_function *descriptions_find(const description_table *table,
                                            const traced_process *process, uint64_t id);

/* Applies what the record describes, in its snapshot too. Gives NULL, or what is wrong with it. It
 * stops early, with NULL, once the allowance has run out. */
const char *descriptions_add(description_table *table, sample_timeline *timeline,
                             traced_process *process, const bp_event *record_event);

/* Lets go of what the record says is gone. Its counts and samples stay. */
void descriptions_on_gone(description_table *table, sample_timeline *timeline,
                          traced_process *process, const bp_event *record_event);

/* Gives the function's index. If it is new, the table takes what it owns, and zeroes it. */
uint32_t descriptions_enter(description_table *table, profile_function *function, uint64_t serial);

/* The function's present index, or PROFILE_NONE if it was forgotten. */
uint32_t descriptions_with_serial(const description_table *table, uint64_t serial);

/* Forgets the functions for which `stays` is false. They must be gone, and no site's caller. */
void descriptions_keep_only(description_table *table, const process_table *processes,
                            const bool *stays);

/* Whether the function may have been forgotten before, so that "[unloaded]" has a part of it. */
bool descriptions_may_have_forgotten(description_table *table, const profile_function *function);

/* Makes a forgotten function's change that of "[unloaded]". False if that has no such count. */
bool descriptions_fold_change(const description_table *table, profile_change *change, bool is_arm);

#endif
