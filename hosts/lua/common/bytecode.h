/* Lua 5.4's instruction set. Like layout.h, it is checked against the source by the build. */
#ifndef HOSTS_LUA_COMMON_BYTECODE_H
#define HOSTS_LUA_COMMON_BYTECODE_H

#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
#define BPLUA_EACH_OPCODE(X)                                                                       \
    X(MOVE) X(LOADI) X(LOADF) X(LOADK) X(LOADKX) X(LOADFALSE) X(LFALSESKIP) X(LOADTRUE) X(LOADNIL) \
    X(GETUPVAL) X(SETUPVAL) X(GETTABUP) X(GETTABLE) X(GETI) X(GETFIELD) X(SETTABUP) X(SETTABLE)    \
    X(SETI) X(SETFIELD) X(NEWTABLE) X(SELF) X(ADDI) X(ADDK) X(SUBK) X(MULK) X(MODK) X(POWK)        \
    X(DIVK) X(IDIVK) X(BANDK) X(BORK) X(BXORK) X(SHRI) X(SHLI) X(ADD) X(SUB) X(MUL) X(MOD) X(POW)  \
    X(DIV) X(IDIV) X(BAND) X(BOR) X(BXOR) X(SHL) X(SHR) X(MMBIN) X(MMBINI) X(MMBINK) X(UNM)        \
    X(BNOT) X(NOT) X(LEN) X(CONCAT) X(CLOSE) X(TBC) X(JMP) X(EQ) X(LT) X(LE) X(EQK) X(EQI) X(LTI)  \
    X(LEI) X(GTI) X(GEI) X(TEST) X(TESTSET) X(CALL) X(TAILCALL) X(RETURN) X(RETURN0) X(RETURN1)    \
    X(FORLOOP) X(FORPREP) X(TFORPREP) X(TFORCALL) X(TFORLOOP) X(SETLIST) X(CLOSURE) X(VARARG)      \
    X(VARARGPREP) X(EXTRAARG)
/* clang-format on */

#define BPLUA_DECLARE_OPCODE(name) BPLUA_##name,
typedef enum { BPLUA_EACH_OPCODE(BPLUA_DECLARE_OPCODE) BPLUA_OPCODE_COUNT } bplua_opcode;

#define BPLUA_REGISTER_COUNT 256

static inline unsigned bplua_opcode_of(uint32_t instruction)
{
    return instruction & 0x7F;
}

static inline int bplua_operand_a(uint32_t instruction)
{
    return (int)(instruction >> 7 & 0xFF);
}

static inline bool bplua_operand_k(uint32_t instruction)
{
    return instruction >> 15 & 1;
}

static inline int bplua_operand_b(uint32_t instruction)
{
    return (int)(instruction >> 16 & 0xFF);
}

static inline int bplua_operand_c(uint32_t instruction)
{
    return (int)(instruction >> 24);
}

static inline int bplua_operand_bx(uint32_t instruction)
{
    return (int)(instruction >> 15);
}

static inline int bplua_jump_distance(uint32_t instruction)
{
    return (int)(instruction >> 7) - 0xFFFFFF;
}

/* A test and the jump after it run as one instruction. */
static inline bool bplua_is_test(unsigned opcode)
{
    return opcode >= BPLUA_EQ && opcode <= BPLUA_TESTSET;
}

#endif
