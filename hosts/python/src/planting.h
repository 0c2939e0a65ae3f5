/* Switches sys.monitoring's instruction and branch events on at chosen places alone.
 *
 * The interpreter can only switch an event on for a whole code object, in several passes over it.
 * This leaves the code as it would be after that, and after every other place had been disabled, so
 * the interpreter and other tools go on from a state that they know. All of it needs the GIL. */
#ifndef HOSTS_PYTHON_PLANTING_H
#define HOSTS_PYTHON_PLANTING_H

#include "hosts/python/src/flow.h"

typedef enum {
    PLANTING_FAILED,
    PLANTING_OPEN,      /* the events are on, and come from no place yet */
    PLANTING_EVERYWHERE /* they come from every place, so nothing is left to plant */
} planting_state;

/* Replaces the code's local events. monitoring_set_local() takes them away again. Set the global
 * events first, since any change of those brings line events from every line. */
planting_state planting_begin(PyCodeObject *code);

/* These two need PLANTING_OPEN. The first passes over the instructions that can have no event. */
void planting_add_instruction(PyCodeObject *code, const flow_graph *graph, uint32_t unit);
void planting_add_arm(PyCodeObject *code, const flow_graph *graph, const flow_block *block,
                      int arm);

#endif
