/* The two hashes by which .NET finds a method in a text profile. */
#ifndef SERVER_PGO_HASHES_H
#define SERVER_PGO_HASHES_H

#include "server/pgo/il.h"
#include "server/pgo/instances.h"

/* Of its names and type arguments; the signature plays no part. */
uint32_t pgo_method_hash(const bp_intern *names, const pgo_instance *instance, const char *name);

/* Of its IL, without the tokens. */
uint32_t pgo_code_hash(const pgo_body *body);

#endif
