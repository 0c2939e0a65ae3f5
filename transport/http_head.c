#include "transport/http_head.h"

#include <errno.h>
#include <strings.h>

/* What on_headers_complete returns to make the parser stop at the end of the head. */
enum { STOP_AFTER_HEAD = 2 };

static int on_target(http_parser *parser, const char *text, size_t size)
{
    bp_http_head *head = parser->data;
    bp_buffer_put(&head->target, text, size);
    return 0;
}

static void end_value(bp_http_head *head)
{
    bp_buffer *headers = &head->headers;
    if (!head->in_value || headers->failed)
        return;
    while (headers->bytes[headers->size - 1] == ' ' || headers->bytes[headers->size - 1] == '\t')
        headers->size--;
    bp_buffer_put_u8(headers, 0);
    head->in_value = false;
}

static int on_name(http_parser *parser, const char *text, size_t size)
{
    bp_http_head *head = parser->data;
    end_value(head);
    bp_buffer_put(&head->headers, text, size);
    return 0;
}

static int on_value(http_parser *parser, const char *text, size_t size)
{
    bp_http_head *head = parser->data;
    if (size > 0 && memchr(text, 0, size))
        return -1;
    if (!head->in_value)
        bp_buffer_put_u8(&head->headers, 0);
    head->in_value = true;
    bp_buffer_put(&head->headers, text, size);
    return 0;
}

static int on_end(http_parser *parser)
{
    bp_http_head *head = parser->data;
    end_value(head);
    bp_buffer_put_zeros(&head->headers, 2);
    bp_buffer_put_u8(&head->target, 0);
    head->complete = true;
    return STOP_AFTER_HEAD;
}

void bp_http_head_init(bp_http_head *head, enum http_parser_type type,
                       const bp_allocator *allocator)
{
    *head = (bp_http_head){.target.allocator = allocator, .headers.allocator = allocator};
    http_parser_init(&head->parser, type);
}

void bp_http_head_fini(bp_http_head *head)
{
    bp_buffer_fini(&head->target);
    bp_buffer_fini(&head->headers);
}

int bp_http_head_read(bp_http_head *head, bp_cursor *input)
{
    static const http_parser_settings settings = {.on_url = on_target,
                                                  .on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_end};
    size_t room = BP_HTTP_MAX_HEAD_BYTES - head->size;
    size_t size = input->left < room ? input->left : room;
    if (size > 0 && !head->complete) {
        head->parser.data = head;
        size = http_parser_execute(&head->parser, &settings, (const char *)input->next, size);
        bp_cursor_take(input, size);
        head->size += size;
    }
    int status = 0;
    if (head->target.failed || head->headers.failed)
        status = -ENOMEM;
    else if (HTTP_PARSER_ERRNO(&head->parser) != HPE_OK)
        status = -EPROTO;
    else if (!head->complete && head->size == BP_HTTP_MAX_HEAD_BYTES)
        status = -E2BIG;
    head->complete &= status == 0;
    return status;
}

/* The value of the next header of that name after the value `previous`, which may be NULL. */
static const char *next_value(const bp_http_head *head, const char *name, const char *previous)
{
    const char *next = previous ? strchr(previous, 0) + 1 : (const char *)head->headers.bytes;
    while (*next) {
        const char *value = strchr(next, 0) + 1;
        if (strcasecmp(next, name) == 0)
            return value;
        next = strchr(value, 0) + 1;
    }
    return NULL;
}

const char *bp_http_header(const bp_http_head *head, const char *name)
{
    return next_value(head, name, NULL);
}

size_t bp_http_header_count(const bp_http_head *head, const char *name)
{
    size_t count = 0;
    for (const char *value = NULL; (value = next_value(head, name, value));)
        count++;
    return count;
}

bool bp_http_header_lists(const bp_http_head *head, const char *name, const char *word)
{
    for (const char *value = NULL; (value = next_value(head, name, value));) {
        for (const char *item = value; *item; item += strspn(item, ", \t")) {
            size_t size = strcspn(item, ", \t");
            if (size == strlen(word) && strncasecmp(item, word, size) == 0)
                return true;
            item += size;
        }
    }
    return false;
}

/* The request's path, without the query and still percent-encoded. */
static bp_cursor path_of(const bp_http_head *head)
{
    const char *target = (const char *)head->target.bytes;
    return bp_cursor_over(target, strcspn(target, "?"));
}

bool bp_http_path_is(const bp_http_head *head, const char *path)
{
    bp_cursor actual = path_of(head);
    return actual.left == strlen(path) && memcmp(actual.next, path, actual.left) == 0;
}

static int hex_digit(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    int lower = character | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static const char *decode_parameter(const char *text, bp_buffer *value)
{
    for (; *text && *text != '&'; text++) {
        int byte = *text == '+' ? ' ' : (uint8_t)*text;
        if (*text == '%' && hex_digit(text[1]) >= 0 && hex_digit(text[2]) >= 0) {
            byte = hex_digit(text[1]) * 16 + hex_digit(text[2]);
            text += 2;
        }
        if (byte == 0)
            return NULL;
        bp_buffer_put_u8(value, (uint8_t)byte);
    }
    return bp_buffer_text(value);
}

const char *bp_http_parameter(const bp_http_head *head, const char *name, bp_buffer *value)
{
    size_t name_size = strlen(name);
    bp_buffer_clear(value);
    const char *mark = strchr((const char *)head->target.bytes, '?');
    for (; mark; mark = strchr(mark + 1, '&'))
        if (strncmp(mark + 1, name, name_size) == 0 && mark[1 + name_size] == '=')
            return decode_parameter(mark + 2 + name_size, value);
    return NULL;
}

void bp_http_put_encoded(bp_buffer *buffer, const char *text)
{
    for (; *text; text++) {
        int lower = *text | 0x20;
        if ((lower >= 'a' && lower <= 'z') || strchr("0123456789-._~", *text))
            bp_buffer_put_u8(buffer, (uint8_t)*text);
        else
            bp_buffer_printf(buffer, "%%%02X", (uint8_t)*text);
    }
}
