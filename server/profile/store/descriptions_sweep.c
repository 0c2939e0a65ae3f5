/* Moves the descriptions that stay into a new catalog, and folds the others into one function. */
#include "server/profile/store/descriptions.h"

#include "base/hash.h"
#include "server/profile/function_key.h"

#define UNLOADED_NAME "[unloaded]"
#define MARK_BITS 23 /* after a million are forgotten, 1 in 20 new ones passes for one */
#define MARKS_PER_FUNCTION 2

typedef struct {
    description_table *table;
    catalog old;
    profile_indexes modules; /* these two give the new index for an old one, or PROFILE_NONE */
    profile_indexes functions;
} move;

static uint32_t move_module(move *self, uint32_t module)
{
    if (module != PROFILE_NONE && self->modules.items[module] == PROFILE_NONE)
        self->modules.items[module] =
            catalog_add_module(&self->table->known, &self->old.content->modules.items[module]);
    return module != PROFILE_NONE ? self->modules.items[module] : PROFILE_NONE;
}

/* Types keep their indexes. */
static void move_types_and_modules(move *self, const process_table *processes)
{
    for (size_t index = 0; index < self->old.content->types.count; index++) {
        profile_type type = self->old.content->types.items[index];
        type.module = move_module(self, type.module);
        catalog_add_type(&self->table->known, &type);
    }
    for (size_t index = 0; index < processes->processes.count; index++) {
        bp_map_entry *entry = NULL;
        for (size_t position = 0;
             (entry = bp_map_next(&processes->processes.items[index]->record_modules, &position));)
            entry->value = move_module(self, (uint32_t)entry->value);
    }
}

/* The catalog numbers instances and aliases, so they are added to it anew. */
static void move_function(move *self, uint32_t index, uint64_t serial)
{
    profile_function *old = &self->old.content->functions.items[index];
    profile_function moved = *old;
    *old = (profile_function){.instances = moved.instances, .aliases = moved.aliases};
    memset(&moved.instances, 0, sizeof moved.instances);
    memset(&moved.aliases, 0, sizeof moved.aliases);
    moved.module = move_module(self, moved.module);
    uint32_t place = self->functions.items[index] = descriptions_enter(self->table, &moved, serial);
    for (size_t item = 0; item < old->instances.count; item++)
        catalog_add_instance(&self->table->known, place, &old->instances.items[item]);
    for (size_t item = 0; item < old->aliases.count; item++)
        catalog_add_alias(&self->table->known, place,
                          (profile_alias){move_module(self, old->aliases.items[item].module),
                                          old->aliases.items[item].line});
}

static void move_sites(const move *self)
{
    description_table *table = self->table;
    bp_intern_fini(&table->sites);
    table->site_indexes.count = 0;
    for (uint32_t inlinee = 0; inlinee < table->known.content->functions.count; inlinee++) {
        profile_function *function = &table->known.content->functions.items[inlinee];
        for (uint32_t index = 0; index < function->sites.count; index++) {
            profile_site *site = &function->sites.items[index];
            site->caller = self->functions.items[site->caller];
            const uint32_t key[] = {inlinee, site->caller, site->offset};
            bp_intern_add(&table->sites, key, sizeof key, NULL);
            *bp_array_push(&table->site_indexes) = index;
        }
    }
}

/* Its kind is in its key, so no record can describe the same. */
static profile_function *unloaded_function(description_table *table)
{
    if (table->unloaded == PROFILE_NONE) {
        profile_module module = {.path = "", .name = UNLOADED_NAME};
        profile_function function = {.module = catalog_add_module(&table->known, &module),
                                     .name = bp_copy_string(NULL, UNLOADED_NAME),
                                     .kind = PROFILE_FUNCTION_FORGOTTEN,
                                     .code_size = 1};
        bp_array_push(&function.blocks);
        table->unloaded = descriptions_enter(table, &function, table->next_serial++);
    }
    return &table->known.content->functions.items[table->unloaded];
}

static uint64_t hash_of(description_table *table, const profile *owner,
                        const profile_function *function)
{
    const char *path = owner->modules.items[function->module].path;
    bp_buffer_clear(&table->key);
    bp_buffer_put(&table->key, path, strlen(path) + 1);
    function_key_put(&table->key, function, KEY_VERSION);
    return bp_hash_bytes(table->key.bytes, table->key.size);
}

static size_t mark_of(uint64_t hash, int number)
{
    return (size_t)(bp_hash_number(hash + (uint64_t)number * (hash >> 32 | 1)) >> (64 - MARK_BITS));
}

bool descriptions_may_have_forgotten(description_table *table, const profile_function *function)
{
    if (!table->forgotten_marks)
        return false;
    uint64_t hash = hash_of(table, table->known.content, function);
    for (int number = 0; number < MARKS_PER_FUNCTION; number++)
        if (!(table->forgotten_marks[mark_of(hash, number) / 8] >> mark_of(hash, number) % 8 & 1))
            return false;
    return true;
}

static void fold_function(description_table *table, const profile *owner,
                          const profile_function *function)
{
    if (!table->forgotten_marks)
        table->forgotten_marks = bp_allocate(NULL, ((size_t)1 << MARK_BITS) / 8);
    uint64_t hash = hash_of(table, owner, function);
    for (int number = 0; number < MARKS_PER_FUNCTION; number++)
        table->forgotten_marks[mark_of(hash, number) / 8] |= 1 << mark_of(hash, number) % 8;
    profile_function *sum = unloaded_function(table);
    sum->counts = function->counts > sum->counts ? function->counts : sum->counts;
    sum->covered |= function->covered;
    sum->calls += function->calls;
    for (size_t index = 0; index < function->blocks.count; index++)
        sum->blocks.items[0].count += function->blocks.items[index].count;
    table->forgotten_count++;
}

bool descriptions_fold_change(const description_table *table, profile_change *change, bool is_arm)
{
    *change = (profile_change){table->unloaded, change->kind, change->where > 0, change->count,
                               .site = PROFILE_NONE};
    return change->kind == PROFILE_COUNTER && !is_arm;
}

/* What forgotten functions did under a label is left out. */
static void move_labels(move *self)
{
    catalog *known = &self->table->known;
    known->labels = self->old.labels;
    known->content->labels = self->old.content->labels;
    memset(&self->old.labels, 0, sizeof self->old.labels);
    memset(&self->old.content->labels, 0, sizeof self->old.content->labels);
    for (size_t index = 0; index < known->content->labels.count; index++) {
        profile_label *label = &known->content->labels.items[index];
        size_t kept = 0;
        for (size_t item = 0; item < label->changes.count; item++) {
            profile_change change = label->changes.items[item];
            if ((change.function = self->functions.items[change.function]) != PROFILE_NONE)
                label->changes.items[kept++] = change;
        }
        label->changes.count = kept;
    }
}

/* A description that is gone is needed only to name its samples. */
static void move_described(const move *self, const process_table *processes)
{
    description_table *table = self->table;
    for (uint32_t index = 0; index < table->described.count; index++) {
        described_function *described = &table->described.items[index];
        if (described->function == PROFILE_NONE)
            continue;
        described->function = self->functions.items[described->function];
        if (!described->is_gone || (described->function != PROFILE_NONE && described->samples > 0))
            continue;
        bp_map *ids = &processes->processes.items[described->process]->record_functions;
        if (index_for_id(ids, described->id) == index)
            bp_map_remove(ids, described->id);
        described->function = PROFILE_NONE;
        *bp_array_push(&table->free_descriptions) = index;
        table->gone_count--;
    }
}

void descriptions_keep_only(description_table *table, const process_table *processes,
                            const bool *stays)
{
    move self = {table, .old = table->known};
    const profile *old = self.old.content;
    profile_indexes_reset(&self.modules, old->modules.count);
    profile_indexes_reset(&self.functions, old->functions.count);
    catalog_init(&table->known);
    bp_intern_fini(&table->functions);
    move_types_and_modules(&self, processes);
    table->serials.count = 0; /* each is read before it is overwritten */
    for (uint32_t index = 0; index < old->functions.count; index++)
        if (stays[index])
            move_function(&self, index, table->serials.items[index]);
    if (table->unloaded != PROFILE_NONE)
        table->unloaded = self.functions.items[table->unloaded];
    for (uint32_t index = 0; index < old->functions.count; index++)
        if (!stays[index])
            fold_function(table, old, &old->functions.items[index]);
    move_sites(&self);
    move_labels(&self);
    move_described(&self, processes);
    profile_destroy(catalog_finish(&self.old));
    bp_array_fini(&self.modules);
    bp_array_fini(&self.functions);
}
