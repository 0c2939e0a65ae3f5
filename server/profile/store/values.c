#include "server/profile/store/values.h"

#include "server/profile/store/stacks.h"

static void add_tags(const bp_intern *tags, profile *result)
{
    for (uint32_t tag = 0; tags->count > 0 && tag <= tags->count; tag++) {
        size_t size = 0;
        const void *text = tag > 0 ? bp_intern_key(tags, tag - 1, &size) : "";
        *bp_array_push(&result->tags) = catalog_text(text, size);
    }
}

static void add_entry(void *user, const row_entry *entry)
{
    row_selection *work = user;
    if (values_have_entry(&work->store->rows, &work->store->scope, entry))
        row_apply(&work->rows[entry->row], entry);
}

static void take_entry_back(void *user, const row_entry *entry)
{
    row_entry opposite = *entry;
    opposite.takes_back = true;
    add_entry(user, &opposite);
}

static bool add_up_history(row_selection *work)
{
    const row_table *table = &work->store->rows;
    work->rows = bp_allocate(NULL, table->rows.count * sizeof *work->rows);
    for (size_t index = 0; index < table->rows.count; index++)
        work->rows[index] =
            (stack_row){table->rows.items[index].path, table->rows.items[index].lane, 0, 0};
    return rows_replay(table, &(replay_position){0}, work->store->scope.from_ns,
                       work->store->scope.until_ns, add_entry, work);
}

void values_show(const profile_store *store, profile *result, measure_id shown)
{
    add_tags(&store->rows.tags, result);
    for (size_t index = 0; index < result->functions.count; index++) {
        function_sums sums = profile_function_sums(result, shown, index);
        result->functions.items[index].self = sums.self;
        result->functions.items[index].total = sums.total;
    }
    const profile_sum *sum = &result->measures[shown].sum;
    result->measure = shown;
    result->stacks = result->measures[shown].stacks;
    result->time = result->measures[MEASURE_TIME].sum;
    result->whole = (profile_sum){sum->samples - result->idle.samples,
                                  {sum->value - result->idle.value},
                                  sum->waiting_ns - result->idle.waiting_ns};
}

bool values_select(profile_store *store, method_naming *naming, const profile_selection *selection)
{
    row_selection work;
    row_selection_init(&work, store, naming, selection);
    bool whole = !store->scope.needs_history || add_up_history(&work);
    timeline_visit_open(&store->timeline, add_entry, &work);
    totals_add_up(&work);
    if (selection->omits_frames && !selection->function)
        stacks_add_frameless(&work);
    else
        stacks_spell_out(&work);
    timeline_visit_open(&store->timeline, take_entry_back, &work);
    row_selection_fini(&work);
    if (store->scope.needs_history)
        bp_free(NULL, work.rows);
    return whole;
}
