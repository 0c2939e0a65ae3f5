/* Turns a store's rows into a profile's stacks: names their spots, and selects among them. */
#ifndef SERVER_PROFILE_STORE_STACKS_H
#define SERVER_PROFILE_STORE_STACKS_H

#include "server/profile/store/naming.h"
#include "server/profile/store/parts.h"

/* Goes by the store's scope and by `function_glob`, which may be NULL, and sets its `row_stacks`.
 * False if the history could not be read. */
bool stacks_select(profile_store *store, method_naming *naming, const char *function_glob);

/* Whether the scope has an entry of the history. */
bool stacks_has_entry(const profile_store *store, const row_entry *entry);

#endif
