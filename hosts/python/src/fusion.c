#include "hosts/python/src/fusion.h"

#if PY_VERSION_HEX < 0x030D0000

#include <opcode.h>

#include "base/array.h"
#include "hosts/python/src/code_reader.h"
#include "hosts/python/src/monitoring.h"

enum { LINE_EVENT = 5, INSTRUCTION_EVENT = 6 };

static const struct {
    uint8_t first, second, fused;
} pairs[] = {{LOAD_CONST, LOAD_FAST, LOAD_CONST__LOAD_FAST},
             {LOAD_FAST, LOAD_CONST, LOAD_FAST__LOAD_CONST},
             {LOAD_FAST, LOAD_FAST, LOAD_FAST__LOAD_FAST},
             {STORE_FAST, LOAD_FAST, STORE_FAST__LOAD_FAST},
             {STORE_FAST, STORE_FAST, STORE_FAST__STORE_FAST}};

void fusion_restore(PyCodeObject *code)
{
    const _PyCoMonitoringData *watched = code->_co_monitoring;
    if (!watched || watched->active_monitors.tools[LINE_EVENT] ||
        watched->active_monitors.tools[INSTRUCTION_EVENT])
        return;
    /* In the running copy an inline cache can look like any instruction; in this one it cannot. */
    uint8_t *plain = code_plain_bytes(code, &(uint64_t){0});
    for (Py_ssize_t offset = 0; plain && offset / UNIT_SIZE + 1 < Py_SIZE(code);
         offset += UNIT_SIZE) {
        if (plain[offset] != LOAD_CONST && plain[offset] != LOAD_FAST &&
            plain[offset] != STORE_FAST)
            continue;
        for (size_t i = 0; i < BP_COUNT_OF(pairs); i++)
            if (plain[offset] == pairs[i].first && plain[offset + UNIT_SIZE] == pairs[i].second)
                code->co_code_adaptive[offset] = (char)pairs[i].fused;
    }
    bp_free(NULL, plain);
}

void fusion_restore_idle(PyCodeObject *code)
{
    /* Idle code learns of a change when it next runs, or when its local events change. */
    if (code->_co_monitoring && monitoring_set_local(code, EVENT_BIT(EVENT_START)) &&
        monitoring_set_local(code, 0))
        fusion_restore(code);
}

#else

void fusion_restore(PyCodeObject *code)
{
    (void)code;
}

void fusion_restore_idle(PyCodeObject *code)
{
    (void)code;
}

#endif
