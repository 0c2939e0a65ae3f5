#include "server/export/labels.h"

#include "server/profile/function_key.h"
#include "server/profile/missing_frames.h"

static export_label label_of(const profile *source, const profile_function *function)
{
    export_label label = {.name = function->name,
                          .shown_name = profile_function_shown_name(function),
                          .module = "",
                          .path = "",
                          .line = function->line};
    if (function->kind != PROFILE_FUNCTION_UNRESOLVED) {
        label.module = source->modules.items[function->module].name;
        label.path = profile_function_path(source, function);
    }
    return label;
}

static void label_function(export_labels *labels, function_keys *places, uint32_t function)
{
    if (labels->of_function[function] != PROFILE_NONE)
        return;
    const profile_function *named = &labels->source->functions.items[function];
    export_label label = label_of(labels->source, named);
    labels->of_function[function] = function_keys_add(places, label.path, named, KEY_SOURCE);
    if (labels->of_function[function] == labels->list.count)
        *bp_array_push(&labels->list) = label;
}

static void label_functions(export_labels *labels)
{
    const profile *source = labels->source;
    function_keys places = {0};
    for (size_t index = 0; index < source->locations.count; index++)
        label_function(labels, &places, source->locations.items[index].function);
    for (uint32_t function = 0; function < source->functions.count; function++)
        if (profile_function_executions(&source->functions.items[function]) > 0)
            label_function(labels, &places, function);
    function_keys_fini(&places);
}

static uint32_t add_placeholder(export_labels *labels, const char *name)
{
    *bp_array_push(&labels->list) =
        (export_label){.name = name, .shown_name = name, .module = "", .path = ""};
    return (uint32_t)labels->list.count - 1;
}

static void label_missing_frames(export_labels *labels, const profile_stacks *stacks)
{
    for (size_t index = 0; index < stacks->count; index++) {
        const profile_stack *stack = &stacks->items[index];
        if (stack->depth == 0 && labels->no_stack == PROFILE_NONE)
            labels->no_stack = add_placeholder(labels, MISSING_STACK_NAME);
        if (stack_lacks_cut_mark(labels->source, stack) && labels->truncated == PROFILE_NONE)
            labels->truncated = add_placeholder(labels, MISSING_FRAMES_NAME);
    }
}

static void spell(export_label *label, bool ambiguous)
{
    const char *name = label->name[0] ? label->name : "[unnamed]";
    bp_buffer text = {0};
    bp_buffer_printf(&text, "%s%s%s", label->module, label->module[0] ? "!" : "", name);
    if (ambiguous && label->line > 0)
        bp_buffer_printf(&text, ":%u", label->line);
    label->qualified = bp_buffer_take_text(&text);

    bp_buffer_put_text(&text, name);
    if (ambiguous && label->line > 0)
        bp_buffer_printf(&text, " (%s:%u)", label->module, label->line);
    else if (ambiguous && label->module[0])
        bp_buffer_printf(&text, " (%s)", label->module);
    label->text = bp_buffer_take_text(&text);
}

static void spell_labels(export_labels *labels)
{
    bp_intern names = {0};
    uint32_t *uses = bp_allocate(NULL, (labels->list.count + 1) * sizeof *uses);
    for (size_t index = 0; index < labels->list.count; index++) {
        const char *name = labels->list.items[index].name;
        uses[bp_intern_add(&names, name, strlen(name), NULL)]++;
    }
    for (size_t index = 0; index < labels->list.count; index++) {
        export_label *label = &labels->list.items[index];
        spell(label, uses[bp_intern_find(&names, label->name, strlen(label->name))] > 1);
    }
    bp_free(NULL, uses);
    bp_intern_fini(&names);
}

void export_labels_init(export_labels *labels, const profile *source)
{
    size_t size = (source->functions.count + 1) * sizeof *labels->of_function;
    *labels = (export_labels){.source = source, .of_function = bp_allocate(NULL, size)};
    memset(labels->of_function, 0xFF, size);
    label_functions(labels);
    labels->no_stack = labels->truncated = PROFILE_NONE;
    label_missing_frames(labels, &source->stacks);
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++)
        if (measure != source->measure && measure_table[measure].is_memory)
            label_missing_frames(labels, &source->measures[measure].stacks);
    spell_labels(labels);
}

void export_labels_fini(export_labels *labels)
{
    for (size_t index = 0; index < labels->list.count; index++) {
        bp_free(NULL, labels->list.items[index].text);
        bp_free(NULL, labels->list.items[index].qualified);
    }
    bp_array_fini(&labels->list);
    bp_free(NULL, labels->of_function);
}

void export_labels_of_stack(const export_labels *labels, const profile_stack *stack,
                            profile_indexes *path)
{
    if (!bp_array_reserve(path, (size_t)stack->depth + 1))
        return;
    uint32_t *next = path->items;
    if (stack->depth == 0 || stack_lacks_cut_mark(labels->source, stack))
        *next++ = stack->depth == 0 ? labels->no_stack : labels->truncated;
    const profile_location *locations = labels->source->locations.items;
    for (uint32_t level = stack->depth; level > 0; level--)
        *next++ = labels->of_function[locations[stack->locations[level - 1]].function];
    path->count = (size_t)(next - path->items);
}

uint32_t export_label_at(const export_labels *labels, const profile_stack *stack, uint32_t level,
                         bool from_innermost)
{
    uint32_t count = stack_shown_depth(labels->source, stack);
    if (level >= count)
        return PROFILE_NONE;
    uint32_t inner = from_innermost ? level : count - 1 - level;
    if (inner == stack->depth)
        return stack->depth == 0 ? labels->no_stack : labels->truncated;
    return labels->of_function[labels->source->locations.items[stack->locations[inner]].function];
}
