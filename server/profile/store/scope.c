#include "server/profile/store/scope.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "schema/nettrace_writer.h"

static bool is_number(const char *pattern, uint64_t number)
{
    uint64_t wanted = 0;
    return units_parse_count(pattern, &wanted) && wanted == number;
}

/* `name` may be NULL. */
static bool selects(const char *pattern, uint64_t id, const char *name)
{
    return !pattern || is_number(pattern, id) || (name && bp_glob_matches(pattern, name));
}

/* In a merged trace a thread has a pid that is not its process's. */
static bool selects_process_of(const query_scope *scope, const profile_selection *selection,
                               const traced_thread *thread)
{
    return scope->processes.items[thread->process->index] ||
           is_number(selection->process, thread->pid);
}

static void add_thread(query_scope *scope, const profile_selection *selection,
                       const traced_thread *thread, profile *result)
{
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "Thread %" PRIu64, thread->id);
    bool is_no_thread = thread->id == BP_WRITER_OWN_THREAD && !thread->is_sampled;
    const char *name = thread->name ? thread->name : is_no_thread ? "the whole process" : unnamed;
    bool selected = selects_process_of(scope, selection, thread) &&
                    selects(selection->thread, thread->id, name);
    *bp_array_push(&scope->threads) = selected ? (uint32_t)result->threads.count : PROFILE_NONE;
    if (selected)
        *bp_array_push(&result->threads) =
            (profile_thread){thread->id, thread->pid, bp_copy_string(NULL, name),
                             !thread->is_sampled && !(thread->process->is_ours && thread->name)};
}

static bool selects_task(const profile_selection *selection, const process_table *table,
                         uint32_t task)
{
    const char *name = process_table_task_name(table, task);
    return selects(selection->task, table->tasks.items[task - 1].id,
                   name ? name : UNNAMED_TASK "*");
}

void scope_init(query_scope *scope, const process_table *table, const profile_selection *selection,
                profile *result)
{
    *scope = (query_scope){.from_ns = selection->from_ns,
                           .until_ns = selection->until_ns ? selection->until_ns : UINT64_MAX,
                           .needs_history =
                               selection->from_ns || selection->until_ns || selection->task};
    if (selection->process && !units_parse_count(selection->process, &scope->pid))
        scope->pid = 0;
    for (size_t index = 0; index < table->processes.count; index++) {
        const traced_process *process = table->processes.items[index];
        scope->process_count += *bp_array_push(&scope->processes) =
            selects(selection->process, process->pid, process->command);
    }
    for (size_t index = 0; index < table->threads.count; index++)
        add_thread(scope, selection, &table->threads.items[index], result);
    for (uint32_t task = 0; selection->task && task <= table->tasks.count; task++)
        *bp_array_push(&scope->tasks) = task > 0 && selects_task(selection, table, task);
}

bool scope_extends(const query_scope *scope, const query_scope *earlier)
{
    for (size_t thread = 0; thread < earlier->threads.count; thread++)
        if (scope->threads.items[thread] != earlier->threads.items[thread])
            return false;
    for (size_t task = 0; task < earlier->tasks.count; task++)
        if (scope->tasks.items[task] != earlier->tasks.items[task])
            return false;
    return true;
}

void scope_fini(query_scope *scope)
{
    bp_array_fini(&scope->processes);
    bp_array_fini(&scope->threads);
    bp_array_fini(&scope->tasks);
}
