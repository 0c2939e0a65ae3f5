/* Reads the head of one HTTP/1 request or response from bytes, split anywhere. */
#ifndef TRANSPORT_HTTP_HEAD_H
#define TRANSPORT_HTTP_HEAD_H

#include <http_parser.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define BP_HTTP_MAX_HEAD_BYTES (16 * 1024)

typedef struct {
    http_parser parser;
    bp_buffer target;
    bp_buffer headers; /* name, NUL, value, NUL, and so on */
    size_t size;
    bool in_value;
    bool complete;
} bp_http_head;

void bp_http_head_init(bp_http_head *head, enum http_parser_type type,
                       const bp_allocator *allocator);
void bp_http_head_fini(bp_http_head *head);

/* Takes from `input` what belongs to the head, and sets `complete` once that is all of it. Fails
 * with -E2BIG, -EPROTO or -ENOMEM. The functions below need a complete head. */
int bp_http_head_read(bp_http_head *head, bp_cursor *input);

/* The value of the first header of that name, or NULL. */
const char *bp_http_header(const bp_http_head *head, const char *name);
size_t bp_http_header_count(const bp_http_head *head, const char *name);

/* Whether a header of that name has `word` in its comma-separated list, in any case. */
bool bp_http_header_lists(const bp_http_head *head, const char *name, const char *word);

bool bp_http_path_is(const bp_http_head *head, const char *path);

/* Decodes the first query parameter of that name into `value`, which it empties first, and gives
 * its text. NULL if the parameter is absent or holds a NUL. */
const char *bp_http_parameter(const bp_http_head *head, const char *name, bp_buffer *value);

/* Appends text with all but unreserved characters percent-encoded. */
void bp_http_put_encoded(bp_buffer *buffer, const char *text);

#endif
