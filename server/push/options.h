/* Where profiles are pushed, and as what. */
#ifndef SERVER_PUSH_OPTIONS_H
#define SERVER_PUSH_OPTIONS_H

#include <stddef.h>

/* Pyroscope takes 30 for a series, and adds some itself. */
#define PUSH_MAX_LABELS 20

/* Only `url` is required. The texts must outlive the pusher. */
typedef struct {
    const char *url;           /* the server's base URL */
    const char *service;       /* by default named after the program */
    const char *const *labels; /* each "KEY=VALUE" */
    size_t label_count;
    const char *tenant;
    const char *login; /* "USER:PASSWORD" */
    const char *token; /* a bearer token */
} push_options;

#endif
