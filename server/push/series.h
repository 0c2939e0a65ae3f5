/* Names a series as Pyroscope wants it: service{key=value,key=value}. */
#ifndef SERVER_PUSH_SERIES_H
#define SERVER_PUSH_SERIES_H

#include "base/buffer.h"
#include "base/error.h"
#include "server/profile/profile.h"
#include "server/push/options.h"

int push_check_series(const push_options *options, bp_error *error);

/* Adds the labels `hostname` and `runtime` unless the options have them. */
void push_put_series(bp_buffer *name, const push_options *options, const profile *source);

#endif
