#include "server/compare/function_name.h"

#include "server/profile/wording.h"
#include "server/support/display.h"
#include "server/support/format.h"

char *function_name(const profile_module *module, const profile_function *function, uint32_t line)
{
    bp_buffer place = {0};
    profile_put_place(&place, module, function, line);
    char *name = format_text(place.size > 0 ? "%s (%s)" : "%s%s",
                             profile_function_shown_name(function), bp_buffer_text(&place));
    bp_buffer_fini(&place);
    return name;
}

void function_name_print(FILE *stream, const profile_module *module,
                         const profile_function *function, uint32_t line)
{
    char *name = function_name(module, function, line);
    display_print(stream, name);
    bp_free(NULL, name);
}
