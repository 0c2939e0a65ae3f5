/* Modules, functions and the pages that hold their counters. The provider's lock guards it all,
 * but for the counters' values. */
#ifndef PROVIDER_REGISTRY_H
#define PROVIDER_REGISTRY_H

#include <blockpipe/provider.h>

#include "base/array.h"
#include "base/map.h"
#include "provider/list.h"

#define BP_MAX_NAME_BYTES 1024 /* longer names and paths are shortened */
#define BP_MAX_PATH_BYTES 4096
#define BP_MAX_BLOCKS (1U << 20) /* of one function, and as many line entries and edges */
#define BP_MAX_INLINE_DEPTH 64

/* Counters lie side by side, so that one comparison shows a whole page to be unchanged. A slot is
 * never reused: the page goes when its last function has. */
typedef struct {
    uint64_t id;                       /* rises with age */
    uint64_t revision;                 /* rises when one of its functions needs another look */
    BP_ARRAY(bp_function *) functions; /* NULL where one was freed */
    size_t function_count;
    uint32_t used;
    uint32_t capacity;
    uint64_t counters[];
} bp_page;

struct bp_module {
    bp_link link; /* among its VM's */
    bp_provider *provider;
    void *owner; /* its VM, or NULL once that is gone */
    uint64_t id;
    uint64_t key;
    bp_module *same_key;
    size_t registrations;
    size_t function_count; /* the released ones included */
    bp_link functions;     /* the registered ones */
    uint64_t source_hash;
    char *path;
    char *name;
    uint8_t *debug_id;
};

struct bp_function {
    bp_link link; /* among its module's, or else the released ones */
    bp_module *module;
    uint64_t id;
    uint64_t key;
    bp_function *same_key;
    size_t registrations;
    uint64_t released_epoch;
    bp_page *page;
    uint32_t slot;  /* of its first counter */
    uint32_t index; /* in page->functions */
    uint64_t address;
    uint64_t code_hash;
    char *name;
    char *source_path;
    uint32_t line;
    uint32_t position;
    uint32_t code_size;
    uint32_t flags;
    uint32_t token;
    /* The VM thread's. After a missed exit, a shadow stack may outlast the host's registration. */
    uint32_t open_calls;
    bool is_release_put_off;
    uint32_t inlined_at;
    bp_function *inlined_into;
    uint32_t block_count;
    uint32_t line_count;
    uint32_t edge_count;
    uint32_t arm_count; /* of the edges, those with a counter */
    uint32_t tables[];  /* block offsets, block kinds, line offsets, line numbers, edges */
};

typedef struct {
    const bp_allocator *allocator;
    bp_map modules; /* by key */
    bp_map functions;
    BP_ARRAY(bp_page *) pages; /* by rising id */
    bp_link released;          /* functions, by rising epoch */
    size_t released_bytes;
    uint64_t epoch; /* rises with each release */
    uint64_t last_module_id;
    uint64_t last_function_id;
    uint64_t last_page_id;
    uint64_t next_address;
    const void *last_owner;
    /* Called before one is freed, so that sessions drop what they keep about it. */
    void (*forget_function)(const bp_function *function);
    void (*forget_module)(const bp_module *module);
    void (*forget_page)(bp_provider *provider, const bp_page *page);
} bp_registry;

void bp_registry_init(bp_registry *registry, const bp_allocator *allocator);
void bp_registry_fini(bp_registry *registry); /* after every module was dropped */

/* `owner` tells VMs apart, and a new module joins `modules`. NULL if memory ran out. */
bp_module *bp_registry_add_module(bp_registry *registry, bp_provider *provider, void *owner,
                                  bp_link *modules, const bp_module_info *info);
void bp_registry_release_module(bp_registry *registry, bp_module *module);

/* Undoes every registration of the module and of its functions. */
void bp_registry_drop_module(bp_registry *registry, bp_module *module);

/* These give NULL if memory ran out. */
bp_function *bp_registry_add_function(bp_registry *registry, bp_module *module,
                                      const bp_function_info *info);
bp_function *bp_registry_add_copy(bp_registry *registry, const bp_function *inlinee,
                                  bp_function *caller, uint32_t offset);
void bp_registry_release_function(bp_registry *registry, bp_function *function);

/* Frees the function that was released first, if that was no later than `epoch`. */
bool bp_registry_free_oldest(bp_registry *registry, uint64_t epoch);

/* Gives back the room that its tables took while much more code was held. */
void bp_registry_shrink(bp_registry *registry);

/* The index in `pages` of the first whose id is at least `id`. */
size_t bp_registry_find_page(const bp_registry *registry, uint64_t id);

/* A copy as valid UTF-8 of about `most_bytes` at most; NULL if memory ran out. */
char *bp_copy_label(const bp_allocator *allocator, const char *text, size_t most_bytes);

#endif
