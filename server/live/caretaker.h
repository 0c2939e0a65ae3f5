/* A .NET process that inherits our socket's path waits at its start until somebody there resumes
 * it, if need be for ever. So descendants that outlive the collector need a stand-in for it. */
#ifndef SERVER_LIVE_CARETAKER_H
#define SERVER_LIVE_CARETAKER_H

/* Forks a background process that listens on the path and resumes whoever connects. It holds none
 * of our descriptors, and ends when no process has the path in its environment any more. */
void live_leave_caretaker(const char *socket_path);

#endif
