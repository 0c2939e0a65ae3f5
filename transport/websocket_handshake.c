#include "transport/websocket_handshake.h"

#include <errno.h>
#include <stdio.h>

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define KEY_SIZE BP_BASE64_SIZE(BP_WEBSOCKET_NONCE_BYTES)
#define UPGRADE_LINES "Upgrade: websocket\r\nConnection: Upgrade\r\n"
#define VERSION_LINE "Sec-WebSocket-Version: 13\r\n"

typedef struct {
    char text[BP_BASE64_SIZE(BP_SHA1_BYTES)];
} key_proof;

static key_proof proof_for(const char *key)
{
    char text[KEY_SIZE + sizeof KEY_SUFFIX];
    uint8_t digest[BP_SHA1_BYTES];
    key_proof proof;
    snprintf(text, sizeof text, "%s" KEY_SUFFIX, key);
    bp_sha1(text, strlen(text), digest);
    bp_base64(digest, sizeof digest, proof.text);
    return proof;
}

static bool is_one_word(const char *text)
{
    for (; *text; text++)
        if ((uint8_t)*text <= ' ' || (uint8_t)*text > '~')
            return false;
    return true;
}

static bool is_upgrade(const bp_http_head *head)
{
    return bp_http_header_lists(head, "Upgrade", "websocket") &&
           bp_http_header_lists(head, "Connection", "Upgrade");
}

int bp_handshake_put_request(bp_buffer *request, const bp_address *address,
                             const uint8_t nonce[BP_WEBSOCKET_NONCE_BYTES])
{
    if (!is_one_word(address->host) || !is_one_word(address->path))
        return -EINVAL;
    char key[KEY_SIZE];
    bp_base64(nonce, BP_WEBSOCKET_NONCE_BYTES, key);
    bp_buffer_printf(request, "GET %s%s HTTP/1.1\r\n", address->path[0] == '/' ? "" : "/",
                     address->path);
    bp_buffer_printf(request, strchr(address->host, ':') ? "Host: [%s]:%u\r\n" : "Host: %s:%u\r\n",
                     address->host, address->port);
    bp_buffer_printf(request, UPGRADE_LINES VERSION_LINE "Sec-WebSocket-Key: %s\r\n\r\n", key);
    return request->failed ? -ENOMEM : 0;
}

int bp_handshake_check_response(const bp_http_head *response,
                                const uint8_t nonce[BP_WEBSOCKET_NONCE_BYTES])
{
    unsigned status = response->parser.status_code;
    if (status == HTTP_STATUS_UNAUTHORIZED || status == HTTP_STATUS_FORBIDDEN)
        return -EACCES;
    char key[KEY_SIZE];
    bp_base64(nonce, BP_WEBSOCKET_NONCE_BYTES, key);
    const char *proof = bp_http_header(response, "Sec-WebSocket-Accept");
    bool accepted = status == HTTP_STATUS_SWITCHING_PROTOCOLS && is_upgrade(response) && proof &&
                    strcmp(proof, proof_for(key).text) == 0 &&
                    !bp_http_header(response, "Sec-WebSocket-Extensions");
    return accepted ? 0 : -EPROTO;
}

bp_http_refusal bp_handshake_put_response(bp_buffer *response, const bp_http_head *request)
{
    if (request->parser.method != HTTP_GET || !is_upgrade(request) ||
        !bp_http_header_lists(request, "Sec-WebSocket-Version", "13"))
        return (bp_http_refusal){426, "this path is for providers; open a WebSocket, version 13",
                                 "Upgrade: websocket\r\n" VERSION_LINE};
    const char *key = bp_http_header(request, "Sec-WebSocket-Key");
    if (!key || strlen(key) != KEY_SIZE - 1)
        return (bp_http_refusal){400, "Sec-WebSocket-Key must be 16 bytes in base64", NULL};
    bp_buffer_printf(response,
                     "HTTP/1.1 101 Switching Protocols\r\n" UPGRADE_LINES
                     "Sec-WebSocket-Accept: %s\r\n",
                     proof_for(key).text);
    /* A browser that offered subprotocols gives up unless one comes back. */
    const char *offered = bp_http_header(request, "Sec-WebSocket-Protocol");
    if (offered && bp_http_header_lists(request, "Sec-WebSocket-Protocol", "binary"))
        offered = "binary";
    if (offered)
        bp_buffer_printf(response, "Sec-WebSocket-Protocol: %.*s\r\n",
                         (int)strcspn(offered, ", \t"), offered);
    bp_buffer_put_text(response, "\r\n");
    return (bp_http_refusal){0};
}
