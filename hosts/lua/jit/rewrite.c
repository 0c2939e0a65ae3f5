#include "jit/rewrite.h"

#include <stdlib.h>

#include "jit/bytecode.h"
#include "jit/registers.h"

enum { MAX_BYTE = 255, UPVALUE_NEVER_CHANGES = 0xC000, THE_NUMBER_ONE = 2 };

/* An instruction of the original. What is put before it is, in this order: a probe for the arm that
 * runs on into it; the probe at which jumps arrive; and a stand-in for that of a generic for's
 * call, which LuaJIT's own jump must reach directly. After a test's jump comes the detour of the
 * arm that jumps. */
typedef struct {
    int arm_counter;
    int counter;
    int detour_counter;
    int start, label; /* in the new code: all of that, and where jumps go */
    int own;          /* the instruction, or the jump that ends its detour */
} site;

typedef struct {
    const bplj_dumped *function;
    const bplua_schema *schema;
    const bplj_counters *counters;
    site *sites; /* and one for the end */
    int16_t *registers;
    bp_buffer code;
    bp_buffer lines;
    bplj_probes *probes;
    uint32_t element_count;
    int register_count;
    bool is_impossible;
} rewriter;

static int code_size(const rewriter *writer)
{
    return (int)(writer->code.size / 4);
}

static void emit(rewriter *writer, int offset, uint32_t instruction)
{
    const bplj_dumped *function = writer->function;
    size_t width = bplj_line_bytes(function);
    bp_buffer_put_u32(&writer->code, instruction);
    if (function->lines.left > 0)
        bp_buffer_put(&writer->lines, function->lines.next + (size_t)offset * width, width);
}

/* Gives the first register that it leaves free. An operand has one byte. */
static int emit_increment(rewriter *writer, int offset, int table, int element)
{
    bool is_near = element <= MAX_BYTE;
    int spare = table + 1;
    int key = is_near ? element : spare++;
    int value = spare++;
    int one = (int)writer->function->number_count;
    if (!is_near)
        emit(writer, offset, bplj_make_ad(BPLJ_KSHORT, key, element));
    emit(writer, offset, bplj_make_abc(is_near ? BPLJ_TGETB : BPLJ_TGETV, value, table, key));
    if (one > MAX_BYTE) {
        one = spare++;
        emit(writer, offset, bplj_make_ad(BPLJ_KSHORT, one, 1));
        emit(writer, offset, bplj_make_abc(BPLJ_ADDVV, value, value, one));
    } else {
        emit(writer, offset, bplj_make_abc(BPLJ_ADDVN, value, value, one));
    }
    emit(writer, offset, bplj_make_abc(is_near ? BPLJ_TSETB : BPLJ_TSETV, value, table, key));
    return spare;
}

static uint32_t make_jump(int first_free, int distance)
{
    return bplj_make_ad(BPLJ_JMP, first_free, BPLJ_JUMP_BIAS + distance);
}

static void emit_probe(rewriter *writer, int offset, int counter, int first_free)
{
    if (counter == BPLJ_NO_COUNTER || writer->counters->items[counter].is_sum)
        return;
    bplj_probe *probe = bp_array_push(writer->probes);
    writer->is_impossible |=
        !probe || writer->element_count == BPLJ_MAX_ELEMENTS || first_free > BPLJ_MAX_REGISTERS;
    if (writer->is_impossible)
        return;
    *probe =
        (bplj_probe){.offset = (uint32_t)code_size(writer),
                     .first = (uint32_t)code_size(writer),
                     .counter = counter,
                     .element = writer->element_count++,
                     .awake = bplj_make_ad(BPLJ_UGET, first_free, writer->function->upvalue_count)};
    emit(writer, offset, probe->awake);
    int used = emit_increment(writer, offset, first_free, (int)probe->element);
    probe->end = (uint32_t)code_size(writer);
    probe->store = probe->end - 1;
    probe->asleep = make_jump(first_free, (int)(probe->end - probe->offset) - 1);
    writer->register_count = used > writer->register_count ? used : writer->register_count;
}

static void choose_sites(rewriter *writer)
{
    const bplua_schema *schema = writer->schema;
    site *sites = writer->sites;
    for (size_t counter = 0; counter < writer->counters->count; counter++) {
        if (writer->counters->items[counter].offset >= 0)
            sites[writer->counters->items[counter].offset].counter = (int)counter;
    }
    sites[0].arm_counter = BPLJ_CALL_COUNTER;
    int counter = (int)schema->block_count;
    for (const bp_edge *edge = schema->edges; edge < schema->edges + schema->edge_count; edge++) {
        counter += bplua_has_own_counter(edge);
        if (edge->kind != BP_EDGE_ARM_PROBED)
            continue;
        if (edge->to != edge->from + 1 && bplj_is_jump_of_test(writer->function, (int)edge->from))
            sites[edge->from].detour_counter = counter;
        else
            sites[edge->to].arm_counter = counter;
    }
}

static bool is_inside(const rewriter *writer, int64_t offset)
{
    return offset >= 0 && offset <= writer->function->code_size;
}

static void aim_jump(rewriter *writer, int jump, int destination)
{
    int distance = destination - jump - 1 + BPLJ_JUMP_BIAS;
    writer->is_impossible |= distance < 0 || distance > UINT16_MAX;
    if (!writer->code.failed)
        bp_buffer_patch_u16(&writer->code, (size_t)jump * 4 + 2, (uint16_t)distance);
}

/* The test is turned round, and jumps over the detour. One that copies a value has no opposite, so
 * it jumps into the detour, past a jump over it. The detour must stay here, since LuaJIT gives up a
 * trace that leaves its loop's code. */
static void emit_detour(rewriter *writer, int offset, int first_free)
{
    uint32_t test = bplj_instruction(writer->function, offset - 1);
    int jump = code_size(writer) - 1;
    int over = jump;
    if (bplj_opcode(test) == BPLJ_ISTC || bplj_opcode(test) == BPLJ_ISFC) {
        emit(writer, offset - 1, make_jump(writer->registers[offset + 1], 0));
        aim_jump(writer, jump, ++over + 1);
    } else if (!writer->code.failed) {
        bp_buffer_patch_u16(&writer->code, (size_t)(jump - 1) * 4, (uint16_t)(test ^ 1));
    }
    emit_probe(writer, offset - 1, writer->sites[offset].detour_counter, first_free);
    writer->sites[offset].own = code_size(writer);
    emit(writer, offset - 1, make_jump(first_free, 0));
    aim_jump(writer, over, code_size(writer));
    if (writer->is_impossible)
        return;
    bplj_probe *probe = &writer->probes->items[writer->probes->count - 1];
    probe->first = (uint32_t)jump + 1;
    probe->end = (uint32_t)code_size(writer);
}

static void emit_site(rewriter *writer, int offset)
{
    site *here = &writer->sites[offset];
    uint32_t instruction = bplj_instruction(writer->function, offset);
    int64_t target = bplj_target(instruction, offset);
    int first_free = writer->registers[offset];
    here->start = code_size(writer);
    emit_probe(writer, offset, here->arm_counter, first_free);
    here->label = code_size(writer);
    emit_probe(writer, offset, here->counter, first_free);
    if (bplj_opcode(instruction) == BPLJ_ISNEXT && writer->schema->is_reached[offset] &&
        is_inside(writer, target))
        emit_probe(writer, offset, writer->sites[target].counter, bplj_a(instruction));
    here->own = code_size(writer);
    writer->is_impossible |= here->own > here->start && bplj_is_bound(writer->function, offset);
    emit(writer, offset, instruction);
    if (here->detour_counter != BPLJ_NO_COUNTER)
        emit_detour(writer, offset, writer->registers[target]);
}

/* The ends of a loop must point right behind each other. */
static void move_jump(rewriter *writer, int offset)
{
    uint32_t instruction = bplj_instruction(writer->function, offset);
    unsigned opcode = bplj_opcode(instruction);
    int64_t target = bplj_target(instruction, offset);
    if (!bplj_has_target(opcode))
        return;
    writer->is_impossible |= !is_inside(writer, target);
    if (writer->is_impossible)
        return;
    const site *to = &writer->sites[target];
    bool is_loop =
        opcode == BPLJ_FORI || opcode == BPLJ_FORL || opcode == BPLJ_ITERL || opcode == BPLJ_LOOP;
    bool runs_on = opcode == BPLJ_UCLO && target == offset + 1;
    bool is_direct =
        opcode == BPLJ_ISNEXT ||
        (opcode == BPLJ_UCLO && bplj_step_at(writer->function, offset).kind == BPLUA_LEAVES);
    int destination = is_loop || runs_on ? to->start : is_direct ? to->own : to->label;
    aim_jump(writer, writer->sites[offset].own, destination);
}

static void emit_code(rewriter *writer, bool with_probes)
{
    int size = writer->function->code_size;
    for (int offset = 0; offset <= size; offset++)
        writer->sites[offset] = (site){.arm_counter = BPLJ_NO_COUNTER,
                                       .counter = BPLJ_NO_COUNTER,
                                       .detour_counter = BPLJ_NO_COUNTER};
    if (with_probes)
        choose_sites(writer);
    for (int offset = 0; offset < size; offset++)
        emit_site(writer, offset);
    site *end = &writer->sites[size];
    end->start = end->label = end->own = code_size(writer);
    for (int offset = 0; with_probes && !writer->code.failed && offset < size; offset++)
        move_jump(writer, offset);
    writer->is_impossible |= writer->register_count > BPLJ_MAX_REGISTERS;
}

/* Positions count the function's header, which is not dumped. */
static uint64_t move_position(const rewriter *writer, uint64_t position)
{
    bool is_moved = position > 0 && position <= (uint64_t)writer->function->code_size + 1;
    return is_moved ? (uint64_t)writer->sites[position - 1].start + 1 : position;
}

static void put_debug_information(rewriter *writer)
{
    static const char upvalue_name[] = "(blockpipe)";
    const bplj_dumped *function = writer->function;
    bp_buffer *out = &writer->lines;
    bp_cursor locals = function->locals;
    uint64_t start = 0;
    bp_buffer_put(out, function->upvalue_names.next, function->upvalue_names.left);
    bp_buffer_put(out, upvalue_name, sizeof upvalue_name);
    for (bp_cursor name; (name = bplj_next_local_name(&locals)).left > 0;) {
        uint64_t earlier = move_position(writer, start);
        start += bp_cursor_varint(&locals);
        uint64_t end = start + bp_cursor_varint(&locals);
        bp_buffer_put(out, name.next, name.left);
        bp_buffer_put_varint(out, move_position(writer, start) - earlier);
        bp_buffer_put_varint(out, move_position(writer, end) - move_position(writer, start));
    }
    bp_buffer_put_u8(out, 0);
}

static void put_function(bp_buffer *body, const rewriter *writer, const bplj_dumped *parent)
{
    const bplj_dumped *function = writer->function;
    uint8_t head[] = {function->flags, function->parameter_count, (uint8_t)writer->register_count,
                      (uint8_t)(function->upvalue_count + 1)};
    bp_buffer_put(body, head, sizeof head);
    bp_buffer_put_varint(body, function->object_count);
    bp_buffer_put_varint(body, function->number_count + 1);
    bp_buffer_put_varint(body, (uint64_t)code_size(writer));
    bp_buffer_put_varint(body, writer->lines.size);
    if (writer->lines.size > 0) {
        bp_buffer_put_varint(body, function->first_line);
        bp_buffer_put_varint(body, function->line_span);
    }
    bp_buffer_put(body, writer->code.bytes, writer->code.size);
    bp_buffer_put(body, function->upvalues.next, function->upvalues.left);
    bp_buffer_put_u16(body, parent ? parent->upvalue_count : UPVALUE_NEVER_CHANGES);
    bp_buffer_put(body, function->objects.next, function->objects.left);
    bp_buffer_put(body, function->numbers.next, function->numbers.left);
    bp_buffer_put_u8(body, THE_NUMBER_ONE);
    bp_buffer_put(body, writer->lines.bytes, writer->lines.size);
}

static void emit_with_or_without_probes(rewriter *writer)
{
    uint32_t element_count = writer->element_count;
    emit_code(writer, true);
    if (!writer->is_impossible)
        return;
    bp_buffer_clear(&writer->code);
    bp_buffer_clear(&writer->lines);
    writer->probes->count = 0;
    writer->element_count = element_count;
    writer->register_count = writer->function->register_count;
    emit_code(writer, false);
}

bool bplj_rewrite(bp_buffer *dump, const bplj_dumped *function, const bplj_dumped *parent,
                  const bplua_schema *schema, const bplj_counters *counters,
                  uint32_t *element_count, bplj_probes *probes)
{
    bp_buffer body = {0};
    rewriter writer = {.function = function,
                       .schema = schema,
                       .counters = counters,
                       .sites = calloc((size_t)function->code_size + 1, sizeof(site)),
                       .registers = bplj_find_free_registers(function, schema),
                       .probes = probes,
                       .element_count = *element_count,
                       .register_count = function->register_count};
    bool done = writer.sites && writer.registers && function->upvalue_count < MAX_BYTE;
    if (done) {
        emit_with_or_without_probes(&writer);
        if (function->lines.left > 0)
            put_debug_information(&writer);
        put_function(&body, &writer, parent);
        bp_buffer_put_varint(dump, body.size);
        bp_buffer_put(dump, body.bytes, body.size);
        *element_count = writer.element_count;
    }
    done = done && !writer.code.failed && !writer.lines.failed && !body.failed && !dump->failed;
    free(writer.sites);
    free(writer.registers);
    bp_buffer_fini(&writer.code);
    bp_buffer_fini(&writer.lines);
    bp_buffer_fini(&body);
    return done;
}

const bplj_probe *bplj_probe_at(const bplj_probes *probes, uint64_t offset, uint64_t *original)
{
    *original = offset;
    for (size_t index = 0; index < probes->count && probes->items[index].first <= offset; index++) {
        const bplj_probe *probe = &probes->items[index];
        if (offset < probe->end)
            return probe;
        *original -= probe->end - probe->first;
    }
    return NULL;
}
