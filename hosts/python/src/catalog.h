/* Knows every live code object, and registers them with the provider on demand. Holds no reference
 * to any, so none lives longer for being profiled. It needs the GIL, but where it says
 * otherwise. */
#ifndef HOSTS_PYTHON_CATALOG_H
#define HOSTS_PYTHON_CATALOG_H

#include "hosts/python/src/cover.h"
#include "hosts/python/src/tally.h"

typedef struct {
    PyCodeObject *code;
    uint64_t calls;
    uint64_t published_calls;
    tally *blocks; /* while its blocks are counted, from its first event on */
    cover *marks;  /* while it is only asked whether they run */
    bp_function *function;
    bp_counts wanted;
    bool ready; /* `wanted` and `blocks` suit the open sessions */
} code_entry;

/* Returns false with a Python exception set. */
bool catalog_start(bp_vm *vm);

/* After the first, nothing but the second may be asked of it. That publishes and frees it all. */
void catalog_stop(void);
void catalog_clear(void);

/* The lock stands in for the GIL: while it is held, no code object is freed. */
void catalog_lock(void);
void catalog_unlock(void);

/* Under the lock: the function of an address that may be anything, or NULL if that is no live code.
 * It outlasts its code until catalog_end_loans(), which needs neither the lock nor the GIL,
 * and gives whether any did. */
bp_function *catalog_lend(PyCodeObject *code);
bool catalog_end_loans(bool will_borrow_again);

/* Under the lock and the GIL: the same, but it lasts only as long as its code. */
bp_function *catalog_function(PyCodeObject *code);

/* Frees what is remembered of source files. Any thread. */
void catalog_forget_sources(void);

/* Whether an address, which may be anything, is that of a live code object. */
bool catalog_is_live(const PyCodeObject *code);

/* Registers the code, if it is new, and the code nested in it. NULL if memory ran out. */
code_entry *catalog_enter(PyCodeObject *code);

/* The same without the nested code. `shape` is the code's, or NULL. */
code_entry *catalog_enter_alone(PyCodeObject *code, const code_shape *shape);

/* From now on `announce` hears of each code object, as it is made, that may come to be counted;
 * NULL ends that. Such code is new until it is taken. */
void catalog_announce_new(void (*announce)(PyCodeObject *code));

/* If the code is new and may be counted, visits it and the code in it. Gives whether any is left.
 */
bool catalog_take_new(PyCodeObject *code, void (*visit)(PyCodeObject *code));

/* Whether some session may count the code. It is cheap, and registers nothing. */
bool catalog_may_be_counted(const PyCodeObject *code);

/* Registers all live code that may be counted. */
void catalog_enter_all(void);

/* Tells of the files that were imported before now, as imported.h says. */
void catalog_describe_imported(void);

void catalog_visit_live(void (*visit)(PyCodeObject *code));

/* Adds to the provider's counters. Calls wait for this too, so that they and the blocks are always
 * those of one instant. */
void catalog_publish(code_entry *entry, bool boundary);

/* Publishes what can be while C code keeps the GIL: the calls. False if there are blocks too. */
bool catalog_publish_without_gil(void);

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

/* For event handlers: the entry if it was asked for lately, else NULL. */
static inline code_entry *catalog_recent(const void *code)
{
    code_entry *entry = *catalog_recent_slot(code);
    return entry && entry->code == code ? entry : NULL;
}

/* As catalog_find(), for code that will soon be asked for again. */
static inline code_entry *catalog_find_again(const PyCodeObject *code)
{
    code_entry *entry = catalog_recent(code);
    return entry ? entry : (*catalog_recent_slot(code) = catalog_find(code));
}

#endif
