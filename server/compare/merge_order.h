/* Puts a merge's inputs in the order of their recording, without interpreting them. */
#ifndef SERVER_COMPARE_MERGE_ORDER_H
#define SERVER_COMPARE_MERGE_ORDER_H

#include "server/compare/merge_request.h"

typedef struct {
    const merge_input *input;
    uint64_t start_unix_ns;
    uint64_t pid;
    uint64_t checksum; /* for runs that began together with one pid, as containers' do */
    /* The merge's own: the files of a rotation share their threads and their live objects. */
    uint64_t until_unix_ns;
    size_t series;    /* as in a run */
    size_t continues; /* the number of the run, or 0 */
    bool is_continued;
    bool has_live_objects;
    trace_file *kept;
} merge_place;

typedef BP_ARRAY(merge_place) merge_places;

/* Leaves out, with a warning, a file that ends before its trace begins, unless all do. */
void merge_order(const merge_request *request, merge_places *places);

#endif
