/* Gives a profile the values of every measure, as far as the store's scope has them. */
#ifndef SERVER_PROFILE_STORE_VALUES_H
#define SERVER_PROFILE_STORE_VALUES_H

#include "server/profile/store/naming.h"
#include "server/profile/store/parts.h"

/* False if the history could not be read. */
bool values_select(profile_store *store, method_naming *naming, const profile_selection *selection);

/* Whether the scope has an entry of the history. */
bool values_have_entry(const profile_store *store, const row_entry *entry);

#endif
