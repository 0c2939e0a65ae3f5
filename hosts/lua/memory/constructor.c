#include "memory/constructor.h"

#include "common/bytecode.h"
#include "memory/layout.h"

/* Whether the instruction whose position was saved would leave the top where it is. */
static bool explains_top(uint32_t instruction, int slot, bool is_end_of_frame)
{
    unsigned opcode = bplua_opcode_of(instruction);
    if (opcode == BPLUA_CONCAT)
        return slot == bplua_operand_a(instruction) + bplua_operand_b(instruction) - 1;
    return is_end_of_frame &&
           (opcode == BPLUA_CLOSURE || (opcode >= BPLUA_SETTABUP && opcode <= BPLUA_SETFIELD));
}

/* Where a loop that ends here starts again, or `next` if it is no such instruction. */
static int loop_start(uint32_t instruction, int next)
{
    unsigned opcode = bplua_opcode_of(instruction);
    if (opcode == BPLUA_FORLOOP || opcode == BPLUA_TFORLOOP)
        return next - bplua_operand_bx(instruction);
    return opcode == BPLUA_JMP ? next + bplua_jump_distance(instruction) : next;
}

static bool constructs_into(uint32_t instruction, int slot)
{
    return bplua_opcode_of(instruction) == BPLUA_NEWTABLE && bplua_operand_a(instruction) == slot;
}

/* The first one from `saved` on. Of a loop around it, another turn is likelier than the end. */
static int search(const bplua_prototype *code, int saved, int slot)
{
    for (int offset = saved; offset < code->code_size; offset++) {
        if (constructs_into(code->code[offset], slot))
            return offset;
        int start = loop_start(code->code[offset], offset + 1);
        for (int earlier = start; earlier >= 0 && earlier < saved; earlier++)
            if (constructs_into(code->code[earlier], slot))
                return earlier;
    }
    return -1;
}

/* A constructor puts the top just above its table's register. */
const uint32_t *bplua_find_constructor(lua_State *thread)
{
    const bplua_whole_thread *state = (const bplua_whole_thread *)thread;
    const bplua_frame *frame = state->frame;
    const bplua_prototype *code = frame->caller ? bplua_frame_prototype(frame) : NULL;
    if (!code)
        return NULL;
    int saved = (int)(frame->next_instruction - code->code);
    int slot = (int)(state->top - frame->function) - 2;
    if (saved > 0 && explains_top(code->code[saved - 1], slot, state->top == frame->top))
        return NULL;
    int offset = search(code, saved, slot);
    return offset < 0 ? NULL : code->code + offset + 1;
}
