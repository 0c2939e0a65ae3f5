#include "server/profile/store/rows.h"

#include "base/hash.h"
#include "server/profile/catalog.h"
#include "server/profile/store/allowance.h"

#define NOTE_IS_EXPECTED 1
#define FETCH_DISTANCE 16

/* The first number of an entry in the history is its row, above these. */
enum { ENTRY_TAKES_BACK = 1, ENTRY_IS_LONG = 2, ENTRY_FLAG_BITS = 2 };

void rows_fini(row_table *table)
{
    code_map_fini(&table->code);
    paths_fini(&table->paths);
    bp_buffer_fini(&table->spots);
    bp_array_fini(&table->lanes);
    bp_intern_fini(&table->lane_numbers);
    bp_intern_fini(&table->tags);
    bp_array_fini(&table->rows);
    bp_array_fini(&table->slots);
    spool_fini(&table->history);
    bp_array_fini(&table->segments);
}

void rows_end(row_table *table)
{
    paths_end(&table->paths);
    bp_array_fini(&table->slots);
}

uint32_t rows_tag(row_table *table, const void *text, size_t size)
{
    size = size > CATALOG_MAX_TEXT_BYTES ? CATALOG_MAX_TEXT_BYTES + 1 : size;
    return size > 0 ? bp_intern_add(&table->tags, text, size, NULL) + 1 : 0;
}

uint32_t rows_lane(row_table *table, row_lane lane)
{
    uint32_t number = bp_intern_add(&table->lane_numbers, &lane, sizeof lane, NULL);
    if (number == table->lanes.count)
        *bp_array_push(&table->lanes) = lane;
    return number;
}

/* ---- Paths ---- */

static bp_cursor spots_from(const row_table *table, size_t start, size_t end)
{
    return bp_cursor_over(end > start ? table->spots.bytes + start : NULL, end - start);
}

__attribute__((noinline)) static void add_expected(row_table *table, traced_process *process,
                                                   bp_reader_stack *stack)
{
    size_t start = table->spots.size;
    uint32_t depth = allowance_covers(0) ? stack->depth : 0;
    code_map_put_spots(&table->code, &process->space, stack, depth, &table->spots);
    allowance_spend(depth);
    uint32_t hash = paths_hash(spots_from(table, start, table->spots.size));
    paths_fetch_slot(&table->paths, hash);
    table->expected[table->expected_count++] =
        (expected_stack){stack, process, table->spots.size, hash};
    stack->note = NOTE_IS_EXPECTED;
}

/* Gives the path of the last. */
static uint32_t find_expected(row_table *table)
{
    const expected_stack *first = table->expected;
    const expected_stack *end = first + table->expected_count;
    for (const expected_stack *next = first; next < end; next++)
        paths_fetch_bytes(&table->paths, next->hash, next->end - (next > first ? next[-1].end : 0));
    uint32_t path = 0;
    for (const expected_stack *next = first; next < end; next++) {
        size_t known = table->paths.ends.count;
        path = paths_add(&table->paths,
                         spots_from(table, next > first ? next[-1].end : 0, next->end), next->hash);
        if (path == known) /* a profile spells it out */
            allowance_spend(next->stack->depth * sizeof(uint32_t));
        uint64_t validity = rows_validity(table, next->process);
        bool fits = validity != UINT64_MAX && !(path >> NOTE_PATH_BITS);
        next->stack->note = fits ? validity << NOTE_PATH_BITS | path : 0;
    }
    table->expected_count = table->spots.size = 0;
    return path;
}

void rows_expect(row_table *table, traced_process *process, bp_reader_stack *stack)
{
    if (!stack || stack->note == NOTE_IS_EXPECTED)
        return;
    add_expected(table, process, stack);
    if (table->expected_count == BP_COUNT_OF(table->expected))
        find_expected(table);
}

void rows_settle(row_table *table)
{
    find_expected(table);
}

uint32_t rows_path(row_table *table, traced_process *process, bp_reader_stack *stack)
{
    if (!stack)
        return paths_add(&table->paths, (bp_cursor){0}, paths_hash((bp_cursor){0}));
    uint32_t path = rows_noted_path(stack, rows_validity(table, process));
    if (path != PROFILE_NONE)
        return path;
    add_expected(table, process, stack);
    return find_expected(table);
}

uint32_t rows_path_of_host(row_table *table)
{
    uint8_t bytes[BP_VARINT_MAX_BYTES];
    const uint8_t *end = varint_write(bytes, code_map_host_spot(&table->code));
    bp_cursor spots = bp_cursor_over(bytes, (size_t)(end - bytes));
    return paths_add(&table->paths, spots, paths_hash(spots));
}

/* ---- Rows ---- */

static uint32_t rows_hash(uint32_t path, uint32_t lane)
{
    return (uint32_t)bp_hash_number(bp_hash_number((uint64_t)path << 32 | lane));
}

/* The slot that holds the row's index, or the free one where that would go. */
static uint32_t *slot_of(const row_table *table, uint32_t path, uint32_t lane)
{
    size_t mask = table->slots.count - 1;
    for (size_t index = rows_hash(path, lane);; index++) {
        uint32_t *slot = &table->slots.items[index & mask];
        if (*slot == PROFILE_NONE ||
            (table->rows.items[*slot].path == path && table->rows.items[*slot].lane == lane))
            return slot;
    }
}

/* The rows all differ, so none has to be compared with another. */
static void grow_slots(row_table *table)
{
    profile_indexes *slots = &table->slots;
    size_t count = slots->count > 0 ? 2 * slots->count : 2;
    bp_array_fini(slots);
    profile_indexes_reset(slots, count);
    for (uint32_t index = 0; index < table->rows.count; index++) {
        const stack_row *row = &table->rows.items[index];
        if (index + FETCH_DISTANCE < table->rows.count)
            __builtin_prefetch(
                &slots->items[rows_hash(row[FETCH_DISTANCE].path, row[FETCH_DISTANCE].lane) &
                              (count - 1)]);
        size_t place = rows_hash(row->path, row->lane);
        while (slots->items[place & (slots->count - 1)] != PROFILE_NONE)
            place++;
        slots->items[place & (slots->count - 1)] = index;
    }
}

uint32_t rows_find(row_table *table, uint32_t path, uint32_t lane)
{
    if (table->rows.count >= table->slots.count / 2)
        grow_slots(table);
    uint32_t *slot = slot_of(table, path, lane);
    if (*slot == PROFILE_NONE) {
        *slot = (uint32_t)table->rows.count;
        *bp_array_push(&table->rows) = (stack_row){.path = path, .lane = lane};
        /* It becomes a profile's stack, whose frames every view walks. */
        allowance_spend(sizeof(profile_stack) + paths_spots(&table->paths, path).left / 2);
    }
    return *slot;
}

void rows_fetch(const row_table *table, const row_key *keys, size_t count)
{
    const profile_indexes *slots = &table->slots;
    uint32_t hashes[ROWS_MOST_FETCHED];
    for (size_t index = 0; slots->count > 0 && index < count; index++) {
        hashes[index] = rows_hash(keys[index].path, keys[index].lane);
        __builtin_prefetch(&slots->items[hashes[index] & (slots->count - 1)]);
    }
    for (size_t index = 0; slots->count > 0 && index < count; index++) {
        uint32_t row = 0;
        for (uint32_t step = 0; step < 3; step++) { /* a search seldom goes further */
            if ((row = slots->items[(hashes[index] + step) & (slots->count - 1)]) == PROFILE_NONE)
                break;
            __builtin_prefetch(&table->rows.items[row]);
            __builtin_prefetch(&table->rows.items[row].value);
        }
    }
}

/* ---- The history ---- */

static void note_in_segment(row_table *table, const row_entry *entry)
{
    if (table->segments.count == 0 ||
        table->segments.items[table->segments.count - 1].count == SEGMENT_ENTRIES)
        *bp_array_push(&table->segments) =
            (history_segment){rows_history_end(table), .earliest_ns = UINT64_MAX};
    history_segment *segment = &table->segments.items[table->segments.count - 1];
    if (entry->time_ns < segment->earliest_ns)
        segment->earliest_ns = entry->time_ns;
    if (entry->time_ns > segment->latest_ns)
        segment->latest_ns = entry->time_ns;
    segment->has_levels |= rows_is_of_level(table, entry->row);
    segment->count++;
}

/* An entry's time is written as its distance from the one before, with the sign in the low bit. */
void rows_note(row_table *table, const row_entry *entry)
{
    note_in_segment(table, entry);
    bool is_long = entry->task != 0 || entry->samples != 1;
    uint64_t step = entry->time_ns - table->history_time_ns;
    const uint64_t numbers[] = {
        (uint64_t)entry->row << ENTRY_FLAG_BITS | (is_long ? ENTRY_IS_LONG : 0) |
            (entry->takes_back ? ENTRY_TAKES_BACK : 0),
        step << 1 ^ -(step >> 63), entry->value, entry->task, entry->samples};
    spool_put_numbers(&table->history, numbers, is_long ? 5 : 3);
    table->history_time_ns = entry->time_ns;
}

static void replay_until(spool_reader *reader, uint64_t end, uint64_t time_ns,
                         row_entry_handler *on_entry, void *user)
{
    while (reader->offset - reader->rest.left < end && spool_reader_has_entry(reader)) {
        const uint8_t *next = reader->rest.next;
        uint64_t first = varint_read(&next);
        uint64_t step = varint_read(&next);
        row_entry entry = {.row = (uint32_t)(first >> ENTRY_FLAG_BITS),
                           .time_ns = time_ns += step >> 1 ^ -(step & 1),
                           .samples = 1,
                           .value = varint_read(&next),
                           .takes_back = first & ENTRY_TAKES_BACK};
        if (first & ENTRY_IS_LONG) {
            entry.task = (uint32_t)varint_read(&next);
            entry.samples = varint_read(&next);
        }
        bp_cursor_take(&reader->rest, (size_t)(next - reader->rest.next));
        on_entry(user, &entry);
    }
}

bool rows_replay_part(const row_table *table, replay_position position, uint64_t end_offset,
                      uint64_t from_ns, uint64_t until_ns, row_entry_handler *on_entry, void *user)
{
    spool_reader *reader = spool_read(&table->history);
    uint64_t size = spool_size(&table->history);
    for (size_t index = 0; index < table->segments.count; index++) {
        const history_segment *segment = &table->segments.items[index];
        uint64_t end = index + 1 < table->segments.count ? segment[1].start.offset : size;
        if (end <= position.offset || end > end_offset || segment->earliest_ns >= until_ns ||
            (segment->latest_ns < from_ns && !segment->has_levels))
            continue;
        replay_position start = position.offset > segment->start.offset ? position : segment->start;
        spool_reader_seek(reader, start.offset);
        replay_until(reader, end, start.time_ns, on_entry, user);
    }
    return spool_reader_finish(reader);
}

bool rows_replay(const row_table *table, replay_position *position, uint64_t from_ns,
                 uint64_t until_ns, row_entry_handler *on_entry, void *user)
{
    replay_position start = *position;
    *position = rows_history_end(table);
    return rows_replay_part(table, start, UINT64_MAX, from_ns, until_ns, on_entry, user);
}
