#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/frames.h"

#include <stddef.h>

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

size_t frame_size(void)
{
    return offsetof(_PyInterpreterFrame, localsplus);
}

frame_view frame_read(const void *frame)
{
    const _PyInterpreterFrame *fields = frame;
    frame_view view = {.address = frame,
                       .caller = fields->previous,
                       .in_generator = fields->owner == FRAME_OWNED_BY_GENERATOR};
#if PY_VERSION_HEX >= 0x030E0000
    /* The low bits of a stack reference are tags. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    view.code = (PyCodeObject *)(fields->f_executable.bits & ~(uintptr_t)3);
    view.instruction = fields->instr_ptr;
#elif PY_VERSION_HEX >= 0x030D0000
    view.code = (PyCodeObject *)fields->f_executable;
    view.instruction = fields->instr_ptr;
#else
    view.code = fields->f_code;
    view.instruction = fields->prev_instr;
#endif
    if (fields->owner != FRAME_OWNED_BY_THREAD && !view.in_generator)
        view.code = NULL;
    return view;
}

uint32_t frame_unit(const frame_view *frame)
{
    uintptr_t unit =
        ((uintptr_t)frame->instruction - (uintptr_t)frame->code->co_code_adaptive) / UNIT_SIZE;
    return unit < (uintptr_t)Py_SIZE(frame->code) ? (uint32_t)unit : NO_UNIT;
}

PyObject *frame_object(const void *frame)
{
    return (PyObject *)((const _PyInterpreterFrame *)frame)->frame_obj;
}

bool frame_layout_matches(void)
{
    if (Py_Version >> 16 != PY_VERSION_HEX >> 16)
        return false;
    PyFrameObject *expected = PyEval_GetFrame();
    if (!expected)
        return true;
    const void *frame = frame_innermost(PyThreadState_Get());
    if (!frame || frame_object(frame) != (PyObject *)expected)
        return false;
    frame_view view = frame_read(frame);
    PyCodeObject *code = PyFrame_GetCode(expected);
    bool matches = view.code && view.code == code &&
                   (int)(frame_unit(&view) * UNIT_SIZE) == PyFrame_GetLasti(expected);
    Py_DECREF(code);
    return matches;
}

const void *const *frame_slot(const PyThreadState *state, const PyThreadState *address)
{
#if PY_VERSION_HEX >= 0x030D0000
    (void)state;
    return (const void *const *)&address->current_frame;
#else
    (void)address;
    return state->cframe ? (const void *const *)&state->cframe->current_frame : NULL;
#endif
}
