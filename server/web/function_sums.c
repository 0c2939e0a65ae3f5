#include "server/web/function_sums.h"

#include <inttypes.h>

typedef struct {
    web_function_sums *sums;
    const profile *source;
    profile_indexes frames;   /* these by function */
    profile_indexes in_file;  /* as a line table takes them */
    BP_ARRAY(bool) is_chosen; /* by location */
    line_table table;
    bool has_lines; /* anywhere in the file */
} update;

void web_function_sums_fini(web_function_sums *sums)
{
    bp_buffer_fini(&sums->function);
    bp_array_fini(&sums->lines);
    bp_array_fini(&sums->neighbours[WEB_CALLERS]);
    bp_array_fini(&sums->neighbours[WEB_CALLEES]);
    *sums = (web_function_sums){0};
}

static void add_neighbour(const update *self, int side, uint32_t location, uint64_t value)
{
    uint32_t frame = self->frames.items[self->source->locations.items[location].function];
    web_neighbour *other = &self->sums->neighbours[side].items[frame];
    if (other->latest_stack != self->sums->stack_count)
        *other = (web_neighbour){other->value + value, self->sums->stack_count};
}

static void add_stack(void *user, const profile_stack *stack)
{
    update *self = user;
    const bool *is_chosen = self->is_chosen.items;
    self->sums->stack_count++;
    for (uint32_t level = 0; level < stack->depth; level++) {
        if (!is_chosen[stack->locations[level]])
            continue;
        if (level + 1 < stack->depth)
            add_neighbour(self, WEB_CALLERS, stack->locations[level + 1], stack->value);
        if (level > 0)
            add_neighbour(self, WEB_CALLEES, stack->locations[level - 1], stack->value);
    }
    if (self->has_lines)
        line_table_add_stack(&self->table, stack);
}

static void find_places(update *self, const web_question *question)
{
    const profile *source = self->source;
    for (size_t index = 0; index < source->functions.count; index++)
        *bp_array_push(&self->in_file) =
            web_is_in_chosen_file(question, source, &source->functions.items[index]) ? 0
                                                                                     : PROFILE_NONE;
    for (size_t index = 0; index < source->locations.count; index++) {
        const profile_location *place = &source->locations.items[index];
        const profile_function *function = &source->functions.items[place->function];
        *bp_array_push(&self->is_chosen) = web_is_chosen(question, source, function);
        self->has_lines |= self->in_file.items[place->function] != PROFILE_NONE &&
                           (place->line > 0 || function->line > 0);
    }
}

static void start_over_if_stale(web_function_sums *sums, const profile_watch *watch,
                                const web_question *question)
{
    bp_buffer function = {0};
    bp_buffer_printf(&function, "%" PRIu64 " %" PRIu64 " %zu %s%s", question->hash, question->line,
                     strlen(question->name), question->name, question->path ? question->path : "");
    if (strcmp(bp_buffer_text(&function), bp_buffer_text(&sums->function)) != 0 ||
        !profile_watch_remembers(watch, sums->update))
        web_function_sums_fini(sums);
    bp_buffer_fini(&sums->function);
    sums->function = function;
}

void web_function_sums_update(web_function_sums *sums, const profile_watch *watch,
                              const web_question *question)
{
    update self = {sums, .source = profile_watch_profile(watch)};
    start_over_if_stale(sums, watch, question);
    find_places(&self, question);
    uint32_t frame_count = profile_watch_frames(watch, &self.frames);
    bp_array_fill_to(&sums->neighbours[WEB_CALLERS], frame_count);
    bp_array_fill_to(&sums->neighbours[WEB_CALLEES], frame_count);
    report_lines earlier = sums->lines;
    sums->lines = (report_lines){0};
    self.table = (line_table){self.source, self.in_file.items, .files = &sums->lines};
    line_table_add_sums(&self.table, 0, &earlier);
    profile_watch_visit(watch, sums->update, add_stack, &self);
    sums->update = profile_watch_update_count(watch);
    line_table_finish(&self.table, 1);
    bp_array_fini(&earlier);
    bp_array_fini(&self.in_file);
    bp_array_fini(&self.is_chosen);
    bp_array_fini(&self.frames);
}
