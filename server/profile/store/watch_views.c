/* Reads a watch's stacks straight from the store's paths. */
#include <errno.h>

#include "server/profile/store/values.h"
#include "server/profile/store/watch.h"

profile *profile_watch_profile(const profile_watch *watch)
{
    return watch->latest;
}

static inline path_spots spots_of(const profile_watch *watch, uint32_t path)
{
    path_spots spots = paths_spots(&watch->store->rows.paths, path);
    uint32_t first_level = watch->kept.paths.items[path].first_level;
    return (path_spots){spots.bytes + (first_level << spots.shift), spots.depth - first_level,
                        spots.shift};
}

static stack_weight weight_of(const profile_watch *watch, uint32_t path)
{
    const watched_path *kept = &watch->kept.paths.items[path];
    return watch_weigh(kept, kept->values);
}

uint64_t profile_watch_update_count(const profile_watch *watch)
{
    return watch->update_count;
}

bool profile_watch_remembers(const profile_watch *watch, uint64_t update)
{
    return update == watch->update_count ||
           (update + 1 == watch->update_count && watch->kept.has_all_gains);
}

typedef struct {
    const profile_watch *watch;
    profile_stack_handler *on_stack;
    void *user;
    profile_indexes locations;
} stack_visit;

static void visit_path(stack_visit *visit, uint32_t path, uint64_t value)
{
    if (value == 0)
        return;
    path_spots spots = spots_of(visit->watch, path);
    bp_array_fill_to(&visit->locations, spots.depth);
    uint32_t *locations = visit->locations.items;
    for (uint32_t level = 0; level < spots.depth; level++)
        locations[level] = visit->watch->spot_locations.items[path_spot(spots, level)];
    visit->on_stack(visit->user, &(profile_stack){locations, spots.depth, .value = value});
}

void profile_watch_visit(const profile_watch *watch, uint64_t update,
                         profile_stack_handler *on_stack, void *user)
{
    const watched_state *kept = &watch->kept;
    stack_visit visit = {watch, on_stack, .user = user};
    if (update == 0) {
        for (uint32_t path = 0; path < kept->paths.count; path++)
            visit_path(&visit, path, weight_of(watch, path).value);
    } else if (update < watch->update_count) {
        for (size_t index = 0; index < kept->gains.count; index++)
            visit_path(&visit, kept->gains.items[index].path, kept->gains.items[index].value);
    }
    bp_array_fini(&visit.locations);
}

/* ---- Samples ---- */

typedef struct {
    const profile_watch *watch;
    watched_sample_handler *on_sample;
    void *user;
} sample_replay;

static void replay_entry(void *user, const row_entry *entry)
{
    const sample_replay *replay = user;
    const profile_watch *watch = replay->watch;
    const profile *source = watch->latest;
    const row_table *table = &watch->store->rows;
    const stack_row *row = &table->rows.items[entry->row];
    row_lane lane = rows_lane_at(table, row->lane);
    if (lane.measure != source->measure || !watch_selects_lane(watch, &watch->scope, lane) ||
        !values_have_entry(table, &watch->scope, entry))
        return;
    if (watch->kept.threads.items[lane.thread].row == entry->row ||
        (lane.waiting && watch->kept.paths.items[row->path].is_parked))
        return;
    path_spots spots = spots_of(watch, row->path);
    uint32_t location =
        spots.depth > 0 ? watch->spot_locations.items[path_spot(spots, 0)] : PROFILE_NONE;
    replay->on_sample(replay->user,
                      location == PROFILE_NONE ? PROFILE_NONE
                                               : source->locations.items[location].function,
                      entry->time_ns - watch->scope.from_ns, entry->value);
}

int profile_watch_replay(const profile_watch *watch, replay_position *position,
                         watched_sample_handler *on_sample, void *user, bp_error *error)
{
    bool was_read =
        rows_replay(&watch->store->rows, position, watch->scope.from_ns, watch->scope.until_ns,
                    replay_entry, &(sample_replay){watch, on_sample, user});
    return was_read ? 0 : bp_fail(error, -EIO, SPOOL_UNREADABLE);
}

/* ---- The tree ---- */

static stack_step step_at(const void *user, uint32_t path, uint32_t level)
{
    const profile_watch *watch = user;
    path_spots spots = spots_of(watch, path);
    uint32_t count =
        spots.depth + (spots.depth == 0 || watch->kept.paths.items[path].lacks_cut_mark);
    uint32_t inner = watch->kept.is_inverted ? level : count - 1 - level;
    stack_step step = {PROFILE_NONE, level + 1 >= count};
    if (inner < spots.depth)
        step.frame = watch->kept.spots.items[path_spot(spots, inner)].frame;
    else if (inner == spots.depth && level < count)
        step.frame = spots.depth == 0 ? WATCH_NO_STACK : WATCH_TRUNCATED;
    return step;
}

static void weigh(const void *watch, uint32_t path, stack_weight *sum)
{
    stack_weight_add(sum, weight_of(watch, path));
}

stack_tree *profile_watch_tree(profile_watch *watch, bool inverted)
{
    watched_state *kept = &watch->kept;
    if (kept->tree && kept->is_inverted == inverted)
        return kept->tree;
    stack_tree_destroy(kept->tree);
    kept->is_inverted = inverted;
    kept->tree = stack_tree_create((stack_source){step_at, weigh, watch});
    for (uint32_t path = 0; path < kept->paths.count; path++)
        if (weight_of(watch, path).value > 0)
            stack_tree_add(kept->tree, path, weight_of(watch, path));
    return kept->tree;
}

uint32_t profile_watch_function(const profile_watch *watch, uint32_t frame)
{
    uint32_t number = watch->kept.frame_numbers.items[frame - WATCH_FIRST_FUNCTION];
    return watch->kept.functions.items[number].function;
}

uint32_t profile_watch_frames(const profile_watch *watch, profile_indexes *frames)
{
    const watched_state *kept = &watch->kept;
    profile_indexes_reset(frames, watch->latest->functions.count);
    for (size_t number = 0; number < kept->functions.count; number++)
        frames->items[kept->functions.items[number].function] = kept->functions.items[number].frame;
    return WATCH_FIRST_FUNCTION + (uint32_t)kept->frame_numbers.count;
}
