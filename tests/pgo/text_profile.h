/* Reads the runtime's text profile, be it the runtime's own or ours. */
#ifndef TESTS_PGO_TEXT_PROFILE_H
#define TESTS_PGO_TEXT_PROFILE_H

#include "tests/support/test.h"

typedef struct {
    uint32_t kind;
    uint32_t offset;
    uint32_t other;
    uint32_t count; /* the low half, if there are two */
} text_record;

typedef struct {
    uint32_t code_hash;
    uint32_t method_hash;
    const char *name;
    const text_record *records; /* of blocks and edges only */
    size_t record_count;
} text_method;

typedef struct {
    const text_method *methods;
    size_t count;
} text_profile;

text_profile text_profile_read(const char *path);

/* These give NULL if there is none. */
const text_method *text_profile_find(text_profile profile, const text_method *with_same_hashes);
const text_record *text_method_find(const text_method *method, const text_record *at_same_place);

/* The first of that name, which must exist. */
const text_method *text_profile_named(text_profile profile, const char *name);

/* "OFFSET:COUNT" for each block and "OFFSET>TARGET:COUNT" for each edge, sorted. */
char *text_method_counts(const text_method *method);

#endif
