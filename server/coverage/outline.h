/* What a source file's text says about its lines, which its compiled code cannot: which lines make
 * one statement, which the author has excluded, and where each branch can lead. */
#ifndef SERVER_COVERAGE_OUTLINE_H
#define SERVER_COVERAGE_OUTLINE_H

#include <stdbool.h>

#include "server/support/source.h"

typedef enum {
    FORK_AS_COMPILED, /* its branches are those that the code has */
    FORK_NONE,        /* its tests are parts of expressions, or of `assert`, `except` and `with` */
    FORK_INLINE,      /* its suite is on its own line, and its branches are as compiled */
    FORK_INTO_BODY    /* it enters the lines below it, or passes them over */
} fork_kind;

typedef struct {
    uint32_t statement; /* the first line of the one that this is part of; 0 if it is not code */
    bool excluded;
    /* The rest is set on a statement's first line. */
    bool may_go_one_way;
    fork_kind fork;
    uint32_t body_end; /* these three for FORK_INTO_BODY: the body's last line, */
    uint32_t body;     /* the statement that it begins with, */
    int64_t otherwise; /* and where control goes instead */
} outline_line;

typedef BP_ARRAY(outline_line) outline; /* by line; item 0 is unused */

/* `has_code`, by line like the outline, says which lines the compiler made code for. */
typedef void outline_reader(outline *lines, const source_file *text, const bool *has_code);

outline_reader outline_read_python, outline_read_lua;

/* A line that the outline does not have is a statement by itself. */
static inline outline_line outline_at(const outline *lines, uint32_t line)
{
    return line < lines->count ? lines->items[line] : (outline_line){.statement = line};
}

#endif
