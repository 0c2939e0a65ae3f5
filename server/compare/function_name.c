#include "server/compare/function_name.h"

#include "server/profile/wording.h"
#include "server/support/display.h"

void function_name_put(bp_buffer *text, const profile_module *module,
                       const profile_function *function, uint32_t line)
{
    display_put(text, profile_function_shown_name(function));
    bp_buffer place = {0};
    profile_put_place(&place, module, function, line);
    if (place.size > 0) {
        bp_buffer_put_text(text, " (");
        display_put(text, bp_buffer_text(&place));
        bp_buffer_put_text(text, ")");
    }
    bp_buffer_fini(&place);
}

void function_name_print(FILE *stream, const profile_module *module,
                         const profile_function *function, uint32_t line)
{
    bp_buffer text = {0};
    function_name_put(&text, module, function, line);
    fputs(bp_buffer_text(&text), stream);
    bp_buffer_fini(&text);
}
