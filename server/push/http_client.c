#include "server/push/http_client.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "server/support/format.h"

#ifdef BLOCKPIPE_STATIC
#define REMEDY ", which a static blockpipe cannot load; push with the ordinary build"
#define dlopen(name, flags) NULL
#else
#define REMEDY "; install the package libcurl4"
#endif

struct http_client {
    CURL *handle;
    struct curl_slist *headers;

    CURL *(*init)(void);
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*perform)(CURL *);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    void (*cleanup)(CURL *);
    const char *(*describe)(CURLcode);
    struct curl_slist *(*list_append)(struct curl_slist *, const char *);
    void (*list_free)(struct curl_slist *);
};

static bool load_library(http_client *client)
{
    const struct {
        const char *name;
        void *slot;
    } functions[] = {
        {"curl_easy_init", &client->init},           {"curl_easy_setopt", &client->set},
        {"curl_easy_perform", &client->perform},     {"curl_easy_getinfo", &client->get},
        {"curl_easy_cleanup", &client->cleanup},     {"curl_easy_strerror", &client->describe},
        {"curl_slist_append", &client->list_append}, {"curl_slist_free_all", &client->list_free}};
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    for (size_t index = 0; library && index < BP_COUNT_OF(functions); index++) {
        void *function = dlsym(library, functions[index].name);
        if (!function)
            return false;
        memcpy(functions[index].slot, &function, sizeof function);
    }
    return library != NULL;
}

static size_t keep_start_of_body(char *bytes, size_t item_size, size_t count, void *user)
{
    http_answer *answer = user;
    size_t size = item_size * count, used = strlen(answer->text);
    size_t room = sizeof answer->text - 1 - used;
    memcpy(answer->text + used, bytes, size < room ? size : room);
    return size;
}

static int is_cancelled(void *user, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                        curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    return atomic_load((atomic_bool *)user);
}

static void set_defaults(http_client *client)
{
    client->set(client->handle, CURLOPT_NOSIGNAL, 1L);
    client->set(client->handle, CURLOPT_TIMEOUT, HTTP_CLIENT_TIMEOUT_SECONDS);
    client->set(client->handle, CURLOPT_USERAGENT, "blockpipe/" BLOCKPIPE_VERSION);
    client->set(client->handle, CURLOPT_WRITEFUNCTION, keep_start_of_body);
    client->set(client->handle, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    client->set(client->handle, CURLOPT_NOPROGRESS, 0L);
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        client->set(client->handle, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    if (getenv("SSL_CERT_FILE"))
        client->set(client->handle, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    /* An empty value removes a header. This one would cost a round trip. */
    http_client_add_header(client, "Expect:", "");
}

int http_client_create(http_client **client, bp_error *error)
{
    http_client *self = bp_allocate(NULL, sizeof *self);
    if (!load_library(self) || !(self->handle = self->init())) {
        bp_free(NULL, self);
        return bp_fail(error, -ENOENT, "pushing needs libcurl.so.4%s", REMEDY);
    }
    set_defaults(self);
    *client = self;
    return 0;
}

void http_client_destroy(http_client *client)
{
    if (!client)
        return;
    client->cleanup(client->handle);
    client->list_free(client->headers);
    bp_free(NULL, client);
}

void http_client_add_header(http_client *client, const char *start, const char *value)
{
    char *line = format_text("%s%.*s", start, (int)strcspn(value, "\r\n"), value);
    client->headers = client->list_append(client->headers, line);
    client->set(client->handle, CURLOPT_HTTPHEADER, client->headers);
    bp_free(NULL, line);
}

void http_client_set_login(http_client *client, const char *user_and_password)
{
    client->set(client->handle, CURLOPT_USERPWD, user_and_password);
}

http_answer http_client_post(http_client *client, const char *url, const void *body, size_t size,
                             atomic_bool *cancel)
{
    http_answer answer = {0};
    char failure[CURL_ERROR_SIZE] = "";
    client->set(client->handle, CURLOPT_URL, url);
    client->set(client->handle, CURLOPT_POSTFIELDS, body);
    client->set(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    client->set(client->handle, CURLOPT_WRITEDATA, &answer);
    client->set(client->handle, CURLOPT_XFERINFODATA, cancel);
    client->set(client->handle, CURLOPT_ERRORBUFFER, failure);
    CURLcode code = client->perform(client->handle);
    client->set(client->handle, CURLOPT_ERRORBUFFER, NULL);
    if (code != CURLE_OK) {
        snprintf(answer.text, sizeof answer.text, "%s",
                 failure[0] ? failure : client->describe(code));
        return answer;
    }
    curl_off_t retry_after_s = 0;
    client->get(client->handle, CURLINFO_RESPONSE_CODE, &answer.status);
    client->get(client->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
    answer.retry_after_s = retry_after_s > 0 ? (uint64_t)retry_after_s : 0;
    answer.text[strcspn(answer.text, "\r\n")] = 0;
    return answer;
}
