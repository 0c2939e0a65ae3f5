/* The part of Blockpipe's records that describes functions and counts them. */
#ifndef SERVER_PROFILE_RECORD_FUNCTIONS_H
#define SERVER_PROFILE_RECORD_FUNCTIONS_H

#include "schema/records.pb-c.h"
#include "server/profile/builder_state.h"

#define BYTES_PER_ID (2 * sizeof(bp_map_entry))

/* A record's string as the text of a profile. The caller frees it. */
char *records_text(const char *text);

profile_counts records_counts(Bp__Counts counts);

/* Appends the types that have these ids. False if one was never described. */
bool records_find_types(const profile_builder *builder, const uint64_t *ids, size_t count,
                        profile_indexes *types);

int records_apply_function(profile_builder *builder, const Bp__Function *record);
int records_apply_snapshot(profile_builder *builder, const Bp__Snapshot *snapshot);

#endif
