#include "vm/chunks.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "lgc.h"

#include "common/names.h"
#include "common/schema.h"
#include "common/source.h"
#include "vm/codes.h"
#include "vm/shadow.h"

/* The functions of one load that share a source. It lives as long as any of them. */
typedef struct bplua_chunk {
    struct bplua_chunk *next, **link;
    struct bplua_function *functions;
    bplua_source source;
    bp_module *module;
} bplua_chunk;

typedef struct {
    const Instruction *first, *end;
} code_range;

typedef struct bplua_function {
    code_range code; /* first, since it is the key of vm->counted_code */
    struct bplua_function *next, **link;
    bplua_chunk *chunk;
    Proto *prototype;
    bp_function *handle;
    uint32_t *shadow; /* kept to the end, since a running frame may still read it */
    bp_counts counts;
    uint32_t position;
    char name[];
} bplua_function;

typedef struct {
    bplua_vm *vm;
    bplua_chunk *chunk;
    const bplua_string *source;
} loader;

#define LINK(head, item)                                                                           \
    do {                                                                                           \
        (item)->link = (head);                                                                     \
        (item)->next = *(head);                                                                    \
        if ((item)->next)                                                                          \
            (item)->next->link = &(item)->next;                                                    \
        *(head) = (item);                                                                          \
    } while (0)

#define UNLINK(item)                                                                               \
    do {                                                                                           \
        *(item)->link = (item)->next;                                                              \
        if ((item)->next)                                                                          \
            (item)->next->link = (item)->link;                                                     \
    } while (0)

static bp_function *register_function(bplua_vm *vm, bplua_function *function)
{
    bplua_chunk *chunk = function->chunk;
    if (!chunk->module)
        chunk->module = bplua_source_register(&chunk->source, vm->handle);
    if (!function->handle && chunk->module)
        function->handle = bplua_register_function(chunk->module, bplua_view(function->prototype),
                                                   function->name, function->position);
    return function->handle;
}

bp_function *bplua_function_handle(bplua_vm *vm, const Proto *prototype)
{
    bplua_function *function = prototype->blockpipe.function;
    return function ? register_function(vm, function) : NULL;
}

static int compare_ranges(const void *left, const void *right)
{
    const code_range *first = left;
    const code_range *second = right;
    return ((uintptr_t)first->first >= (uintptr_t)second->end) -
           ((uintptr_t)first->end <= (uintptr_t)second->first);
}

static bplua_place place_in(const bplua_function *function, const Instruction *instruction)
{
    return (bplua_place){function->handle, (uint32_t)(instruction - function->code.first)};
}

bplua_place bplua_counted_place(const bplua_vm *vm, const Instruction *instruction)
{
    bplua_function *const *found =
        tfind(&(code_range){instruction, instruction + 1}, &vm->counted_code, compare_ranges);
    return found ? place_in(*found, instruction) : (bplua_place){0};
}

bplua_place bplua_search_place(bplua_vm *vm, const Instruction *instruction)
{
    code_range wanted = {instruction, instruction + 1};
    for (bplua_chunk *chunk = vm->chunks; chunk; chunk = chunk->next) {
        for (bplua_function *function = chunk->functions; function; function = function->next) {
            if (compare_ranges(&wanted, &function->code) == 0 && register_function(vm, function))
                return place_in(function, instruction);
        }
    }
    return (bplua_place){0};
}

bool bplua_starts_block(const Proto *prototype, const Instruction *instruction)
{
    const bplua_function *function = prototype->blockpipe.function;
    ptrdiff_t offset = instruction - prototype->code;
    return offset == 0 ||
           (function && function->shadow && function->shadow[offset] >> BPLUA_COUNTER_SHIFT);
}

static bp_counts wanted_counts(bplua_vm *vm, bplua_function *function)
{
    /* The probe for calls is also where they are reported from. */
    bp_counts least = vm->probes.shadow_stack ? BP_COUNTS_CALLS : BP_COUNTS_NONE;
    if ((vm->probes.counts == BP_COUNTS_NONE && least == BP_COUNTS_NONE) ||
        !register_function(vm, function))
        return BP_COUNTS_NONE;
    bp_counts counts = bp_function_counts(function->handle);
    return counts > least ? counts : least;
}

static bool switch_function(bplua_vm *vm, bplua_function *function)
{
    Proto *prototype = function->prototype;
    bp_counts counts = wanted_counts(vm, function);
    if (counts == function->counts)
        return false;
    if (counts != BP_COUNTS_NONE &&
        !bplua_shadow_write(&function->shadow, bplua_view(prototype), counts)) {
        bp_function_mark_approximate(function->handle);
        return false;
    }
    if (counts == BP_COUNTS_BLOCKS)
        tsearch(function, &vm->counted_code, compare_ranges);
    function->counts = counts;
    prototype->blockpipe.counters = bp_function_counters(function->handle);
    prototype->blockpipe.shadow_distance =
        counts == BP_COUNTS_NONE ? 0 : (uintptr_t)function->shadow - (uintptr_t)prototype->code;
    return true;
}

bool bplua_switch_counting(bplua_vm *vm)
{
    bool changed = false;
    pthread_mutex_lock(&vm->lock);
    for (bplua_chunk *chunk = vm->chunks; chunk; chunk = chunk->next) {
        for (bplua_function *function = chunk->functions; function; function = function->next) {
            /* The constants of a function that awaits the sweep may be gone already. */
            if (!isdead(G(vm->main_thread), function->prototype))
                changed |= switch_function(vm, function);
        }
    }
    pthread_mutex_unlock(&vm->lock);
    return changed;
}

static bplua_chunk *add_chunk(bplua_vm *vm, const bplua_string *source)
{
    bplua_chunk *chunk = calloc(1, sizeof *chunk);
    if (!chunk || !bplua_source_init(&chunk->source, bplua_string_text(source))) {
        free(chunk);
        return NULL;
    }
    LINK(&vm->chunks, chunk);
    return chunk;
}

static bool add_function(void *user, const bplua_named_function *named)
{
    loader *load = user;
    size_t name_size = strlen(named->name) + 1;
    bplua_function *function = calloc(1, sizeof *function + name_size);
    if (function && (!load->chunk || named->prototype->source != load->source)) {
        load->source = named->prototype->source;
        load->chunk = add_chunk(load->vm, load->source);
    }
    if (!function || !load->chunk) {
        free(function);
        return false;
    }
    function->chunk = load->chunk;
    function->prototype = (Proto *)named->prototype;
    function->code =
        (code_range){named->prototype->code, named->prototype->code + named->prototype->code_size};
    function->position = named->position;
    memcpy(function->name, named->name, name_size);
    LINK(&load->chunk->functions, function);
    function->prototype->blockpipe.function = function;
    switch_function(load->vm, function);
    return true;
}

void bplua_chunk_loaded(bplua_vm *vm, const Proto *main_function)
{
    pthread_mutex_lock(&vm->lock);
    bplua_name_functions(bplua_view(main_function), add_function, &(loader){vm, NULL, NULL});
    pthread_mutex_unlock(&vm->lock);
}

/* Releasing may take the pump's turn, so it is done without the lock. */
void bplua_function_freed(bplua_vm *vm, Proto *prototype)
{
    bplua_function *function = prototype->blockpipe.function;
    bplua_chunk *chunk = function->chunk;
    pthread_mutex_lock(&vm->lock);
    UNLINK(function);
    if (!chunk->functions)
        UNLINK(chunk);
    pthread_mutex_unlock(&vm->lock);
    if (function->shadow)
        tdelete(function, &vm->counted_code, compare_ranges);
    bp_function_release(function->handle);
    free(function->shadow);
    free(function);
    if (chunk->functions)
        return;
    bp_module_release(chunk->module);
    bplua_source_fini(&chunk->source);
    free(chunk);
}
