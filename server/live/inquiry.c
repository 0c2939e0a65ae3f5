#include "server/live/inquiry.h"

#include <errno.h>

#include "server/support/format.h"
#include "transport/endpoint.h"

static const uint16_t COMMANDS[] = {BP_IPC_PROCESS_INFO_3, BP_IPC_PROCESS_INFO_2,
                                    BP_IPC_PROCESS_INFO_1};

static void ask(live_inquiry *inquiry);

static void succeed(live_inquiry *inquiry, const bp_ipc_process_info *info)
{
    size_t prefix_size = strlen(BP_ENDPOINT_LABEL_PREFIX);
    bool is_dotnet = strncmp(info->runtime_identifier, BP_ENDPOINT_LABEL_PREFIX, prefix_size) != 0;
    const char *version = info->runtime_version;
    char *runtime = is_dotnet ? format_text(".NET%s%s", *version ? " " : "", version)
                              : bp_copy_string(NULL, info->runtime_identifier + prefix_size);
    live_target_set_identity(
        inquiry->target,
        (live_identity){.pid = info->pid,
                        .runtime = runtime,
                        .command = bp_copy_string(NULL, info->command_line),
                        .is_dotnet = is_dotnet,
                        .is_in_page = strcmp(info->runtime_identifier, "browser-wasm") == 0});
    inquiry->on_done(inquiry->user, 0, NULL);
}

static void on_reply(void *user, bp_cursor payload)
{
    live_inquiry *inquiry = user;
    bp_ipc_process_info info;
    bp_buffer storage = {0};
    bp_error error;
    int status = bp_ipc_read_process_info(payload, COMMANDS[inquiry->attempt], &info, &storage);
    if (status == 0) {
        succeed(inquiry, &info);
    } else {
        bp_fail(&error, status, "%s describes itself in a malformed reply; check the address",
                live_target_name(inquiry->target));
        inquiry->on_done(inquiry->user, status, &error);
    }
    bp_buffer_fini(&storage);
}

static void on_end(void *user, int status, const bp_error *error)
{
    /* .NET Core 3 knows none of the commands, and can be traced all the same. */
    static const bp_ipc_process_info nameless = {
        .command_line = "", .runtime_version = "", .runtime_identifier = ""};
    live_inquiry *inquiry = user;
    if (status != -ENOSYS)
        inquiry->on_done(inquiry->user, status, error);
    else if (++inquiry->attempt < BP_COUNT_OF(COMMANDS))
        ask(inquiry);
    else
        succeed(inquiry, &nameless);
}

static void ask(live_inquiry *inquiry)
{
    live_call_ask(&inquiry->call, inquiry->target, COMMANDS[inquiry->attempt],
                  &(live_call_handlers){on_reply, NULL, on_end, inquiry});
}

void live_inquiry_start(live_inquiry *inquiry, live_target *target, live_inquiry_handler on_done,
                        void *user)
{
    *inquiry = (live_inquiry){.target = target, .on_done = on_done, .user = user};
    ask(inquiry);
}
