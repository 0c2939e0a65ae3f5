/* Collects the names of modules and methods from standard events. A zeroed table is empty. */
#ifndef SERVER_PROFILE_STORE_METHODS_H
#define SERVER_PROFILE_STORE_METHODS_H

#include "server/profile/store/timeline.h"

typedef struct {
    char *path; /* NULL until an event names it */
    uint8_t debug_id[16];
    uint64_t method_count;
} named_module;

/* The key of a named method. */
typedef struct {
    uint32_t module;
    uint32_t token;
    char name[];
} named_method;

typedef struct {
    BP_ARRAY(named_module) modules;
    profile_indexes free_modules;
    bp_intern methods;
    bp_buffer scratch;
} method_names;

void methods_fini(method_names *names);

/* These give an index, and add what is new. */
uint32_t methods_module(method_names *names, bp_map *ids, uint64_t id);
uint32_t methods_name(method_names *names, uint32_t module, const bp_decoded_method *method);

void methods_on_module(method_names *names, traced_process *process, bp_decoded_module module);
/* Lets go of the modules that a record says are gone, unless a method has its name from one. */
void methods_on_gone(method_names *names, traced_process *process, const Bp__Record *record);
void methods_on_mapping(method_names *names, traced_process *process, bp_decoded_range mapping);
void methods_on_method(method_names *names, sample_timeline *timeline, traced_process *process,
                       const bp_event *event);
void methods_on_symbol(method_names *names, sample_timeline *timeline, traced_process *process,
                       const bp_event *event);

#endif
