/* Brings a watch up to date with what the store has gained. */
#include "server/profile/store/watch.h"

#include "server/profile/missing_frames.h"
#include "server/profile/store/values.h"

/* Changes are gathered so that a path's frames are walked once for many samples and threads. */
#define MOST_CHANGES 32768
#define BATCH_ENTRIES 64
#define RECENT_ROWS 1024
#define FETCH_DISTANCE ((size_t)8)

typedef struct {
    uint32_t path;
    uint32_t lane; /* any of them */
    uint64_t samples[2];
    uint64_t values[2];
} path_change;

/* To take back, its figures wrap around. */
typedef struct {
    uint32_t row;
    uint64_t samples;
    uint64_t value;
} row_change;

typedef struct {
    profile_watch *watch;
    row_selection work;
    function_tally tally;
    measure_id measure;
    bool has_everybody;
    row_change recent[RECENT_ROWS]; /* by the row's low bits: most samples repeat a recent one */
    row_change batch[BATCH_ENTRIES];
    size_t batch_count;
    BP_ARRAY(path_change) changes;
    profile_indexes numbers; /* by function: as in a watched spot */
    size_t numbered_count;   /* of the spots that have been located */
    bp_buffer key;
} update;

static void start_over(watched_state *kept)
{
    bp_array_fini(&kept->open);
    bp_array_fini(&kept->lanes);
    bp_array_fini(&kept->threads);
    bp_array_fini(&kept->paths);
    bp_array_fini(&kept->spots);
    bp_intern_fini(&kept->numbers);
    bp_array_fini(&kept->functions);
    function_keys_fini(&kept->frames);
    bp_array_fini(&kept->frame_numbers);
    bp_array_fini(&kept->gains);
    stack_tree_destroy(kept->tree);
    *kept = (watched_state){0};
}

profile_watch *profile_watch_create(profile_store *store)
{
    profile_watch *watch = bp_allocate(NULL, sizeof *watch);
    watch->store = store;
    return watch;
}

void profile_watch_destroy(profile_watch *watch)
{
    if (!watch)
        return;
    start_over(&watch->kept);
    profile_destroy(watch->latest);
    scope_fini(&watch->scope);
    bp_array_fini(&watch->spot_locations);
    bp_free(NULL, watch);
}

/* ---- Numbering functions ---- */

static void put_identity(bp_buffer *key, const profile *source, const profile_function *function)
{
    const profile_module *module = &source->modules.items[function->module];
    const char *texts[] = {module->path, module->name, profile_function_path(source, function)};
    const uint64_t numbers[] = {module->source_hash, function->counts, function->covered};
    bp_buffer_clear(key);
    for (size_t index = 0; index < BP_COUNT_OF(texts); index++)
        bp_buffer_put(key, texts[index], strlen(texts[index]) + 1);
    bp_buffer_put(key, numbers, sizeof numbers);
    bp_buffer_put(key, module->debug_id, sizeof module->debug_id);
    function_key_put(key, function, KEY_VERSION);
}

static uint32_t number_function(update *self, uint32_t index)
{
    watched_state *kept = &self->watch->kept;
    profile *result = self->work.frames.result;
    profile_function *function = &result->functions.items[index];
    dotnet_sources_describe_one(&self->work.store->sources, result, function);
    put_identity(&self->key, result, function);
    uint32_t number = bp_intern_add(&kept->numbers, self->key.bytes, self->key.size, NULL);
    if (number == kept->functions.count) {
        uint32_t frame = function_keys_add(&kept->frames, profile_function_path(result, function),
                                           function, KEY_SOURCE);
        if (frame == kept->frame_numbers.count)
            *bp_array_push(&kept->frame_numbers) = number;
        bp_array_push(&kept->functions)->frame = WATCH_FIRST_FUNCTION + frame;
    }
    kept->functions.items[number].function = index;
    return number;
}

/* Numbers the spots that were located since the last call. False if one had another number or line.
 */
static bool number_spots(update *self)
{
    watched_state *kept = &self->watch->kept;
    const frame_finder *finder = &self->work.frames;
    for (; self->numbered_count < finder->located.count; self->numbered_count++) {
        uint32_t index = finder->located.items[self->numbered_count];
        profile_location place =
            finder->result->locations.items[finder->spot_locations.items[index]];
        uint32_t function = place.function;
        bp_array_fill_to(&self->numbers, (size_t)function + 1);
        uint32_t *number = &self->numbers.items[function];
        *number = *number ? *number : number_function(self, function) + 1;
        watched_spot *spot = &kept->spots.items[index];
        if (spot->number != 0 && (spot->number != *number || spot->line != place.line))
            return false;
        *spot = (watched_spot){*number, kept->functions.items[*number - 1].frame, place.line};
    }
    return true;
}

/* ---- Adding ---- */

static profile_stack find_stack(update *self, uint32_t path, row_lane lane)
{
    profile_stack stack = {0};
    frames_find(&self->work.frames, path, &stack);
    uint32_t depth = stack.depth;
    frames_trim(&self->work.frames, lane, &stack);
    watched_path *kept = &self->watch->kept.paths.items[path];
    kept->first_level = depth - stack.depth;
    kept->lacks_cut_mark = stack_lacks_cut_mark(self->work.frames.result, &stack);
    return stack;
}

static void apply_change(update *self, const path_change *change)
{
    watched_state *kept = &self->watch->kept;
    watched_path *path = &kept->paths.items[change->path];
    profile_stack stack = find_stack(self, change->path, self->work.lanes[change->lane]);
    profile_sum running = {change->samples[false], {change->values[false]}, 0};
    profile_sum waiting = {change->samples[true], {change->values[true]}, change->values[true]};
    stack.waiting = waiting.samples > 0 || waiting.ns > 0;
    stack.idle = self->work.frames.result->folds_idle && idle_is_parked(&self->work.judge, &stack);
    if (stack.idle)
        totals_add_stack(&self->tally, self->measure, &stack, waiting, &kept->sums);
    else
        profile_sum_merge(&running, &waiting);
    path->is_parked |= stack.idle;
    stack.idle = false;
    totals_add_stack(&self->tally, self->measure, &stack, running, &kept->sums);
    path->values[false] += change->values[false];
    path->values[true] += change->values[true];
    path->change = 0;
    stack_weight more = watch_weigh(path, change->values);
    kept->has_all_gains &= kept->gains.count < MOST_CHANGES;
    if (kept->has_all_gains && more.value != 0)
        *bp_array_push(&kept->gains) = (path_gain){change->path, more.value};
    if (!kept->tree || more.value == 0)
        return;
    number_spots(self);
    if ((int64_t)more.value > 0) {
        stack_tree_add(kept->tree, change->path, more);
    } else { /* a level has fallen, and a tree can only grow */
        stack_tree_destroy(kept->tree);
        kept->tree = NULL;
    }
}

static void apply_changes(update *self)
{
    const path_change *changes = self->changes.items;
    for (size_t index = 0; index < self->changes.count; index++) {
        if (index + FETCH_DISTANCE < self->changes.count) {
            uint32_t coming = changes[index + FETCH_DISTANCE].path;
            __builtin_prefetch(paths_packed(&self->work.store->rows.paths, coming).next);
            __builtin_prefetch(&self->watch->kept.paths.items[coming]);
        }
        apply_change(self, &changes[index]);
    }
    self->changes.count = 0;
}

/* `more` has a row's path and lane. To take back, its figures wrap around. */
static void gather(update *self, const stack_row *more)
{
    watched_path *path = &self->watch->kept.paths.items[more->path];
    if (path->change == 0) {
        if (self->changes.count == MOST_CHANGES)
            apply_changes(self);
        *bp_array_push(&self->changes) = (path_change){more->path, .lane = more->lane};
        path->change = (uint32_t)self->changes.count;
    }
    path_change *change = &self->changes.items[path->change - 1];
    bool waiting = self->work.lanes[more->lane].waiting;
    change->samples[waiting] += more->samples;
    change->values[waiting] += more->value;
}

static void follow_resting_rows(update *self)
{
    watched_state *kept = &self->watch->kept;
    while (kept->threads.count < self->work.resting_rows.count)
        bp_array_push(&kept->threads)->row = PROFILE_NONE;
    for (size_t index = 0; index < kept->threads.count; index++) {
        watched_thread *thread = &kept->threads.items[index];
        if (thread->row == self->work.resting_rows.items[index])
            continue;
        if (thread->samples > 0 || thread->ns > 0) {
            const stack_row *row = &self->work.rows[thread->row];
            gather(self, &(stack_row){row->path, row->lane, thread->samples, thread->ns});
            thread->has_others = true;
        }
        *thread = (watched_thread){self->work.resting_rows.items[index], thread->has_others, 0, 0};
    }
}

/* `more` has the row's path and lane. */
static void add_figures(update *self, uint32_t row, stack_row more)
{
    watched_state *kept = &self->watch->kept;
    row_lane lane = self->work.lanes[more.lane];
    if (!watch_selects_lane(self->watch, &self->work.store->scope, lane))
        return;
    kept->lanes.items[more.lane].samples += more.samples;
    kept->lanes.items[more.lane].value += more.value;
    watched_thread *thread = &kept->threads.items[lane.thread];
    if (thread->row == row) {
        thread->samples += more.samples;
        thread->ns += more.value;
    } else if (lane.measure == self->measure) {
        thread->has_others = true;
        gather(self, &more);
    }
}

static void add_to_row(update *self, uint32_t row, uint64_t samples, uint64_t value)
{
    const stack_row *known = &self->work.rows[row];
    add_figures(self, row, (stack_row){known->path, known->lane, samples, value});
}

/* Rows and paths outgrow the processor's cache, so they are fetched for many entries at once. */
static void add_batch(update *self)
{
    const watched_path *paths = self->watch->kept.paths.items;
    const row_change *end = self->batch + self->batch_count;
    for (const row_change *more = self->batch; more < end; more++)
        __builtin_prefetch(&paths[self->work.rows[more->row].path].change);
    for (const row_change *more = self->batch; more < end && self->changes.items; more++)
        __builtin_prefetch(self->changes.items + paths[self->work.rows[more->row].path].change);
    for (const row_change *more = self->batch; more < end; more++)
        add_to_row(self, more->row, more->samples, more->value);
    self->batch_count = 0;
}

static void pass_on(update *self, row_change *recent)
{
    if (recent->samples == 0 && recent->value == 0)
        return;
    self->batch[self->batch_count++] = *recent;
    recent->samples = recent->value = 0;
    if (self->batch_count == BATCH_ENTRIES)
        add_batch(self);
}

static void add_entry(void *user, const row_entry *entry)
{
    update *self = user;
    if (!values_have_entry(&self->work.store->rows, &self->work.store->scope, entry))
        return;
    row_change *recent = &self->recent[entry->row % RECENT_ROWS];
    if (recent->row != entry->row) {
        pass_on(self, recent);
        recent->row = entry->row;
        __builtin_prefetch(&self->work.rows[entry->row]);
    }
    recent->samples += entry->takes_back ? -entry->samples : entry->samples;
    recent->value += entry->takes_back ? -entry->value : entry->value;
}

static void add_open_entry(void *user, const row_entry *entry)
{
    update *self = user;
    add_entry(self, entry);
    row_entry *opposite = bp_array_push(&self->watch->kept.open);
    *opposite = *entry;
    opposite->takes_back = true;
}

static void add_all_rows(update *self)
{
    const row_table *table = &self->work.store->rows;
    for (uint32_t row = 0; row < table->rows.count; row++)
        if (table->rows.items[row].samples > 0 || table->rows.items[row].value > 0)
            add_to_row(self, row, table->rows.items[row].samples, table->rows.items[row].value);
}

static void add_digest(void *user, const history_digest *digest)
{
    update *self = user;
    const watched_path *paths = self->watch->kept.paths.items;
    const digest_sum *sums = digest->sums.items;
    bool is_before = digest->earliest_ns < self->work.store->scope.from_ns;
    for (size_t index = 0; index < digest->sums.count; index++) {
        if (index + 2 * FETCH_DISTANCE < digest->sums.count && self->changes.items) {
            __builtin_prefetch(&paths[sums[index + 2 * FETCH_DISTANCE].more.path].change);
            __builtin_prefetch(self->changes.items +
                               paths[sums[index + FETCH_DISTANCE].more.path].change);
        }
        if (!is_before || measure_table[self->work.lanes[sums[index].more.lane].measure].is_level)
            add_figures(self, sums[index].row, sums[index].more);
    }
}

static bool add_digests(update *self)
{
    const profile_store *store = self->work.store;
    for (size_t thread = 0; thread < self->watch->kept.threads.count; thread++)
        self->watch->kept.threads.items[thread].has_others = true;
    return digests_replay(&store->digests, &store->rows, &store->scope, &self->work.resting_rows,
                          add_entry, add_digest, self);
}

static bool add_what_is_new(update *self)
{
    watched_state *kept = &self->watch->kept;
    const profile_store *store = self->work.store;
    const query_scope *scope = &store->scope;
    bool was_read = true;
    for (; kept->open.count > 0; kept->open.count--)
        add_entry(self, &kept->open.items[kept->open.count - 1]);
    if (!kept->has_begun && !scope->needs_history)
        add_all_rows(self);
    else if (!kept->has_begun && self->has_everybody)
        was_read = add_digests(self);
    else
        was_read = rows_replay(&store->rows, &kept->position, scope->from_ns, scope->until_ns,
                               add_entry, self);
    kept->position = rows_history_end(&store->rows);
    kept->has_begun = true;
    timeline_visit_open(&store->timeline, add_open_entry, self);
    for (size_t index = 0; index < RECENT_ROWS; index++)
        pass_on(self, &self->recent[index]);
    add_batch(self);
    apply_changes(self);
    return was_read;
}

/* ---- Answering ---- */

static void add_resting_threads(update *self, path_sums *sums)
{
    const watched_state *kept = &self->watch->kept;
    for (size_t index = 0; index < kept->threads.count; index++) {
        const watched_thread *thread = &kept->threads.items[index];
        if (thread->samples == 0 && thread->ns == 0)
            continue;
        const stack_row *row = &self->work.rows[thread->row];
        profile_stack stack = find_stack(self, row->path, self->work.lanes[row->lane]);
        stack.idle = true;
        totals_add_stack(&self->tally, MEASURE_TIME, &stack,
                         (profile_sum){thread->samples, {thread->ns}, thread->ns}, sums);
    }
}

static void add_lane_stacks(const update *self)
{
    const watched_state *kept = &self->watch->kept;
    for (size_t index = 0; index < kept->lanes.count; index++) {
        profile_stack stack = stacks_frameless(&self->work, self->work.lanes[index]);
        stack.samples = kept->lanes.items[index].samples;
        stack.value = kept->lanes.items[index].value;
        if (stack.samples == 0 && stack.value == 0)
            continue;
        profile_measure *measure =
            &self->work.frames.result->measures[self->work.lanes[index].measure];
        *bp_array_push(&measure->stacks) = stack;
        profile_sum_add(&measure->sum, &stack);
    }
}

/* Between updates the functions' sums are kept by number. */
static void move_function_sums(update *self, bool into_profile)
{
    profile *result = self->work.frames.result;
    profile_measure *measure = &result->measures[self->measure];
    bp_array_fill_to(&measure->functions, result->functions.count);
    for (size_t number = 0; number < self->watch->kept.functions.count; number++) {
        watched_function *kept = &self->watch->kept.functions.items[number];
        if (into_profile)
            measure->functions.items[kept->function] = kept->sums;
        else
            kept->sums = measure->functions.items[kept->function];
    }
}

static void begin_afresh(update *self)
{
    start_over(&self->watch->kept);
    self->numbers.count = self->numbered_count = 0;
    self->work.frames.result->measures[self->measure].functions.count = 0;
}

static bool still_holds(update *self)
{
    const watched_state *kept = &self->watch->kept;
    if (self->watch->is_all_idle || !scope_extends(&self->work.store->scope, &self->watch->scope))
        return false;
    for (size_t index = 0; index < kept->threads.count; index++) {
        uint32_t row = self->work.resting_rows.items[index];
        if (row != PROFILE_NONE && row != kept->threads.items[index].row &&
            kept->threads.items[index].has_others)
            return false; /* some of that row may be among them */
    }
    for (uint32_t spot = 0; spot < kept->spots.count; spot++)
        if (kept->spots.items[spot].number != 0)
            frames_locate(&self->work.frames, spot);
    return number_spots(self);
}

static bool catch_up(update *self, path_sums *sums)
{
    watched_state *kept = &self->watch->kept;
    const profile_store *store = self->work.store;
    bp_array_fill_to(&kept->lanes, store->rows.lanes.count);
    bp_array_fill_to(&kept->paths, store->rows.paths.ends.count);
    bp_array_fill_to(&kept->spots, store->rows.code.spots.count);
    move_function_sums(self, true);
    kept->gains.count = 0;
    kept->has_all_gains = kept->has_begun;
    follow_resting_rows(self);
    bool was_read = add_what_is_new(self);
    *sums = kept->sums;
    add_resting_threads(self, sums);
    number_spots(self);
    move_function_sums(self, false);
    return was_read;
}

bool watch_select(profile_watch *watch, method_naming *naming, const profile_selection *selection)
{
    update self = {watch, .measure = selection->measure,
                   .has_everybody = !selection->process && !selection->thread && !selection->task};
    profile *result = naming->target->content;
    row_selection_init(&self.work, watch->store, naming, selection);
    self.tally.work = &self.work;
    watch->update_count++;
    watch->running_only = selection->running_only;
    digests_extend(&watch->store->digests, &watch->store->timeline);
    if (!still_holds(&self))
        begin_afresh(&self);
    path_sums sums;
    bool was_read = catch_up(&self, &sums);
    add_lane_stacks(&self);
    if ((watch->is_all_idle = totals_are_all_idle(result, &sums))) {
        result->folds_idle = false;
        profile_indexes_reset(&self.work.resting_rows, self.work.resting_rows.count);
        begin_afresh(&self);
        was_read = catch_up(&self, &sums);
    }
    totals_set_path_sums(result, &sums);

    bp_array_fini(&watch->spot_locations);
    watch->spot_locations = self.work.frames.spot_locations;
    self.work.frames.spot_locations = (profile_indexes){0};
    row_selection_fini(&self.work);
    bp_array_fini(&self.tally.latest);
    bp_array_fini(&self.changes);
    bp_array_fini(&self.numbers);
    bp_buffer_fini(&self.key);
    return was_read;
}
