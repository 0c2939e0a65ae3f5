/* The process's one provider, and the thread that takes the GIL to serve it. */
#ifndef HOSTS_PYTHON_AGENT_H
#define HOSTS_PYTHON_AGENT_H

#include <Python.h>
#include <blockpipe/provider.h>

/* Returns false with a Python exception set. If it `may_speak`, what goes wrong without stopping it
 * is told on standard error. Once it has returned, nothing is: the stream is the program's. */
bool agent_start(bool may_speak);

/* Ends every session properly. Must come before the interpreter is finalised. Harmless twice. */
void agent_stop(void);

/* For when the interpreter is torn down and agent_stop() was never called, as after a start inside
 * an atexit handler: keeps our threads from touching it. Sessions end at exit(). */
void agent_abandon(void *unused);

/* Lets the child build on what has been counted. */
void agent_before_fork(void);

/* Drops the parent's sessions. If `attachable`, the child opens an endpoint of its own. */
void agent_reset_in_child(bool attachable);

/* These end every session properly, and begin again. The agent must be running. */
void agent_before_exec(void);
void agent_after_failed_exec(void);

/* Bracket a call that may switch the probes. That runs the program's audit hooks, which can give
 * the GIL away, so other threads must wait for their turn. The second takes what the first gave. */
bool agent_take_turn(void);
void agent_end_turn(bool was_taken);

/* NULL unless it is running in this process. */
bp_vm *agent_vm(void);

#endif
