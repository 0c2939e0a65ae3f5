/* How the interpreter loop picks the next handler.
 *
 * It reads one byte, the *code*, at a fixed distance from the instruction, and jumps through the
 * state's own table. While nothing is counted the distance is 0, and the byte is the instruction's
 * opcode under one bit of an operand. A counted function has a *shadow*, a word for each
 * instruction: at the start of a block its code leads to a handler that increments the counter
 * named by the rest of the word, then falls into the real handler. The bytecode never changes.
 *
 *     code      0..82   83..127    128..210   211..248   249     250                  251
 *     handler   plain   counting   plain      counting   entry   entry at a loop head  watch
 *
 * A branch whose arms no block counts is *watched*: it runs with a table in which every code leads
 * to a handler that sees where it went. The arms' counters are named after the shadow's end.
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
#define BPLUA_COUNTER_SHIFT 8

/* Where in a shadow an arm of the watched branch at `offset` has its counter, or 0 for none. */
static inline uint32_t bplua_arm_word(int code_size, uint32_t offset, bool is_onward)
{
    return (uint32_t)code_size + 2 * offset + is_onward;
}

#endif
