#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/opcode_events.h"

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_instruments.h>
#endif

enum { INSTRUCTION_EVENT = 6, TRACER_BIT = 1 << 7 };

void opcode_events_restore(PyCodeObject *code)
{
    const _PyCoMonitoringData *watched = code->_co_monitoring;
    if (!watched || !watched->per_instruction_tools ||
        !(watched->active_monitors.tools[INSTRUCTION_EVENT] & TRACER_BIT))
        return;
    for (Py_ssize_t unit = 0; unit < Py_SIZE(code); unit++)
        watched->per_instruction_tools[unit] |= TRACER_BIT;
}
