/* What coverage has to know of each language whose code is compiled from one file. */
#ifndef SERVER_COVERAGE_LANGUAGES_H
#define SERVER_COVERAGE_LANGUAGES_H

#include "server/coverage/outline.h"

typedef struct {
    const char *name;         /* as its runtime's begins */
    const char *extension;    /* ".py" */
    const char *launcher;     /* with --list-code, it registers files' code without running it */
    const char *package_mark; /* the file that makes a folder a package, or NULL */
    outline_reader *read_outline;
} coverage_language;

enum { LANGUAGE_COUNT = 2 };
extern const coverage_language coverage_languages[LANGUAGE_COUNT];

/* By the extension, or for want of one by the runtime, which may be NULL. NULL if it is another. */
const coverage_language *coverage_language_of(const char *path, const char *runtime);

/* Starts an outline, which stays empty without a language or a text. bp_array_fini() ends it. */
void coverage_read_outline(outline *lines, const coverage_language *language,
                           const source_file *text, const bool *has_code);

#endif
