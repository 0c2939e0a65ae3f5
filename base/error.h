/* Failures are negative errno values, as in libuv. Where a person will read about one, a bp_error
 * carries the sentence. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

typedef struct {
    char message[1024]; /* one line: the cause, then what to do about it */
} bp_error;

/* Fills `error`, which may be NULL, and returns `code`. The arguments may point into `error`. */
int bp_fail(bp_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

typedef struct {
    char text[128];
} bp_reason;

/* What a negative errno value means, in words for the middle of a sentence. */
bp_reason bp_error_reason(int code);

#endif
