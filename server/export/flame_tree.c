#include "server/export/flame_tree.h"

#include <stdlib.h>

#include "server/export/labels.h"
#include "server/profile/missing_frames.h"

typedef struct {
    const export_label *label;
    uint32_t number; /* in the output; 0, which is the root's, until it is used */
} tree_frame;

typedef struct {
    export_labels labels[SIDE_COUNT];
    uint32_t *base_frames; /* by the base's label */
    BP_ARRAY(tree_frame) frames;
    bool inverted;
    const stack_node *nodes;
    size_t node_count;
    profile_indexes listed; /* the shown nodes, depth first */
} flame;

/* ---- The stacks of a profile, and then those of its base. Its labels are the first frames. ----
 */

static const profile_stack *stack_at(const flame *self, uint32_t index, pairing_side *side)
{
    const profile_stacks *stacks = &self->labels[SIDE_NEW].source->stacks;
    *side = index < stacks->count ? SIDE_NEW : SIDE_BASE;
    return &self->labels[*side]
                .source->stacks.items[index - (*side == SIDE_NEW ? 0 : stacks->count)];
}

static stack_step step_at(const void *user, uint32_t index, uint32_t level)
{
    const flame *self = user;
    pairing_side side;
    const profile_stack *stack = stack_at(self, index, &side);
    const export_labels *labels = &self->labels[side];
    uint32_t label = export_label_at(labels, stack, level, self->inverted);
    return (stack_step){side == SIDE_BASE && label != PROFILE_NONE ? self->base_frames[label]
                                                                   : label,
                        level + 1 >= stack_shown_depth(labels->source, stack)};
}

static void weigh(const void *user, uint32_t index, stack_weight *sum)
{
    const flame *self = user;
    pairing_side side;
    const profile_stack *stack = stack_at(self, index, &side);
    if (side == SIDE_BASE) {
        sum->base += stack->value;
        return;
    }
    sum->value += stack->value;
    sum->waiting_ns += stack->waiting ? stack->ns : 0;
    sum->idle_ns += profile_folds(self->labels[side].source, stack) ? stack->ns : 0;
}

static void share_frame(uint32_t *frame_of_label, uint32_t base_label, uint32_t new_label)
{
    if (base_label != PROFILE_NONE && new_label != PROFILE_NONE)
        frame_of_label[base_label] = new_label;
}

static void add_base_frames(flame *self, const pairing *changes)
{
    export_labels *base = &self->labels[SIDE_BASE];
    const export_labels *newer = &self->labels[SIDE_NEW];
    export_labels_init(base, changes->profiles[SIDE_BASE]);
    uint32_t *frame_of_label = bp_allocate(NULL, (base->list.count + 1) * sizeof *frame_of_label);
    for (size_t label = 0; label < base->list.count; label++) {
        frame_of_label[label] = (uint32_t)self->frames.count;
        bp_array_push(&self->frames)->label = &base->list.items[label];
    }
    share_frame(frame_of_label, base->no_stack, newer->no_stack);
    share_frame(frame_of_label, base->truncated, newer->truncated);
    for (size_t function = 0; function < newer->source->functions.count; function++) {
        const function_pair *pair = &changes->pairs.items[changes->pair_of[SIDE_NEW][function]];
        if (pair->functions[SIDE_BASE])
            share_frame(
                frame_of_label,
                base->of_function[pair->functions[SIDE_BASE] - base->source->functions.items],
                newer->of_function[function]);
    }
    self->base_frames = frame_of_label;
}

static stack_tree *grow_from_stacks(flame *self, const pairing *changes)
{
    const export_labels *labels = &self->labels[SIDE_NEW];
    for (size_t label = 0; label < labels->list.count; label++)
        bp_array_push(&self->frames)->label = &labels->list.items[label];
    size_t count = labels->source->stacks.count;
    if (changes) {
        add_base_frames(self, changes);
        count += changes->profiles[SIDE_BASE]->stacks.count;
    }
    stack_tree *tree = stack_tree_create((stack_source){step_at, weigh, self});
    for (uint32_t index = 0; index < count; index++) {
        stack_weight weight = {0};
        weigh(self, index, &weight);
        if (weight.value > 0 || weight.base > 0)
            stack_tree_add(tree, index, weight);
    }
    return tree;
}

/* ---- The frames of a watch ---- */

static void label_watched_frame(flame *self, const profile_watch *watch, uint32_t frame)
{
    static const export_label stand_ins[] = {
        [WATCH_NO_STACK] = {MISSING_STACK_NAME, .shown_name = MISSING_STACK_NAME, .module = ""},
        [WATCH_TRUNCATED] = {MISSING_FRAMES_NAME, .shown_name = MISSING_FRAMES_NAME, .module = ""}};
    const export_labels *labels = &self->labels[SIDE_NEW];
    bp_array_fill_to(&self->frames, (size_t)frame + 1);
    self->frames.items[frame].label =
        frame < WATCH_FIRST_FUNCTION
            ? &stand_ins[frame]
            : &labels->list.items[labels->of_function[profile_watch_function(watch, frame)]];
}

/* ---- Ordering ---- */

static int compare_names(const void *left_frame, const void *right_frame, void *user)
{
    const flame *self = user;
    uint32_t left = *(const uint32_t *)left_frame;
    uint32_t right = *(const uint32_t *)right_frame;
    int order = strcmp(self->frames.items[left].label->text, self->frames.items[right].label->text);
    return order != 0 ? order : BP_COMPARE(left, right);
}

/* Leaves in `earlier` a chain of the shown nodes that have each frame, and gives its ends. */
static profile_indexes chain_by_frame(const flame *self, const profile_indexes *shown,
                                      profile_indexes *earlier)
{
    profile_indexes latest = {0};
    profile_indexes_reset(&latest, self->frames.count);
    profile_indexes_reset(earlier, self->node_count);
    for (size_t index = 0; index < shown->count; index++) {
        uint32_t node = shown->items[index];
        earlier->items[node] = latest.items[self->nodes[node].frame];
        latest.items[self->nodes[node].frame] = node;
    }
    return latest;
}

/* Links the shown nodes to their parents, in the order of their names. */
static void link_by_name(flame *self, const profile_indexes *shown, profile_indexes *first_children,
                         profile_indexes *siblings)
{
    profile_indexes latest = chain_by_frame(self, shown, siblings);
    profile_indexes frames = {0};
    for (uint32_t frame = 0; frame < latest.count; frame++)
        if (latest.items[frame] != PROFILE_NONE)
            *bp_array_push(&frames) = frame;
    if (frames.count > 0)
        qsort_r(frames.items, frames.count, sizeof *frames.items, compare_names, self);
    profile_indexes_reset(first_children, self->node_count);
    while (frames.count > 0) {
        uint32_t node = latest.items[frames.items[--frames.count]];
        for (uint32_t earlier = 0; node != PROFILE_NONE; node = earlier) {
            earlier = siblings->items[node];
            siblings->items[node] = first_children->items[self->nodes[node].parent];
            first_children->items[self->nodes[node].parent] = node;
        }
    }
    bp_array_fini(&frames);
    bp_array_fini(&latest);
}

static void list_depth_first(flame *self, const profile_indexes *shown)
{
    profile_indexes first_children = {0}, siblings = {0};
    link_by_name(self, shown, &first_children, &siblings);
    for (uint32_t node = STACK_TREE_ROOT; node != PROFILE_NONE;) {
        *bp_array_push(&self->listed) = node;
        if (first_children.items[node] != PROFILE_NONE) {
            node = first_children.items[node];
            continue;
        }
        while (node != STACK_TREE_ROOT && siblings.items[node] == PROFILE_NONE)
            node = self->nodes[node].parent;
        node = siblings.items[node];
    }
    bp_array_fini(&first_children);
    bp_array_fini(&siblings);
}

/* ---- Writing ---- */

static void write_frame(json_writer *json, const char *name, const char *module, uint32_t line)
{
    json_begin_object(json, NULL);
    json_put_text(json, "name", name);
    json_put_text(json, "module", module);
    json_put_measured(json, "line", line > 0, line);
    json_end_object(json);
}

static void write_frames(json_writer *json, flame *self)
{
    json_begin_array(json, "frames");
    write_frame(json, "all", "", 0);
    uint32_t count = 1;
    for (size_t index = 1; index < self->listed.count; index++) {
        tree_frame *frame = &self->frames.items[self->nodes[self->listed.items[index]].frame];
        if (frame->number == 0) {
            frame->number = count++;
            write_frame(json, frame->label->shown_name, frame->label->module, frame->label->line);
        }
    }
    json_end_array(json);
}

typedef enum {
    COLUMN_FRAME,
    COLUMN_DEPTH,
    COLUMN_VALUE,
    COLUMN_WAITING,
    COLUMN_IDLE,
    COLUMN_BASE
} tree_column;

static void write_column(json_writer *json, const char *key, const flame *self, tree_column column)
{
    json_begin_array(json, key);
    for (size_t index = 0; index < self->listed.count; index++) {
        const stack_node *node = &self->nodes[self->listed.items[index]];
        const uint64_t values[] = {[COLUMN_FRAME] =
                                       index == 0 ? 0 : self->frames.items[node->frame].number,
                                   [COLUMN_DEPTH] = node->depth,
                                   [COLUMN_VALUE] = node->weight.value,
                                   [COLUMN_WAITING] = node->weight.waiting_ns,
                                   [COLUMN_IDLE] = node->weight.idle_ns,
                                   [COLUMN_BASE] = node->weight.base};
        json_put_count(json, NULL, values[column]);
    }
    json_end_array(json);
}

static void write_columns(json_writer *json, const flame *self, bool has_base)
{
    const stack_weight *whole = &self->nodes[STACK_TREE_ROOT].weight;
    write_column(json, "frame", self, COLUMN_FRAME);
    write_column(json, "depth", self, COLUMN_DEPTH);
    write_column(json, "ns", self, COLUMN_VALUE);
    if (has_base)
        write_column(json, "base_ns", self, COLUMN_BASE);
    else if (whole->waiting_ns > 0)
        write_column(json, "waiting_ns", self, COLUMN_WAITING);
    if (!has_base && whole->idle_ns > 0)
        write_column(json, "idle_ns", self, COLUMN_IDLE);
}

void flame_tree_write(json_writer *json, const char *key, const profile *source,
                      const flame_tree_options *options)
{
    flame self = {.inverted = options->inverted};
    export_labels_init(&self.labels[SIDE_NEW], source);
    stack_tree *tree = options->watch ? profile_watch_tree(options->watch, options->inverted)
                                      : grow_from_stacks(&self, options->changes);
    profile_indexes shown = {0};
    size_t omitted =
        stack_tree_find_widest(tree, options->most_nodes, options->least_width, &shown);
    self.nodes = stack_tree_nodes(tree, &self.node_count);
    for (size_t index = 0; options->watch && index < shown.count; index++)
        label_watched_frame(&self, options->watch, self.nodes[shown.items[index]].frame);
    list_depth_first(&self, &shown);

    json_begin_object(json, key);
    write_frames(json, &self);
    write_columns(json, &self, options->changes != NULL);
    json_put_text(json, "unit", measure_unit_name(source->measure));
    json_put_count(json, "omitted_nodes", omitted);
    json_end_object(json);

    if (!options->watch)
        stack_tree_destroy(tree);
    for (int side = 0; side < SIDE_COUNT; side++)
        export_labels_fini(&self.labels[side]);
    bp_array_fini(&shown);
    bp_array_fini(&self.frames);
    bp_array_fini(&self.listed);
    bp_free(NULL, self.base_frames);
}
