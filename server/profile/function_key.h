/* What makes two functions the same one. Whatever adds up, groups or pairs functions asks here, and
 * differs only in the parts that it needs to agree. */
#ifndef SERVER_PROFILE_FUNCTION_KEY_H
#define SERVER_PROFILE_FUNCTION_KEY_H

#include "base/buffer.h"
#include "base/intern.h"
#include "server/profile/profile.h"

enum {
    KEY_NAME = 1,
    KEY_LINE = 2,
    KEY_POSITION = 4, /* among those of one line */
    KEY_TOKEN = 8,
    KEY_HASH = 16,
    KEY_CODE = 32, /* its hash, or for want of one its blocks */
    KEY_BLOCKS = 64,
    KEY_FLOW = 128, /* the ways between them, which hosts send only with block counts */

    /* What a person points at. */
    KEY_SOURCE = KEY_NAME | KEY_LINE,
    /* What has counts that add up. */
    KEY_VERSION = KEY_SOURCE | KEY_POSITION | KEY_TOKEN | KEY_HASH | KEY_BLOCKS | KEY_FLOW
};

/* Appends the parts. The function's kind is in every key; its file is the caller's to add. */
void function_key_put(bp_buffer *key, const profile_function *function, unsigned parts);

/* Numbers the distinct keys 0, 1, 2... A zeroed table is empty. */
typedef struct {
    bp_intern numbers;
    bp_buffer scratch;
} function_keys;

void function_keys_fini(function_keys *keys);

/* The number of the key that the parts make with `path`, which is new if it is the count so far. */
uint32_t function_keys_add(function_keys *keys, const char *path, const profile_function *function,
                           unsigned parts);

/* PROFILE_NONE if the key was never added. */
uint32_t function_keys_find(function_keys *keys, const char *path, const profile_function *function,
                            unsigned parts);

#endif
