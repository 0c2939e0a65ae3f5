#include "server/profile/store/digests.h"

#define DIGEST_SEGMENTS 8
#define MOST_SUMS (DIGEST_SEGMENTS * SEGMENT_ENTRIES / 4)

void digests_fini(digest_table *digests)
{
    for (size_t index = 0; index < digests->count; index++) {
        bp_array_fini(&digests->items[index].sums);
        bp_array_fini(&digests->items[index].resting_rows);
    }
    bp_array_fini(digests);
}

static replay_position start_of(const row_table *rows, size_t digest)
{
    return digest > 0 ? rows->segments.items[digest * DIGEST_SEGMENTS].start : (replay_position){0};
}

typedef struct {
    const row_table *rows;
    history_digest *digest;
    bp_map places; /* in the sums, plus 1 */
} digestion;

static void digest_entry(void *user, const row_entry *entry)
{
    digestion *self = user;
    history_digest *digest = self->digest;
    if (digest->sums.count == MOST_SUMS)
        return;
    const stack_row *row = &self->rows->rows.items[entry->row];
    row_lane lane = rows_lane_at(self->rows, row->lane);
    bool is_joined =
        lane.measure == MEASURE_TIME && digest->resting_rows.items[lane.thread] != entry->row;
    uint64_t *place = bp_map_insert(
        &self->places, is_joined ? (uint64_t)(1 + lane.waiting) << 32 | row->path : entry->row);
    if (*place == 0) {
        *bp_array_push(&digest->sums) = (digest_sum){{row->path, .lane = row->lane}, entry->row};
        *place = digest->sums.count;
    }
    digest_sum *sum = &digest->sums.items[*place - 1];
    sum->more.samples += entry->takes_back ? -entry->samples : entry->samples;
    sum->more.value += entry->takes_back ? -entry->value : entry->value;
    digest->has_levels |= measure_table[lane.measure].is_level;
    digest->row_end = entry->row < digest->row_end ? digest->row_end : entry->row + 1;
    digest->earliest_ns =
        entry->time_ns < digest->earliest_ns ? entry->time_ns : digest->earliest_ns;
    digest->latest_ns = entry->time_ns > digest->latest_ns ? entry->time_ns : digest->latest_ns;
}

void digests_extend(digest_table *digests, const sample_timeline *timeline)
{
    const row_table *rows = timeline->rows;
    digestion self = {.rows = rows};
    while ((digests->count + 1) * DIGEST_SEGMENTS < rows->segments.count) {
        replay_position start = start_of(rows, digests->count);
        *bp_array_push(digests) = (history_digest){.earliest_ns = UINT64_MAX};
        history_digest *digest = self.digest = &digests->items[digests->count - 1];
        for (uint32_t thread = 0; thread < timeline->clocks.count; thread++)
            *bp_array_push(&digest->resting_rows) = timeline_resting_row(timeline, thread, true);
        bp_map_clear(&self.places);
        if (!rows_replay_part(rows, start, start_of(rows, digests->count).offset, 0, UINT64_MAX,
                              digest_entry, &self) ||
            digest->sums.count == MOST_SUMS)
            bp_array_fini(&digest->sums);
    }
    bp_map_fini(&self.places);
}

static bool is_split_at(const history_digest *digest, uint64_t time_ns)
{
    return digest->earliest_ns < time_ns && time_ns <= digest->latest_ns;
}

static bool serves(const history_digest *digest, const query_scope *scope,
                   const profile_indexes *resting_rows)
{
    if (digest->sums.count == 0 || is_split_at(digest, scope->from_ns) ||
        is_split_at(digest, scope->until_ns))
        return false;
    for (size_t thread = 0; thread < digest->resting_rows.count; thread++)
        if (resting_rows->items[thread] < digest->row_end &&
            resting_rows->items[thread] != digest->resting_rows.items[thread])
            return false;
    return true;
}

bool digests_replay(const digest_table *digests, const row_table *rows, const query_scope *scope,
                    const profile_indexes *resting_rows, row_entry_handler *on_entry,
                    digest_handler *on_digest, void *user)
{
    bool was_read = true;
    for (size_t index = 0; index <= digests->count; index++) {
        const history_digest *digest = index < digests->count ? &digests->items[index] : NULL;
        if (!digest || !serves(digest, scope, resting_rows))
            was_read &= rows_replay_part(rows, start_of(rows, index),
                                         digest ? start_of(rows, index + 1).offset : UINT64_MAX,
                                         scope->from_ns, scope->until_ns, on_entry, user);
        else if (digest->earliest_ns < scope->until_ns &&
                 (digest->earliest_ns >= scope->from_ns || digest->has_levels))
            on_digest(user, digest);
    }
    return was_read;
}
