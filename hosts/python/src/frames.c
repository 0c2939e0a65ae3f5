#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/frames.h"

#include <stddef.h>

#include <internal/pycore_frame.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#define FRAME_OWNED_BY_ENTRY FRAME_OWNED_BY_INTERPRETER
#else
#define FRAME_OWNED_BY_ENTRY FRAME_OWNED_BY_CSTACK
#endif

#include "hosts/python/src/peek.h"

#if PY_VERSION_HEX >= 0x030D0000
#define INSTRUCTION_MEMBER instr_ptr
#else
#define INSTRUCTION_MEMBER prev_instr
#endif

/* How far below the top of a suspended frame's value stack it keeps what it awaits. */
enum { AWAITED_DEPTH = PY_VERSION_HEX >= 0x030F0000 ? 2 : 1, TAG_BITS = 3 };

size_t frame_size(void)
{
    return offsetof(_PyInterpreterFrame, localsplus);
}

frame_view frame_read(const void *frame)
{
    const _PyInterpreterFrame *fields = frame;
    frame_view view = {.address = frame,
                       .caller = fields->previous,
                       .instruction = fields->INSTRUCTION_MEMBER,
                       .in_generator = fields->owner == FRAME_OWNED_BY_GENERATOR,
                       .is_entry = fields->owner == FRAME_OWNED_BY_ENTRY};
#if PY_VERSION_HEX >= 0x030E0000
    view.code = (PyCodeObject *)frame_value(fields->f_executable.bits);
#elif PY_VERSION_HEX >= 0x030D0000
    view.code = (PyCodeObject *)fields->f_executable;
#else
    view.code = fields->f_code;
#endif
    if (fields->owner != FRAME_OWNED_BY_THREAD && !view.in_generator)
        view.code = NULL;
    return view;
}

bool frame_peek(frame_view *view, const void *frame)
{
    _PyInterpreterFrame copy;
    if (!peek(&copy, frame, frame_size()))
        return false;
    *view = frame_read(&copy);
    view->address = frame;
    return true;
}

const void *frame_instruction_place(const void *frame)
{
    return (const char *)frame + offsetof(_PyInterpreterFrame, INSTRUCTION_MEMBER);
}

const void *frame_value_place(const void *frame, size_t slot)
{
    return (const char *)frame + frame_size() + slot * sizeof(void *);
}

const PyObject *frame_value(uintptr_t content)
{
    /* From 3.14 the low bits are tags. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const PyObject *)(content & ~(uintptr_t)TAG_BITS);
}

const void *generator_frame(const PyObject *generator)
{
    return (const char *)generator + offsetof(PyGenObject, gi_iframe);
}

/* `generator` is a copy, with its frame. */
static bool is_awaiting(const PyGenObject *generator, const frame_view *frame)
{
#if PY_VERSION_HEX >= 0x030D0000
    (void)frame;
    return generator->gi_frame_state == FRAME_SUSPENDED_YIELD_FROM;
#else
    uint8_t resume[UNIT_SIZE]; /* its argument says what kind of yield it follows */
    return generator->gi_frame_state == FRAME_SUSPENDED &&
           (generator->ob_base.ob_type == &PyCoro_Type ||
            (peek(resume, (const char *)frame->instruction + UNIT_SIZE, UNIT_SIZE) &&
             resume[1] >= 2));
#endif
}

bool generator_peek(generator_view *view, const PyObject *object)
{
    union {
        PyGenObject generator;
        char room[offsetof(PyGenObject, gi_iframe) + sizeof(_PyInterpreterFrame)];
    } copy;
    if (!peek(&copy, object, sizeof copy))
        return false;
    const PyTypeObject *type = copy.generator.ob_base.ob_type;
    if (type != &PyCoro_Type && type != &PyGen_Type && type != &PyAsyncGen_Type)
        return false;
    _PyInterpreterFrame frame;
    memcpy(&frame, copy.room + offsetof(PyGenObject, gi_iframe), sizeof frame);
    *view = (generator_view){.frame = frame_read(&frame),
                             .is_suspended = copy.generator.gi_frame_state < FRAME_EXECUTING,
                             .state = copy.generator.gi_frame_state,
                             .state_place = &((const PyGenObject *)object)->gi_frame_state};
    view->frame.address = generator_frame(object);
    if (!is_awaiting(&copy.generator, &view->frame))
        return true;
#if PY_VERSION_HEX >= 0x030E0000
    view->awaited_place = frame.stackpointer - AWAITED_DEPTH;
#else
    view->awaited_place =
        frame_value_place(view->frame.address, (size_t)frame.stacktop - AWAITED_DEPTH);
#endif
    return true;
}

uint32_t frame_unit(const frame_view *frame)
{
    uintptr_t unit =
        ((uintptr_t)frame->instruction - (uintptr_t)frame->code->co_code_adaptive) / UNIT_SIZE;
    return unit < (uintptr_t)Py_SIZE(frame->code) ? (uint32_t)unit : NO_UNIT;
}

/* It puts its stack pointer away for that, and has none there while it runs. */
bool frame_may_be_in_event(const void *frame)
{
#if PY_VERSION_HEX < 0x030E0000
    return ((const _PyInterpreterFrame *)frame)->stacktop >= 0;
#else
    (void)frame;
    return false;
#endif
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
