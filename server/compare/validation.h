/* Checks a base profile against a run: what ran although the base says that it never does. */
#ifndef SERVER_COMPARE_VALIDATION_H
#define SERVER_COMPARE_VALIDATION_H

#include "server/profile/pairing.h"

typedef enum {
    FINDING_COLD,    /* a block, or without block counts a function, that never ran in the base */
    FINDING_LACKING, /* a function that the base has no counts for */
    FINDING_CHANGED, /* a function whose code is not the base's */
    FINDING_KIND_COUNT
} finding_kind;

typedef struct {
    const profile_function *function; /* the run's */
    const profile_module *module;
    const char *file;
    uint32_t offset; /* PROFILE_NONE for the whole function */
    uint32_t line;
    uint64_t base_count; /* means nothing for a lacking function */
    uint64_t run_count;
} finding;

typedef struct {
    BP_ARRAY(finding) findings; /* hottest first */
    uint64_t executions;
} finding_group;

typedef struct {
    finding_group groups[FINDING_KIND_COUNT];
    uint64_t executions; /* all of the run's */
} validation;

/* The run is the pairing's new side. */
void validation_init(validation *self, const pairing *pairs);
void validation_fini(validation *self);

bool validation_has_findings(const validation *self);

#endif
