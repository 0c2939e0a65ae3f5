/* The names under which functions appear in stacks. Readers add up by name, so functions that share
 * one are told apart by their place, while the versions of one function share a label. */
#ifndef SERVER_EXPORT_LABELS_H
#define SERVER_EXPORT_LABELS_H

#include "server/profile/profile.h"

typedef struct {
    char *text;       /* "parse", or "parse (json.lua:40)" if another function has that name */
    char *qualified;  /* "json.lua!parse", for formats with no field for the module */
    const char *name; /* this and what follows are borrowed from the profile */
    const char *shown_name; /* for people; other programs go by `name` */
    const char *module;     /* its name and path are "" if there is none */
    const char *path;
    uint32_t line;
} export_label;

typedef struct {
    const profile *source;
    BP_ARRAY(export_label) list;
    uint32_t *of_function; /* PROFILE_NONE for functions that are in no stack and never ran */
    uint32_t no_stack;     /* stands for a sample without frames; PROFILE_NONE if there is none */
    uint32_t truncated;    /* stands for the missing outermost frames; likewise */
} export_labels;

void export_labels_init(export_labels *labels, const profile *source);
void export_labels_fini(export_labels *labels);

/* Replaces `path` with the stack's labels, outermost first. There is at least one. */
void export_labels_of_stack(const export_labels *labels, const profile_stack *stack,
                            profile_indexes *path);

/* One of those, counted from the outermost or the innermost; PROFILE_NONE past their end. */
uint32_t export_label_at(const export_labels *labels, const profile_stack *stack, uint32_t level,
                         bool from_innermost);

#endif
