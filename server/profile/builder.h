/* Rebuilds a profile from the bytes of a NetTrace stream, be it a file or a live socket. */
#ifndef SERVER_PROFILE_BUILDER_H
#define SERVER_PROFILE_BUILDER_H

#include "base/error.h"
#include "server/profile/profile.h"
#include "server/profile/selection.h"

typedef struct profile_builder profile_builder;

/* `selection` may be NULL; its strings must outlive the builder. */
profile_builder *profile_builder_create(const profile_selection *selection);
void profile_builder_destroy(profile_builder *builder);

/* Takes the stream's next bytes, split anywhere. After a failure, which names the byte offset,
 * the builder keeps what came before the damage and ignores further bytes. */
int profile_builder_feed(profile_builder *builder, const void *bytes, size_t size, bp_error *error);

typedef struct {
    bool started; /* the header has arrived, so a profile can be had */
    bool ended;   /* the end marker has arrived */
    uint64_t bytes;
    uint64_t samples;
    uint64_t lost_events;
    uint64_t counted_ns; /* when, since the start, the latest snapshot was taken; 0 if none */
    const char *notice;  /* as in the profile */
} profile_progress;

profile_progress profile_builder_progress(const profile_builder *builder);

/* Gives the profile so far, which the caller owns. Feeding may go on afterwards. */
profile *profile_builder_build(profile_builder *builder);

/* Forgets the samples and counts so far but keeps names and schemas, so that the next profile
 * covers one interval and memory stays level. */
void profile_builder_start_interval(profile_builder *builder);

#endif
