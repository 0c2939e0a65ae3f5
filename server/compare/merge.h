/* Adds up traces into one. It reads them one at a time, twice: first to match up their functions,
 * and then to copy what they measured. So its memory follows the largest input and the distinct
 * functions. The bytes that come out do not depend on the order in which the inputs are given. */
#ifndef SERVER_COMPARE_MERGE_H
#define SERVER_COMPARE_MERGE_H

#include <stdio.h>

#include "server/compare/merge_request.h"

/* Failed writes show in ferror(). */
int merge_traces(const merge_request *request, FILE *stream, bp_error *error);

#endif
