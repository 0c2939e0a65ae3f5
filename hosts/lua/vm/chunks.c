#include "vm/chunks.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "lgc.h"

#include "common/names.h"
#include "common/schema.h"
#include "common/source.h"
#include "vm/codes.h"
#include "vm/cover.h"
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
    bplua_shadow_mode mode;
    bool was_counted;
    bool has_fired; /* a probe has switched itself off */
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
    return (bplua_place){function->handle, (uint32_t)(instruction - function->code.first),
                         function->mode.counts == BP_COUNTS_BLOCKS, function->was_counted};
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

bool bplua_counts_blocks(const Proto *prototype)
{
    const bplua_function *function = prototype->blockpipe.function;
    return function && function->mode.counts == BP_COUNTS_BLOCKS;
}

/* The probe for calls also counts the first block, so covering beside it counts them all. */
static bplua_shadow_mode wanted_mode(bplua_vm *vm, bplua_function *function)
{
    /* The probe for calls is also where they are reported from. */
    bp_counts least = vm->probes.shadow_stack ? BP_COUNTS_CALLS : BP_COUNTS_NONE;
    if (!bplua_needs_shadows(&vm->probes) || !register_function(vm, function))
        return (bplua_shadow_mode){BP_COUNTS_NONE, false};
    bp_counts counts = bp_function_counts(function->handle);
    counts = counts > least ? counts : least;
    bool is_covered = vm->probes.covering && bp_function_is_covered(function->handle);
    return (bplua_shadow_mode){is_covered && counts == BP_COUNTS_CALLS ? BP_COUNTS_BLOCKS : counts,
                               is_covered};
}

static bool write_shadow(bplua_function *function, bplua_shadow_mode mode)
{
    bool is_written = bplua_shadow_write(&function->shadow, bplua_view(function->prototype), mode);
    if (!is_written)
        bp_function_mark_approximate(function->handle);
    function->has_fired &= !is_written;
    return is_written;
}

static bool switch_function(bplua_vm *vm, bplua_function *function)
{
    Proto *prototype = function->prototype;
    bplua_shadow_mode mode = wanted_mode(vm, function);
    function->was_counted = function->mode.counts == BP_COUNTS_BLOCKS;
    bool has_shadow = mode.counts != BP_COUNTS_NONE || mode.is_covered;
    bool is_same =
        mode.counts == function->mode.counts && mode.is_covered == function->mode.is_covered;
    if ((is_same && !(mode.is_covered && function->has_fired)) ||
        (has_shadow && !write_shadow(function, mode)))
        return false;
    if (mode.counts == BP_COUNTS_BLOCKS || mode.is_covered)
        tsearch(function, &vm->counted_code, compare_ranges);
    function->mode = mode;
    prototype->blockpipe.counters = bp_function_counters(function->handle);
    prototype->blockpipe.shadow_distance =
        has_shadow ? (uintptr_t)function->shadow - (uintptr_t)prototype->code : 0;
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

void bplua_cover_again(void *user)
{
    bplua_vm *vm = user;
    for (bplua_chunk *chunk = vm->chunks; chunk; chunk = chunk->next) {
        for (bplua_function *function = chunk->functions; function; function = function->next) {
            if (function->has_fired && function->mode.is_covered &&
                !isdead(G(vm->main_thread), function->prototype))
                write_shadow(function, function->mode);
        }
    }
}

uint8_t bplua_cover_line(const Proto *prototype, const Instruction *pc)
{
    bplua_function *function = prototype->blockpipe.function;
    uint32_t offset = (uint32_t)(pc - prototype->code);
    int saved_errno = errno;
    function->has_fired = true;
    bplua_shadow_fire_line(function->shadow, bplua_view(prototype), function->handle, offset);
    errno = saved_errno;
    return (uint8_t)function->shadow[offset];
}

void bplua_cover_arm(const Proto *prototype, const Instruction *branch, bool is_onward)
{
    bplua_function *function = prototype->blockpipe.function;
    function->has_fired = true;
    bp_count(&prototype->blockpipe.counters[bplua_shadow_fire_arm(
        function->shadow, bplua_view(prototype), function->mode,
        (uint32_t)(branch - prototype->code), is_onward)]);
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
    if (function->shadow)
        tdelete(function, &vm->counted_code, compare_ranges);
    pthread_mutex_unlock(&vm->lock);
    bp_function_release(function->handle);
    free(function->shadow);
    free(function);
    if (chunk->functions)
        return;
    bp_module_release(chunk->module);
    bplua_source_fini(&chunk->source);
    free(chunk);
}
