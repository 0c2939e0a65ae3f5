/* Writes the runtime's name of a .NET method as its author would: `Shop.Fetch` for
 * `Store.Shop+<Fetch>d__3.MoveNext()`. It takes the spellings of CoreCLR and of Mono. */
#ifndef SERVER_CLR_SHORT_NAME_H
#define SERVER_CLR_SHORT_NAME_H

#include "base/buffer.h"

/* Each has more than the one before, for methods that it would leave with one name. */
typedef enum {
    CLR_NAME_BRIEF,
    CLR_NAME_WITH_PARAMETERS, /* and with the compiler's number for a lambda */
    CLR_NAME_WITH_NAMESPACE
} clr_name_detail;

/* Appends text that is no method's name as it is. */
void clr_put_short_name(bp_buffer *text, const char *name, clr_name_detail detail);

#endif
