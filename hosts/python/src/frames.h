/* The interpreter's frames. This is the only code that depends on their private layout: the public
 * way to a frame allocates an object for it, and needs the GIL. */
#ifndef HOSTS_PYTHON_FRAMES_H
#define HOSTS_PYTHON_FRAMES_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* A unit is two bytes of bytecode: an opcode and its argument, or an inline cache entry. */
enum { UNIT_SIZE = 2 };
#define NO_UNIT UINT32_MAX

typedef struct {
    const void *address;
    const void *caller; /* the next frame outwards, or NULL */
    PyCodeObject *code; /* NULL for the frames that mark an entry from C */
    const void *instruction;
    bool in_generator; /* or in a coroutine */
    bool is_entry;     /* it marks an entry from C */
} frame_view;

size_t frame_size(void);

/* Reads a frame, or a copy of its first frame_size() bytes. Follows no pointer. */
frame_view frame_read(const void *frame);

/* Reads a frame that may be gone, without the GIL. */
bool frame_peek(frame_view *view, const void *frame);

/* Where a frame keeps its instruction pointer, and a slot: its variables, then its value stack. */
const void *frame_instruction_place(const void *frame);
const void *frame_value_place(const void *frame, size_t slot);

/* The object that the content of a slot stands for, or NULL. */
const PyObject *frame_value(uintptr_t content);

/* A generator, a coroutine or an asynchronous generator. */
typedef struct {
    frame_view frame;
    bool is_suspended; /* or not yet started */
    int8_t state;      /* the same, as the interpreter has it */
    const void *state_place;
    const void *awaited_place; /* the slot that holds what it awaits, or NULL */
} generator_view;

/* Reads one without the GIL. False if the object is none of these. */
bool generator_peek(generator_view *view, const PyObject *object);

/* The address of its frame. Reads nothing. */
const void *generator_frame(const PyObject *generator);

/* The unit that a frame of live code is at, or NO_UNIT if that is outside the code. */
uint32_t frame_unit(const frame_view *frame);

/* For a thread's innermost frame: whether it may be telling tools of a jump, a yield or a start,
 * rather than running an instruction. Always false from 3.14, where that takes no new memory. */
bool frame_may_be_in_event(const void *frame);

/* The object that Python code knows a live frame by, or NULL if it has none yet. Borrowed. */
PyObject *frame_object(const void *frame);

/* Whether the calling frame reads as the interpreter describes it. No release promises that. */
bool frame_layout_matches(void);

/* Where a thread keeps the address of its innermost frame. `state` is the thread's state or a copy
 * of it, and `address` is the original. */
const void *const *frame_slot(const PyThreadState *state, const PyThreadState *address);

static inline const void *frame_innermost(const PyThreadState *thread)
{
    return *frame_slot(thread, thread);
}

#endif
