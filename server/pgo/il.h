/* A method's IL: its instructions, exception clauses and basic blocks. */
#ifndef SERVER_PGO_IL_H
#define SERVER_PGO_IL_H

#include "base/array.h"
#include "server/clr/assembly.h"

#define PGO_NO_BLOCK UINT32_MAX

enum { PGO_CLAUSE_CATCH = 0, PGO_CLAUSE_FILTER = 1, PGO_CLAUSE_FINALLY = 2, PGO_CLAUSE_FAULT = 4 };

typedef struct {
    uint32_t kind;
    uint32_t try_offset;
    uint32_t try_size;
    uint32_t handler_offset;
    uint32_t handler_size;
    uint32_t filter_offset; /* only of a filter */
} pgo_clause;

/* Where control goes after an instruction. */
typedef enum {
    PGO_FLOW_NEXT,
    PGO_FLOW_BRANCH, /* and leave */
    PGO_FLOW_CONDITIONAL,
    PGO_FLOW_SWITCH,
    PGO_FLOW_RETURN, /* and jmp */
    PGO_FLOW_THROW,
    PGO_FLOW_END_HANDLER
} pgo_flow;

typedef struct {
    uint32_t offset;
    uint32_t end;
    uint16_t opcode; /* 0xFExx for those of two bytes */
    pgo_flow flow;
    bool has_token;
    bp_cursor operand; /* of a switch, the displacements */
} pgo_instruction;

typedef struct {
    bp_cursor code;
    uint32_t max_stack;
    BP_ARRAY(pgo_clause) clauses;
    BP_ARRAY(uint32_t) blocks; /* where each starts, rising; unreachable ones too */
} pgo_body;

/* Fails with -ENOENT if the token is not of a method with IL, and with -EBADMSG if that is damaged.
 * After success every instruction decodes, and every target and clause lies within the code. */
int pgo_body_read(const clr_assembly *assembly, uint32_t method, pgo_body *body);
void pgo_body_fini(pgo_body *body);

/* The index of the block that starts at `offset`, or PGO_NO_BLOCK. */
uint32_t pgo_body_find_block(const pgo_body *body, uint32_t offset);

/* Steps to the next instruction, from a zeroed one to the first. False at the end or at damage. */
bool pgo_instruction_next(const pgo_body *body, pgo_instruction *instruction);

/* The places that it can jump to. */
uint32_t pgo_instruction_target_count(const pgo_instruction *instruction);
uint32_t pgo_instruction_target(const pgo_instruction *instruction, uint32_t index);

#endif
