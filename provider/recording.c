#include "provider/recording.h"

#include <errno.h>

#include "provider/output.h"

#define OUTPUT_VARIABLE "BLOCKPIPE_OUTPUT"

uint64_t bp_time_from_variable(const bp_provider *provider, const char *name, uint64_t unit_ns,
                               uint64_t default_ns)
{
    const char *text = bp_platform_variable(name);
    uint64_t time_ns = default_ns;
    if (text && !bp_parse_time(text, unit_ns, &time_ns)) {
        bp_error error;
        bp_fail(&error, 0, "%s is ignored: write a time such as 500us, 10ms or 2s", name);
        bp_warn(provider, &error);
    }
    return time_ns;
}

bool bp_recording_pin_folder(bp_provider *provider)
{
    const char *output = provider->options.output;
    bp_buffer path = {.allocator = provider->allocator};
    if (*output == '/' || !strstr(output, BP_PID_MARK) || !bp_platform_put_folder(&path))
        return true;
    bp_buffer_printf(&path, "/%s", output);
    char *pinned = bp_buffer_take_text(&path);
    if (!pinned)
        return false;
    const char *variable = bp_platform_variable(OUTPUT_VARIABLE);
    if (variable && strcmp(variable, output) == 0)
        bp_platform_replace_variable(OUTPUT_VARIABLE, pinned);
    bp_free(provider->allocator, (void *)output);
    provider->options.output = pinned;
    return true;
}

/* exec keeps the environment, so the next program would record over the one before it. */
static void keep_earlier_program(const bp_provider *provider, const char *output)
{
    static bool has_recorded;
    if (__atomic_exchange_n(&has_recorded, true, __ATOMIC_RELAXED))
        return;
    bp_buffer path = {.allocator = provider->allocator};
    if (bp_output_find_unused_path(provider, output, &path) > 0 && !path.failed &&
        bp_file_move_own_trace(output, bp_buffer_text(&path))) {
        bp_error error;
        bp_fail(&error, 0, "what this process ran before its exec is in %s", bp_buffer_text(&path));
        bp_warn(provider, &error);
    }
    bp_buffer_fini(&path);
}

/* A file that is in use belongs to the ancestor from which this process has the variable. */
bool bp_recording_start(bp_provider *provider, bool is_first)
{
    const char *output = provider->options.output;
    if (!strstr(output, BP_PID_MARK)) {
        if (!is_first)
            return false;
        keep_earlier_program(provider, output);
    }
    bp_request request;
    bp_session *session = NULL;
    int status = bp_request_for_file(
        &request, provider->allocator, &provider->options, bp_platform_variable("BLOCKPIPE_COUNTS"),
        bp_time_from_variable(provider, "BLOCKPIPE_INTERVAL", BP_MILLISECOND, 0),
        bp_platform_variable("BLOCKPIPE_FILTER"));
    request.children = true;
    if (status == 0)
        status = bp_output_open_file(provider, &request, output, &session);
    else
        bp_request_fini(&request);
    if (status == 0 || status == -EBUSY)
        return status == 0;
    bp_error error;
    bp_fail(&error, status, "cannot record to %s: %s", output,
            status == -EINVAL
                ? "check BLOCKPIPE_COUNTS (none, covered, calls or blocks) and BLOCKPIPE_FILTER"
                : strerror(-status));
    bp_warn(provider, &error);
    return false;
}
