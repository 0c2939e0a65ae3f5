#include "server/support/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum { LONGEST_WORD = 40 };

static bool same_letter(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* Insertions, deletions, replacements and swaps of neighbours count one each. */
static size_t edit_distance(const char *from, size_t from_length, const char *to, size_t to_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t row = 0; row <= from_length; row++) {
        for (size_t column = 0; column <= to_length; column++) {
            size_t best = row + column;
            if (row > 0 && column > 0)
                best = MIN(MIN(cost[row - 1][column], cost[row][column - 1]) + 1,
                           cost[row - 1][column - 1] + !same_letter(from[row - 1], to[column - 1]));
            if (row > 1 && column > 1 && same_letter(from[row - 1], to[column - 2]) &&
                same_letter(from[row - 2], to[column - 1]))
                best = MIN(best, cost[row - 2][column - 2] + 1);
            cost[row][column] = best;
        }
    }
    return cost[from_length][to_length];
}

void spelling_consider(spelling *search, const char *candidate)
{
    size_t typed_length = strlen(search->typed);
    size_t candidate_length = strlen(candidate);
    if (typed_length > LONGEST_WORD || candidate_length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(search->typed, typed_length, candidate, candidate_length);
    bool abbreviates =
        typed_length >= 3 && strncasecmp(search->typed, candidate, typed_length) == 0;
    bool is_close = abbreviates || distance <= (typed_length + 2) / 4;
    if (is_close && (!search->best || distance < search->distance)) {
        search->best = candidate;
        search->distance = distance;
    }
}
