/* Which lines and branches of each source file ran, summed over any number of profiles. */
#ifndef SERVER_COVERAGE_COVERAGE_H
#define SERVER_COVERAGE_COVERAGE_H

#include "base/intern.h"
#include "server/coverage/branches.h"
#include "server/coverage/scope.h"
#include "server/support/message.h"

typedef struct {
    char *name;
    uint32_t line;
    uint32_t last_line;
    uint64_t identity; /* tells apart those with one name and line */
    uint64_t calls;
} coverage_function;

typedef struct {
    uint32_t line;
    uint32_t label;
} labelled_line;

typedef struct {
    char *path;
    bool loaded;
    bool approximate;
    bool changed; /* its text is not the recorded one, so it says nothing of these lines */
    profile_line_counts lines; /* these three by rising line */
    coverage_branches branches;
    BP_ARRAY(coverage_function) functions;
    profile_indexes one_way_lines;    /* their branches count as taken, by the author's wish */
    profile_indexes unlabelled_lines; /* they ran under no label */
    BP_ARRAY(labelled_line) labelled_lines;
} coverage_file;

/* Set the options, and leave the rest zero. */
typedef struct {
    source_paths sources;
    /* With a scope, only its files are taken, a statement is one line however many it spans, and
     * exclusions hold. Without one, every line that has code is listed. */
    const coverage_scope *scope;
    bool keeps_labels;
    bool expects_changes;
    message_handler *on_warning;

    BP_ARRAY(coverage_file) files; /* by path, after coverage_settle() */
    bp_intern paths;
    bp_intern codeless_paths; /* files that had loaded, and whose code was gone */
    bp_intern labels;
    bp_intern filter_lists; /* of the profiles, as in each */
    bool covered;           /* counts say only whether */
    bool speaks[LANGUAGE_COUNT];
    char runtimes[LANGUAGE_COUNT][32];  /* "Python 3.15.1", or empty */
    char *interpreters[LANGUAGE_COUNT]; /* the executable of each, or NULL if it is not known */
    uint64_t start_unix_ns;
    uint64_t from_ns, until_ns; /* that the counts cover; both 0 unless they are of a range */
} coverage;

/* `loaded` is false for a profile that only lists code. */
void coverage_add(coverage *self, const profile *source, bool loaded);

/* Tells which runtime ran the covered code; the first of each language holds. `program` is the
 * executable of its process, or NULL. */
void coverage_note_runtime(coverage *self, const char *runtime, const char *program);

/* One that never loaded, and has no bytes. */
void coverage_add_empty_file(coverage *self, const char *path);

/* Whether some profile would have the file if it had loaded, going by the filters. */
bool coverage_was_watched(const coverage *self, const char *path);

/* Comes after the last coverage_add(), and before anything is read. */
void coverage_settle(coverage *self);
void coverage_fini(coverage *self);

typedef struct {
    uint64_t lines, covered_lines, branches, covered_branches;
} coverage_totals;

coverage_totals coverage_file_totals(const coverage_file *file);
coverage_totals coverage_all_totals(const coverage *self);

/* Of lines and branches together; 100 if there are none. */
double coverage_percent(coverage_totals totals);

bool coverage_is_missing(const coverage_file *file, const coverage_branch *branch);

/* The index of the first listed line at or after this one; the count if there is none. */
size_t coverage_find_line(const coverage_file *file, uint32_t line);

#endif
