/* Posts to an http or https URL with libcurl. The library and the thirty that it needs are loaded
 * here, on first use, so that no other command pays for them at start-up. */
#ifndef SERVER_PUSH_HTTP_CLIENT_H
#define SERVER_PUSH_HTTP_CLIENT_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"

#define HTTP_CLIENT_TIMEOUT_SECONDS 30L

typedef struct http_client http_client;

int http_client_create(http_client **client, bp_error *error);
void http_client_destroy(http_client *client);

/* A header's line is `start`, such as "Accept: ", and the value's first line. These copy their
 * text, and hold for every later request. */
void http_client_add_header(http_client *client, const char *start, const char *value);
void http_client_set_login(http_client *client, const char *user_and_password);

typedef struct {
    long status;            /* 0 if no answer came */
    uint64_t retry_after_s; /* 0 if the server named no time */
    char text[256];         /* the start of the answer's body, or why none came */
} http_answer;

/* Blocks until the answer, the time limit, or within a second of `cancel` becoming true. */
http_answer http_client_post(http_client *client, const char *url, const void *body, size_t size,
                             atomic_bool *cancel);

#endif
