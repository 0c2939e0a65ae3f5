/* Turns the name of a chunk into a module: the real path and a hash where it names a file, and
 * otherwise the label that Lua's error messages show. */
#ifndef HOSTS_LUA_COMMON_SOURCE_H
#define HOSTS_LUA_COMMON_SOURCE_H

#include <blockpipe/provider.h>

#include "base/buffer.h"

typedef struct {
    char *path;
    char *name;    /* of a file that exists; otherwise NULL */
    uint64_t hash; /* 0 if unknown */
    bool is_file;
} bplua_source;

/* Reads the file, so call it as soon after the load as possible. False if memory ran out. */
bool bplua_source_init(bplua_source *source, const char *chunk_name);
void bplua_source_fini(bplua_source *source);

/* Fills an empty buffer with the text that Lua compiled: the file's, or the chunk's own name. False
 * if there is none, or the file has changed. It takes no lock of stdio's. */
bool bplua_source_read(const bplua_source *source, const char *chunk_name, bp_buffer *text);

/* NULL if memory ran out. */
bp_module *bplua_source_register(const bplua_source *source, bp_vm *vm);

#endif
