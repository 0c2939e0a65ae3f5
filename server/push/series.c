#include "server/push/series.h"

#include <errno.h>
#include <uv.h>

#include "base/text.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS KEY_CHARACTERS "-/"
#define SEPARATORS "{},="
#define MAX_LABEL_BYTES 1024

static bool has_key(const char *const *labels, size_t count, const char *key, size_t key_size)
{
    for (size_t index = 0; index < count; index++)
        if (strncmp(labels[index], key, key_size) == 0 && labels[index][key_size] == '=')
            return true;
    return false;
}

static int check_label(const push_options *options, size_t index, bp_error *error)
{
    const char *label = options->labels[index];
    size_t key_size = strspn(label, KEY_CHARACTERS);
    if (key_size == 0 || label[key_size] != '=' || strchr("0123456789.", label[0]) ||
        strncmp(label, "__", 2) == 0)
        return bp_fail(error, -EINVAL,
                       "the label '%s' is not KEY=VALUE with a key of letters, digits, _ and .",
                       label);
    const char *value = label + key_size + 1;
    if (!value[0] || strpbrk(value, SEPARATORS) || strlen(label) > MAX_LABEL_BYTES ||
        !bp_utf8_is_valid(value, strlen(value)))
        return bp_fail(error, -EINVAL,
                       "the label '%.*s' needs a short UTF-8 value with none of " SEPARATORS,
                       (int)key_size, label);
    if (has_key(options->labels, index, label, key_size))
        return bp_fail(error, -EINVAL, "the label '%.*s' is given twice", (int)key_size, label);
    return 0;
}

int push_check_series(const push_options *options, bp_error *error)
{
    const char *service = options->service;
    if (service && (!service[0] || service[strspn(service, SERVICE_CHARACTERS)]))
        return bp_fail(error, -EINVAL, "a service's name takes only letters, digits and _ . - /");
    if (options->label_count > PUSH_MAX_LABELS)
        return bp_fail(error, -EINVAL, "give at most %d labels", PUSH_MAX_LABELS);
    int status = 0;
    for (size_t index = 0; status == 0 && index < options->label_count; index++)
        status = check_label(options, index, error);
    return status;
}

static void put_tamed(bp_buffer *name, const char *text, size_t size)
{
    for (size_t index = 0; index < size && index < MAX_LABEL_BYTES; index++)
        bp_buffer_put_u8(name, strchr(SERVICE_CHARACTERS, text[index]) ? text[index] : '_');
}

/* The file name of the first argument that looks like a script, or else of the program. */
static void put_default_service(bp_buffer *name, const char *command)
{
    const char *chosen = "unknown";
    for (const char *word = command; word && *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        const char *slash = memrchr(word, '/', size);
        const char *file = slash ? slash + 1 : word;
        size_t file_size = strcspn(file, " ");
        if (word == command && file_size > 0) {
            chosen = file;
        } else if (word[0] != '-' && memchr(file, '.', file_size)) {
            chosen = file;
            break;
        }
        word += size;
    }
    put_tamed(name, chosen, strcspn(chosen, " "));
}

static void put_default_label(bp_buffer *name, const push_options *options, const char *key,
                              const char *value)
{
    if (has_key(options->labels, options->label_count, key, strlen(key)))
        return;
    value = value && value[0] ? value : "unknown";
    bp_buffer_printf(name, "%s=", key);
    put_tamed(name, value, strlen(value));
    bp_buffer_put_u8(name, ',');
}

void push_put_series(bp_buffer *name, const push_options *options, const profile *source)
{
    char host[UV_MAXHOSTNAMESIZE] = "";
    uv_os_gethostname(host, &(size_t){sizeof host});
    if (options->service)
        bp_buffer_put_text(name, options->service);
    else
        put_default_service(name, source->command);
    bp_buffer_put_u8(name, '{');
    for (size_t index = 0; index < options->label_count; index++)
        bp_buffer_printf(name, "%s,", options->labels[index]);
    put_default_label(name, options, "hostname", host);
    put_default_label(name, options, "runtime", source->runtime);
    name->bytes[name->size - 1] = '}';
}
