#include <errno.h>
#include <strings.h>

#include "schema/ipc_wire.h"

#define FORMAT_NETTRACE 1
#define SESSION_STREAM 0

void bp_ipc_collect_fini(bp_ipc_collect *collect)
{
    for (size_t index = 0; index < collect->providers.count; index++) {
        bp_ipc_provider *provider = &collect->providers.items[index];
        bp_free(collect->providers.allocator, provider->name);
        bp_free(collect->providers.allocator, provider->arguments);
        bp_array_fini(&provider->event_ids);
    }
    bp_array_fini(&collect->providers);
}

bp_ipc_provider *bp_ipc_collect_add(bp_ipc_collect *collect, const char *name, uint64_t keywords,
                                    uint32_t level, const char *arguments)
{
    const bp_allocator *allocator = collect->providers.allocator;
    bp_ipc_provider added = {.keywords = keywords,
                             .level = level,
                             .name = bp_copy_string(allocator, name),
                             .arguments = bp_copy_string(allocator, arguments ? arguments : ""),
                             .event_ids.allocator = allocator};
    bp_ipc_provider *slot =
        added.name && added.arguments ? bp_array_push(&collect->providers) : NULL;
    if (slot) {
        *slot = added;
    } else {
        bp_free(allocator, added.name);
        bp_free(allocator, added.arguments);
    }
    return slot;
}

const bp_ipc_provider *bp_ipc_collect_find(const bp_ipc_collect *collect, const char *name)
{
    for (size_t index = 0; index < collect->providers.count; index++)
        if (strcasecmp(collect->providers.items[index].name, name) == 0)
            return &collect->providers.items[index];
    return NULL;
}

bool bp_ipc_provider_wants(const bp_ipc_provider *provider, uint32_t event_id)
{
    for (size_t index = 0; index < provider->event_ids.count; index++)
        if (provider->event_ids.items[index] == event_id)
            return provider->only_listed;
    return !provider->only_listed;
}

static unsigned oldest_version(const bp_ipc_collect *collect)
{
    for (size_t index = 0; index < collect->providers.count; index++) {
        const bp_ipc_provider *provider = &collect->providers.items[index];
        if (provider->only_listed || provider->event_ids.count > 0)
            return 5;
    }
    if (collect->rundown_keywords != 0 && collect->rundown_keywords != BP_IPC_DEFAULT_RUNDOWN)
        return 4;
    return collect->stacks ? 2 : 3;
}

static void put_provider(bp_buffer *out, const bp_ipc_provider *provider, unsigned version)
{
    bp_buffer_put_u64(out, provider->keywords);
    bp_buffer_put_u32(out, provider->level);
    bp_ipc_put_string(out, provider->name, SIZE_MAX);
    bp_ipc_put_string(out, provider->arguments, SIZE_MAX);
    if (version < 5)
        return;
    bp_buffer_put_u8(out, provider->only_listed);
    bp_buffer_put_u32(out, (uint32_t)provider->event_ids.count);
    for (size_t index = 0; index < provider->event_ids.count; index++)
        bp_buffer_put_u32(out, provider->event_ids.items[index]);
}

void bp_ipc_put_collect(bp_buffer *out, const bp_ipc_collect *collect, unsigned version)
{
    if (version == 0)
        version = oldest_version(collect);
    size_t start = bp_ipc_begin(out, (uint16_t)(BP_IPC_COLLECT_1 + version - 1));
    if (version >= 5)
        bp_buffer_put_u32(out, SESSION_STREAM);
    bp_buffer_put_u32(out, collect->buffer_megabytes);
    bp_buffer_put_u32(out, FORMAT_NETTRACE);
    if (version >= 4)
        bp_buffer_put_u64(out, collect->rundown_keywords);
    else if (version >= 2)
        bp_buffer_put_u8(out, collect->rundown_keywords != 0);
    if (version >= 3)
        bp_buffer_put_u8(out, collect->stacks);
    bp_buffer_put_u32(out, (uint32_t)collect->providers.count);
    for (size_t index = 0; index < collect->providers.count; index++)
        put_provider(out, &collect->providers.items[index], version);
    bp_ipc_end(out, start);
}

static int read_event_filter(bp_cursor *payload, bp_ipc_provider *provider)
{
    provider->only_listed = bp_cursor_u8(payload) != 0;
    uint32_t count = bp_cursor_u32(payload);
    if (payload->failed || count > payload->left / sizeof(uint32_t))
        return -EBADMSG;
    if (!bp_array_reserve(&provider->event_ids, count))
        return -ENOMEM;
    while (provider->event_ids.count < count)
        provider->event_ids.items[provider->event_ids.count++] = bp_cursor_u32(payload);
    return 0;
}

static int read_provider(bp_cursor *payload, unsigned version, bp_ipc_collect *collect)
{
    bp_ipc_provider *provider = bp_array_push(&collect->providers);
    if (!provider)
        return -ENOMEM;
    provider->event_ids.allocator = collect->providers.allocator;
    provider->keywords = bp_cursor_u64(payload);
    provider->level = bp_cursor_u32(payload);
    char **texts[] = {&provider->name, &provider->arguments};
    for (size_t index = 0; index < BP_COUNT_OF(texts); index++) {
        bp_buffer text = {.allocator = collect->providers.allocator};
        bp_ipc_read_string(payload, &text);
        *texts[index] = bp_buffer_take_text(&text);
    }
    if (!provider->name || !provider->arguments)
        return -ENOMEM;
    if (payload->failed || !provider->name[0])
        return -EBADMSG;
    return version >= 5 ? read_event_filter(payload, provider) : 0;
}

int bp_ipc_read_collect(const bp_ipc_message *message, bp_ipc_collect *collect)
{
    if (message->command < BP_IPC_COLLECT_1 || message->command > BP_IPC_COLLECT_5)
        return -EBADMSG;
    unsigned version = message->command - BP_IPC_COLLECT_1 + 1U;
    bp_cursor payload = message->payload;
    if (version >= 5 && bp_cursor_u32(&payload) != SESSION_STREAM)
        return -ENOTSUP;
    collect->buffer_megabytes = bp_cursor_u32(&payload);
    uint32_t format = bp_cursor_u32(&payload);
    if (version >= 4)
        collect->rundown_keywords = bp_cursor_u64(&payload);
    else
        collect->rundown_keywords =
            version == 1 || bp_cursor_u8(&payload) ? BP_IPC_DEFAULT_RUNDOWN : 0;
    collect->stacks = version < 3 || bp_cursor_u8(&payload);
    uint32_t count = bp_cursor_u32(&payload);
    if (collect->buffer_megabytes == 0 || format != FORMAT_NETTRACE || count == 0)
        return -EBADMSG;
    int status = 0;
    for (uint32_t index = 0; index < count && status == 0; index++)
        status = read_provider(&payload, version, collect);
    return status;
}

/* Copies up to the first of `stops` that is outside quotes, and gives that place. */
static const char *read_until(const char *text, const char *stops, bp_buffer *out)
{
    for (bool quoted = false; *text && (quoted || !strchr(stops, *text)); text++) {
        if (*text == '"')
            quoted = !quoted;
        else
            bp_buffer_put_u8(out, (uint8_t)*text);
    }
    return text;
}

bool bp_ipc_next_argument(const char **arguments, bp_buffer *key, bp_buffer *value)
{
    const char *text = *arguments + strspn(*arguments, ";");
    if (!*text)
        return false;
    bp_buffer_clear(key);
    bp_buffer_clear(value);
    text = read_until(text, "=;", key);
    *arguments = *text == '=' ? read_until(text + 1, ";", value) : text;
    return true;
}

static void put_quoted(bp_buffer *out, const char *text)
{
    const char *quote = strpbrk(text, "=;") ? "\"" : "";
    bp_buffer_put_text(out, quote);
    for (; *text; text++)
        bp_buffer_put_u8(out, *text == '"' ? '?' : (uint8_t)*text);
    bp_buffer_put_text(out, quote);
}

void bp_ipc_put_argument(bp_buffer *arguments, const char *key, const char *value)
{
    if (arguments->size > 0)
        bp_buffer_put_u8(arguments, ';');
    put_quoted(arguments, key);
    bp_buffer_put_u8(arguments, '=');
    put_quoted(arguments, value);
}
