#include "tests/web/pyroscope_mock.h"

#include <arpa/inet.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/test.h"

#define LABEL "[A-Za-z0-9_.]+=[^,={}]+"
#define SERIES "^[A-Za-z0-9_./-]+\\{(" LABEL "(," LABEL "){0,29})?\\}$"
#define MOST_BYTES (4U << 20)
#define BURST_BYTES (2U << 20)
#define MOST_SAMPLES 16000
#define MOST_FRAMES 1000
#define MOST_SERIES 5000
#define PUSH_FAILED "pushing IngestInput-pprof failed push series with index 0 and id  failed: "
#define OLDEST_SECONDS 3600
#define NEWEST_SECONDS 600

static const char *parameter(const char *head, const char *name_and_sign)
{
    for (const char *mark = strchr(head, '?'); mark; mark = strchr(mark + 1, '&'))
        if (strncmp(mark + 1, name_and_sign, strlen(name_and_sign)) == 0)
            return mark + 1 + strlen(name_and_sign);
    return "";
}

static bool read_series(mock_profile *received)
{
    const char *text = parameter(received->head, "name=");
    for (size_t size = 0; !strchr("& ", *text) && size + 1 < sizeof received->series; size++) {
        bool is_escape = *text == '%';
        received->series[size] =
            (char)(is_escape ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
        text += is_escape ? 3 : 1;
    }
    regex_t pattern;
    regcomp(&pattern, SERIES, REG_EXTENDED | REG_NOSUB);
    bool matches = regexec(&pattern, received->series, 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

static bool is_recent(uint64_t seconds)
{
    uint64_t now = (uint64_t)time(NULL);
    return seconds >= now - OLDEST_SECONDS && seconds <= now + NEWEST_SECONDS;
}

typedef struct {
    int status;
    const char *message;
} verdict;

static verdict judge(mock_profile *received)
{
    const char *head = received->head;
    const pprof_facts *facts = &received->facts;
    uint64_t from = strtoull(parameter(head, "from="), NULL, 10);
    uint64_t until = strtoull(parameter(head, "until="), NULL, 10);
    if (strncmp(head, "POST /ingest?", strlen("POST /ingest?")) != 0)
        return (verdict){404, "not found"};
    if (!read_series(received) || strncmp(parameter(head, "format="), "pprof", 5) != 0 ||
        !is_recent(from) || !is_recent(until) || until < from)
        return (verdict){400, "name: invalid"};
    if (facts->size == 0 || facts->size > MOST_BYTES)
        return (verdict){422, "parsing IngestInput-pprof failed invalid_argument: size"};
    if (facts->size > BURST_BYTES || facts->label_sets > MOST_SERIES)
        return (verdict){429, PUSH_FAILED "resource_exhausted: limit exceeded"};
    bool is_misfiled = strstr(facts->types, "block_") != NULL;
    if (facts->sample_count > MOST_SAMPLES || !facts->has_valid_text || !facts->has_period_type ||
        !is_recent(facts->time_ns / 1000000000) || strchr(facts->types, '-') || is_misfiled)
        return (verdict){422, PUSH_FAILED "invalid_argument: the profile is not valid"};
    return (verdict){200, ""};
}

/* What the test makes the server say, if the status is not 0. */
static verdict forced_verdict(const pyroscope_mock *mock, const mock_profile *received)
{
    int status = mock->forced_status;
    if (mock->storage_is_away)
        return (verdict){422, PUSH_FAILED "unavailable: no segment writer"};
    if (mock->burst_bytes > 0 && received->facts.size > mock->burst_bytes)
        return (verdict){429, PUSH_FAILED "resource_exhausted: push rate limit exceeded"};
    return (verdict){status, status == 422 ? PUSH_FAILED "invalid_argument: no" : "it says"};
}

static bool receive(int connection, mock_profile *received)
{
    for (size_t size = 0; !strstr(received->head, "\r\n\r\n"); size++)
        if (size + 1 == sizeof received->head || recv(connection, received->head + size, 1, 0) != 1)
            return false;
    const char *length = strcasestr(received->head, "Content-Length:");
    size_t size = length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
    void *body = malloc(size + 1);
    bool is_whole = size > 0 && recv(connection, body, size, MSG_WAITALL) == (ssize_t)size;
    if (is_whole)
        received->facts = pprof_read(body, size);
    free(body);
    return is_whole;
}

static void answer(pyroscope_mock *mock, int connection)
{
    mock_profile received = {0};
    if (!receive(connection, &received))
        return;
    verdict forced = forced_verdict(mock, &received);
    verdict given = forced.status ? forced : judge(&received);
    if (given.status == 200 && mock->count < MOCK_MOST_PROFILES) {
        mock->stored[mock->count] = received;
        mock->count++;
    }
    /* The real server takes a deeper stack, but cuts off its innermost frames without a word. */
    mock->broken_rules +=
        (!forced.status && given.status != 200) || received.facts.deepest_stack > MOST_FRAMES;
    mock->requests++;
    char response[512];
    snprintf(response, sizeof response,
             "HTTP/1.1 %d Mock\r\nConnection: close\r\n\r\n"
             "{\"code\":\"invalid_argument\",\"message\":\"%s\"}\n",
             given.status, given.message);
    send(connection, response, strlen(response), MSG_NOSIGNAL);
}

static void *run(void *user)
{
    pyroscope_mock *mock = user;
    for (int connection; (connection = accept4(mock->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        answer(mock, connection);
        close(connection);
    }
    return NULL;
}

pyroscope_mock *mock_start(void)
{
    pyroscope_mock *mock = test_keep(calloc(1, sizeof *mock));
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    mock->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(mock->listener, (struct sockaddr *)&name, sizeof name), 0);
    ck_assert_int_eq(listen(mock->listener, SOMAXCONN), 0);
    getsockname(mock->listener, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    mock->port = ntohs(name.sin_port);
    snprintf(mock->url, sizeof mock->url, "http://127.0.0.1:%u", mock->port);
    ck_assert_int_eq(pthread_create(&mock->thread, NULL, run, mock), 0);
    return mock;
}

void mock_stop(pyroscope_mock *mock)
{
    shutdown(mock->listener, SHUT_RDWR);
    pthread_join(mock->thread, NULL);
    close(mock->listener);
    ck_assert_uint_eq(mock->broken_rules, 0);
}

uint64_t mock_total(const pyroscope_mock *mock, const char *type)
{
    uint64_t total = 0;
    for (size_t index = 0; index < mock->count; index++)
        if (strstr(mock->stored[index].facts.types, type))
            total += mock->stored[index].facts.total;
    return total;
}
