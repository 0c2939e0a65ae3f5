/* Prints a list of processes on standard output. */
#ifndef SERVER_LIVE_PROCESS_LIST_H
#define SERVER_LIVE_PROCESS_LIST_H

#include "server/live/processes.h"

void live_print_processes(const live_processes *processes);
void live_print_processes_json(const live_processes *processes);

#endif
