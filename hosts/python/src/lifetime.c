#include "hosts/python/src/lifetime.h"

#include "hosts/python/src/agent.h"
#include "hosts/python/src/recording.h"

static PyObject *finish(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    if (agent_vm())
        recording_stop_all();
    agent_stop();
    Py_RETURN_NONE;
}

/* Forked workers, multiprocessing's among them, leave by os._exit(), which runs no handlers. */
static PyObject *exit_at_once(PyObject *original, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"status", NULL};
    int status = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "i:_exit", names, &status))
        return NULL;
    Py_DECREF(finish(NULL, NULL));
    return PyObject_CallFunction(original, "i", status);
}

static PyObject *after_fork_in_child(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    agent_restart_in_child();
    Py_RETURN_NONE;
}

static PyMethodDef finish_method = {"finish", finish, METH_NOARGS, NULL};
static PyMethodDef child_method = {"after_fork_in_child", after_fork_in_child, METH_NOARGS, NULL};
static PyMethodDef exit_method = {"_exit", (PyCFunction)(void (*)(void))exit_at_once,
                                  METH_VARARGS | METH_KEYWORDS,
                                  "End Blockpipe's sessions, then exit without any other cleanup."};

static bool install_hooks(void)
{
    PyObject *hooks = PyImport_ImportModule("blockpipe._hooks");
    PyObject *posix = hooks ? PyImport_ImportModule("os") : NULL;
    PyObject *original = posix ? PyObject_GetAttrString(posix, "_exit") : NULL;
    PyObject *result = !original ? NULL
                                 : PyObject_CallMethod(hooks, "install", "NNN",
                                                       PyCFunction_New(&finish_method, NULL),
                                                       PyCFunction_New(&child_method, NULL),
                                                       PyCFunction_New(&exit_method, original));
    Py_XDECREF(result);
    Py_XDECREF(original);
    Py_XDECREF(posix);
    Py_XDECREF(hooks);
    return result != NULL;
}

bool lifetime_begin(void)
{
    static bool hooked, started;
    if (!hooked && !install_hooks())
        return false;
    hooked = true;
    if (!started)
        started = agent_start();
    return started;
}
