/* The diagnostics protocol from both ends, and the texts that name targets and providers. */
#include <assert.h>

#include "provider/request.h"
#include "server/live/request.h"
#include "transport/address.h"
#include "transport/endpoint.h"

static void ask_provider(const bp_ipc_collect *collect)
{
    static const bp_provider_options host = {sizeof host, "Fuzz", .most_counts = BP_COUNTS_CALLS};
    bp_request request;
    bp_request_from_command(&request, NULL, &host, collect);
    bp_request_fini(&request);
}

static void write_and_read_again(const bp_ipc_collect *collect)
{
    bp_buffer bytes = {0};
    bp_ipc_message message;
    bp_ipc_collect again = {0};
    bp_ipc_put_collect(&bytes, collect, 0);
    if (!bytes.failed) {
        int status = bp_ipc_read_message(bytes.bytes, bytes.size, &message);
        if (status == 0)
            status = bp_ipc_read_collect(&message, &again);
        assert(status == 0 && again.providers.count == collect->providers.count);
        assert(again.rundown_keywords == collect->rundown_keywords);
    }
    bp_ipc_collect_fini(&again);
    bp_buffer_fini(&bytes);
}

static void read_message(const bp_ipc_message *message)
{
    static const uint16_t inquiries[] = {BP_IPC_PROCESS_INFO_1, BP_IPC_PROCESS_INFO_2,
                                         BP_IPC_PROCESS_INFO_3};
    bp_ipc_collect collect = {0};
    if (bp_ipc_read_collect(message, &collect) == 0) {
        ask_provider(&collect);
        write_and_read_again(&collect);
    }
    bp_ipc_collect_fini(&collect);
    bp_buffer storage = {0};
    bp_ipc_process_info info;
    for (size_t index = 0; index < BP_COUNT_OF(inquiries); index++)
        bp_ipc_read_process_info(message->payload, inquiries[index], &info, &storage);
    bp_buffer_fini(&storage);
}

static void read_text(const char *text)
{
    bp_address address;
    bp_endpoint endpoint;
    bp_error error;
    bp_ipc_collect collect = {0};
    bp_address_parse(text, &address, &error);
    bp_endpoint_parse_name(text, &endpoint);
    if (live_parse_providers(text, &collect, &error) == 0)
        ask_provider(&collect);
    bp_ipc_collect_fini(&collect);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    bp_ipc_message message;
    bp_ipc_advertisement advertisement;
    if (bp_ipc_read_message(bytes, size, &message) == 0)
        read_message(&message);
    bp_ipc_read_advertisement(bytes, size, &advertisement);
    bp_buffer text = {0};
    bp_buffer_put(&text, bytes, size);
    read_text(bp_buffer_text(&text));
    bp_buffer_fini(&text);
    return 0;
}
