#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/code_reader.h"

#include <opcode.h>

#include "base/hash.h"
#include "base/memory.h"

/* The interpreter does not export these tables, so its headers are made to define them here. */
#define _PyOpcode_Caches code_cache_counts
#define _PyOpcode_Deopt unspecialized
#if PY_VERSION_HEX >= 0x030D0000
#define NEED_OPCODE_METADATA
#include <internal/pycore_code.h>
#include <internal/pycore_opcode_metadata.h>
#undef NEED_OPCODE_METADATA
#include <internal/pycore_instruments.h>
#include <internal/pycore_optimizer.h>
#else
#define NEED_OPCODE_TABLES
#include <internal/pycore_opcode.h>
#endif

#include "hosts/python/src/peek.h"

/* The opcodes below it are at most specialised. */
#ifdef ENTER_EXECUTOR
#define FIRST_DISGUISE Py_MIN(ENTER_EXECUTOR, MIN_INSTRUMENTED_OPCODE)
#else
#define FIRST_DISGUISE MIN_INSTRUMENTED_OPCODE
#endif

/* Of one instruction. Today's releases have up to 10. */
enum { MOST_CACHES = 15 };

#define UNINSTRUMENT(name) [INSTRUMENTED_##name] = name

static const uint8_t uninstrumented[256] = {
    UNINSTRUMENT(CALL),
    UNINSTRUMENT(CALL_FUNCTION_EX),
    UNINSTRUMENT(END_FOR),
    UNINSTRUMENT(END_SEND),
    UNINSTRUMENT(FOR_ITER),
    UNINSTRUMENT(JUMP_BACKWARD),
    UNINSTRUMENT(JUMP_FORWARD),
    UNINSTRUMENT(LOAD_SUPER_ATTR),
    UNINSTRUMENT(POP_JUMP_IF_FALSE),
    UNINSTRUMENT(POP_JUMP_IF_NONE),
    UNINSTRUMENT(POP_JUMP_IF_NOT_NONE),
    UNINSTRUMENT(POP_JUMP_IF_TRUE),
    UNINSTRUMENT(RESUME),
    UNINSTRUMENT(RETURN_VALUE),
    UNINSTRUMENT(YIELD_VALUE),
#if PY_VERSION_HEX >= 0x030D0000
    UNINSTRUMENT(CALL_KW),
#endif
#if PY_VERSION_HEX >= 0x030E0000
    UNINSTRUMENT(END_ASYNC_FOR),
    UNINSTRUMENT(NOT_TAKEN),
    UNINSTRUMENT(POP_ITER),
#else
    UNINSTRUMENT(RETURN_CONST),
#endif
};

/* From 3.13.2 the table starts with the size of its entries. Before, they had two bytes each, and
 * the first began with 0. */
static uint8_t opcode_under_line_event(const PyCodeObject *code, size_t unit)
{
    const uint8_t *table = (const uint8_t *)code->_co_monitoring->lines;
    return PY_VERSION_HEX >= 0x030D0000 && table[0] ? table[1 + unit * table[0]] : table[unit * 2];
}

/* The JIT may free an executor at any moment. */
static bool undo_executor(const PyCodeObject *code, size_t unit, uint8_t *word)
{
#ifdef ENTER_EXECUTOR
    _PyExecutorObject executor;
    if (word[0] != ENTER_EXECUTOR)
        return true;
    if (!peek(&executor, peek_pointer(&code->co_executors->executors[word[1]]), sizeof executor) ||
        executor.vm_data.code != code || (size_t)executor.vm_data.index != unit)
        return false;
    word[0] = executor.vm_data.opcode;
    word[1] = executor.vm_data.oparg;
#else
    (void)code, (void)unit, (void)word;
#endif
    return true;
}

/* Gives the unit without what a tool or the JIT has made of it, or -1. */
__attribute__((noinline)) static int undo_disguise(const PyCodeObject *code, size_t unit,
                                                   _Py_CODEUNIT running)
{
    uint8_t word[UNIT_SIZE] = {running.op.code, running.op.arg};
    if (!undo_executor(code, unit, word))
        return -1;
    if (word[0] == INSTRUMENTED_LINE)
        word[0] = opcode_under_line_event(code, unit);
    if (word[0] == INSTRUMENTED_INSTRUCTION)
        word[0] = code->_co_monitoring->per_instruction_opcodes[unit];
    running.op.code = uninstrumented[word[0]] ? uninstrumented[word[0]] : word[0];
    running.op.arg = word[1];
    return running.cache;
}

bool code_caches_fit(void)
{
    for (size_t opcode = 0; opcode <= UINT8_MAX; opcode++)
        if (code_cache_counts[opcode] > MOST_CACHES)
            return false;
    return true;
}

/* A zero only multiplies the hash, so an argument and the caches after it take one step. */
#define TIMES_2 (BP_FINGERPRINT_PRIME * BP_FINGERPRINT_PRIME)
#define TIMES_8 (TIMES_2 * TIMES_2 * TIMES_2 * TIMES_2)
#define FOUR_FROM(first)                                                                           \
    (first), (first)*TIMES_2, (first)*TIMES_2 *TIMES_2, (first)*TIMES_2 *TIMES_2 *TIMES_2

static const uint64_t factor_by_caches[MOST_CACHES + 1] = {
    FOUR_FROM(BP_FINGERPRINT_PRIME), FOUR_FROM(BP_FINGERPRINT_PRIME *TIMES_8),
    FOUR_FROM(BP_FINGERPRINT_PRIME *TIMES_8 *TIMES_8),
    FOUR_FROM(BP_FINGERPRINT_PRIME *TIMES_8 *TIMES_8 *TIMES_8)};

/* A running thread changes an opcode only for another that stands for the same one. */
uint8_t *code_plain_bytes(const PyCodeObject *code, uint64_t *hash)
{
    size_t unit_count = (size_t)Py_SIZE(code), unit = 0;
    const uint16_t *running = (const uint16_t *)code->co_code_adaptive;
    uint8_t *bytes = bp_reallocate(NULL, NULL, unit_count + 1 + MOST_CACHES, UNIT_SIZE);
    uint64_t sum = bp_fingerprint(0, "", 0);
    if (!bytes)
        return NULL;
    while (unit < unit_count) {
        _Py_CODEUNIT both = {.cache = __atomic_load_n(running + unit, __ATOMIC_ACQUIRE)};
        if (both.op.code >= FIRST_DISGUISE) {
            int plain = undo_disguise(code, unit, both);
            if (plain < 0) {
                bp_free(NULL, bytes);
                return NULL;
            }
            both.cache = (uint16_t)plain;
        }
        size_t opcode = unspecialized[both.op.code], caches = code_cache_counts[opcode];
        uint8_t *word = memset(bytes + unit * UNIT_SIZE, 0, (size_t)(1 + MOST_CACHES) * UNIT_SIZE);
        word[0] = (uint8_t)opcode;
        word[1] = both.op.arg;
        sum = ((sum ^ opcode) * BP_FINGERPRINT_PRIME ^ both.op.arg) * factor_by_caches[caches];
        unit += 1 + caches;
    }
    bytes[unit * UNIT_SIZE] = bytes[unit_count * UNIT_SIZE] = RERAISE;
    *hash = sum;
    return bytes;
}

location_reader code_locations(const PyCodeObject *code)
{
    const uint8_t *table = (const uint8_t *)PyBytes_AS_STRING(code->co_linetable);
    return (location_reader){table, table + PyBytes_GET_SIZE(code->co_linetable),
                             .line = code->co_firstlineno};
}

static int read_byte(location_reader *reader)
{
    return reader->next < reader->end ? *reader->next++ : 0;
}

/* Six bits a byte, lowest first; bit 6 says that more follow. */
static int read_number(location_reader *reader)
{
    int number = 0;
    for (int shift = 0, byte = 64; (byte & 64) && shift < 30; shift += 6) {
        byte = read_byte(reader);
        number |= (byte & 63) << shift;
    }
    return number;
}

static int read_change(location_reader *reader)
{
    int change = read_number(reader); /* its lowest bit is the sign */
    return change & 1 ? -(change >> 1) : change >> 1;
}

static void step_line(location_reader *reader, int lines)
{
    reader->line = (int)((unsigned)reader->line + (unsigned)lines);
}

bool code_next_location(location_reader *reader, code_location *location)
{
    if (reader->next >= reader->end)
        return false;
    int head = read_byte(reader);
    int form = head >> 3 & 15;
    *location = (code_location){reader->unit, reader->unit + (head & 7) + 1, -1, -1, -1, -1};
    reader->unit = location->end;
    if (form == PY_CODE_LOCATION_INFO_NONE)
        return true;
    int more_lines = 0;
    if (form >= PY_CODE_LOCATION_INFO_NO_COLUMNS) {
        step_line(reader, read_change(reader));
    } else if (form >= PY_CODE_LOCATION_INFO_ONE_LINE0) {
        step_line(reader, form - PY_CODE_LOCATION_INFO_ONE_LINE0);
        location->column = read_byte(reader);
        location->end_column = read_byte(reader);
    } else {
        int columns = read_byte(reader);
        location->column = form << 3 | columns >> 4;
        location->end_column = location->column + (columns & 15);
    }
    if (form == PY_CODE_LOCATION_INFO_LONG) {
        more_lines = read_number(reader);
        location->column = read_number(reader) - 1;
        location->end_column = read_number(reader) - 1;
    }
    location->line = reader->line;
    location->end_line = (int)((unsigned)reader->line + (unsigned)more_lines);
    return true;
}

/* Only the first byte of an entry has its top bit set. False if the entry has no line. */
static bool pass_entry(location_reader *reader)
{
    int head = read_byte(reader), form = head >> 3 & 15;
    reader->unit += (uint32_t)(head & 7) + 1;
    if (form == PY_CODE_LOCATION_INFO_NONE)
        return false;
    if (form >= PY_CODE_LOCATION_INFO_NO_COLUMNS)
        step_line(reader, read_change(reader));
    else if (form > PY_CODE_LOCATION_INFO_ONE_LINE0)
        step_line(reader, form - PY_CODE_LOCATION_INFO_ONE_LINE0);
    while (reader->next < reader->end && *reader->next < 0x80)
        reader->next++;
    return true;
}

/* The short forms, of two bytes, keep the line, and so does ONE_LINE0, of three. */
bool code_next_line(location_reader *reader, code_line_range *range)
{
    if (reader->next >= reader->end)
        return false;
    uint32_t first = reader->unit;
    bool has_line = pass_entry(reader);
    uint32_t unit = reader->unit;
    const uint8_t *next = reader->next;
    for (const uint8_t *end = has_line ? reader->end : next; next < end;) {
        unsigned head = *next;
        if (head >= (0x80 | PY_CODE_LOCATION_INFO_ONE_LINE1 << 3))
            break;
        unit += (head & 7) + 1;
        next += head >= (0x80 | PY_CODE_LOCATION_INFO_ONE_LINE0 << 3) ? 3 : 2;
    }
    reader->next = Py_MIN(next, reader->end);
    reader->unit = unit;
    *range = (code_line_range){first, unit, has_line ? reader->line : -1};
    return true;
}
