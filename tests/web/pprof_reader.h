/* Reads what the tests need of a gzipped pprof profile, with none of the product's code for it. */
#ifndef TESTS_WEB_PPROF_READER_H
#define TESTS_WEB_PPROF_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t size; /* without gzip; 0 if it is malformed */
    bool has_valid_text, has_period_type;
    char types[128]; /* "samples wall " */
    uint64_t time_ns, sample_count;
    uint64_t total;       /* of the first type */
    size_t deepest_stack; /* in frames */
    size_t label_sets;    /* how many different ones the samples have */
} pprof_facts;

pprof_facts pprof_read(const void *gzipped, size_t size);

#endif
