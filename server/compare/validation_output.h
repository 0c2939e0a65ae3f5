/* A validation's findings as text, JSON and CSV. */
#ifndef SERVER_COMPARE_VALIDATION_OUTPUT_H
#define SERVER_COMPARE_VALIDATION_OUTPUT_H

#include <stdio.h>

#include "server/compare/validation.h"

/* Each table has at most `most_rows`. */
void validation_write_text(FILE *stream, const validation *checked, size_t most_rows);

void validation_write_json(FILE *stream, const validation *checked);
void validation_write_csv(FILE *stream, const validation *checked);

#endif
