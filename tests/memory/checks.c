#include "tests/memory/checks.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "server/live/request.h"

const char *program(const char *interpreter, const char *name)
{
    return test_format("%s '%s/%s'", interpreter, test_source_path("tests/memory/programs"), name);
}

test_process *start_ready(const char *command)
{
    test_process *process = test_start("%s", command);
    test_wait_for_out(process, "ready");
    return process;
}

cJSON *heap_json(const char *arguments)
{
    cJSON *heap = test_json(test_run_ok("blockpipe heap --json %s", arguments));
    ck_assert_msg(cJSON_IsTrue(json_member(heap, "complete")), "incomplete: %s",
                  json_member(heap, "incomplete_reason")->valuestring);
    return heap;
}

cJSON *find_type(const cJSON *heap, const char *name)
{
    cJSON *type = NULL;
    cJSON_ArrayForEach (type, json_member(heap, "types")) {
        if (strcmp(json_text(type, "name"), name) == 0)
            break;
    }
    return type;
}

uint64_t type_number(const cJSON *heap, const char *name, const char *key)
{
    ck_assert_msg(find_type(heap, name), "the heap has no type %s", name);
    return json_number(find_type(heap, name), key);
}

const char *fields_to(const char *source, const char *type)
{
    cJSON *why = json_member(heap_json(test_format("%s --why '%s'", source, type)), "why");
    const char *fields = "";
    const cJSON *step = NULL;
    cJSON_ArrayForEach (step,
                        json_member(cJSON_GetArrayItem(json_member(why, "paths"), 0), "steps")) {
        const char *field = json_member(step, "field")->valuestring;
        fields = test_format("%s%s%s", fields, *fields ? "." : "", field ? field : "?");
    }
    return fields;
}

/* .NET's is "Shop.Program.Small()". */
static bool is_named(const cJSON *function, const char *name)
{
    const char *own = json_text(function, "name");
    return strcmp(own, name) == 0 ||
           strstr(own, test_format("Program.%c%s(", toupper(name[0]), name + 1));
}

static double amount_of(const cJSON *report, const char *name, const char *key)
{
    const cJSON *function = NULL;
    cJSON_ArrayForEach (function, json_member(report, "functions")) {
        if (is_named(function, name))
            return (double)json_number(function, key);
    }
    ck_abort_msg("the report has no function %s", name);
    return 0;
}

cJSON *check_known_amounts(const char *command)
{
    cJSON *truth = test_json(test_run_ok("blockpipe collect --memory -o known -- %s", command));
    cJSON *report = complete_report("known");
    ck_assert_uint_eq(json_number(report, "lost_events"), 0);
    const char *names[] = {"small", "large", "keep"};
    for (size_t index = 0; index < BP_COUNT_OF(names); index++) {
        double bytes = (double)json_number(truth, names[index]);
        ck_assert_double_eq_tol(amount_of(report, names[index], "total_alloc_bytes"), bytes,
                                bytes / 10);
        ck_assert_double_eq_tol(amount_of(report, names[index], "total_live_bytes"),
                                index == 2 ? bytes : 0, bytes / (index == 2 ? 10 : 100));
    }
    return truth;
}

void check_planted_leak(const char *command, const char *type, const char *fields)
{
    test_process *server = start_ready(command);
    test_run_ok("blockpipe heap -p %d -o before", server->pid);
    test_process *collector = start_collect(test_format("--memory -p %d -o leak", server->pid));
    test_send(server, "\n");
    test_wait_for_out(server, "served");
    cJSON *growth = heap_json(test_format("-p %d --base before -o after", server->pid));
    detach(collector);
    ck_assert_uint_eq(type_number(growth, type, "objects_change"), 1000);
    ck_assert_uint_ge(type_number(growth, type, "retained_bytes_change"), UINT64_C(1000) * 20000);
    assert_contains(test_format("%s$", fields_to("after", type)), test_format("%s$", fields));

    cJSON *report = complete_report("leak");
    double leaked = amount_of(report, "remember", "total_live_bytes");
    ck_assert_double_eq_tol(leaked, 20e6, 7e6);
    ck_assert_double_gt(amount_of(report, "render", "total_alloc_bytes"), leaked);
    const char *first = test_run_ok("blockpipe report leak --measure live_bytes --top 1");
    ck_assert_msg(strcasestr(first, "remember") || strstr(first, "Visit"), "%s", first);
}

/* Gives the connection, after the reply. */
static int send_command(pid_t pid, bp_buffer *message, uint64_t *reply)
{
    glob_t found;
    ck_assert_int_eq(glob(test_format("dotnet-diagnostic-%d-*-socket", pid), 0, NULL, &found), 0);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path, sizeof name.sun_path, "%s", found.gl_pathv[0]);
    globfree(&found);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(connection, (struct sockaddr *)&name, sizeof name), 0);
    ck_assert_int_eq(write(connection, message->bytes, message->size), (ssize_t)message->size);
    uint8_t bytes[BP_IPC_HEADER_BYTES + sizeof *reply];
    ck_assert_int_eq(recv(connection, bytes, sizeof bytes, MSG_WAITALL), sizeof bytes);
    memcpy(reply, bytes + BP_IPC_HEADER_BYTES, sizeof *reply);
    bp_buffer_fini(message);
    return connection;
}

/* `blockpipe collect` would take ten times as long. */
static void switch_once(pid_t pid)
{
    bp_buffer message = {0};
    uint64_t session = 0;
    bp_error error;
    ck_assert_int_eq(
        live_put_request(
            &(live_options){.counts = PROFILE_COUNTS_NONE, .has_counts = true, .memory = true},
            LIVE_TO_PROVIDER, &message, &error),
        0);
    int stream = send_command(pid, &message, &session);
    usleep(2000); /* not to wait for anything, but to let it allocate */
    bp_ipc_put_u64(&message, BP_IPC_STOP, session);
    close(send_command(pid, &message, &session));
    for (char bytes[4096]; read(stream, bytes, sizeof bytes) > 0;)
        continue;
    close(stream);
}

void switch_often(const test_process *target, int times)
{
    for (int round = 0; round < times; round++) {
        switch_once(target->pid);
        if (round % 40 == 0)
            heap_json(test_format("-p %d", target->pid));
    }
}
