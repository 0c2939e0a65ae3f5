#include "server/cli/guard_options.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

#define TOKEN_LEAST_BYTES 16
#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~+/="

void cli_add_guard(cli_parser *parser, cli_guard *guard)
{
    cli_add(parser, (cli_option){"allow-origin", .value_name = "ORIGIN", .texts = &guard->origins,
                                 .help = "admit pages from this origin, which may be a glob"});
    cli_add(parser, (cli_option){"allow-host", .value_name = "NAME", .texts = &guard->hosts,
                                 .help = "answer to this host name, which may be a glob"});
    cli_add(parser,
            (cli_option){"token-file", .value_name = "FILE", .text = &guard->token_file,
                         .help = "read the access token from FILE (default: a random one)"});
}

static void warn_of_refusal(void *user, const bp_http_head *head, const bp_http_refusal *refusal)
{
    cli_guard *guard = user;
    const char *origin = bp_http_header(head, "Origin"), *host = bp_http_header(head, "Host");
    char line[512];
    snprintf(line, sizeof line, "refused a request%s%.100s for %.100s: %s", origin ? " from " : "",
             origin ? origin : "", host ? host : "no host", refusal->reason);
    uint64_t hash = bp_hash_bytes(line, strlen(line));
    for (size_t index = 0; index < guard->warned_count; index++)
        if (guard->warned[index] == hash)
            return;
    if (guard->warned_count == CLI_MOST_REFUSAL_WARNINGS)
        return;
    guard->warned[guard->warned_count++] = hash;
    cli_warn("%s", line);
}

/* A pattern that no browser could ever match is a mistake, and would refuse without a clue. */
static void check_patterns(const cli_parser *parser, const cli_guard *guard)
{
    for (size_t index = 0; index < guard->origins.count; index++) {
        const char *origin = guard->origins.items[index];
        if (strcmp(origin, "*") != 0 && strcmp(origin, "null") != 0 &&
            (!bp_glob_matches("?*://?*", origin) || bp_glob_matches("*://*/*", origin)))
            cli_wrong_usage(parser, "'%s' is no origin; write SCHEME://HOST[:PORT] with no path",
                            origin);
    }
    for (size_t index = 0; index < guard->hosts.count; index++)
        if (strpbrk(guard->hosts.items[index], ":/ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
            cli_wrong_usage(parser, "--allow-host takes a name in lower case with no port");
}

static void set_token(cli_guard *guard, const char *text, const char *source)
{
    size_t size = strspn(text, TOKEN_CHARACTERS);
    if (size < TOKEN_LEAST_BYTES || size > BP_HTTP_MAX_TOKEN_BYTES ||
        text[size + strspn(text + size, " \r\n")])
        cli_give_up(cli_fail("%s must hold %d to %d letters and digits; try 'openssl rand -hex 20'",
                             source, TOKEN_LEAST_BYTES, BP_HTTP_MAX_TOKEN_BYTES));
    memcpy(guard->token, text, size);
}

static void read_token_file(cli_guard *guard)
{
    FILE *file = fopen(guard->token_file, "re");
    if (!file)
        cli_give_up(cli_fail("cannot read %s: %s", guard->token_file, strerror(errno)));
    char text[2 * BP_HTTP_MAX_TOKEN_BYTES];
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    set_token(guard, text, guard->token_file);
}

void cli_check_guard(const cli_parser *parser, cli_guard *guard)
{
    check_patterns(parser, guard);
    const char *token = getenv("BLOCKPIPE_TOKEN");
    if (guard->token_file)
        read_token_file(guard);
    else if (token && token[0])
        set_token(guard, token, "BLOCKPIPE_TOKEN");
    guard->http = (bp_http_options){.guard = {.token = guard->token[0] ? guard->token : NULL,
                                              .origins = guard->origins.items,
                                              .origin_count = guard->origins.count,
                                              .hosts = guard->hosts.items,
                                              .host_count = guard->hosts.count},
                                    .on_refusal = warn_of_refusal,
                                    .user = guard};
}
