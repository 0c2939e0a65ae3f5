/* Redirects one library's calls of a function of another, by changing its table of imports. */
#ifndef HOSTS_LUA_JIT_IMPORTS_H
#define HOSTS_LUA_JIT_IMPORTS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t *slot; /* NULL if there is no such import */
    bool is_read_only;
} bplj_import;

/* In the library or program that holds `address`. Only 64-bit ELF is read. */
bplj_import bplj_import_find(uintptr_t address, const char *name);

bool bplj_import_redirect(bplj_import import, uintptr_t function);

/* In every library that is loaded, and in the program. */
bool bplj_import_redirect_all(const char *name, uintptr_t function);

#endif
