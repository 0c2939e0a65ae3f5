/* Collects .NET's instrumentation events, and the companions that identify generic instances. */
#ifndef SERVER_PROFILE_STORE_INSTRUMENTATION_H
#define SERVER_PROFILE_STORE_INSTRUMENTATION_H

#include "server/profile/store/methods.h"

/* The data of one instrumentation event, with its chunks joined. */
typedef struct {
    uint32_t method;
    uint32_t process;
    uint32_t next_chunk;
    bool whole;
    uint64_t time_ns; /* it counts all that came before */
    bp_buffer data;
} method_counts;

typedef struct {
    uint32_t process;
    uint32_t module;
    uint32_t token;
    uint8_t element_type;
    char *name;
    bp_buffer argument_ids;
} named_type;

/* The key of what a method details event says. */
typedef struct {
    uint32_t process;
    uint32_t token;
    uint64_t owner_id;
    uint8_t argument_ids[];
} method_details;

/* Set the first member, and leave the rest zero. */
typedef struct {
    method_names *names;
    BP_ARRAY(method_counts) counts;
    BP_ARRAY(named_type) types;
    bp_intern details;
} instrumentation_data;

void instrumentation_fini(instrumentation_data *data);

/* Two of them give NULL, or what is wrong with the event. */
const char *instrumentation_on_counts(instrumentation_data *data, traced_process *process,
                                      const bp_event *event);
const char *instrumentation_on_details(instrumentation_data *data, const traced_process *process,
                                       bp_cursor payload);
void instrumentation_on_types(instrumentation_data *data, traced_process *process,
                              bp_cursor payload);

#endif
