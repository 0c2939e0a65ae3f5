#include "transport/http_digest.h"

#include <string.h>

enum { BLOCK_BYTES = 64, LENGTH_BYTES = 8, STATE_WORDS = 5, ROUNDS = 80 };

static uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

/* The function and the constant of a round, as in FIPS 180-4. */
static uint32_t mix(unsigned round, uint32_t x, uint32_t y, uint32_t z)
{
    if (round < 20)
        return ((x & y) ^ (~x & z)) + 0x5A827999U;
    if (round < 40)
        return (x ^ y ^ z) + 0x6ED9EBA1U;
    if (round < 60)
        return ((x & y) ^ (x & z) ^ (y & z)) + 0x8F1BBCDCU;
    return (x ^ y ^ z) + 0xCA62C1D6U;
}

static void add_block(uint32_t state[STATE_WORDS], const uint8_t *block)
{
    uint32_t words[ROUNDS] = {0}, work[STATE_WORDS];
    for (unsigned index = 0; index < BLOCK_BYTES; index++)
        words[index / 4] = words[index / 4] << 8 | block[index];
    for (unsigned at = BLOCK_BYTES / 4; at < ROUNDS; at++)
        words[at] = rotate_left(words[at - 3] ^ words[at - 8] ^ words[at - 14] ^ words[at - 16], 1);
    memcpy(work, state, sizeof work);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint32_t first = rotate_left(work[0], 5) + mix(round, work[1], work[2], work[3]) + work[4] +
                         words[round];
        work[1] = rotate_left(work[1], 30);
        memmove(work + 1, work, sizeof work - sizeof work[0]);
        work[0] = first;
    }
    for (unsigned index = 0; index < STATE_WORDS; index++)
        state[index] += work[index];
}

void bp_sha1(const void *bytes, size_t size, uint8_t digest[BP_SHA1_BYTES])
{
    uint32_t state[] = {0x67452301U, 0xEFCDAB89U, 0x98BADCFEU, 0x10325476U, 0xC3D2E1F0U};
    const uint8_t *next = bytes;
    size_t left = size;
    for (; left >= BLOCK_BYTES; left -= BLOCK_BYTES, next += BLOCK_BYTES)
        add_block(state, next);

    uint8_t tail[2 * BLOCK_BYTES] = {0};
    size_t tail_size = left < BLOCK_BYTES - LENGTH_BYTES ? BLOCK_BYTES : 2 * BLOCK_BYTES;
    memcpy(tail, next, left);
    tail[left] = 0x80;
    for (unsigned index = 0; index < LENGTH_BYTES; index++)
        tail[tail_size - 1 - index] = (uint8_t)((uint64_t)size * 8 >> 8 * index);
    for (size_t offset = 0; offset < tail_size; offset += BLOCK_BYTES)
        add_block(state, tail + offset);

    for (unsigned index = 0; index < BP_SHA1_BYTES; index++)
        digest[index] = (uint8_t)(state[index / 4] >> (24 - 8 * (index % 4)));
}

void bp_base64(const void *bytes, size_t size, char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *input = bytes;
    for (size_t offset = 0; offset < size; offset += 3) {
        size_t present = size - offset < 3 ? size - offset : 3;
        uint32_t group = 0;
        for (size_t index = 0; index < 3; index++)
            group = group << 8 | (index < present ? input[offset + index] : 0);
        for (size_t index = 0; index < 4; index++)
            *text++ = (char)(index <= present ? digits[group >> (18 - 6 * index) & 63] : '=');
    }
    *text = 0;
}
