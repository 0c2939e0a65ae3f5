#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/planting.h"

#include <opcode.h>

#include <internal/pycore_instruments.h>

#include "hosts/python/src/monitoring.h"

#define PLANTED_EVENTS (EVENT_BIT(EVENT_INSTRUCTION) | EVENT_BIT(EVENT_BRANCH))

/* A debug build asserts that the events which were asked for are active. */
#ifdef Py_DEBUG
#define CAN_PLANT false
#else
#define CAN_PLANT (!IS_UNKNOWN_RELEASE)
#endif

static const int planted_numbers[] = {
    PY_MONITORING_EVENT_INSTRUCTION,
#if PY_VERSION_HEX >= 0x030E0000
    PY_MONITORING_EVENT_BRANCH_LEFT,
    PY_MONITORING_EVENT_BRANCH_RIGHT,
#else
    PY_MONITORING_EVENT_BRANCH,
#endif
};

#define INSTRUMENT(name) [name] = INSTRUMENTED_##name

static const uint8_t with_branch_event[256] = {
    INSTRUMENT(FOR_ITER),         INSTRUMENT(POP_JUMP_IF_FALSE),
    INSTRUMENT(POP_JUMP_IF_NONE), INSTRUMENT(POP_JUMP_IF_NOT_NONE),
    INSTRUMENT(POP_JUMP_IF_TRUE),
#if PY_VERSION_HEX >= 0x030E0000
    INSTRUMENT(NOT_TAKEN),        INSTRUMENT(POP_ITER),
#endif
};

static uint8_t own_bit;

/* If the interpreter made the table of tools, which it does when a second tool comes, it would
 * leave it empty, and so silence the first. */
static bool allocate_tables(PyCodeObject *code)
{
    size_t units = (size_t)Py_SIZE(code);
    if (!code->_co_monitoring)
        code->_co_monitoring = PyMem_Calloc(1, sizeof *code->_co_monitoring);
    _PyCoMonitoringData *data = code->_co_monitoring;
    if (!data)
        return false;
    if (!data->per_instruction_opcodes)
        data->per_instruction_opcodes = PyMem_Malloc(units);
    if (!data->per_instruction_tools && (data->per_instruction_tools = PyMem_Malloc(units)))
        memset(data->per_instruction_tools,
               data->active_monitors.tools[PY_MONITORING_EVENT_INSTRUCTION], units);
    return data->per_instruction_opcodes && data->per_instruction_tools;
}

/* The events from STOP_ITERATION on change no instruction, and 3.12 leaves their places unset. */
static bool has_other_tools(const _PyCoMonitoringData *data)
{
    uint8_t tools = 0;
    for (size_t event = 0; event < PY_MONITORING_EVENT_STOP_ITERATION; event++)
        tools |= data->active_monitors.tools[event];
    return (tools & ~own_bit) != 0;
}

/* The interpreter passes over the code only for events that are not active yet. It still does the
 * rest, such as dropping what its JIT has compiled. */
static bool switch_on_nowhere(PyCodeObject *code)
{
    _PyCoMonitoringData *data = code->_co_monitoring;
    for (size_t i = 0; i < sizeof planted_numbers / sizeof *planted_numbers; i++) {
        data->active_monitors.tools[planted_numbers[i]] |= own_bit;
        data->local_monitors.tools[planted_numbers[i]] &= (uint8_t)~own_bit;
    }
    return monitoring_set_local(code, PLANTED_EVENTS);
}

/* When another tool disables a line event, the interpreter skips the instruction event there. So
 * line events are asked for too, but stay inactive until some tool changes the code's events. */
planting_state planting_begin(PyCodeObject *code)
{
    own_bit = monitoring_tool_bit();
    if (!own_bit || (CAN_PLANT && !(allocate_tables(code) && switch_on_nowhere(code))))
        return PLANTING_FAILED;
    if (CAN_PLANT && !has_other_tools(code->_co_monitoring)) {
        code->_co_monitoring->local_monitors.tools[PY_MONITORING_EVENT_LINE] |= own_bit;
        return PLANTING_OPEN;
    }
    return monitoring_set_local(code, 0) &&
                   monitoring_set_local(code, PLANTED_EVENTS | EVENT_BIT(EVENT_LINE))
               ? PLANTING_EVERYWHERE
               : PLANTING_FAILED;
}

static uint8_t *running_opcode(PyCodeObject *code, uint32_t unit)
{
    return (uint8_t *)code->co_code_adaptive + (size_t)unit * UNIT_SIZE;
}

static bool is_instrumented(uint8_t opcode)
{
    return opcode >= MIN_INSTRUMENTED_OPCODE;
}

/* Some specialised instructions do the work of the next one too, and skip it. */
static void unspecialize_previous(PyCodeObject *code, const flow_graph *graph, uint32_t unit)
{
    while (flow_opcode_at(graph, --unit) == CACHE) {
    }
    if (!is_instrumented(*running_opcode(code, unit)))
        *running_opcode(code, unit) = flow_opcode_at(graph, unit);
}

void planting_add_instruction(PyCodeObject *code, const flow_graph *graph, uint32_t unit)
{
    uint8_t plain = flow_opcode_at(graph, unit), *running = running_opcode(code, unit);
    if (unit <= graph->start || plain == CACHE || plain == RESUME || plain == END_FOR)
        return;
    _PyCoMonitoringData *data = code->_co_monitoring;
    data->per_instruction_tools[unit] |= own_bit;
    if (*running == INSTRUMENTED_INSTRUCTION)
        return;
    unspecialize_previous(code, graph, unit);
    data->per_instruction_opcodes[unit] = is_instrumented(*running) ? *running : plain;
    /* The ticker reads code without the GIL. */
    __atomic_store_n(running, INSTRUMENTED_INSTRUCTION, __ATOMIC_RELEASE);
}

/* From 3.14, all arms but that of a conditional jump are told by the instruction that marks them.
 */
static uint32_t find_teller(const flow_graph *graph, const flow_block *block, int arm)
{
    bool is_loop = flow_opcode_at(graph, block->last.unit) == FOR_ITER;
    return !ARMS_SHARE_EVENT && is_loop == (arm == 1) ? block->arms[arm].unit - 1
                                                      : block->last.unit;
}

void planting_add_arm(PyCodeObject *code, const flow_graph *graph, const flow_block *block, int arm)
{
    _PyCoMonitoringData *data = code->_co_monitoring;
    uint32_t unit = find_teller(graph, block, arm);
    uint8_t opcode = with_branch_event[flow_opcode_at(graph, unit)];
    uint8_t *running = running_opcode(code, unit);
    if (!opcode)
        return;
    if (data->tools)
        data->tools[unit] |= own_bit;
    *(*running == INSTRUMENTED_INSTRUCTION ? &data->per_instruction_opcodes[unit] : running) =
        opcode;
}
