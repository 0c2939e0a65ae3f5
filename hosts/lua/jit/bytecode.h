/* LuaJIT 2.1's instructions, as far as they lead somewhere, take registers or make up a probe. */
#ifndef HOSTS_LUA_JIT_BYTECODE_H
#define HOSTS_LUA_JIT_BYTECODE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    BPLJ_ISTC = 12,
    BPLJ_ISFC = 13,
    BPLJ_LAST_TEST = 15, /* a test and the jump after it run as one instruction */
    BPLJ_MOV = 18,
    BPLJ_ADDVN = 22,
    BPLJ_ADDVV = 32,
    BPLJ_KSHORT = 41,
    BPLJ_KNIL = 44,
    BPLJ_UGET = 45,
    BPLJ_UCLO = 50,
    BPLJ_FNEW = 51,
    BPLJ_GGET = 54,
    BPLJ_TGETV = 56,
    BPLJ_TGETB = 58,
    BPLJ_TGETR = 59,
    BPLJ_TSETV = 60,
    BPLJ_TSETB = 62,
    BPLJ_TSETM = 63,
    BPLJ_CALLM = 65,
    BPLJ_CALL = 66,
    BPLJ_CALLMT = 67,
    BPLJ_CALLT = 68,
    BPLJ_ITERC = 69,
    BPLJ_ITERN = 70,
    BPLJ_VARG = 71,
    BPLJ_ISNEXT = 72,
    BPLJ_RETM = 73,
    BPLJ_RET1 = 76,
    BPLJ_FORI = 77,
    BPLJ_FORL = 79,
    BPLJ_JFORL = 81, /* those with a J enter compiled code */
    BPLJ_ITERL = 82,
    BPLJ_JITERL = 84,
    BPLJ_LOOP = 85,
    BPLJ_JLOOP = 87,
    BPLJ_JMP = 88 /* those after it are operators on bits, in newer builds */
};

enum { BPLJ_JUMP_BIAS = 0x8000, BPLJ_MAX_REGISTERS = 250 };

static inline unsigned bplj_opcode(uint32_t instruction)
{
    return instruction & 0xFF;
}

static inline int bplj_a(uint32_t instruction)
{
    return (int)(instruction >> 8 & 0xFF);
}

static inline int bplj_b(uint32_t instruction)
{
    return (int)(instruction >> 24);
}

static inline int bplj_d(uint32_t instruction)
{
    return (int)(instruction >> 16);
}

static inline uint32_t bplj_make_ad(unsigned opcode, int a, int d)
{
    return opcode | (uint32_t)a << 8 | (uint32_t)d << 16;
}

static inline uint32_t bplj_make_abc(unsigned opcode, int a, int b, int c)
{
    return bplj_make_ad(opcode, a, b << 8 | c);
}

static inline bool bplj_has_target(unsigned opcode)
{
    return opcode == BPLJ_UCLO || opcode == BPLJ_ISNEXT || opcode == BPLJ_FORI ||
           opcode == BPLJ_FORL || opcode == BPLJ_ITERL || opcode == BPLJ_LOOP || opcode == BPLJ_JMP;
}

static inline int64_t bplj_target(uint32_t instruction, int offset)
{
    return (int64_t)offset + 1 + bplj_d(instruction) - BPLJ_JUMP_BIAS;
}

static inline bool bplj_is_call(unsigned opcode)
{
    return opcode >= BPLJ_CALLM && opcode <= BPLJ_ITERC;
}

static inline bool bplj_leaves(unsigned opcode)
{
    return opcode == BPLJ_CALLMT || opcode == BPLJ_CALLT ||
           (opcode >= BPLJ_RETM && opcode <= BPLJ_RET1);
}

/* It takes all the results of the instruction before, which lie beyond the registers. */
static inline bool bplj_takes_results(unsigned opcode)
{
    return opcode == BPLJ_CALLM || opcode == BPLJ_CALLMT || opcode == BPLJ_RETM ||
           opcode == BPLJ_TSETM;
}

/* Whether it sets its register A, and no other. */
static inline bool bplj_sets_a(unsigned opcode)
{
    return (opcode >= BPLJ_MOV && opcode <= BPLJ_UGET && opcode != BPLJ_KNIL) ||
           (opcode >= BPLJ_FNEW && opcode <= BPLJ_GGET) ||
           (opcode >= BPLJ_TGETV && opcode <= BPLJ_TGETR) || opcode > BPLJ_JMP;
}

#endif
