/* The values of every measure, by stack. A *path* is the spots of a stack; a *lane* is all else
 * that tells samples apart: their measure, thread, state and tag; a *row* adds up the samples of
 * one path in one lane. A zeroed table is empty. */
#ifndef SERVER_PROFILE_STORE_ROWS_H
#define SERVER_PROFILE_STORE_ROWS_H

#include "schema/nettrace_items.h"
#include "server/profile/store/paths.h"
#include "server/profile/store/process.h"
#include "server/profile/watch.h"
#include "server/support/spool.h"

typedef struct {
    uint32_t thread;
    uint32_t tag; /* in `tags`, plus 1; 0 for none */
    uint16_t measure;
    uint16_t waiting;
} row_lane;

typedef struct {
    uint32_t path;
    uint32_t lane;
    uint64_t samples;
    uint64_t value;
} stack_row;

/* A stack whose path is about to be looked up. */
typedef struct {
    bp_reader_stack *stack;
    const traced_process *process;
    size_t end; /* of its path, in `packed` */
    uint32_t hash;
} expected_stack;

#define SEGMENT_ENTRIES 16384

/* Some entries of the history that follow each other, so that a range can pass over them. */
typedef struct {
    replay_position start;
    uint64_t earliest_ns;
    uint64_t latest_ns;
    uint32_t count;
    bool has_levels; /* which count for every later range too */
} history_segment;

typedef struct {
    code_map code;
    path_table paths;
    expected_stack expected[32];
    size_t expected_count;
    bp_buffer packed;
    profile_indexes spots;
    BP_ARRAY(row_lane) lanes;
    bp_intern lane_numbers;
    bp_intern tags;
    BP_ARRAY(stack_row) rows;
    profile_indexes first_rows; /* by path, plus 1: a rare stack has no other */
    profile_indexes slots;      /* a hash table of the others, a sixth the size of a bp_map */
    size_t slotted_count;
    bool keeps_history;
    spool history;
    BP_ARRAY(history_segment) segments;
    uint64_t history_time_ns; /* of its latest entry */
} row_table;

void rows_fini(row_table *table);

/* Frees what only adding needs. */
void rows_end(row_table *table);

/* These give a number, and add what is new. Find paths in time order with the code's changes. */
uint32_t rows_tag(row_table *table, const void *text, size_t size);
uint32_t rows_lane(row_table *table, row_lane lane);
uint32_t rows_path(row_table *table, traced_process *process, bp_reader_stack *stack);
uint32_t rows_path_of_host(row_table *table);
uint32_t rows_find(row_table *table, uint32_t path, uint32_t lane);

static inline row_lane rows_lane_at(const row_table *table, uint32_t lane)
{
    return table->lanes.items[lane];
}

static inline bool rows_is_of_level(const row_table *table, uint32_t row)
{
    return measure_table[rows_lane_at(table, table->rows.items[row].lane).measure].is_level;
}

#define NOTE_PATH_BITS 26
#define NOTE_PROCESS_BITS 16

/* A stack's note holds its path, under the code map's generation and the process for which it was
 * found. Should those outgrow their bits, this gives what no note has. */
static inline uint64_t rows_validity(const row_table *table, const traced_process *process)
{
    uint64_t validity =
        (table->code.generation + UINT64_C(1)) << NOTE_PROCESS_BITS | process->index;
    bool fits = !(validity >> (64 - NOTE_PATH_BITS)) && !(process->index >> NOTE_PROCESS_BITS);
    return fits ? validity : UINT64_MAX;
}

/* PROFILE_NONE unless the stack has a note with that validity. */
static inline uint32_t rows_noted_path(const bp_reader_stack *stack, uint64_t validity)
{
    return stack->note >> NOTE_PATH_BITS == validity ? stack->note & ((1U << NOTE_PATH_BITS) - 1)
                                                     : PROFILE_NONE;
}

typedef struct {
    uint32_t path;
    uint32_t lane;
} row_key;

#define ROWS_MOST_FETCHED 256 /* whose rows fit the fastest cache */

/* The tables outgrow the processor's cache, and fetching from them for many lookups at once takes
 * a fraction of the time that waiting for each in turn does. So a caller may announce the stacks
 * without a note that it will ask for, and settle them before the code changes; and it may have
 * rows fetched. */
void rows_expect(row_table *table, traced_process *process, bp_reader_stack *stack);
void rows_settle(row_table *table);
void rows_fetch(const row_table *table, const row_key *keys, size_t count);

typedef struct {
    uint32_t row;
    uint32_t task;
    uint64_t time_ns;
    uint64_t samples;
    uint64_t value;
    bool takes_back; /* what an earlier entry added to a level */
} row_entry;

void rows_note(row_table *table, const row_entry *entry);

static inline void row_apply(stack_row *row, const row_entry *entry)
{
    row->samples += entry->takes_back ? -entry->samples : entry->samples;
    row->value += entry->takes_back ? -entry->value : entry->value;
}

static inline void rows_add(row_table *table, const row_entry *entry)
{
    row_apply(&table->rows.items[entry->row], entry);
    if (table->keeps_history)
        rows_note(table, entry);
}

static inline replay_position rows_history_end(const row_table *table)
{
    return (replay_position){spool_size(&table->history), table->history_time_ns};
}

typedef void row_entry_handler(void *user, const row_entry *entry);

/* Goes through the history from `position` to its end, but may pass over entries that have no
 * bearing on the time from `from_ns` until `until_ns`. False if it could not be read. */
bool rows_replay(const row_table *table, replay_position *position, uint64_t from_ns,
                 uint64_t until_ns, row_entry_handler *on_entry, void *user);

/* The same, up to the end of a segment. */
bool rows_replay_part(const row_table *table, replay_position position, uint64_t end_offset,
                      uint64_t from_ns, uint64_t until_ns, row_entry_handler *on_entry, void *user);

#endif
