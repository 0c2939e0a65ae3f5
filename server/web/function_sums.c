#include "server/web/function_sums.h"

#include <inttypes.h>

typedef struct {
    web_function_sums *sums;
    const profile *source;
    profile_indexes frames;   /* these by function */
    profile_indexes files[2]; /* as line tables take them */
    line_table tables[2];
    bool has_lines; /* anywhere in the file */
} update;

void web_function_sums_fini(web_function_sums *sums)
{
    bp_buffer_fini(&sums->function);
    for (int side = 0; side < 2; side++) {
        bp_array_fini(&sums->lines[side]);
        bp_array_fini(&sums->neighbours[side]);
    }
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
    const profile_location *locations = self->source->locations.items;
    const uint32_t *chosen = self->files[WEB_OWN_LINES].items;
    bool has_chosen = false;
    self->sums->stack_count++;
    for (uint32_t level = 0; level < stack->depth; level++) {
        if (chosen[locations[stack->locations[level]].function] == PROFILE_NONE)
            continue;
        has_chosen = true;
        if (level + 1 < stack->depth)
            add_neighbour(self, WEB_CALLERS, stack->locations[level + 1], stack->value);
        if (level > 0)
            add_neighbour(self, WEB_CALLEES, stack->locations[level - 1], stack->value);
    }
    if (self->has_lines)
        line_table_add_stack(&self->tables[WEB_FILE_LINES], stack);
    if (self->has_lines && has_chosen)
        line_table_add_stack(&self->tables[WEB_OWN_LINES], stack);
}

static void find_functions(update *self, const web_question *question)
{
    const profile *source = self->source;
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        *bp_array_push(&self->files[WEB_OWN_LINES]) =
            web_is_chosen(question, source, function) ? 0 : PROFILE_NONE;
        *bp_array_push(&self->files[WEB_FILE_LINES]) =
            web_is_in_chosen_file(question, source, function) ? 0 : PROFILE_NONE;
    }
}

static bool file_has_lines(const update *self)
{
    const profile *source = self->source;
    const profile_indexes *in_file = &self->files[WEB_FILE_LINES];
    for (size_t index = 0; index < source->locations.count; index++) {
        const profile_location *place = &source->locations.items[index];
        if (place->function < in_file->count && in_file->items[place->function] != PROFILE_NONE &&
            (place->line > 0 || source->functions.items[place->function].line > 0))
            return true;
    }
    return false;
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
    find_functions(&self, question);
    self.has_lines = file_has_lines(&self);
    uint32_t frame_count = profile_watch_frames(watch, &self.frames);
    for (int side = 0; side < 2; side++) {
        report_lines earlier = sums->lines[side];
        sums->lines[side] = (report_lines){0};
        self.tables[side] =
            (line_table){self.source, self.files[side].items, .files = &sums->lines[side]};
        line_table_add_sums(&self.tables[side], 0, &earlier);
        bp_array_fini(&earlier);
        bp_array_fill_to(&sums->neighbours[side], frame_count);
    }
    profile_watch_visit(watch, sums->update, add_stack, &self);
    sums->update = profile_watch_update_count(watch);
    for (int side = 0; side < 2; side++) {
        line_table_finish(&self.tables[side], 1);
        bp_array_fini(&self.files[side]);
    }
    bp_array_fini(&self.frames);
}
