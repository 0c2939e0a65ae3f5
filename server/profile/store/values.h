/* Gives a profile the values of every measure, as far as the store's scope has them. */
#ifndef SERVER_PROFILE_STORE_VALUES_H
#define SERVER_PROFILE_STORE_VALUES_H

#include "server/profile/store/naming.h"
#include "server/profile/store/parts.h"

/* False if the history could not be read. */
bool values_select(profile_store *store, method_naming *naming, const profile_selection *selection);

/* Finishes what values_select() or a watch has added up, and shows one measure. */
void values_show(const profile_store *store, profile *result, measure_id shown);

/* Whether the scope has an entry of the history. */
static inline bool values_have_entry(const row_table *table, const query_scope *scope,
                                     const row_entry *entry)
{
    if (entry->time_ns >= scope->until_ns || !scope_has_task(scope, entry->task))
        return false;
    return entry->time_ns >= scope->from_ns || rows_is_of_level(table, entry->row);
}

#endif
