/* Ties sessions to the streams and files that they write to. The caller holds pump_lock alone. */
#ifndef PROVIDER_OUTPUT_H
#define PROVIDER_OUTPUT_H

#include "provider/state.h"

#define BP_PID_MARK "{pid}"

/* Both take the request, and fail with -EMFILE if too many sessions are open. On success the first
 * takes the stream too, and answers the command on it when the session begins. */
int bp_output_open_stream(bp_provider *provider, bp_request *request, bp_stream *stream);
int bp_output_open_file(bp_provider *provider, bp_request *request, const char *path_pattern,
                        bp_session **session);

/* exec keeps the pid, so the programs that a process runs in turn are numbered. Fills `path` with
 * the first name that none of them has written, and gives how many have. */
unsigned bp_output_find_unused_path(const bp_provider *provider, const char *pattern,
                                    bp_buffer *path);

bp_session *bp_output_find(const bp_provider *provider, uint64_t session_id);

/* Whether a tool has asked for this process's children too. */
bool bp_output_has_tool_for_children(const bp_provider *provider);

/* Hands encoded bytes to the readers, and frees the sessions that are over. Gives whether a file
 * needs another try. */
bool bp_output_send_all(bp_provider *provider);

/* Frees every session, whatever its state. */
void bp_output_close_all(bp_provider *provider, int status);

#endif
