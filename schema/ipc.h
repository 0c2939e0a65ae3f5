/* The messages of .NET's diagnostics protocol, for both ends. Writers append one whole message and
 * leave a failure in the buffer. Readers give 0, -EAGAIN (more bytes are needed), -EBADMSG
 * (malformed) or -ENOMEM. Text is UTF-8 on this side. */
#ifndef SCHEMA_IPC_H
#define SCHEMA_IPC_H

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"

#define BP_IPC_HEADER_BYTES 20
#define BP_IPC_MAX_MESSAGE_BYTES 65535
#define BP_IPC_ADVERTISEMENT_BYTES 34
#define BP_IPC_COOKIE_BYTES 16

/* The command set is the high byte. */
enum {
    BP_IPC_STOP = 0x0201,
    BP_IPC_COLLECT_1 = 0x0202, /* versions 2 to 4 lie between */
    BP_IPC_COLLECT_5 = 0x0206,
    BP_IPC_PROCESS_INFO_1 = 0x0400,
    BP_IPC_RESUME = 0x0401,
    BP_IPC_PROCESS_INFO_2 = 0x0404,
    BP_IPC_PROCESS_INFO_3 = 0x0408,
    BP_IPC_SUCCESS = 0xFF00,
    BP_IPC_ERROR = 0xFFFF
};

#define BP_IPC_BAD_ENCODING 0x80131384U
#define BP_IPC_UNKNOWN_COMMAND 0x80131385U
#define BP_IPC_UNKNOWN_MAGIC 0x80131386U
#define BP_IPC_NOT_SUPPORTED 0x80131515U
#define BP_IPC_INVALID_ARGUMENT 0x80070057U
#define BP_IPC_GENERAL_FAILURE 0x80004005U

/* A few words for an error code. */
const char *bp_ipc_error_text(uint32_t code);

typedef struct {
    uint16_t command;
    size_t size;       /* of the whole message */
    bp_cursor payload; /* borrowed from the input */
} bp_ipc_message;

/* Reads the message at the start of the bytes. Gives -EPROTO as soon as the magic is wrong. */
int bp_ipc_read_message(const void *bytes, size_t size, bp_ipc_message *message);

/* A command without a payload. */
void bp_ipc_put_empty(bp_buffer *out, uint16_t command);
/* BP_IPC_ERROR with its code, or the BP_IPC_SUCCESS that answers a resume. */
void bp_ipc_put_u32(bp_buffer *out, uint16_t command, uint32_t value);
/* BP_IPC_STOP, or the BP_IPC_SUCCESS that answers a collect or a stop, with the session's id. */
void bp_ipc_put_u64(bp_buffer *out, uint16_t command, uint64_t value);

/* ---- What a process sends first on a connection that it opened ---- */

typedef struct {
    uint8_t cookie[BP_IPC_COOKIE_BYTES];
    uint64_t pid;
} bp_ipc_advertisement;

void bp_ipc_put_advertisement(bp_buffer *out, const bp_ipc_advertisement *advertisement);
int bp_ipc_read_advertisement(const void *bytes, size_t size, bp_ipc_advertisement *advertisement);

/* ---- CollectTracing ---- */

#define BP_IPC_DEFAULT_RUNDOWN UINT64_C(0x80020139)

typedef struct {
    uint64_t keywords;
    uint32_t level;
    char *name;
    char *arguments;  /* "" if there are none */
    bool only_listed; /* `event_ids` lists the wanted events rather than the unwanted */
    BP_ARRAY(uint32_t) event_ids;
} bp_ipc_provider;

/* Start from zero, with `providers.allocator` set if there is one. */
typedef struct {
    uint32_t buffer_megabytes;
    uint64_t rundown_keywords; /* 0 asks for no rundown */
    bool stacks;
    BP_ARRAY(bp_ipc_provider) providers;
} bp_ipc_collect;

void bp_ipc_collect_fini(bp_ipc_collect *collect);

/* Copies the texts. NULL if memory ran out. */
bp_ipc_provider *bp_ipc_collect_add(bp_ipc_collect *collect, const char *name, uint64_t keywords,
                                    uint32_t level, const char *arguments);

/* Names match in any case. NULL if it is not asked for. */
const bp_ipc_provider *bp_ipc_collect_find(const bp_ipc_collect *collect, const char *name);
bool bp_ipc_provider_wants(const bp_ipc_provider *provider, uint32_t event_id);

/* Writes version 1 to 5, or with 0 the oldest from 2 up that can express the request. */
void bp_ipc_put_collect(bp_buffer *out, const bp_ipc_collect *collect, unsigned version);

/* Reads any of the five versions; -ENOTSUP is a session that is no stream. Call
 * bp_ipc_collect_fini() whatever the result. */
int bp_ipc_read_collect(const bp_ipc_message *message, bp_ipc_collect *collect);

/* Steps through `key=value;key="a;b"`, replacing what the two buffers hold. False at the end. */
bool bp_ipc_next_argument(const char **arguments, bp_buffer *key, bp_buffer *value);

/* Appends one, quoted if need be. The syntax cannot carry a double quote: it is written as `?`. */
void bp_ipc_put_argument(bp_buffer *arguments, const char *key, const char *value);

/* ---- ProcessInfo ---- */

/* A writer takes NULL for "". A reader gives "" for what the version lacks. */
typedef struct {
    uint64_t pid;
    uint8_t cookie[BP_IPC_COOKIE_BYTES];
    const char *command_line;
    const char *operating_system;
    const char *architecture;
    const char *entry_assembly;
    const char *runtime_version;
    const char *runtime_identifier;
} bp_ipc_process_info;

/* The reply to `command`, one of BP_IPC_PROCESS_INFO_*. Over-long texts are shortened to fit. */
void bp_ipc_put_process_info(bp_buffer *out, uint16_t command, const bp_ipc_process_info *info);

/* The texts live in `storage`, which is cleared first. */
int bp_ipc_read_process_info(bp_cursor payload, uint16_t command, bp_ipc_process_info *info,
                             bp_buffer *storage);

#endif
