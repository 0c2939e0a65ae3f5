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

__attribute__((noinline)) static bool undo_disguise(const PyCodeObject *code, size_t unit,
                                                    uint8_t *word)
{
    if (!undo_executor(code, unit, word))
        return false;
    if (word[0] == INSTRUMENTED_LINE)
        word[0] = opcode_under_line_event(code, unit);
    if (word[0] == INSTRUMENTED_INSTRUCTION)
        word[0] = code->_co_monitoring->per_instruction_opcodes[unit];
    word[0] = uninstrumented[word[0]] ? uninstrumented[word[0]] : word[0];
    return true;
}

/* A running thread changes an opcode only for another that stands for the same one. */
uint8_t *code_plain_bytes(const PyCodeObject *code)
{
    size_t unit_count = (size_t)Py_SIZE(code), unit = 0;
    const uint16_t *running = (const uint16_t *)code->co_code_adaptive;
    uint8_t *bytes = bp_allocate(NULL, (unit_count + 1 + UINT8_MAX) * UNIT_SIZE);
    if (!bytes)
        return NULL;
    while (unit < unit_count) {
        uint8_t *word = bytes + unit * UNIT_SIZE;
        uint16_t both = __atomic_load_n(running + unit, __ATOMIC_ACQUIRE);
        memcpy(word, &both, UNIT_SIZE);
        if (word[0] >= FIRST_DISGUISE && !undo_disguise(code, unit, word)) {
            bp_free(NULL, bytes);
            return NULL;
        }
        size_t opcode = word[0] = unspecialized[word[0]];
        unit += 1 + (size_t)code_cache_counts[opcode];
    }
    bytes[unit * UNIT_SIZE] = bytes[unit_count * UNIT_SIZE] = RERAISE;
    return bytes;
}

/* A zero only multiplies the hash, so an instruction's caches take one step. */
uint64_t code_hash_bytes(const uint8_t *bytes, size_t unit_count)
{
    static uint64_t factors[UINT8_MAX + 1]; /* by caches; under the catalog's lock */
    for (size_t caches = 0; !factors[UINT8_MAX]; caches++)
        factors[caches] = caches ? factors[caches - 1] * BP_FINGERPRINT_PRIME * BP_FINGERPRINT_PRIME
                                 : BP_FINGERPRINT_PRIME;
    uint64_t hash = bp_fingerprint(0, "", 0);
    for (const uint8_t *end = bytes + unit_count * UNIT_SIZE; bytes < end;) {
        size_t opcode = bytes[0], caches = code_cache_counts[opcode];
        hash = ((hash ^ opcode) * BP_FINGERPRINT_PRIME ^ bytes[1]) * factors[caches];
        bytes += (1 + caches) * UNIT_SIZE;
    }
    return hash;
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
