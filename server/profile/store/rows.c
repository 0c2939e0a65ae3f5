#include "server/profile/store/rows.h"

#include "base/hash.h"
#include "server/profile/catalog.h"
#include "server/profile/store/allowance.h"

#define NOTE_IS_EXPECTED 1

/* The first number of an entry in the history is its row, above these. */
enum { ENTRY_TAKES_BACK = 1, ENTRY_IS_LONG = 2, ENTRY_FLAG_BITS = 2 };

void rows_fini(row_table *table)
{
    code_map_fini(&table->code);
    paths_fini(&table->paths);
    bp_buffer_fini(&table->packed);
    bp_array_fini(&table->spots);
    bp_array_fini(&table->lanes);
    bp_intern_fini(&table->lane_numbers);
    bp_intern_fini(&table->tags);
    bp_array_fini(&table->rows);
    rows_end(table);
    spool_fini(&table->history);
    bp_array_fini(&table->segments);
}

void rows_end(row_table *table)
{
    paths_end(&table->paths);
    bp_array_fini(&table->first_rows);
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

static bp_cursor packed_from(const row_table *table, size_t start, size_t end)
{
    return bp_cursor_over(table->packed.bytes + start, end - start);
}

__attribute__((noinline)) static void add_expected(row_table *table, traced_process *process,
                                                   bp_reader_stack *stack)
{
    size_t start = table->packed.size;
    uint32_t depth = allowance_covers(0) ? stack->depth : 0;
    bp_array_fill_to(&table->spots, depth);
    code_map_find_spots(&table->code, &process->space, stack, depth, table->spots.items);
    paths_pack(&table->packed, table->spots.items, depth);
    allowance_spend(depth);
    uint32_t hash = paths_hash(packed_from(table, start, table->packed.size));
    paths_fetch_slot(&table->paths, hash);
    table->expected[table->expected_count++] =
        (expected_stack){stack, process, table->packed.size, hash};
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
        path =
            paths_add(&table->paths, packed_from(table, next > first ? next[-1].end : 0, next->end),
                      next->hash);
        if (path == known) /* a profile spells it out */
            allowance_spend(next->stack->depth * sizeof(uint32_t));
        uint64_t validity = rows_validity(table, next->process);
        bool fits = validity != UINT64_MAX && !(path >> NOTE_PATH_BITS);
        next->stack->note = fits ? validity << NOTE_PATH_BITS | path : 0;
    }
    table->expected_count = table->packed.size = 0;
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

static uint32_t path_of_spots(row_table *table, const uint32_t *spots, uint32_t depth)
{
    size_t start = table->packed.size;
    paths_pack(&table->packed, spots, depth);
    bp_cursor packed = packed_from(table, start, table->packed.size);
    table->packed.size = start;
    return paths_add(&table->paths, packed, paths_hash(packed));
}

uint32_t rows_path(row_table *table, traced_process *process, bp_reader_stack *stack)
{
    if (!stack)
        return path_of_spots(table, NULL, 0);
    uint32_t path = rows_noted_path(stack, rows_validity(table, process));
    if (path != PROFILE_NONE)
        return path;
    add_expected(table, process, stack);
    return find_expected(table);
}

uint32_t rows_path_of_host(row_table *table)
{
    return path_of_spots(table, &(uint32_t){code_map_host_spot(&table->code)}, 1);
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
        if (table->first_rows.items[row->path] == index + 1)
            continue;
        size_t place = rows_hash(row->path, row->lane);
        while (slots->items[place & (count - 1)] != PROFILE_NONE)
            place++;
        slots->items[place & (count - 1)] = index;
    }
}

static uint32_t add_row(row_table *table, uint32_t path, uint32_t lane)
{
    *bp_array_push(&table->rows) = (stack_row){.path = path, .lane = lane};
    /* It becomes a profile's stack, whose frames every view walks. */
    allowance_spend(sizeof(profile_stack) + paths_packed(&table->paths, path).left / 2);
    return (uint32_t)table->rows.count - 1;
}

uint32_t rows_find(row_table *table, uint32_t path, uint32_t lane)
{
    bp_array_fill_to(&table->first_rows, table->paths.ends.count);
    uint32_t *first = &table->first_rows.items[path];
    if (*first == 0)
        *first = add_row(table, path, lane) + 1;
    if (table->rows.items[*first - 1].lane == lane)
        return *first - 1;
    if (table->slotted_count >= table->slots.count / 2)
        grow_slots(table);
    uint32_t *slot = slot_of(table, path, lane);
    if (*slot == PROFILE_NONE) {
        *slot = add_row(table, path, lane);
        table->slotted_count++;
    }
    return *slot;
}

void rows_fetch(const row_table *table, const row_key *keys, size_t count)
{
    const profile_indexes *slots = &table->slots;
    uint32_t hashes[ROWS_MOST_FETCHED];
    size_t hash_count = 0;
    for (const row_key *key = keys; slots->count > 0 && key < keys + count; key++) {
        if (key->path >= table->first_rows.count || table->first_rows.items[key->path] == 0)
            continue;
        __builtin_prefetch(&table->rows.items[table->first_rows.items[key->path] - 1]);
        hashes[hash_count] = rows_hash(key->path, key->lane);
        __builtin_prefetch(&slots->items[hashes[hash_count++] & (slots->count - 1)]);
    }
    for (size_t index = 0; index < hash_count; index++) {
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
