/* The payloads of the events that tell .NET's PGO tools which method a method id stands for. All
 * belong to the provider Microsoft-Windows-DotNETRuntime.
 *
 * Decoders borrow the payload, allocate nothing, and give 0 or -EBADMSG. A list of type ids is a
 * cursor over u64 values. */
#ifndef SCHEMA_DOTNET_PGO_COMPANIONS_H
#define SCHEMA_DOTNET_PGO_COMPANIONS_H

#include "schema/dotnet_pgo.h"

#define BP_PGO_EVENT_TYPES 15
#define BP_PGO_EVENT_METHOD_DETAILS 72
#define BP_PGO_EVENT_JITTING_STARTED 145
#define BP_PGO_EVENT_ASSEMBLY_LOAD 154

#define BP_PGO_KEYWORD_TYPES UINT64_C(0x80000)
#define BP_PGO_KEYWORD_METHOD_DETAILS UINT64_C(0x4000000000)

typedef struct {
    uint64_t id;
    uint64_t module_id;
    uint32_t token; /* of the TypeDef */
    uint8_t element_type;
    bp_cursor arguments; /* an array's is its element type */
} bp_pgo_type;

/* Reads the head of a types event and gives how many types it claims to hold. */
uint32_t bp_pgo_types_begin(bp_cursor *payload);

/* Reads the next type. Its name, which may be empty, is appended to `name`. */
int bp_pgo_type_read(bp_cursor *payload, bp_pgo_type *type, bp_buffer *name);

/* Appends a types event that holds one type. */
void bp_pgo_type_encode(bp_buffer *payload, const bp_pgo_type *type, const char *name);

typedef struct {
    uint64_t method_id;
    uint64_t owner_id; /* a type; its module is the one that defines the method */
    uint32_t token;
    uint64_t loader_module_id;
    bp_cursor arguments; /* the method's own */
} bp_pgo_method_details;

int bp_pgo_method_details_decode(const void *payload, size_t size, bp_pgo_method_details *details);
void bp_pgo_method_details_encode(bp_buffer *payload, const bp_pgo_method_details *details);

/* Both are event version 1. */
void bp_pgo_jitting_started_encode(bp_buffer *payload, const bp_pgo_method *method,
                                   uint32_t code_size);
void bp_pgo_assembly_load_encode(bp_buffer *payload, uint64_t assembly_id, const char *full_name);

#endif
