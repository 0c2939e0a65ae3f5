/* The rewriter's map from an assembly's probes back to its original. Numbers are u32 unless they
 * say otherwise, a text is an offset into the texts, and a list is its number of words and then
 * those.
 *
 *     the texts' size, and the texts in whole words
 *     how many probes, and whether the copy sets labels
 *     the original's bp_hash() (u64), its debug id (16 bytes), its name
 *     a list of credits, in pairs: a probe, and another to which its count is added, in this order
 *     a list of the same, where the other probe is the core library's
 *     to the end, for each function:
 *         token in the copy, original token, code hash (u64), original code size + 1, position
 *         the owner's original token, whether it is a struct, and its name
 *         the method's name, the signature up to its parameters, the parameters, the source file
 *         lists of bp_line, of bp_block and of bp_edge
 *         a list of sums, one for each counter in order: how many probes it adds up, and which
 *         a list of pairs: an offset in the copy, and what it was in the original
 *
 * The extra offset has no line. Samples go there, since they do not know their instruction.
 *
 * A function has one source file. So a method with lines in others is followed by a function for
 * each of those, which has no original token and only the blocks that touch its file. */
#ifndef HOSTS_DOTNET_COMMON_PROBE_MAP_H
#define HOSTS_DOTNET_COMMON_PROBE_MAP_H

#include <blockpipe/dotnet.h>

#include "base/cursor.h"

typedef struct {
    const uint32_t *items;
    uint32_t count;
} map_words;

typedef struct {
    bp_cursor texts;
    uint32_t probe_count;
    bool sets_labels;
    uint64_t original_hash;
    const uint8_t *debug_id;
    const char *name;
    map_words credits;
    map_words library_credits;
    bp_cursor functions;
} probe_map;

typedef struct {
    uint32_t copy_token;
    bp_function_info info; /* without a name */
    bp_dotnet_type_info owner;
    const char *name;
    const char *result;
    const char *parameters;
    map_words sums;
    map_words moves;
} mapped_function;

/* The next part: its size in four bytes, and its bytes in whole words. */
bp_cursor map_take_part(bp_cursor *cursor);

/* Points into `bytes`, which are aligned to words. False if they are not as above. */
bool probe_map_parse(bp_cursor bytes, probe_map *map);

/* Steps through a copy of `map->functions`; false at the end. */
bool probe_map_next(const probe_map *map, bp_cursor *functions, mapped_function *function);

/* Takes the first sum off `sums`, and gives its probes. */
map_words map_take_sum(map_words *sums);

/* Whether they name only probes that there are. Parsing cannot tell that of the library's. */
bool map_credits_fit(map_words credits, size_t source_count, size_t target_count);

void map_add_credits(map_words credits, const uint64_t *sources, uint64_t *targets);

/* The original's IL offset for one of the copy's. */
uint32_t map_original_offset(map_words moves, uint32_t offset);

#endif
