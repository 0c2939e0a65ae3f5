#include "server/profile/catalog.h"

#include "base/text.h"

/* Gives an array that was copied by assignment items of its own. */
#define UNSHARE(array)                                                                             \
    ((array)->capacity = (array)->count,                                                           \
     (array)->items = (array)->count > 0                                                           \
                          ? bp_copy(NULL, (array)->items, (array)->count * sizeof *(array)->items) \
                          : NULL)

void catalog_init(catalog *self)
{
    *self = (catalog){.content = profile_create()};
}

profile *catalog_finish(catalog *self)
{
    bp_intern_fini(&self->modules);
    bp_intern_fini(&self->types);
    bp_intern_fini(&self->details);
    bp_intern_fini(&self->labels);
    bp_buffer_fini(&self->key);
    return self->content;
}

char *catalog_text(const void *bytes, size_t size)
{
    if (size <= CATALOG_MAX_TEXT_BYTES && bp_utf8_is_plain(bytes, size)) {
        char *copy = bp_reallocate(NULL, NULL, 1, size + 1);
        copy[size] = 0;
        return size > 0 ? memcpy(copy, bytes, size) : copy;
    }
    bp_buffer text = {0};
    bp_utf8_put_repaired(&text, bytes,
                         size > CATALOG_MAX_TEXT_BYTES ? CATALOG_MAX_TEXT_BYTES : size);
    if (size > CATALOG_MAX_TEXT_BYTES)
        bp_buffer_put_text(&text, "…");
    char *exact = bp_copy_string(NULL, bp_buffer_text(&text));
    bp_buffer_fini(&text);
    return exact;
}

static bool enter_key(catalog *self, bp_intern *table, uint32_t *number)
{
    bool added = false;
    *number = bp_intern_add(table, self->key.bytes, self->key.size, &added);
    bp_buffer_clear(&self->key);
    return added;
}

static void put_indexes(bp_buffer *key, const profile_indexes *indexes)
{
    for (size_t index = 0; index < indexes->count; index++)
        bp_buffer_put_u32(key, indexes->items[index]);
}

uint32_t catalog_add_module(catalog *self, const profile_module *module)
{
    bp_buffer_put_u64(&self->key, module->source_hash);
    bp_buffer_put(&self->key, module->debug_id, sizeof module->debug_id);
    bp_buffer_put(&self->key, module->path, strlen(module->path) + 1);
    bp_buffer_put_text(&self->key, module->name);
    uint32_t index = 0;
    if (enter_key(self, &self->modules, &index)) {
        profile_module *added = bp_array_push(&self->content->modules);
        *added = *module;
        added->path = bp_copy_string(NULL, module->path);
        added->name = bp_copy_string(NULL, module->name);
    }
    return index;
}

uint32_t catalog_add_type(catalog *self, const profile_type *type)
{
    bp_buffer_put_u32(&self->key, type->module);
    bp_buffer_put_u32(&self->key, type->token);
    bp_buffer_put_u8(&self->key, type->element_type);
    bp_buffer_put(&self->key, type->name, strlen(type->name) + 1);
    put_indexes(&self->key, &type->arguments);
    uint32_t index = 0;
    if (enter_key(self, &self->types, &index)) {
        profile_type *added = bp_array_push(&self->content->types);
        *added = *type;
        added->name = bp_copy_string(NULL, type->name);
        UNSHARE(&added->arguments);
    }
    return index;
}

void catalog_add_instance(catalog *self, uint32_t function, const profile_instance *instance)
{
    bp_buffer_put_u8(&self->key, 'i');
    bp_buffer_put_u32(&self->key, function);
    bp_buffer_put_u32(&self->key, instance->owner);
    put_indexes(&self->key, &instance->method_arguments);
    uint32_t number = 0;
    if (enter_key(self, &self->details, &number)) {
        profile_instance *added =
            bp_array_push(&self->content->functions.items[function].instances);
        *added = *instance;
        UNSHARE(&added->method_arguments);
    }
}

void catalog_add_alias(catalog *self, uint32_t function, profile_alias alias)
{
    bp_buffer_put_u8(&self->key, 'a');
    bp_buffer_put_u32(&self->key, function);
    bp_buffer_put(&self->key, &alias, sizeof alias);
    uint32_t number = 0;
    if (enter_key(self, &self->details, &number))
        *bp_array_push(&self->content->functions.items[function].aliases) = alias;
}

profile_label *catalog_label(catalog *self, const char *name)
{
    bp_buffer_put_text(&self->key, name);
    uint32_t index = 0;
    if (enter_key(self, &self->labels, &index))
        bp_array_push(&self->content->labels)->name = catalog_text(name, strlen(name));
    return &self->content->labels.items[index];
}

static void unshare_function(profile_function *function)
{
    function->name = bp_copy_string(NULL, function->name);
    if (function->source_path)
        function->source_path = bp_copy_string(NULL, function->source_path);
    UNSHARE(&function->blocks);
    UNSHARE(&function->lines);
    UNSHARE(&function->early_exits);
    UNSHARE(&function->late_entries);
    UNSHARE(&function->unfinished);
    UNSHARE(&function->flow);
    UNSHARE(&function->arm_counts);
    UNSHARE(&function->edges);
    UNSHARE(&function->aliases);
    UNSHARE(&function->instances);
    for (size_t index = 0; index < function->instances.count; index++)
        UNSHARE(&function->instances.items[index].method_arguments);
    UNSHARE(&function->sites);
    for (size_t index = 0; index < function->sites.count; index++)
        UNSHARE(&function->sites.items[index].block_counts);
}

static void copy_all_but_functions(catalog *self, const profile *original)
{
    for (size_t index = 0; index < original->modules.count; index++)
        catalog_add_module(self, &original->modules.items[index]);
    for (size_t index = 0; index < original->types.count; index++)
        catalog_add_type(self, &original->types.items[index]);
    for (size_t index = 0; index < original->labels.count; index++) {
        profile_label *label = bp_array_push(&self->content->labels);
        *label = original->labels.items[index];
        label->name = bp_copy_string(NULL, label->name);
        UNSHARE(&label->changes);
    }
}

void catalog_copy(catalog *self, const profile *original)
{
    copy_all_but_functions(self, original);
    self->content->functions = original->functions;
    UNSHARE(&self->content->functions);
    for (size_t index = 0; index < original->functions.count; index++)
        unshare_function(&self->content->functions.items[index]);
}

void catalog_take(catalog *self, profile *original)
{
    copy_all_but_functions(self, original);
    self->content->functions = original->functions;
    memset(&original->functions, 0, sizeof original->functions);
}

static int by_block_offset(const void *left, const void *right)
{
    return BP_COMPARE(((const profile_block *)left)->offset,
                      ((const profile_block *)right)->offset);
}

static int by_exit_offset(const void *left, const void *right)
{
    return BP_COMPARE(((const profile_early_exit *)left)->offset,
                      ((const profile_early_exit *)right)->offset);
}

static int by_edge_offsets(const void *left, const void *right)
{
    const profile_edge *first = left;
    const profile_edge *second = right;
    return first->from_offset != second->from_offset
               ? BP_COMPARE(first->from_offset, second->from_offset)
               : BP_COMPARE(first->to_offset, second->to_offset);
}

/* For arrays whose items have a `count`. */
#define SETTLE(array, compare)                                                                     \
    do {                                                                                           \
        bp_array_sort(array, compare);                                                             \
        size_t kept = 0;                                                                           \
        for (size_t index = 0; index < (array)->count; index++)                                    \
            if (kept > 0 && compare(&(array)->items[kept - 1], &(array)->items[index]) == 0)       \
                (array)->items[kept - 1].count += (array)->items[index].count;                     \
            else                                                                                   \
                (array)->items[kept++] = (array)->items[index];                                    \
        (array)->count = kept;                                                                     \
    } while (0)

/* Settling when it is full keeps an array within twice what is distinct in it. */
#define PUSH_SETTLING(array, compare, item)                                                        \
    do {                                                                                           \
        if ((array)->count == (array)->capacity) {                                                 \
            SETTLE(array, compare);                                                                \
            (void)bp_array_reserve(array, 2 * (array)->count);                                     \
        }                                                                                          \
        *bp_array_push(array) = (item);                                                            \
    } while (0)

static void add_to_counter(profile_function *function, const profile_change *change)
{
    *profile_function_counter(function, change->where) += change->count;
    if (change->site == PROFILE_NONE || change->where > function->blocks.count)
        return;
    profile_site *site = &function->sites.items[change->site];
    *(change->where == 0 ? &site->calls : &site->block_counts.items[change->where - 1]) +=
        change->count;
}

static void add_to_edge(profile_function *function, profile_edge edge)
{
    PUSH_SETTLING(&function->edges, by_edge_offsets, edge);
}

static void add_to_place(profile_places *places, profile_early_exit place)
{
    PUSH_SETTLING(places, by_exit_offset, place);
}

void catalog_add_change(profile_function *function, const profile_change *change)
{
    if (change->kind == PROFILE_COUNTER)
        add_to_counter(function, change);
    else if (change->kind == PROFILE_EDGE)
        add_to_edge(function, (profile_edge){change->where, change->to_offset, change->count});
    else
        add_to_place(profile_function_places(function, change->kind),
                     (profile_early_exit){change->where, change->count});
}

static int by_thing_counted(const void *left, const void *right)
{
    const profile_change *first = left, *second = right;
    int order = BP_COMPARE(first->function, second->function);
    order = order ? order : BP_COMPARE(first->kind, second->kind);
    order = order ? order : BP_COMPARE(first->where, second->where);
    return order ? order : BP_COMPARE(first->site, second->site);
}

void catalog_add_to_label(profile_label *label, const profile_change *change)
{
    PUSH_SETTLING(&label->changes, by_thing_counted, *change);
}

static void clear_function_counts(profile_function *function)
{
    for (size_t number = 0; number <= function->blocks.count + function->arm_counts.count; number++)
        *profile_function_counter(function, number) = 0;
    function->early_exits.count = function->late_entries.count = function->unfinished.count = 0;
    function->edges.count = 0;
    for (size_t index = 0; index < function->sites.count; index++) {
        profile_site *site = &function->sites.items[index];
        site->calls = 0;
        for (size_t block = 0; block < site->block_counts.count; block++)
            site->block_counts.items[block] = 0;
    }
}

void catalog_clear_counts(profile *content)
{
    for (size_t index = 0; index < content->functions.count; index++)
        clear_function_counts(&content->functions.items[index]);
    for (size_t index = 0; index < content->labels.count; index++)
        content->labels.items[index].changes.count = 0;
}

void catalog_settle_counts(profile_function *function)
{
    SETTLE(&function->blocks, by_block_offset);
    SETTLE(&function->early_exits, by_exit_offset);
    SETTLE(&function->late_entries, by_exit_offset);
    SETTLE(&function->unfinished, by_exit_offset);
    SETTLE(&function->edges, by_edge_offsets);
}
