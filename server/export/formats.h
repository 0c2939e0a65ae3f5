/* The table of export formats. */
#ifndef SERVER_EXPORT_FORMATS_H
#define SERVER_EXPORT_FORMATS_H

#include "server/export/exporter.h"

typedef enum {
    EXPORT_NEEDS_SAMPLES, /* of the measure that is shown */
    EXPORT_NEEDS_MEMORY,
    EXPORT_NEEDS_COUNTS,
    EXPORT_NEEDS_LINES, /* block counts of code that was compiled from source text */
    EXPORT_NEEDS_TOKENS /* counts of .NET methods; such a format takes assemblies */
} export_need;

typedef struct {
    const char *name;
    const char *summary;     /* a few words, for a menu */
    const char *suffixes[4]; /* the usual one first; ends with NULL */
    export_need need;
    bool replays; /* open the trace for replay; "chrome" cannot do without one */
    bool binary;  /* not for a terminal */
    export_function *write;
    export_heap_function *write_heap; /* in its place, for a format that no profile suits */
} export_format;

/* Ends with an entry whose name is NULL. */
extern const export_format export_formats[];

/* Both ignore case. They give NULL, and a message that lists the choices, if nothing matches. */
const export_format *export_format_named(const char *name, bp_error *error);
const export_format *export_format_for_path(const char *path, bp_error *error);

/* Whether the profile has what the format needs. */
bool export_format_suits(const export_format *format, const profile *source);

/* Fails, before writing anything, if the format does not suit the profile. It does not flush. */
int export_write(const export_format *format, const export_request *request, FILE *stream,
                 bp_error *error);

#endif
