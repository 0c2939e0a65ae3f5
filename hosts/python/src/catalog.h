/* Knows every live code object, and registers them with the provider on demand. Holds no reference
 * to any, so none lives longer for being profiled. All of this needs the GIL. */
#ifndef HOSTS_PYTHON_CATALOG_H
#define HOSTS_PYTHON_CATALOG_H

#include "hosts/python/src/tally.h"

typedef struct {
    PyCodeObject *code;
    uint64_t calls; /* since they were last published */
    tally *blocks;  /* while its blocks are counted, from its first event on */
    bp_function *function;
    bp_counts wanted;
    bool ready; /* `wanted` and `blocks` suit the open sessions */
} code_entry;

/* `dying` is called before a code object is freed. Returns false with a Python exception set. */
bool catalog_start(bp_vm *vm, void (*dying)(PyCodeObject *code));
void catalog_stop(void);

/* Whether an address, which may be anything, is that of a live code object. */
bool catalog_is_live(const PyCodeObject *code);

/* Registers the code, if it is new, and the code nested in it. NULL if memory ran out. */
code_entry *catalog_enter(PyCodeObject *code);
void catalog_enter_all(void);

/* Adds to the provider's counters. Calls wait for this too, so that they and the blocks are always
 * those of one instant. */
void catalog_publish(code_entry *entry, bool boundary);

/* NULL unless it is registered. */
code_entry *catalog_find(const PyCodeObject *code);

/* Visits the entries: start `position` at 0; NULL ends it. */
code_entry *catalog_next(size_t *position);

enum { CATALOG_RECENT_SIZE = 2048 };
extern __attribute__((visibility("hidden"))) code_entry *catalog_recent_entries[];

static inline code_entry **catalog_recent_slot(const void *code)
{
    return &catalog_recent_entries[(uintptr_t)code / 16 % CATALOG_RECENT_SIZE];
}

/* For event handlers: the entry if catalog_enter() gave it lately, else NULL. */
static inline code_entry *catalog_recent(const void *code)
{
    code_entry *entry = *catalog_recent_slot(code);
    return entry && entry->code == code ? entry : NULL;
}

#endif
