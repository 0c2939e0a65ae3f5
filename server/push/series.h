/* Names a series as Pyroscope wants it: service{key=value,key=value}. */
#ifndef SERVER_PUSH_SERIES_H
#define SERVER_PUSH_SERIES_H

#include "base/buffer.h"
#include "base/error.h"
#include "server/profile/profile.h"

/* Pyroscope takes 30 for a series, and adds some itself. */
#define PUSH_MAX_LABELS 20

/* Where profiles are pushed, and as what. Only `url` is required. The texts must outlive the
 * pusher. */
typedef struct {
    const char *url;           /* the server's base URL */
    const char *service;       /* by default named after the program */
    const char *const *labels; /* each "KEY=VALUE" */
    size_t label_count;
    const char *tenant;
    const char *login; /* "USER:PASSWORD" */
    const char *token; /* a bearer token */
} push_options;

int push_check_series(const push_options *options, bp_error *error);

/* Adds the labels `hostname` and `runtime` unless the options have them. */
void push_put_series(bp_buffer *name, const push_options *options, const profile *source);

#endif
