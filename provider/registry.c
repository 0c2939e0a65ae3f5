#include "provider/registry.h"

#include "base/hash.h"
#include "base/text.h"
#include "schema/event_writer.h"

enum {
    SMALL_PAGE_COUNTERS = 512,
    LARGE_PAGE_COUNTERS = 8192,
    SMALL_PAGES = 64,
    CACHE_LINE_COUNTERS = 8,
    SMALL_MAP_ENTRIES = 4096,
    FIRST_ADDRESS = 0x10000
};

void bp_registry_init(bp_registry *registry, const bp_allocator *allocator)
{
    *registry = (bp_registry){.allocator = allocator,
                              .modules.allocator = allocator,
                              .functions.allocator = allocator,
                              .pages.allocator = allocator,
                              .next_address = FIRST_ADDRESS};
    bp_list_init(&registry->released);
}

void bp_registry_fini(bp_registry *registry)
{
    while (bp_registry_free_oldest(registry, registry->epoch))
        continue;
    bp_map_fini(&registry->modules);
    bp_map_fini(&registry->functions);
    bp_array_fini(&registry->pages);
}

static void shrink(bp_map *map)
{
    if (map->capacity <= SMALL_MAP_ENTRIES || map->count >= map->capacity / 16)
        return;
    bp_map smaller = {.allocator = map->allocator};
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(map, &position));) {
        if (!bp_map_put_pointer(&smaller, entry->key, bp_map_entry_pointer(entry))) {
            bp_map_fini(&smaller);
            return;
        }
    }
    bp_map_fini(map);
    *map = smaller;
}

void bp_registry_shrink(bp_registry *registry)
{
    shrink(&registry->modules);
    shrink(&registry->functions);
}

char *bp_copy_label(const bp_allocator *allocator, const char *text, size_t most_bytes)
{
    size_t size = strnlen(text, most_bytes);
    if (text[size] == 0 && bp_utf8_is_valid(text, size))
        return bp_copy_string(allocator, text);
    bp_buffer label = {.allocator = allocator};
    bp_utf8_put_repaired(&label, text, size);
    return bp_buffer_take_text(&label);
}

static uint64_t key_of(const char *text, const uint64_t *numbers, size_t size)
{
    return bp_hash_bytes(text, strlen(text)) ^ bp_hash_bytes(numbers, size);
}

/* Makes `next` the first of those with this key. The key is present, so nothing is allocated. */
static void replace_first(bp_map *map, uint64_t key, void *next)
{
    if (next)
        bp_map_put_pointer(map, key, next);
    else
        bp_map_remove(map, key);
}

/* ---- Modules ---- */

static void free_module(const bp_registry *registry, bp_module *module)
{
    bp_free(registry->allocator, module->path);
    bp_free(registry->allocator, module->name);
    bp_free(registry->allocator, module->debug_id);
    bp_free(registry->allocator, module);
}

static bp_module *make_module(const bp_registry *registry, const bp_module_info *info)
{
    bp_module *module = bp_allocate(registry->allocator, sizeof *module);
    if (!module)
        return NULL;
    const char *slash = strrchr(info->path, '/');
    const char *last_part = slash && slash[1] ? slash + 1 : info->path;
    module->source_hash = info->source_hash;
    module->path = bp_copy_label(registry->allocator, info->path, BP_MAX_PATH_BYTES);
    module->name =
        bp_copy_label(registry->allocator, info->name ? info->name : last_part, BP_MAX_NAME_BYTES);
    if (info->debug_id)
        module->debug_id = bp_copy(registry->allocator, info->debug_id, BP_DEBUG_ID_BYTES);
    if (module->path && module->name && !info->debug_id == !module->debug_id)
        return module;
    free_module(registry, module);
    return NULL;
}

bp_module *bp_registry_add_module(bp_registry *registry, bp_provider *provider, void *owner,
                                  bp_link *modules, const bp_module_info *info)
{
    bp_module *module = make_module(registry, info);
    if (!module)
        return NULL;
    uint64_t numbers[] = {(uintptr_t)owner, info->source_hash};
    module->key = key_of(info->path, numbers, sizeof numbers);
    module->same_key = bp_map_find_pointer(&registry->modules, module->key);
    bp_module *known = module->same_key;
    while (known && (known->owner != owner || known->source_hash != module->source_hash ||
                     strcmp(known->path, module->path) != 0))
        known = known->same_key;
    if (known || !bp_map_put_pointer(&registry->modules, module->key, module)) {
        free_module(registry, module);
        if (known)
            known->registrations++;
        return known;
    }
    module->provider = provider;
    module->owner = owner;
    module->id = ++registry->last_module_id;
    module->registrations = 1;
    bp_list_init(&module->functions);
    bp_list_append(modules, &module->link);
    return module;
}

static void unlist_module(bp_registry *registry, bp_module *module)
{
    bp_module *before = bp_map_find_pointer(&registry->modules, module->key);
    if (before == module) {
        replace_first(&registry->modules, module->key, module->same_key);
    } else {
        while (before->same_key != module)
            before = before->same_key;
        before->same_key = module->same_key;
    }
    bp_list_remove(&module->link);
    module->owner = NULL;
}

static void free_module_if_unused(bp_registry *registry, bp_module *module)
{
    if (module->registrations > 0 || module->function_count > 0)
        return;
    if (module->owner)
        unlist_module(registry, module);
    registry->forget_module(module);
    free_module(registry, module);
}

void bp_registry_release_module(bp_registry *registry, bp_module *module)
{
    module->registrations--;
    free_module_if_unused(registry, module);
}

/* ---- Pages ---- */

size_t bp_registry_find_page(const bp_registry *registry, uint64_t id)
{
    size_t low = 0;
    for (size_t high = registry->pages.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (registry->pages.items[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bp_page *add_page(bp_registry *registry, uint32_t least_capacity)
{
    /* Small pages are freed sooner when code comes and goes; large ones are scanned faster. */
    uint32_t capacity =
        registry->pages.count < SMALL_PAGES ? SMALL_PAGE_COUNTERS : LARGE_PAGE_COUNTERS;
    capacity = least_capacity > capacity ? least_capacity : capacity;
    bp_page *page = bp_allocate(registry->allocator, sizeof *page + capacity * sizeof(uint64_t));
    if (!page)
        return NULL;
    page->functions.allocator = registry->allocator;
    if (!bp_array_reserve(&registry->pages, registry->pages.count + 1) ||
        !bp_array_reserve(&page->functions, 1)) {
        bp_free(registry->allocator, page);
        return NULL;
    }
    page->id = ++registry->last_page_id;
    page->capacity = capacity;
    registry->pages.items[registry->pages.count++] = page;
    return page;
}

static bool give_counters(bp_registry *registry, bp_function *function)
{
    uint32_t count = 1 + function->block_count + function->arm_count;
    /* VMs run on threads of their own, so their counters must not share a cache line. */
    uint32_t gap = function->module->owner == registry->last_owner ? 0 : CACHE_LINE_COUNTERS;
    bp_page *page = registry->pages.count ? registry->pages.items[registry->pages.count - 1] : NULL;
    if (!page || page->capacity - page->used < gap + count) {
        page = add_page(registry, count);
        gap = 0;
    }
    if (!page || !bp_array_reserve(&page->functions, page->functions.count + 1))
        return false;
    registry->last_owner = function->module->owner;
    function->page = page;
    function->slot = page->used + gap;
    function->index = (uint32_t)page->functions.count;
    page->functions.items[page->functions.count++] = function;
    page->function_count++;
    page->used = function->slot + count;
    return true;
}

static void take_counters(bp_registry *registry, const bp_function *function)
{
    bp_page *page = function->page;
    page->functions.items[function->index] = NULL;
    if (--page->function_count > 0)
        return;
    registry->forget_page(function->module->provider, page);
    size_t index = bp_registry_find_page(registry, page->id);
    memmove(&registry->pages.items[index], &registry->pages.items[index + 1],
            (--registry->pages.count - index) * sizeof(bp_page *));
    bp_array_fini(&page->functions);
    bp_free(registry->allocator, page);
}

/* ---- Functions ---- */

static size_t size_with_tables(size_t block_count, size_t line_count, size_t edge_count)
{
    return sizeof(bp_function) + (block_count + line_count) * 2 * sizeof(uint32_t) +
           edge_count * sizeof(bp_edge);
}

static size_t size_of(const bp_function *function)
{
    return size_with_tables(function->block_count, function->line_count, function->edge_count);
}

static size_t retained_bytes(const bp_function *function)
{
    size_t bytes = size_of(function) +
                   (1 + function->block_count + function->arm_count) * sizeof(uint64_t) +
                   strlen(function->name);
    return bytes + sizeof(bp_module); /* a chunk that is loaded and dropped brings its own */
}

static void free_function(const bp_registry *registry, bp_function *function)
{
    bp_free(registry->allocator, function->name);
    bp_free(registry->allocator, function->source_path);
    bp_free(registry->allocator, function);
}

static bool is_same_function(const bp_function *left, const bp_function *right)
{
    return left->module == right->module && left->line == right->line &&
           left->position == right->position && left->code_hash == right->code_hash &&
           left->token == right->token && left->block_count == right->block_count &&
           left->arm_count == right->arm_count && left->inlined_into == right->inlined_into &&
           left->inlined_at == right->inlined_at && strcmp(left->name, right->name) == 0;
}

static void unlist_function(bp_registry *registry, const bp_function *function)
{
    bp_function *before = bp_map_find_pointer(&registry->functions, function->key);
    if (before == function) {
        replace_first(&registry->functions, function->key, function->same_key);
        return;
    }
    while (before->same_key != function)
        before = before->same_key;
    before->same_key = function->same_key;
}

static void activate(bp_function *function)
{
    bp_list_append(&function->module->functions, &function->link);
    function->registrations = 1;
    function->page->revision++;
    if (function->inlined_into)
        function->inlined_into->registrations++;
}

/* One that was released but not yet freed comes back, so that a chunk that is loaded over and over
 * is not described each time. */
static bp_function *register_again(bp_registry *registry, bp_function *function)
{
    if (function->registrations++ == 0) {
        registry->released_bytes -= retained_bytes(function);
        bp_list_remove(&function->link);
        activate(function);
    }
    return function;
}

/* Takes `function`, and gives it or the one that it is the same as. */
static bp_function *enter(bp_registry *registry, bp_function *function, const char *name,
                          const char *source_path)
{
    function->name = bp_copy_label(registry->allocator, name, BP_MAX_NAME_BYTES);
    function->source_path =
        source_path ? bp_copy_label(registry->allocator, source_path, BP_MAX_PATH_BYTES) : NULL;
    if (!function->name || (source_path && !function->source_path)) {
        free_function(registry, function);
        return NULL;
    }
    uint64_t numbers[] = {function->module->id, function->line,
                          function->position,   function->code_hash,
                          function->inlined_at, (uintptr_t)function->inlined_into};
    function->key = key_of(name, numbers, sizeof numbers);
    function->same_key = bp_map_find_pointer(&registry->functions, function->key);
    bp_function *known = function->same_key;
    while (known && !is_same_function(known, function))
        known = known->same_key;
    if (known || !bp_map_put_pointer(&registry->functions, function->key, function)) {
        free_function(registry, function);
        return known ? register_again(registry, known) : NULL;
    }
    if (!give_counters(registry, function)) {
        unlist_function(registry, function);
        free_function(registry, function);
        return NULL;
    }
    function->id = ++registry->last_function_id;
    function->address = registry->next_address;
    registry->next_address += function->code_size;
    function->module->function_count++;
    activate(function);
    return function;
}

bp_function *bp_registry_add_function(bp_registry *registry, bp_module *module,
                                      const bp_function_info *info)
{
    bp_function *function =
        bp_reallocate(registry->allocator, NULL, 1,
                      size_with_tables(info->block_count, info->line_count, info->edge_count));
    if (!function)
        return NULL;
    *function = (bp_function){.module = module,
                              .code_hash = info->code_hash,
                              .line = info->line,
                              .position = info->position,
                              .code_size = info->code_size ? info->code_size : 1,
                              .flags = info->flags,
                              .token = info->token,
                              .block_count = (uint32_t)info->block_count,
                              .line_count = (uint32_t)info->line_count,
                              .edge_count = (uint32_t)info->edge_count};
    for (size_t index = 0; index < info->block_count; index++) {
        function->tables[index] = info->blocks[index].offset;
        function->tables[info->block_count + index] = info->blocks[index].kind;
    }
    uint32_t *lines = function->tables + 2 * info->block_count;
    for (size_t index = 0; index < info->line_count; index++) {
        lines[index] = info->lines[index].offset;
        lines[info->line_count + index] = info->lines[index].line;
    }
    bp_edge *edges = (bp_edge *)(lines + 2 * info->line_count);
    for (size_t index = 0; index < info->edge_count; index++) {
        edges[index] = info->edges[index];
        function->arm_count += edges[index].kind >= BP_EDGE_ARM_PROBED;
    }
    return enter(registry, function, info->name, info->source_path);
}

bp_function *bp_registry_add_copy(bp_registry *registry, const bp_function *inlinee,
                                  bp_function *caller, uint32_t offset)
{
    bp_function *copy = bp_copy(registry->allocator, inlinee, size_of(inlinee));
    if (!copy)
        return NULL;
    copy->inlined_into = caller;
    copy->inlined_at = offset;
    copy->open_calls = 0;
    copy->is_release_put_off = false;
    return enter(registry, copy, inlinee->name, inlinee->source_path);
}

/* A copy keeps its caller registered, so it is always freed before it. */
void bp_registry_release_function(bp_registry *registry, bp_function *function)
{
    for (; function && function->registrations > 0 && --function->registrations == 0;
         function = function->inlined_into) {
        function->released_epoch = ++registry->epoch;
        registry->released_bytes += retained_bytes(function);
        bp_list_remove(&function->link);
        bp_list_append(&registry->released, &function->link);
    }
}

void bp_registry_drop_module(bp_registry *registry, bp_module *module)
{
    for (bp_function *function; (function = bp_list_first(&module->functions));) {
        function->registrations = 1;
        bp_registry_release_function(registry, function);
    }
    unlist_module(registry, module);
    module->registrations = 0;
    free_module_if_unused(registry, module);
}

bool bp_registry_free_oldest(bp_registry *registry, uint64_t epoch)
{
    bp_function *function = bp_list_first(&registry->released);
    if (!function || function->released_epoch > epoch)
        return false;
    bp_module *module = function->module;
    bp_list_take(&registry->released);
    registry->released_bytes -= retained_bytes(function);
    registry->forget_function(function);
    unlist_function(registry, function);
    take_counters(registry, function);
    free_function(registry, function);
    module->function_count--;
    free_module_if_unused(registry, module);
    return true;
}
