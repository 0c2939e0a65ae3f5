#include "hosts/python/src/catalog.h"

#include "base/map.h"
#include "hosts/python/src/sampling.h"
#include "hosts/python/src/ticker.h"

static struct {
    bp_vm *vm;       /* NULL unless sampling */
    bp_map samplers; /* by the id of the thread's state */
    const stack_run *run;
    const frame_view *frames; /* of `run`, while it is handed over */
} sampling;

static void push_frames(void *unused, bp_stack *stack)
{
    (void)unused;
    if (!sampling.run)
        return;
    uint64_t task = 0;
    for (uint32_t i = 0; i < sampling.run->depth; i++) {
        const frame_view *frame = &sampling.frames[i];
        code_entry *entry = catalog_is_live(frame->code) ? catalog_enter(frame->code) : NULL;
        if (!entry)
            continue;
        uint32_t unit = frame_unit(frame);
        if (!bp_stack_push(stack, entry->function, unit == NO_UNIT ? 0 : unit * UNIT_SIZE))
            break;
        /* A task is known by the frame of its outermost coroutine. */
        if (frame->in_generator && (frame->code->co_flags & CO_COROUTINE))
            task = (uintptr_t)frame->address;
    }
    bp_stack_set_coroutine(stack, task);
    if (!sampling.run->holds_gil)
        bp_stack_set_waiting(stack);
}

/* Like getattr(), but looks only in the object's own dictionary, so that no Python code runs. */
static PyObject *own_attribute(PyObject *object, const char *name)
{
    PyObject *attributes = object ? PyObject_GenericGetDict(object, NULL) : NULL;
    PyObject *value = attributes ? PyDict_GetItemString(attributes, name) : NULL;
    Py_XDECREF(attributes);
    PyErr_Clear();
    return value;
}

static const char *thread_name(const thread_identity *thread)
{
    PyObject *modules = PySys_GetObject("modules");
    PyObject *threading = modules ? PyDict_GetItemString(modules, "threading") : NULL;
    PyObject *active = own_attribute(threading, "_active");
    PyObject *ident = active ? PyLong_FromUnsignedLong(thread->ident) : NULL;
    PyObject *name = own_attribute(ident ? PyDict_GetItem(active, ident) : NULL, "_name");
    const char *text = name && PyUnicode_Check(name) ? PyUnicode_AsUTF8(name) : NULL;
    Py_XDECREF(ident);
    PyErr_Clear();
    if (text)
        return text;
    return thread->native_id == (unsigned long)getpid() ? "MainThread" : "Thread";
}

static bp_sampler *sampler_of(const thread_identity *thread)
{
    bp_sampler *sampler = bp_map_find_pointer(&sampling.samplers, thread->id);
    if (sampler)
        return sampler;
    bp_sampler_options options = {.size = sizeof options,
                                  .name = thread_name(thread),
                                  .thread_id = thread->native_id,
                                  .walk_stack = push_frames};
    if (bp_sampler_create(sampling.vm, &options, &sampler) != 0)
        return NULL;
    if (bp_map_put_pointer(&sampling.samplers, thread->id, sampler))
        return sampler;
    bp_sampler_destroy(sampler);
    return NULL;
}

void sampling_hand_over(void)
{
    if (!sampling.vm || sampling.run)
        return;
    const tick_batch *batch = ticker_take();
    for (size_t i = 0; i < batch->runs.count; i++) {
        sampling.run = &batch->runs.items[i];
        bp_sampler *sampler = sampler_of(&sampling.run->thread);
        if (sampler && sampling.run->depth == 0) {
            bp_sampler_add_lost(sampler, sampling.run->start_ns, sampling.run->end_ns);
        } else if (sampler) {
            sampling.frames = &batch->frames.items[sampling.run->first_frame];
            bp_sampler_add(sampler, sampling.run->start_ns, sampling.run->end_ns);
        }
    }
    sampling.run = NULL;
}

static void destroy_samplers(bp_map *samplers)
{
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(samplers, &position));)
        bp_sampler_destroy(bp_map_entry_pointer(entry));
    bp_map_fini(samplers);
}

void sampling_drop_ended_threads(void)
{
    bp_map kept = {0};
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    for (; thread; thread = PyThreadState_Next(thread)) {
        bp_sampler *sampler = bp_map_find_pointer(&sampling.samplers, thread->id);
        if (sampler && bp_map_put_pointer(&kept, thread->id, sampler))
            bp_map_remove(&sampling.samplers, thread->id);
    }
    destroy_samplers(&sampling.samplers);
    sampling.samplers = kept;
}

void sampling_switch(bp_vm *vm, uint64_t interval_ns)
{
    ticker_set_interval(interval_ns);
    if (interval_ns == 0) {
        sampling_hand_over();
        destroy_samplers(&sampling.samplers);
        ticker_release();
    }
    sampling.vm = interval_ns ? vm : NULL;
}

bp_sampler *sampling_own_sampler(void)
{
    if (!sampling.vm)
        return NULL;
    const PyThreadState *state = PyThreadState_Get();
    return sampler_of(&(thread_identity){state->id, state->thread_id, state->native_thread_id});
}
