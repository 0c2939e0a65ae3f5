/* Fills a profile with modules, types and functions, each once. */
#ifndef SERVER_PROFILE_CATALOG_H
#define SERVER_PROFILE_CATALOG_H

#include "base/buffer.h"
#include "base/intern.h"
#include "server/profile/profile.h"

#define CATALOG_MAX_TEXT_BYTES 8192

typedef struct {
    profile *content;
    bp_intern modules; /* these two are numbered as in the content */
    bp_intern types;
    bp_intern labels;
    bp_intern details;
    bp_buffer key;
} catalog;

void catalog_init(catalog *self);

/* The caller takes the content. */
profile *catalog_finish(catalog *self);

/* Fills an empty catalog with what another holds, at the same indexes. */
void catalog_copy(catalog *self, const profile *original);

/* The same, but the original is left without its functions. */
void catalog_take(catalog *self, profile *original);

/* These copy what they are given, and give its index. */
uint32_t catalog_add_module(catalog *self, const profile_module *module);
uint32_t catalog_add_type(catalog *self, const profile_type *type);
void catalog_add_instance(catalog *self, uint32_t function, const profile_instance *instance);
void catalog_add_alias(catalog *self, uint32_t function, profile_alias alias);

/* Adds it if it is new. Valid until the next one is added. */
profile_label *catalog_label(catalog *self, const char *name);

/* Adds to one of a function's counts. A place that repeats may stand twice until it is settled. */
void catalog_add_change(profile_function *function, const profile_change *change);
void catalog_add_to_label(profile_label *label, const profile_change *change);

/* Makes every count 0, and keeps what is counted. */
void catalog_clear_counts(profile *content);

/* Puts a function's blocks, edges and early exits in order, adding up those that repeat. */
void catalog_settle_counts(profile_function *function);

/* Any bytes as the text of a profile: valid UTF-8, cut to the limit. The caller frees it. */
char *catalog_text(const void *bytes, size_t size);

#endif
