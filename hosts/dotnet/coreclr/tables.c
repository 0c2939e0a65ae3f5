#include "hosts/dotnet/coreclr/tables.h"

#include <pthread.h>

#include "base/map.h"

/* Room between two threads' counters, so that they share no cache line. */
#define SPARE_COUNTERS 8

typedef struct {
    counted_assembly assembly;
    table_kind kind;
    size_t probe_count;
    BP_ARRAY(uint64_t *) tables;
    uint8_t *flags; /* for TABLE_OF_FLAGS, whose one table says how often each was found set */
} assembly_tables;

/* One thread's tables, by the hash of their assembly. */
typedef struct thread_tables {
    bp_map tables;
    struct thread_tables *next_unused;
} thread_tables;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t of_thread;
static bp_map assemblies; /* by hash; fixed once the program runs */
static thread_tables *unused;

static void leave_to_next_thread(void *ended)
{
    thread_tables *tables = ended;
    pthread_mutex_lock(&lock);
    tables->next_unused = unused;
    unused = tables;
    pthread_mutex_unlock(&lock);
}

void tables_add(const probe_map *map, const counted_assembly *assembly, table_kind kind)
{
    if (assemblies.count == 0)
        pthread_key_create(&of_thread, leave_to_next_thread);
    assembly_tables added = {.assembly = *assembly, .kind = kind, .probe_count = map->probe_count};
    if (kind == TABLE_OF_FLAGS)
        added.flags = bp_allocate(NULL, map->probe_count);
    if (kind != TABLE_FOR_EACH_THREAD)
        *bp_array_push(&added.tables) = bp_allocate(NULL, map->probe_count * sizeof(uint64_t));
    bp_map_put_pointer(&assemblies, map->original_hash, bp_copy(NULL, &added, sizeof added));
}

static thread_tables *own_tables(void)
{
    thread_tables *own = pthread_getspecific(of_thread);
    if (!own) {
        own = unused ? unused : bp_allocate(NULL, sizeof *own);
        unused = own->next_unused;
        pthread_setspecific(of_thread, own);
    }
    return own;
}

void *tables_of_thread(uint64_t original_hash)
{
    assembly_tables *assembly = bp_map_find_pointer(&assemblies, original_hash);
    if (!assembly)
        return NULL;
    if (assembly->kind != TABLE_FOR_EACH_THREAD)
        return assembly->flags ? (void *)assembly->flags : assembly->tables.items[0];
    pthread_mutex_lock(&lock);
    thread_tables *own = own_tables();
    uint64_t *table = bp_map_find_pointer(&own->tables, original_hash);
    if (!table) {
        table = bp_allocate(NULL, (assembly->probe_count + SPARE_COUNTERS) * sizeof *table);
        bp_map_put_pointer(&own->tables, original_hash, table);
        *bp_array_push(&assembly->tables) = table;
    }
    pthread_mutex_unlock(&lock);
    return table;
}

static void take_flags(const assembly_tables *assembly)
{
    uint64_t *table = assembly->tables.items[0];
    bool has_news = false;
    for (size_t probe = 0; probe < assembly->probe_count; probe++) {
        if (__atomic_load_n(&assembly->flags[probe], __ATOMIC_RELAXED)) {
            __atomic_store_n(&assembly->flags[probe], 0, __ATOMIC_RELAXED);
            table[probe]++;
            has_news = true;
        }
    }
    if (has_news)
        counted_assembly_refresh(&assembly->assembly, table);
}

static void add_tables_up(const assembly_tables *assembly)
{
    uint64_t *sums = bp_allocate(NULL, (assembly->probe_count + 1) * sizeof *sums);
    pthread_mutex_lock(&lock);
    size_t table_count = assembly->tables.count;
    for (size_t i = 0; i < table_count; i++) {
        const uint64_t *table = assembly->tables.items[i];
        for (size_t probe = 0; probe < assembly->probe_count; probe++)
            sums[probe] += __atomic_load_n(&table[probe], __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&lock);
    if (table_count > 0)
        counted_assembly_refresh(&assembly->assembly, sums);
    bp_free(NULL, sums);
}

void tables_refresh(void)
{
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&assemblies, &position));) {
        const assembly_tables *assembly = bp_map_entry_pointer(entry);
        if (assembly->flags)
            take_flags(assembly);
        else
            add_tables_up(assembly);
    }
}
