#include "hosts/python/src/lifetime.h"

#include "hosts/python/src/agent.h"
#include "hosts/python/src/frames.h"
#include "hosts/python/src/recording.h"

#if PY_VERSION_HEX < 0x030D0000
#define PyUnstable_AtExit _Py_AtExit
#endif

static PyObject *original_exit;

static PyObject *finish(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    if (agent_vm())
        recording_stop_all();
    agent_stop();
    Py_RETURN_NONE;
}

/* Forked workers, multiprocessing's among them, leave by os._exit(), which runs no handlers. */
static PyObject *exit_at_once(PyObject *Py_UNUSED(self), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"status", NULL};
    int status = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "i:_exit", names, &status))
        return NULL;
    Py_DECREF(finish(NULL, NULL));
    return PyObject_CallFunction(original_exit, "i", status);
}

static PyObject *before_exec(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    if (agent_vm())
        recording_stop_all();
    if (agent_vm())
        agent_before_exec();
    Py_RETURN_NONE;
}

static PyObject *after_failed_exec(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    if (agent_vm())
        agent_after_failed_exec();
    Py_RETURN_NONE;
}

/* subprocess runs the hooks for a preexec_fn, and then closes every descriptor and calls exec. */
static bool is_about_to_exec(void)
{
    const void *frame = frame_innermost(PyThreadState_Get());
    PyCodeObject *code = frame ? frame_read(frame).code : NULL;
    return code && PyUnicode_CompareWithASCIIString(code->co_qualname, "Popen._execute_child") == 0;
}

static PyObject *before_fork(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    if (agent_vm() && !is_about_to_exec())
        agent_before_fork();
    Py_RETURN_NONE;
}

static PyObject *after_fork_in_child(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    agent_reset_in_child(!is_about_to_exec());
    Py_RETURN_NONE;
}

static PyMethodDef finish_method = {"finish", finish, METH_NOARGS, NULL};
static PyMethodDef fork_method = {"before_fork", before_fork, METH_NOARGS, NULL};
static PyMethodDef child_method = {"after_fork_in_child", after_fork_in_child, METH_NOARGS, NULL};
static PyMethodDef exec_method = {"before_exec", before_exec, METH_NOARGS, NULL};
static PyMethodDef failed_exec_method = {"after_failed_exec", after_failed_exec, METH_NOARGS, NULL};
static PyMethodDef exit_method = {"_exit", (PyCFunction)(void (*)(void))exit_at_once,
                                  METH_VARARGS | METH_KEYWORDS,
                                  "End Blockpipe's sessions, then exit without any other cleanup."};

/* As a function of the module `os` it can be pickled, like the one that it replaces. */
static PyObject *create_exit(void)
{
    PyObject *os = PyImport_ImportModule("os");
    PyObject *name = os ? PyModule_GetNameObject(os) : NULL;
    Py_XSETREF(original_exit, name ? PyObject_GetAttrString(os, "_exit") : NULL);
    PyObject *function = original_exit ? PyCFunction_NewEx(&exit_method, os, name) : NULL;
    Py_XDECREF(name);
    Py_XDECREF(os);
    return function;
}

static bool install_hooks(void)
{
    PyObject *hooks = PyImport_ImportModule("blockpipe._hooks");
    PyObject *new_exit = hooks ? create_exit() : NULL;
    PyObject *result =
        !new_exit
            ? NULL
            : PyObject_CallMethod(hooks, "install", "NNNNNN", PyCFunction_New(&finish_method, NULL),
                                  PyCFunction_New(&fork_method, NULL),
                                  PyCFunction_New(&child_method, NULL), new_exit,
                                  PyCFunction_New(&exec_method, NULL),
                                  PyCFunction_New(&failed_exec_method, NULL));
    Py_XDECREF(result);
    Py_XDECREF(hooks);
    return result != NULL;
}

bool lifetime_begin(bool may_speak)
{
    static bool hooked, started;
    if (!hooked && !install_hooks())
        return false;
    if (!hooked)
        PyUnstable_AtExit(PyInterpreterState_Main(), agent_abandon, NULL);
    hooked = true;
    if (!started)
        started = agent_start(may_speak);
    return started;
}
