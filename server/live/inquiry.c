#include "server/live/inquiry.h"

#include <errno.h>

#include "transport/endpoint.h"

static const uint16_t COMMANDS[] = {BP_IPC_PROCESS_INFO_3, BP_IPC_PROCESS_INFO_2,
                                    BP_IPC_PROCESS_INFO_1};

static void ask(live_inquiry *inquiry);

static void succeed(live_inquiry *inquiry, const bp_ipc_process_info *info)
{
    size_t prefix_size = strlen(BP_ENDPOINT_LABEL_PREFIX);
    bool is_dotnet = strncmp(info->runtime_identifier, BP_ENDPOINT_LABEL_PREFIX, prefix_size) != 0;
    bp_buffer runtime = {0};
    if (is_dotnet)
        bp_buffer_printf(&runtime, ".NET%s%s", *info->runtime_version ? " " : "",
                         info->runtime_version);
    else
        bp_buffer_put_text(&runtime, info->runtime_identifier + prefix_size);
    live_target_set_identity(
        inquiry->target,
        (live_identity){.pid = info->pid,
                        .runtime = bp_buffer_take_text(&runtime),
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
    live_call_destroy(&inquiry->call);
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
    live_call_destroy(&inquiry->call);
    if (status != -ENOSYS)
        inquiry->on_done(inquiry->user, status, error);
    else if (++inquiry->attempt < BP_COUNT_OF(COMMANDS))
        ask(inquiry);
    else
        succeed(inquiry, &nameless);
}

static void ask(live_inquiry *inquiry)
{
    bp_buffer message = {0};
    bp_ipc_put_empty(&message, COMMANDS[inquiry->attempt]);
    inquiry->call = live_call_start(
        inquiry->target, &message, LIVE_REPLY_TIMEOUT_MS,
        &(live_call_handlers){.on_reply = on_reply, .on_end = on_end, .user = inquiry});
    bp_buffer_fini(&message);
}

void live_inquiry_start(live_inquiry *inquiry, live_target *target, live_inquiry_handler on_done,
                        void *user)
{
    *inquiry = (live_inquiry){.target = target, .on_done = on_done, .user = user};
    ask(inquiry);
}

void live_inquiry_cancel(live_inquiry *inquiry)
{
    live_call_destroy(&inquiry->call);
}
