#include "server/push/queue.h"

#include <signal.h>
#include <string.h>
#include <uv.h>

#include "base/hash.h"
#include "server/support/units.h"

#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_SECONDS 30
#define TRIES_IN_A_ROW 3
#define MOST_OVERTAKINGS 5
#define NO_PROBLEM (-1)

typedef struct upload {
    struct upload *next;
    char *url;
    void *body;
    size_t size;
    uint64_t number; /* its place in the order of arrival */
    unsigned failures;
    unsigned overtakings; /* how often the server took others between two of its failures */
    uint64_t delivered_at_failure; /* of others, when it last failed */
} upload;

struct push_queue {
    http_client *client;
    uv_thread_t thread;
    atomic_bool cancelled;

    uv_mutex_t lock; /* for all that follows */
    uv_cond_t changed;
    upload *first; /* by rising number */
    uint64_t next_number;
    size_t count, size;
    bool sending; /* the thread has taken one out */
    uint64_t pause_ns, next_try_ns;
    push_totals totals;
    long problem_status;
    bool problem_is_news;
};

static void free_upload(upload *item)
{
    bp_free(NULL, item->url);
    bp_free(NULL, item->body);
    bp_free(NULL, item);
}

static upload *take(push_queue *queue, upload **link)
{
    upload *item = *link;
    *link = item->next;
    queue->count--;
    queue->size -= item->size;
    return item;
}

/* The oldest, unless that has failed so often that it is another's turn. */
static upload *take_next(push_queue *queue)
{
    upload **chosen = &queue->first;
    for (upload **link = chosen; *link; link = &(*link)->next)
        if ((*link)->failures / TRIES_IN_A_ROW < (*chosen)->failures / TRIES_IN_A_ROW)
            chosen = link;
    return take(queue, chosen);
}

static void insert(push_queue *queue, upload *item)
{
    upload **link = &queue->first;
    while (*link && (*link)->number < item->number)
        link = &(*link)->next;
    item->next = *link;
    *link = item;
    queue->count++;
    queue->size += item->size;
    while (queue->first &&
           (queue->count > PUSH_QUEUE_MAX_UPLOADS || queue->size > PUSH_QUEUE_MAX_BYTES)) {
        free_upload(take(queue, &queue->first));
        queue->totals.dropped++;
    }
}

/* /ingest answers 422 to a bad profile and while its storage is away. Only its text tells which. */
static bool is_worth_retrying(const http_answer *answer)
{
    long status = answer->status;
    if (status == 422)
        return !strstr(answer->text, "invalid_argument: ") && !strstr(answer->text, "parsing ");
    return status == 0 || status == 408 || status == 429 || status >= 500;
}

/* Notes a failure. One that goes on while the server takes other profiles is the profile's own. */
static bool is_hopeless(const push_queue *queue, upload *item)
{
    item->overtakings +=
        item->failures++ > 0 && item->delivered_at_failure < queue->totals.delivered;
    item->delivered_at_failure = queue->totals.delivered;
    return item->overtakings >= MOST_OVERTAKINGS;
}

static const char *advice_for(long status)
{
    if (status == 401 || status == 403)
        return "; check BLOCKPIPE_PUSH_LOGIN, BLOCKPIPE_PUSH_TOKEN and --tenant";
    if (status == 404 || status == 405 || status / 100 == 3)
        return "; give --push the server's base URL";
    if (status == 429)
        return "; raise its ingestion limits, or push less often";
    return "";
}

static void note_problem(push_queue *queue, const http_answer *answer)
{
    queue->problem_is_news |= answer->status != queue->problem_status;
    queue->problem_status = answer->status;
    if (answer->status == 0)
        bp_fail(&queue->totals.problem, 0, "cannot reach Pyroscope: %s", answer->text);
    else
        bp_fail(&queue->totals.problem, 0, "Pyroscope answered %ld%s%s%s", answer->status,
                answer->text[0] ? ": " : "", answer->text, advice_for(answer->status));
}

/* The jitter keeps a fleet from coming back all at once. */
static void back_off(push_queue *queue, uint64_t retry_after_s)
{
    const uint64_t longest_ns = LONGEST_PAUSE_SECONDS * NS_PER_SECOND;
    uint64_t now_ns = uv_hrtime();
    queue->pause_ns = queue->pause_ns ? 2 * queue->pause_ns : FIRST_PAUSE_NS;
    if (queue->pause_ns > longest_ns || retry_after_s > LONGEST_PAUSE_SECONDS)
        queue->pause_ns = longest_ns;
    else if (queue->pause_ns < retry_after_s * NS_PER_SECOND)
        queue->pause_ns = retry_after_s * NS_PER_SECOND;
    queue->next_try_ns = now_ns + queue->pause_ns + bp_hash_number(now_ns) % (queue->pause_ns / 4);
}

static void settle(push_queue *queue, upload *item, const http_answer *answer)
{
    if (answer->status / 100 == 2) {
        queue->totals.delivered++;
        queue->problem_status = NO_PROBLEM;
    } else if (!queue->cancelled) {
        note_problem(queue, answer);
    }
    if (is_worth_retrying(answer) && !is_hopeless(queue, item)) {
        back_off(queue, answer->retry_after_s);
        insert(queue, item);
        return;
    }
    queue->totals.refused += answer->status / 100 != 2;
    queue->pause_ns = 0;
    free_upload(item);
}

static void send_next(push_queue *queue)
{
    upload *item = take_next(queue);
    queue->sending = true;
    uv_mutex_unlock(&queue->lock);
    http_answer answer =
        http_client_post(queue->client, item->url, item->body, item->size, &queue->cancelled);
    uv_mutex_lock(&queue->lock);
    queue->sending = false;
    settle(queue, item, &answer);
    uv_cond_broadcast(&queue->changed);
}

static void run_sender(void *user)
{
    push_queue *queue = user;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    uv_mutex_lock(&queue->lock);
    while (!queue->cancelled) {
        uint64_t now_ns = uv_hrtime();
        if (!queue->first)
            uv_cond_wait(&queue->changed, &queue->lock);
        else if (now_ns < queue->next_try_ns)
            uv_cond_timedwait(&queue->changed, &queue->lock, queue->next_try_ns - now_ns);
        else
            send_next(queue);
    }
    uv_mutex_unlock(&queue->lock);
}

static void destroy(push_queue *queue)
{
    while (queue->first)
        free_upload(take(queue, &queue->first));
    uv_cond_destroy(&queue->changed);
    uv_mutex_destroy(&queue->lock);
    http_client_destroy(queue->client);
    bp_free(NULL, queue);
}

int push_queue_create(http_client *client, push_queue **queue, bp_error *error)
{
    push_queue *self = bp_allocate(NULL, sizeof *self);
    self->client = client;
    self->problem_status = NO_PROBLEM;
    uv_mutex_init(&self->lock);
    uv_cond_init(&self->changed);
    int status = uv_thread_create(&self->thread, run_sender, self);
    if (status < 0) {
        destroy(self);
        return bp_fail(error, status, "cannot start a thread to push from: %s", strerror(-status));
    }
    *queue = self;
    return 0;
}

void push_queue_add(push_queue *queue, char *url, void *body, size_t size)
{
    upload *item = bp_allocate(NULL, sizeof *item);
    *item = (upload){.url = url, .body = body, .size = size};
    uv_mutex_lock(&queue->lock);
    item->number = queue->next_number++;
    insert(queue, item);
    uv_cond_broadcast(&queue->changed);
    uv_mutex_unlock(&queue->lock);
}

bool push_queue_take_problem(push_queue *queue, bp_error *problem)
{
    uv_mutex_lock(&queue->lock);
    bool is_news = queue->problem_is_news;
    *problem = queue->totals.problem;
    queue->problem_is_news = false;
    uv_mutex_unlock(&queue->lock);
    return is_news;
}

push_totals push_queue_finish(push_queue *queue, uint64_t patience_ns)
{
    uint64_t now_ns = uv_hrtime(), deadline_ns = now_ns + patience_ns;
    uv_mutex_lock(&queue->lock);
    if (queue->next_try_ns > deadline_ns)
        queue->next_try_ns = queue->pause_ns = 0;
    uv_cond_broadcast(&queue->changed);
    while ((queue->first || queue->sending) && (now_ns = uv_hrtime()) < deadline_ns)
        uv_cond_timedwait(&queue->changed, &queue->lock, deadline_ns - now_ns);
    if (queue->sending && queue->problem_status == NO_PROBLEM)
        bp_fail(&queue->totals.problem, 0, "Pyroscope did not answer in time");
    queue->cancelled = true;
    uv_cond_broadcast(&queue->changed);
    uv_mutex_unlock(&queue->lock);
    uv_thread_join(&queue->thread);

    push_totals totals = queue->totals;
    totals.dropped += queue->count;
    destroy(queue);
    return totals;
}
