/* Ties the agent to the life of the process: its exits and its forks. */
#ifndef HOSTS_PYTHON_LIFETIME_H
#define HOSTS_PYTHON_LIFETIME_H

#include <Python.h>
#include <stdbool.h>

/* Calls agent_start(), the first time only. Returns false with a Python exception set. */
bool lifetime_begin(bool may_speak);

#endif
