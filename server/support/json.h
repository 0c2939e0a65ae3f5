/* Writes JSON to a stream as it goes, so that large documents need no memory. Strings come out as
 * valid UTF-8 with control characters and `<` escaped, which makes the text safe in a terminal and
 * inside a <script> element. Write errors show in ferror(). */
#ifndef SERVER_SUPPORT_JSON_H
#define SERVER_SUPPORT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    bool needs_comma;
} json_writer;

/* An object that is a whole output, with the end of its line. */
json_writer json_begin_document(FILE *stream);
void json_end_document(json_writer *json);

/* An object in an array, on a line of its own. */
void json_begin_row(json_writer *json);

/* `key` names the member inside an object, and is NULL anywhere else. */
void json_begin_object(json_writer *json, const char *key);
void json_end_object(json_writer *json);
void json_begin_array(json_writer *json, const char *key);
void json_end_array(json_writer *json);

void json_put_null(json_writer *json, const char *key);
void json_put_bool(json_writer *json, const char *key, bool value);
void json_put_count(json_writer *json, const char *key, uint64_t value);
void json_put_double(json_writer *json, const char *key, double value);   /* null unless finite */
void json_put_text(json_writer *json, const char *key, const char *text); /* NULL gives null */

/* The count if it was measured, and null otherwise. */
void json_put_measured(json_writer *json, const char *key, bool measured, uint64_t value);

/* `thousandths` / 1000, exactly. */
void json_put_thousandths(json_writer *json, const char *key, uint64_t thousandths);

/* Starts a new line between two values. */
void json_break_line(json_writer *json);

#endif
