#include "server/profile/store/stacks.h"

/* Paths that come to the same frames share a list of them, and their rows share stacks. */
typedef struct {
    bp_intern lists;
    profile_indexes first_rows; /* for each list, of a chain of the rows that have it */
    profile_indexes path_lists;
} frame_lists;

#define NOT_SELECTED (PROFILE_NONE - 1)

/* Stray samples are tolerated only beside a thread that works. Otherwise they are all the work that
 * there is, and what their thread waits for is worth seeing. */
static void find_resting_rows(row_selection *work)
{
    const sample_timeline *timeline = &work->store->timeline;
    const uint32_t *selected = work->store->scope.threads.items;
    bool has_worker = false;
    for (uint32_t thread = 0; thread < timeline->clocks.count; thread++)
        has_worker |= selected[thread] != PROFILE_NONE &&
                      timeline->clocks.items[thread].total_ns > 0 &&
                      timeline_resting_row(timeline, thread, true) == PROFILE_NONE;
    for (uint32_t thread = 0; thread < timeline->clocks.count; thread++)
        work->resting_rows.items[thread] = timeline_resting_row(timeline, thread, has_worker);
}

void row_selection_init(row_selection *work, profile_store *store, method_naming *naming,
                        const profile_selection *selection)
{
    profile *result = naming->target->content;
    *work = (row_selection){store, .rows = store->rows.rows.items, .lanes = store->rows.lanes.items,
                            .judge.source = result, .running_only = selection->running_only};
    frames_init(&work->frames, store, naming, selection->function);
    result->folds_idle = selection->folds_idle && selection->measure == MEASURE_TIME;
    profile_indexes_reset(&work->resting_rows, store->table.threads.count);
    if (result->folds_idle)
        find_resting_rows(work);
}

void row_selection_fini(row_selection *work)
{
    frames_fini(&work->frames);
    idle_judge_fini(&work->judge);
    bp_array_fini(&work->resting_rows);
}

static uint32_t list_of(row_selection *work, frame_lists *lists, uint32_t path)
{
    uint32_t *list = &lists->path_lists.items[path];
    profile_stack frames = {0};
    if (*list != PROFILE_NONE)
        return *list;
    if (!frames_find(&work->frames, path, &frames))
        return *list = NOT_SELECTED;
    *list = bp_intern_add(&lists->lists, frames.locations, frames.depth * sizeof *frames.locations,
                          NULL);
    if (*list == lists->first_rows.count)
        *bp_array_push(&lists->first_rows) = PROFILE_NONE;
    return *list;
}

static void chain_rows(row_selection *work, frame_lists *lists, profile_indexes *links)
{
    const row_table *table = &work->store->rows;
    profile_indexes_reset(&lists->path_lists, table->paths.ends.count);
    profile_indexes_reset(links, table->rows.count);
    for (uint32_t index = 0; index < links->count; index++) {
        const stack_row *row = &work->rows[index];
        uint32_t list = selects_row(work, row) ? list_of(work, lists, row->path) : NOT_SELECTED;
        if (list == NOT_SELECTED)
            continue;
        links->items[index] = lists->first_rows.items[list];
        lists->first_rows.items[list] = index;
    }
    bp_array_fini(&lists->path_lists);
}

profile_stack stacks_frameless(const row_selection *work, row_lane lane)
{
    return (profile_stack){.thread = work->store->scope.threads.items[lane.thread],
                           .waiting = lane.waiting,
                           .tag = lane.tag};
}

static profile_stack empty_stack(row_selection *work, const bp_intern *lists, uint32_t list,
                                 row_lane lane)
{
    size_t size = 0;
    profile_stack stack = stacks_frameless(work, lane);
    stack.locations = bp_intern_key(lists, list, &size);
    stack.depth = (uint32_t)(size / sizeof *stack.locations);
    frames_trim(&work->frames, lane, &stack);
    stack.idle = work->frames.result->folds_idle && idle_is_parked(&work->judge, &stack);
    return stack;
}

/* The latest stack of a lane, and the list that it was for. */
typedef struct {
    uint32_t list_end; /* one more than the list */
    uint32_t stack;
} lane_stack;

/* Adds up a list's rows by lane, and replaces each row's link with its stack. */
static void add_list_stacks(row_selection *work, const frame_lists *lists, uint32_t list,
                            lane_stack *latest)
{
    uint32_t *links = work->store->row_stacks.items;
    for (uint32_t index = lists->first_rows.items[list], next = 0; index != PROFILE_NONE;
         index = next) {
        const stack_row *row = &work->rows[index];
        row_lane lane = work->lanes[row->lane];
        profile_stacks *stacks = &work->frames.result->measures[lane.measure].stacks;
        if (latest[row->lane].list_end != list + 1) {
            latest[row->lane] = (lane_stack){list + 1, (uint32_t)stacks->count};
            *bp_array_push(stacks) = empty_stack(work, &lists->lists, list, lane);
        }
        stacks->items[latest[row->lane].stack].samples += row->samples;
        stacks->items[latest[row->lane].stack].value += row->value;
        stacks->items[latest[row->lane].stack].idle |=
            work->frames.result->folds_idle && is_resting(work, index);
        next = links[index];
        links[index] = latest[row->lane].stack;
    }
}

void stacks_spell_out(row_selection *work)
{
    frame_lists lists = {0};
    chain_rows(work, &lists, &work->store->row_stacks);
    lane_stack *latest = bp_allocate(NULL, work->store->rows.lanes.count * sizeof *latest);
    for (uint32_t list = 0; list < lists.first_rows.count; list++)
        add_list_stacks(work, &lists, list, latest);
    bp_free(NULL, latest);
    work->frames.result->stack_storage = lists.lists.bytes;
    lists.lists.bytes = NULL;
    bp_intern_fini(&lists.lists);
    bp_array_fini(&lists.first_rows);
}

static uint32_t tag_from_frames(row_selection *work, const stack_row *row)
{
    profile_stack stack = {.tag = work->lanes[row->lane].tag};
    frames_find(&work->frames, row->path, &stack);
    frames_trim(&work->frames, work->lanes[row->lane], &stack);
    return stack.tag;
}

void stacks_add_frameless(row_selection *work)
{
    const row_table *table = &work->store->rows;
    profile_indexes lane_stacks = {0};
    profile_indexes_reset(&lane_stacks, table->lanes.count);
    work->store->row_stacks.count = 0;
    for (size_t index = 0; index < table->rows.count; index++) {
        const stack_row *row = &work->rows[index];
        if (!selects_row(work, row))
            continue;
        row_lane lane = work->lanes[row->lane];
        profile_stacks *stacks = &work->frames.result->measures[lane.measure].stacks;
        bool is_tagged_by_frames = measure_table[lane.measure].frame_tags != NULL;
        if (lane_stacks.items[row->lane] == PROFILE_NONE || is_tagged_by_frames) {
            lane.tag = is_tagged_by_frames ? tag_from_frames(work, row) : lane.tag;
            lane_stacks.items[row->lane] = (uint32_t)stacks->count;
            *bp_array_push(stacks) = stacks_frameless(work, lane);
        }
        stacks->items[lane_stacks.items[row->lane]].samples += row->samples;
        stacks->items[lane_stacks.items[row->lane]].value += row->value;
    }
    bp_array_fini(&lane_stacks);
}
