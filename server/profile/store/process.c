#include "server/profile/store/process.h"

#include "server/profile/catalog.h"

static void destroy_process(traced_process *process)
{
    const bp_map_entry *object = NULL;
    for (size_t position = 0; (object = bp_map_next(&process->live_objects, &position));)
        bp_free(NULL, bp_map_entry_pointer(object));
    for (size_t position = 0; (object = bp_map_next(&process->held_payloads, &position));)
        bp_free(NULL, bp_map_entry_pointer(object));
    collections_fini(&process->collections);
    bp_map *maps[] = {
        &process->held_payloads, &process->threads,        &process->tasks,
        &process->task_tags,     &process->live_objects,   &process->modules,
        &process->mappings,      &process->types,          &process->chunks,
        &process->record_types,  &process->record_modules, &process->record_functions};
    for (size_t index = 0; index < BP_COUNT_OF(maps); index++)
        bp_map_fini(maps[index]);
    address_space_fini(&process->space);
    range_tree_fini(&process->counters);
    bp_free(NULL, process->command);
    bp_free(NULL, process->runtime);
    bp_free(NULL, process);
}

void process_table_fini(process_table *table)
{
    for (size_t index = 0; index < table->processes.count; index++)
        destroy_process(table->processes.items[index]);
    for (size_t index = 0; index < table->threads.count; index++)
        bp_free(NULL, table->threads.items[index].name);
    bp_array_fini(&table->processes);
    bp_map_fini(&table->latest_by_pid);
    bp_array_fini(&table->threads);
    bp_array_fini(&table->tasks);
    bp_intern_fini(&table->task_names);
}

traced_process *process_table_process(process_table *table, uint64_t pid, bool anew)
{
    traced_process *process = bp_map_find_pointer(&table->latest_by_pid, pid);
    if (process && !anew)
        return process;
    process = bp_allocate(NULL, sizeof *process);
    process->index = (uint32_t)table->processes.count;
    process->pid = pid;
    *bp_array_push(&table->processes) = process;
    bp_map_put_pointer(&table->latest_by_pid, pid, process);
    return process;
}

uint32_t process_table_thread(process_table *table, traced_process *process, uint64_t id)
{
    uint32_t index = index_for_id(&process->threads, id);
    if (index != PROFILE_NONE)
        return index;
    *bp_map_insert(&process->threads, id) = table->threads.count;
    *bp_array_push(&table->threads) = (traced_thread){id, process->pid, process, NULL, false};
    return (uint32_t)table->threads.count - 1;
}

uint32_t process_table_task(process_table *table, traced_process *process, uint64_t id)
{
    if (id == 0 || !table->numbers_tasks)
        return 0;
    uint64_t *task = bp_map_insert(&process->tasks, id);
    if (*task == 0) {
        *bp_array_push(&table->tasks) = (traced_task){.id = id, .name = PROFILE_NONE};
        *task = table->tasks.count;
    }
    return (uint32_t)*task;
}

void process_table_name_task(process_table *table, traced_process *process, uint64_t id,
                             const char *name)
{
    if (id == 0 || !table->numbers_tasks)
        return;
    char *text = catalog_text(name, strlen(name));
    uint32_t number = bp_intern_add(&table->task_names, text, strlen(text), NULL);
    bp_free(NULL, text);
    uint32_t task = process_table_task(table, process, id);
    uint32_t known = table->tasks.items[task - 1].name;
    if (known != PROFILE_NONE && known != number) {
        bp_map_remove(&process->tasks, id);
        task = process_table_task(table, process, id);
    }
    table->tasks.items[task - 1].name = number;
}

bool task_is_unnamed(const char *name)
{
    size_t prefix = strlen(UNNAMED_TASK);
    return strncmp(name, UNNAMED_TASK, prefix) == 0 &&
           name[prefix + strspn(name + prefix, "0123456789")] == '\0';
}

const char *process_table_task_name(const process_table *table, uint32_t task)
{
    uint32_t name = task > 0 ? table->tasks.items[task - 1].name : PROFILE_NONE;
    return name == PROFILE_NONE ? NULL : bp_intern_key(&table->task_names, name, NULL);
}
