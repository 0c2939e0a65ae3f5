#include "server/pgo/il.h"

#include <errno.h>
#include <stdlib.h>

#define TWO_BYTE_PREFIX 0xFE
#define CODE_TYPE_MASK 3

enum { HEADER_FORMAT = 3, HEADER_TINY = 2, HEADER_FAT = 3, HEADER_HAS_SECTIONS = 8 };
enum { SECTION_CLAUSES = 1, SECTION_FAT = 0x40, SECTION_MORE = 0x80 };
enum { TINY_MAX_STACK = 8, FAT_HEADER_BYTES = 12 };
enum { MARK_INSTRUCTION = 1, MARK_BLOCK = 2 };

typedef struct {
    uint16_t first;
    uint16_t last;
    uint8_t operand_size;
    bool has_token;
    pgo_flow flow;
} opcode_range;

/* Any other opcode has no operand and goes on to the next. */
static const opcode_range opcode_ranges[] = {
    {0x0E, 0x13, 1, false, PGO_FLOW_NEXT},            /* short arguments and locals */
    {0x1F, 0x1F, 1, false, PGO_FLOW_NEXT},            /* ldc.i4.s */
    {0x20, 0x20, 4, false, PGO_FLOW_NEXT},            /* ldc.i4 */
    {0x21, 0x21, 8, false, PGO_FLOW_NEXT},            /* ldc.i8 */
    {0x22, 0x22, 4, false, PGO_FLOW_NEXT},            /* ldc.r4 */
    {0x23, 0x23, 8, false, PGO_FLOW_NEXT},            /* ldc.r8 */
    {0x27, 0x27, 4, true, PGO_FLOW_RETURN},           /* jmp */
    {0x28, 0x29, 4, true, PGO_FLOW_NEXT},             /* call, calli */
    {0x2A, 0x2A, 0, false, PGO_FLOW_RETURN},          /* ret */
    {0x2B, 0x2B, 1, false, PGO_FLOW_BRANCH},          /* br.s */
    {0x2C, 0x37, 1, false, PGO_FLOW_CONDITIONAL},     /* brfalse.s to blt.un.s */
    {0x38, 0x38, 4, false, PGO_FLOW_BRANCH},          /* br */
    {0x39, 0x44, 4, false, PGO_FLOW_CONDITIONAL},     /* brfalse to blt.un */
    {0x45, 0x45, 0, false, PGO_FLOW_SWITCH},          /* switch */
    {0x6F, 0x75, 4, true, PGO_FLOW_NEXT},             /* callvirt to isinst */
    {0x79, 0x79, 4, true, PGO_FLOW_NEXT},             /* unbox */
    {0x7A, 0x7A, 0, false, PGO_FLOW_THROW},           /* throw */
    {0x7B, 0x81, 4, true, PGO_FLOW_NEXT},             /* fields, stobj */
    {0x8C, 0x8D, 4, true, PGO_FLOW_NEXT},             /* box, newarr */
    {0x8F, 0x8F, 4, true, PGO_FLOW_NEXT},             /* ldelema */
    {0xA3, 0xA5, 4, true, PGO_FLOW_NEXT},             /* ldelem, stelem, unbox.any */
    {0xC2, 0xC2, 4, true, PGO_FLOW_NEXT},             /* refanyval */
    {0xC6, 0xC6, 4, true, PGO_FLOW_NEXT},             /* mkrefany */
    {0xD0, 0xD0, 4, true, PGO_FLOW_NEXT},             /* ldtoken */
    {0xDC, 0xDC, 0, false, PGO_FLOW_END_HANDLER},     /* endfinally */
    {0xDD, 0xDD, 4, false, PGO_FLOW_BRANCH},          /* leave */
    {0xDE, 0xDE, 1, false, PGO_FLOW_BRANCH},          /* leave.s */
    {0xFE06, 0xFE07, 4, true, PGO_FLOW_NEXT},         /* ldftn, ldvirtftn */
    {0xFE09, 0xFE0E, 2, false, PGO_FLOW_NEXT},        /* long arguments and locals */
    {0xFE11, 0xFE11, 0, false, PGO_FLOW_END_HANDLER}, /* endfilter */
    {0xFE12, 0xFE12, 1, false, PGO_FLOW_NEXT},        /* unaligned. */
    {0xFE15, 0xFE16, 4, true, PGO_FLOW_NEXT},         /* initobj, constrained. */
    {0xFE19, 0xFE19, 1, false, PGO_FLOW_NEXT},        /* no. */
    {0xFE1A, 0xFE1A, 0, false, PGO_FLOW_THROW},       /* rethrow */
    {0xFE1C, 0xFE1C, 4, true, PGO_FLOW_NEXT},         /* sizeof */
};

static opcode_range describe(uint16_t opcode)
{
    for (size_t i = 0; i < BP_COUNT_OF(opcode_ranges) && opcode >= opcode_ranges[i].first; i++) {
        if (opcode <= opcode_ranges[i].last)
            return opcode_ranges[i];
    }
    return (opcode_range){.flow = PGO_FLOW_NEXT};
}

bool pgo_instruction_next(const pgo_body *body, pgo_instruction *instruction)
{
    bp_cursor code = body->code;
    bp_cursor_take(&code, instruction->end);
    uint16_t opcode = bp_cursor_u8(&code);
    if (opcode == TWO_BYTE_PREFIX)
        opcode = (uint16_t)(TWO_BYTE_PREFIX << 8 | bp_cursor_u8(&code));
    opcode_range range = describe(opcode);
    uint64_t size = range.operand_size;
    if (range.flow == PGO_FLOW_SWITCH)
        size = (uint64_t)bp_cursor_u32(&code) * sizeof(int32_t);
    if (code.failed || size > code.left)
        return false;
    instruction->offset = instruction->end;
    instruction->opcode = opcode;
    instruction->flow = range.flow;
    instruction->has_token = range.has_token;
    instruction->operand = bp_cursor_slice(&code, (size_t)size);
    instruction->end = (uint32_t)(body->code.left - code.left);
    return true;
}

uint32_t pgo_instruction_target_count(const pgo_instruction *instruction)
{
    if (instruction->flow == PGO_FLOW_SWITCH)
        return (uint32_t)(instruction->operand.left / sizeof(int32_t));
    return instruction->flow == PGO_FLOW_BRANCH || instruction->flow == PGO_FLOW_CONDITIONAL;
}

uint32_t pgo_instruction_target(const pgo_instruction *instruction, uint32_t index)
{
    bp_cursor operand = instruction->operand;
    if (operand.left == 1)
        return instruction->end + (uint32_t)(int8_t)bp_cursor_u8(&operand);
    bp_cursor_take(&operand, index * sizeof(int32_t));
    return instruction->end + bp_cursor_u32(&operand);
}

static void read_clauses(bp_cursor section, bool fat, pgo_body *body)
{
    size_t offset_size = fat ? 4 : 2;
    size_t length_size = fat ? 4 : 1;
    while (section.left >= 3 * offset_size + 2 * length_size + 4) {
        pgo_clause *clause = bp_array_push(&body->clauses);
        clause->kind = (uint32_t)bp_cursor_number(&section, offset_size);
        clause->try_offset = (uint32_t)bp_cursor_number(&section, offset_size);
        clause->try_size = (uint32_t)bp_cursor_number(&section, length_size);
        clause->handler_offset = (uint32_t)bp_cursor_number(&section, offset_size);
        clause->handler_size = (uint32_t)bp_cursor_number(&section, length_size);
        uint32_t class_or_filter = bp_cursor_u32(&section);
        clause->filter_offset = clause->kind == PGO_CLAUSE_FILTER ? class_or_filter : 0;
    }
}

static void read_sections(bp_cursor *method, pgo_body *body)
{
    bp_cursor_take(method, (0 - body->code.left) % 4);
    for (uint32_t header = SECTION_MORE; header & SECTION_MORE;) {
        header = bp_cursor_u32(method);
        bool fat = header & SECTION_FAT;
        uint32_t size = fat ? header >> 8 : header >> 8 & 0xFF;
        bp_cursor section = bp_cursor_slice(method, size < 4 ? 0 : size - 4);
        if (header & SECTION_CLAUSES)
            read_clauses(section, fat, body);
    }
}

static bool read_header_and_code(bp_cursor method, pgo_body *body)
{
    uint8_t flags = bp_cursor_u8(&method);
    if ((flags & HEADER_FORMAT) == HEADER_TINY) {
        body->max_stack = TINY_MAX_STACK;
        body->code = bp_cursor_slice(&method, flags >> 2);
        return !method.failed;
    }
    unsigned header_size = (bp_cursor_u8(&method) >> 4) * 4U;
    body->max_stack = bp_cursor_u16(&method);
    uint32_t code_size = bp_cursor_u32(&method);
    bp_cursor_u32(&method); /* the locals */
    body->code = bp_cursor_slice(&method, code_size);
    if (flags & HEADER_HAS_SECTIONS)
        read_sections(&method, body);
    return (flags & HEADER_FORMAT) == HEADER_FAT && header_size == FAT_HEADER_BYTES &&
           !method.failed;
}

static bool mark_instructions(const pgo_body *body, uint8_t *marks)
{
    pgo_instruction instruction = {0};
    while (pgo_instruction_next(body, &instruction)) {
        marks[instruction.offset] |= MARK_INSTRUCTION;
        if (instruction.flow != PGO_FLOW_NEXT)
            marks[instruction.end] |= MARK_BLOCK;
        for (uint32_t i = 0; i < pgo_instruction_target_count(&instruction); i++) {
            uint32_t target = pgo_instruction_target(&instruction, i);
            if (target >= body->code.left)
                return false;
            marks[target] |= MARK_BLOCK;
        }
    }
    return instruction.end == body->code.left;
}

static bool mark_range(const pgo_body *body, uint8_t *marks, uint32_t offset, uint32_t size)
{
    if (offset >= body->code.left || size > body->code.left - offset)
        return false;
    marks[offset] |= MARK_BLOCK;
    marks[offset + size] |= MARK_BLOCK;
    return true;
}

static bool find_blocks(pgo_body *body)
{
    uint8_t *marks = bp_allocate(NULL, body->code.left + 1);
    bool valid = mark_range(body, marks, 0, 0) && mark_instructions(body, marks);
    for (size_t i = 0; valid && i < body->clauses.count; i++) {
        const pgo_clause *clause = &body->clauses.items[i];
        valid = mark_range(body, marks, clause->try_offset, clause->try_size) &&
                mark_range(body, marks, clause->handler_offset, clause->handler_size) &&
                mark_range(body, marks, clause->filter_offset, 0);
    }
    for (uint32_t offset = 0; valid && offset < body->code.left; offset++) {
        if (marks[offset] & MARK_BLOCK) {
            *bp_array_push(&body->blocks) = offset;
            valid = marks[offset] & MARK_INSTRUCTION;
        }
    }
    bp_free(NULL, marks);
    return valid;
}

int pgo_body_read(const clr_assembly *assembly, uint32_t method, pgo_body *body)
{
    *body = (pgo_body){0};
    uint32_t address = clr_assembly_cell(assembly, method, CLR_METHOD_RVA);
    if (CLR_TOKEN_TABLE(method) != CLR_TABLE_METHOD_DEF || address == 0 ||
        (clr_assembly_cell(assembly, method, CLR_METHOD_IMPL) & CODE_TYPE_MASK) != 0)
        return -ENOENT;
    if (read_header_and_code(clr_assembly_at(assembly, address), body) && find_blocks(body))
        return 0;
    pgo_body_fini(body);
    return -EBADMSG;
}

void pgo_body_fini(pgo_body *body)
{
    bp_array_fini(&body->clauses);
    bp_array_fini(&body->blocks);
}

static int compare_offsets(const void *left, const void *right)
{
    return BP_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

uint32_t pgo_body_find_block(const pgo_body *body, uint32_t offset)
{
    const uint32_t *found =
        bsearch(&offset, body->blocks.items, body->blocks.count, sizeof offset, compare_offsets);
    return found ? (uint32_t)(found - body->blocks.items) : PGO_NO_BLOCK;
}
