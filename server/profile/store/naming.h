/* Turns what standard events said into a profile's modules, functions and counts. */
#ifndef SERVER_PROFILE_STORE_NAMING_H
#define SERVER_PROFILE_STORE_NAMING_H

#include "server/profile/catalog.h"
#include "server/profile/store/instrumentation.h"
#include "server/profile/store/scope.h"

/* Set the first three members, and leave the rest zero. */
typedef struct {
    const process_table *table;
    const instrumentation_data *data;
    catalog *target;
    bp_map modules;                  /* named module to the profile's */
    bp_map functions;                /* named method to the profile's function */
    bp_map counted;                  /* module and token to the function that has their counts */
    bp_map types;                    /* named type to the profile's */
    bp_intern names;                 /* a module and a name... */
    profile_indexes named_functions; /* ...and their function */
    bp_intern probed_names;          /* the same for the .NET methods that records describe */
    profile_indexes probed_functions;
    uint32_t described_count; /* of the functions, so far as those two cover them */
} method_naming;

void naming_fini(method_naming *naming);

/* Adds the methods that have instrumentation data, with their counts. It comes first. */
void naming_add_counts(method_naming *naming, const query_scope *scope);

/* The function for a named method, which is added if need be. Our own providers name
 * functions in a way that can be undone. */
uint32_t naming_function(method_naming *naming, uint32_t method, bool is_ours);

#endif
