#include "transport/http_guard.h"

#include <stdio.h>
#include <strings.h>
#include <uv.h>

#include "base/text.h"

#define BASIC_USER "blockpipe:"

typedef struct {
    char text[256];
} host_name;

/* The host of "host", "host:port" or "[host]:port", in lower case. Empty if it is malformed. */
static host_name host_of(const char *authority)
{
    host_name host = {""};
    bool bracketed = authority[0] == '[';
    const char *start = authority + bracketed;
    size_t size = strcspn(start, bracketed ? "]" : ":");
    const char *rest = start + size;
    if (bracketed && *rest++ != ']')
        return host;
    if (*rest == ':')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (*rest || size >= sizeof host.text || strcspn(start, "/@\\?# %") < size)
        return host;
    for (size_t index = 0; index < size; index++) {
        char character = start[index];
        host.text[index] =
            (char)(character >= 'A' && character <= 'Z' ? character | 32 : character);
    }
    return host;
}

static bool is_address(const char *host)
{
    uint8_t address[16];
    return uv_inet_pton(AF_INET, host, address) == 0 || uv_inet_pton(AF_INET6, host, address) == 0;
}

/* For "localhost", names under it, and loopback addresses, those of IPv6 without brackets. */
static bool is_loopback(const char *host)
{
    struct in6_addr address;
    if (uv_inet_pton(AF_INET, host, &address) == 0)
        return address.s6_addr[0] == 127;
    if (uv_inet_pton(AF_INET6, host, &address) == 0)
        return IN6_IS_ADDR_LOOPBACK(&address);
    return strcmp(host, "localhost") == 0 || bp_glob_matches("?*.localhost", host);
}

static bool matches_any(const char *const *globs, size_t count, const char *text)
{
    for (size_t index = 0; index < count; index++)
        if (bp_glob_matches(globs[index], text))
            return true;
    return false;
}

/* Only a name can be pointed at this machine by someone else, so any address will do for an
 * endpoint that is meant to be reached from outside. */
static bool host_is_allowed(const bp_http_guard *guard, const char *authority)
{
    host_name host = host_of(authority);
    return is_loopback(host.text) || (guard->exposed && is_address(host.text)) ||
           (host.text[0] && matches_any(guard->hosts, guard->host_count, host.text));
}

static bool origin_is_allowed(const bp_http_guard *guard, const char *origin, const char *host,
                              bp_http_role role)
{
    if (matches_any(guard->origins, guard->origin_count, origin))
        return true;
    if (!bp_glob_matches("http://*", origin) && !bp_glob_matches("https://*", origin))
        return false;
    const char *authority = strchr(origin, '/') + 2;
    if (strcasecmp(authority, host) == 0)
        return true;
    /* Whoever serves a page on loopback could just as well connect without a browser. */
    return role == BP_HTTP_PROVIDER && is_loopback(host_of(authority).text);
}

/* Takes a time that does not depend on where the two differ. */
static bool equals_secret(const char *offered, const char *secret)
{
    size_t size = strlen(secret);
    if (!offered || size == 0 || strlen(offered) != size)
        return false;
    volatile unsigned difference = 0;
    for (size_t index = 0; index < size; index++)
        difference |= (unsigned)(offered[index] ^ secret[index]);
    return difference == 0;
}

static const char *credentials(const bp_http_head *request, const char *scheme)
{
    const char *value = bp_http_header(request, "Authorization");
    size_t size = strlen(scheme);
    if (!value || strncasecmp(value, scheme, size) != 0 || value[size] != ' ')
        return NULL;
    return value + size + strspn(value + size, " ");
}

static bool offers_token(const bp_http_head *request, const char *token)
{
    char login[sizeof BASIC_USER + BP_HTTP_MAX_TOKEN_BYTES];
    char basic[BP_BASE64_SIZE(sizeof login)];
    snprintf(login, sizeof login, BASIC_USER "%s", token);
    bp_base64(login, strlen(login), basic);

    bp_buffer parameter = {0};
    bool offered = equals_secret(bp_http_parameter(request, "token", &parameter), token) ||
                   equals_secret(credentials(request, "Bearer"), token) ||
                   equals_secret(credentials(request, "Basic"), basic);
    bp_buffer_fini(&parameter);
    return offered;
}

static bool is_authorized(const bp_http_guard *guard, const bp_http_head *request,
                          bp_http_role role)
{
    if (role == BP_HTTP_ANYONE || (role == BP_HTTP_PROVIDER && !guard->exposed))
        return true;
    if (!guard->token || !guard->token[0])
        return false;
    return offers_token(request, guard->token) ||
           (role == BP_HTTP_PROVIDER &&
            offers_token(request, bp_http_provider_token(guard->token).text));
}

bp_http_refusal bp_http_guard_check(const bp_http_guard *guard, const bp_http_head *request,
                                    bp_http_role role)
{
    if (bp_http_header_count(request, "Host") != 1 || bp_http_header_count(request, "Origin") > 1)
        return (bp_http_refusal){400, "a request needs one Host, and at most one Origin", NULL};
    const char *host = bp_http_header(request, "Host");
    const char *origin = bp_http_header(request, "Origin");
    if (!host_is_allowed(guard, host))
        return (bp_http_refusal){403, "this Host is foreign; admit it with --allow-host", NULL};
    if (origin && !origin_is_allowed(guard, origin, host, role))
        return (bp_http_refusal){403, "this Origin is foreign; admit it with --allow-origin", NULL};
    if (!is_authorized(guard, request, role))
        return (bp_http_refusal){
            401, "the access token is missing or wrong; use the address that blockpipe printed",
            "WWW-Authenticate: Bearer\r\n"};
    return (bp_http_refusal){0};
}

static bp_http_token token_from(const uint8_t bytes[BP_SHA1_BYTES])
{
    bp_http_token token;
    for (size_t index = 0; index < BP_SHA1_BYTES; index++)
        snprintf(token.text + 2 * index, 3, "%02x", bytes[index]);
    return token;
}

int bp_http_token_create(bp_http_token *token)
{
    uint8_t bytes[BP_SHA1_BYTES];
    int status = uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL);
    if (status == 0)
        *token = token_from(bytes);
    return status;
}

bp_http_token bp_http_provider_token(const char *token)
{
    char text[sizeof "provider:" + BP_HTTP_MAX_TOKEN_BYTES];
    uint8_t digest[BP_SHA1_BYTES];
    snprintf(text, sizeof text, "provider:%s", token);
    bp_sha1(text, strlen(text), digest);
    return token_from(digest);
}
