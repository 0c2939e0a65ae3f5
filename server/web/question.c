#include "server/web/question.h"

#include <inttypes.h>

#include "server/support/units.h"

static char *copy_parameter(web_call *call, const char *name)
{
    const char *text = web_parameter(call, name);
    return text ? bp_copy_string(NULL, text) : NULL;
}

static bool read_choices(web_question *question, web_call *call)
{
    const char *text = web_parameter(call, "measure");
    if (text && (question->selection.measure = measure_named(text)) == MEASURE_COUNT) {
        web_fail(call, 400, "there is no such measure");
        return false;
    }
    text = web_parameter(call, "time");
    question->selection.folds_idle = !text;
    question->selection.running_only = text && strcmp(text, "running") == 0;
    if (!text || question->selection.running_only || strcmp(text, "all") == 0)
        return true;
    web_fail(call, 400, "time must be all or running");
    return false;
}

bool web_question_read(web_question *question, web_call *call)
{
    profile_selection *selection = &question->selection;
    selection->process = copy_parameter(call, "process");
    selection->thread = copy_parameter(call, "thread");
    selection->task = copy_parameter(call, "task");
    question->name = copy_parameter(call, "name");
    question->path = copy_parameter(call, "path");
    question->type = copy_parameter(call, "type");
    return web_count_parameter(call, "from_ns", &selection->from_ns) &&
           web_count_parameter(call, "until_ns", &selection->until_ns) &&
           web_count_parameter(call, "base", &question->base) &&
           web_count_parameter(call, "base_from_ns", &question->base_from_ns) &&
           web_count_parameter(call, "base_until_ns", &question->base_until_ns) &&
           web_count_parameter(call, "inverted", &question->inverted) &&
           web_count_parameter(call, "pixels", &question->pixels) &&
           web_count_parameter(call, "source_only", &question->source_only) &&
           web_count_parameter(call, "hash", &question->hash) &&
           web_count_parameter(call, "line", &question->line) && read_choices(question, call);
}

void web_question_fini(web_question *question)
{
    const char *texts[] = {question->selection.process,
                           question->selection.thread,
                           question->selection.task,
                           question->name,
                           question->path,
                           question->type};
    for (size_t index = 0; index < BP_COUNT_OF(texts); index++)
        bp_free(NULL, (void *)texts[index]);
}

profile_selection web_whole_selection(const web_question *question)
{
    profile_selection whole = question->selection;
    whole.from_ns = whole.until_ns = 0;
    whole.measure = MEASURE_TIME;
    return whole;
}

void web_put_selection_key(bp_buffer *key, const profile_selection *selection)
{
    const char *texts[] = {selection->process, selection->thread, selection->task};
    for (size_t index = 0; index < BP_COUNT_OF(texts); index++) {
        const char *text = texts[index] ? texts[index] : "";
        bp_buffer_printf(key, "%zu:%s", strlen(text), text);
    }
    bp_buffer_printf(key, " %" PRIu64 " %" PRIu64 " %d %d %d", selection->from_ns,
                     selection->until_ns, selection->measure, selection->folds_idle,
                     selection->running_only);
}

void web_narrow_profile(profile *source)
{
    for (size_t index = 0; index < source->stacks.count; index++)
        if (profile_folds(source, &source->stacks.items[index]))
            source->stacks.items[index].samples = source->stacks.items[index].value = 0;
    for (size_t index = 0; source->counts_of_all && index < source->functions.count; index++)
        profile_function_drop_counts(&source->functions.items[index]);
}

bool web_is_in_chosen_file(const web_question *question, const profile *source,
                           const profile_function *function)
{
    return source->modules.items[function->module].source_hash == question->hash &&
           strcmp(profile_function_path(source, function), question->path ? question->path : "") ==
               0;
}

bool web_is_chosen(const web_question *question, const profile *source,
                   const profile_function *function)
{
    return function->line == question->line && question->name &&
           strcmp(function->name, question->name) == 0 &&
           web_is_in_chosen_file(question, source, function);
}

void web_put_function_name(json_writer *json, const profile *source,
                           const profile_function *function)
{
    const profile_module *module = &source->modules.items[function->module];
    json_put_text(json, "name", profile_function_shown_name(function));
    json_put_text(json, "full_name", function->name);
    json_put_text(json, "module",
                  function->kind == PROFILE_FUNCTION_UNRESOLVED ? "" : module->name);
    json_put_text(json, "path", profile_function_path(source, function));
    json_put_text(json, "hash", units_format("%" PRIu64, module->source_hash).text);
    json_put_count(json, "line", function->line);
}
