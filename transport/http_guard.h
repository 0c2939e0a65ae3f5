/* Decides whether a request may be served. Any web page can reach a loopback port, by its address
 * or by a name that the page's owner points there, and so can every local user. */
#ifndef TRANSPORT_HTTP_GUARD_H
#define TRANSPORT_HTTP_GUARD_H

#include "transport/http_digest.h"
#include "transport/http_head.h"

#define BP_HTTP_MAX_TOKEN_BYTES 256

/* Its texts are borrowed. All zero suits a provider's endpoint on loopback. */
typedef struct {
    bool exposed; /* bound to an address other than loopback */
    const char *token;
    const char *const *origins; /* globs over scheme, host and port */
    size_t origin_count;
    const char *const *hosts; /* globs over names, without a port */
    size_t host_count;
} bp_http_guard;

typedef enum {
    BP_HTTP_ANYONE,   /* holds no secret and changes nothing */
    BP_HTTP_PROVIDER, /* offers to be profiled; also from a page on another loopback port */
    BP_HTTP_VIEWER    /* attaches, views or scrapes */
} bp_http_role;

/* A status of 0 is no refusal. */
typedef struct {
    int status;
    const char *reason;  /* static: the cause, then what to do */
    const char *headers; /* static: extra lines for the response, or NULL */
} bp_http_refusal;

/* A token may come as the parameter `token`, as a bearer token, or as the password of the user
 * `blockpipe`. */
bp_http_refusal bp_http_guard_check(const bp_http_guard *guard, const bp_http_head *request,
                                    bp_http_role role);

typedef struct {
    char text[2 * BP_SHA1_BYTES + 1];
} bp_http_token;

/* Fails if the system has no randomness to give. */
int bp_http_token_create(bp_http_token *token);

/* A second token that admits providers only, so it can stand in a page's source. */
bp_http_token bp_http_provider_token(const char *token);

#endif
