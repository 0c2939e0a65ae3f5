#include "transport/address.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_WEBSOCKET_PORT 80
#define DIGITS "0123456789"

static bool skip_prefix(const char **text, const char *prefix)
{
    bool found = strncasecmp(*text, prefix, strlen(prefix)) == 0;
    if (found)
        *text += strlen(prefix);
    return found;
}

static bool looks_like_host_and_port(const char *text)
{
    const char *colon = strrchr(text, ':');
    return colon && !strchr(text, '/') && colon[1] && !colon[1 + strspn(colon + 1, DIGITS)];
}

/* Gives what follows the host, or NULL if it is malformed. */
static const char *read_host(const char *text, bp_address *address)
{
    bool bracketed = *text == '[';
    text += bracketed;
    size_t size = strcspn(text, bracketed ? "]" : ":/?");
    if (size > BP_MAX_HOST_BYTES || (bracketed && text[size] != ']'))
        return NULL;
    if (size == 0)
        memcpy(address->host, "127.0.0.1", sizeof "127.0.0.1");
    else
        memcpy(address->host, text, size);
    return text + size + bracketed;
}

static bool read_network_address(const char *text, bp_address *address)
{
    bool websocket = address->kind == BP_ADDRESS_WEBSOCKET;
    text = read_host(text, address);
    if (!text)
        return false;
    unsigned long port = DEFAULT_WEBSOCKET_PORT;
    if (*text == ':') {
        size_t digits = strspn(++text, DIGITS);
        port = strtoul(text, NULL, 10);
        if (digits == 0 || port > UINT16_MAX)
            return false;
        text += digits;
    } else if (!websocket) {
        return false;
    }
    address->port = (uint16_t)port;
    address->path = text;
    return !*text || (websocket && (*text == '/' || *text == '?'));
}

static int read_socket_path(const char *path, bp_address *address, bp_error *error)
{
    address->path = path;
    if (!*path)
        return bp_fail(error, -EINVAL, "the address is empty; give a socket's path or HOST:PORT");
    if (strlen(path) > BP_MAX_SOCKET_PATH_BYTES)
        return bp_fail(error, -ENAMETOOLONG,
                       "the path '%.600s' is too long for a socket (%zu bytes, at most %d); use a "
                       "shorter path or TMPDIR",
                       path, strlen(path), BP_MAX_SOCKET_PATH_BYTES);
    return 0;
}

int bp_address_parse(const char *text, bp_address *address, bp_error *error)
{
    *address = (bp_address){.kind = BP_ADDRESS_UNIX};
    const char *rest = text;
    if (skip_prefix(&rest, "unix://") || skip_prefix(&rest, "unix:"))
        return read_socket_path(rest, address, error);
    if (skip_prefix(&rest, "ws://"))
        address->kind = BP_ADDRESS_WEBSOCKET;
    else if (skip_prefix(&rest, "tcp://") || looks_like_host_and_port(text))
        address->kind = BP_ADDRESS_TCP;
    else if (strstr(text, "://"))
        return bp_fail(error, -EPROTONOSUPPORT,
                       "the address '%s' has an unknown scheme; use a path, tcp:// or ws://", text);
    else
        return read_socket_path(text, address, error);
    if (!read_network_address(rest, address))
        return bp_fail(error, -EINVAL,
                       "'%s' is no valid address; write HOST:PORT, with a port up to 65535", text);
    return 0;
}
