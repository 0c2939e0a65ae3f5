#include "transport/socket.h"
#include "transport/websocket.h"

int bp_stream_connect(bp_transport transport, const char *address, bp_stream **stream,
                      bp_error *error)
{
    bp_address parsed;
    int status = bp_address_parse(address, &parsed, error);
    if (status != 0)
        return status;
    if (parsed.kind == BP_ADDRESS_WEBSOCKET)
        status = bp_websocket_connect(transport, &parsed, stream);
    else
        status = bp_socket_connect(transport, &parsed, stream);
    if (status != 0)
        return bp_fail(error, status, "cannot connect to %s: %s", address,
                       bp_error_reason(status).text);
    return 0;
}
