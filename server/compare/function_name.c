#include "server/compare/function_name.h"

#include "server/support/display.h"

void function_name_put(bp_buffer *text, const profile_module *module,
                       const profile_function *function, uint32_t line)
{
    display_put(text, profile_function_shown_name(function));
    if (!module->name[0] || function->kind == PROFILE_FUNCTION_UNRESOLVED)
        return;
    bp_buffer_put_text(text, " (");
    const char *file = function->source_path && line > 0 ? function->source_path : NULL;
    for (size_t length; file && file[length = strcspn(file, "/\\")];)
        file += length + 1;
    display_put(text, file ? file : module->name);
    if (line > 0)
        bp_buffer_printf(text, ":%u", line);
    bp_buffer_put_text(text, ")");
}

void function_name_print(FILE *stream, const profile_module *module,
                         const profile_function *function, uint32_t line)
{
    bp_buffer text = {0};
    function_name_put(&text, module, function, line);
    fputs(bp_buffer_text(&text), stream);
    bp_buffer_fini(&text);
}
