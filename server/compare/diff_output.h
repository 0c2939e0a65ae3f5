/* A diff for people and for programs. */
#ifndef SERVER_COMPARE_DIFF_OUTPUT_H
#define SERVER_COMPARE_DIFF_OUTPUT_H

#include <stdio.h>

#include "server/compare/gate.h"

/* `paths` names the two traces. Each table has at most `most_rows`. */
void diff_write_text(FILE *stream, const diff *changes, const gate_breaches *breaches,
                     const char *const *paths, size_t most_rows);

/* Lists every row. */
void diff_write_json(FILE *stream, const diff *changes, const gate_breaches *breaches);

#endif
