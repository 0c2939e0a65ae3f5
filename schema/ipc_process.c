#include <errno.h>

#include "schema/ipc_wire.h"

#define TEXT_COUNT 6
#define LAYOUT_VERSION 1
#define MAX_COMMAND_LINE_UNITS 24000
#define MAX_OTHER_UNITS 1024

static size_t text_count(uint16_t command)
{
    if (command == BP_IPC_PROCESS_INFO_1)
        return 3;
    return command == BP_IPC_PROCESS_INFO_2 ? 5 : TEXT_COUNT;
}

void bp_ipc_put_process_info(bp_buffer *out, uint16_t command, const bp_ipc_process_info *info)
{
    const char *texts[TEXT_COUNT] = {info->command_line,    info->operating_system,
                                     info->architecture,    info->entry_assembly,
                                     info->runtime_version, info->runtime_identifier};
    size_t start = bp_ipc_begin(out, BP_IPC_SUCCESS);
    if (command == BP_IPC_PROCESS_INFO_3)
        bp_buffer_put_u32(out, LAYOUT_VERSION);
    bp_buffer_put_u64(out, info->pid);
    bp_buffer_put(out, info->cookie, BP_IPC_COOKIE_BYTES);
    for (size_t index = 0; index < text_count(command); index++)
        bp_ipc_put_string(out, texts[index], index == 0 ? MAX_COMMAND_LINE_UNITS : MAX_OTHER_UNITS);
    bp_ipc_end(out, start);
}

int bp_ipc_read_process_info(bp_cursor payload, uint16_t command, bp_ipc_process_info *info,
                             bp_buffer *storage)
{
    const char **texts[TEXT_COUNT] = {&info->command_line,    &info->operating_system,
                                      &info->architecture,    &info->entry_assembly,
                                      &info->runtime_version, &info->runtime_identifier};
    size_t offsets[TEXT_COUNT];
    bp_buffer_clear(storage);
    if (command == BP_IPC_PROCESS_INFO_3)
        bp_cursor_u32(&payload);
    uint64_t pid = bp_cursor_u64(&payload);
    const uint8_t *cookie = bp_cursor_take(&payload, BP_IPC_COOKIE_BYTES);
    for (size_t index = 0; index < TEXT_COUNT; index++) {
        offsets[index] = storage->size;
        if (index < text_count(command))
            bp_ipc_read_string(&payload, storage);
        bp_buffer_put_u8(storage, 0);
    }
    if (payload.failed || !cookie)
        return -EBADMSG;
    if (storage->failed)
        return -ENOMEM;
    info->pid = pid;
    memcpy(info->cookie, cookie, BP_IPC_COOKIE_BYTES);
    for (size_t index = 0; index < TEXT_COUNT; index++)
        *texts[index] = (const char *)storage->bytes + offsets[index];
    return 0;
}
