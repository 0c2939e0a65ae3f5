/* How the interpreter loop picks the next handler.
 *
 * It reads one byte, the *code*, at a fixed distance from the instruction, and jumps through the
 * state's own table. While nothing is counted the distance is 0, and the byte is the instruction's
 * opcode under one bit of an operand. A counted function has a *shadow*, a word for each
 * instruction: at the start of a block its code leads to a handler that increments the counter
 * named by the rest of the word, then falls into the real handler. The bytecode never changes.
 *
 *     code      0..82   83..127    128..210   211..248   249..253
 *     handler   plain   counting   plain      counting   as named below
 *
 * A branch whose arms no block counts is *watched*: it runs with a table in which every code leads
 * to a handler that sees where it went. The arms' counters are named after the shadow's end.
 *
 * A function that is only *covered* counts no block. Each of its lines starts with a code that
 * tells of the line and takes itself out, and a branch is watched until it has gone both ways.
 */
#ifndef HOSTS_LUA_VM_CODES_H
#define HOSTS_LUA_VM_CODES_H

#include "common/bytecode.h"

#define BPLUA_COUNTING_CODE(opcode)                                                                \
    ((opcode) + BPLUA_OPCODE_COUNT < 128 ? (opcode) + BPLUA_OPCODE_COUNT                           \
                                         : (opcode) + 2 * BPLUA_OPCODE_COUNT)
#define BPLUA_ENTRY_CODE (3 * BPLUA_OPCODE_COUNT)
#define BPLUA_LOOP_ENTRY_CODE (BPLUA_ENTRY_CODE + 1)
#define BPLUA_WATCH_CODE (BPLUA_ENTRY_CODE + 2)
#define BPLUA_WATCHED_ENTRY_CODE                                                                   \
    (BPLUA_ENTRY_CODE + 3) /* the rest of its word is an entry's code */
#define BPLUA_COVER_CODE (BPLUA_ENTRY_CODE + 4)
#define BPLUA_COUNTER_SHIFT 8
#define BPLUA_ARM_FIRES_ONCE (1U << 31)

static inline bool bplua_is_watched(uint32_t word)
{
    return (uint8_t)word == BPLUA_WATCH_CODE || (uint8_t)word == BPLUA_WATCHED_ENTRY_CODE;
}

/* The word's code, less the watch that may stand before an entry. */
static inline uint8_t bplua_entry_code(uint32_t word)
{
    return (uint8_t)((uint8_t)word == BPLUA_WATCHED_ENTRY_CODE ? word >> BPLUA_COUNTER_SHIFT
                                                               : word);
}

/* Where in a shadow an arm of the watched branch at `offset` has its counter, or 0 for none. */
static inline size_t bplua_arm_word(int code_size, uint32_t offset, bool is_onward)
{
    return ((size_t)(uint32_t)code_size << is_onward) + offset;
}

#endif
