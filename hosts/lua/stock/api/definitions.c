#include "stock/api/definitions.h"

#include <stdio.h>
#include <stdlib.h>

#include "stock/api/tokens.h"

#define MAX_NESTING 256

typedef char name_text[BPLUA_NAME_SIZE];

typedef enum { IN_BLOCK, IN_FUNCTION, IN_TABLE, IN_CALL, IN_INDEX } nest_kind;

/* What lies between a bracket or a keyword and its end. */
typedef struct {
    nest_kind kind;
    name_text owner; /* the table's place, or the function that is called */
    name_text path;  /* the expression just read, such as M.handlers[1] */
    name_text place; /* the path before the latest `=` */
    uint32_t place_line;
    bool is_in_list; /* the path follows a comma */
    int item_count;
    int token_count;
    size_t definition;
    size_t scope; /* the nearest function with a name of its own, or 0 */
    const char *start;
} nest;

typedef struct {
    bplua_lexer lexer;
    bplua_token previous;
    bplua_definitions found;
    bool has_failed;
    nest *current;
    nest nests[MAX_NESTING];
} scanner;

static void put(name_text name, const char *text, size_t size)
{
    size_t used = strlen(name);
    size = size < sizeof(name_text) - 1 - used ? size : sizeof(name_text) - 1 - used;
    memcpy(name + used, text, size);
    name[used + size] = '\0';
}

static void put_text(name_text name, const char *text)
{
    put(name, text, strlen(text));
}

static void set_text(name_text name, const char *text)
{
    name[0] = '\0';
    put_text(name, text);
}

static nest *open_nest(scanner *scan, nest_kind kind, const char *owner)
{
    nest *outer = scan->current;
    scan->has_failed |= outer == &scan->nests[MAX_NESTING - 1];
    scan->current += !scan->has_failed;
    nest *inner = scan->current;
    inner->kind = kind;
    inner->path[0] = inner->place[0] = '\0';
    inner->item_count = inner->token_count = 0;
    inner->scope = outer->scope;
    if (inner != outer)
        set_text(inner->owner, owner);
    return inner;
}

static void close_nest(scanner *scan)
{
    scan->current -= scan->current != scan->nests;
}

static bool starts_item(const scanner *scan)
{
    int kind = scan->previous.kind;
    return kind == ',' || kind == ';' || kind == '{' || kind == '(';
}

static bool follows_expression(const scanner *scan)
{
    int kind = scan->previous.kind;
    return kind == BPLUA_TOKEN_NAME || kind == BPLUA_TOKEN_STRING || kind == ')' || kind == ']' ||
           kind == '}';
}

/* Where the value that starts here is stored, or nothing. */
static void find_place(const scanner *scan, uint32_t line, name_text place)
{
    const nest *here = scan->current;
    bool is_default = bplua_token_is(&scan->previous, "or") && here->place_line == line;
    place[0] = '\0';
    if (scan->previous.kind == '=' || is_default)
        set_text(place, here->place);
    else if (here->kind == IN_TABLE && starts_item(scan) && here->owner[0])
        snprintf(place, sizeof(name_text), "%.180s[%d]", here->owner, here->item_count + 1);
}

/* In a constructor, a key is a field of the table. */
static void read_assignment(scanner *scan, uint32_t line)
{
    nest *here = scan->current;
    bool is_field = here->kind == IN_TABLE;
    set_text(here->place, is_field ? here->owner : "");
    if (here->place[0] && here->path[0] != '[')
        put_text(here->place, ".");
    if ((is_field || !here->is_in_list) && (here->place[0] || here->path[0] != '['))
        put_text(here->place, here->path);
    here->place_line = line;
    here->item_count -= is_field;
}

static void read_name(scanner *scan, const bplua_token *token)
{
    nest *here = scan->current;
    int before = scan->previous.kind;
    if (before != '.' && before != ':') {
        here->path[0] = '\0';
        here->is_in_list = before == ',';
    } else if (here->path[0]) {
        put_text(here->path, before == '.' ? "." : ":");
    }
    put(here->path, token->text, token->size);
}

static bool is_identifier(const bplua_token *string)
{
    bplua_lexer lexer = {string->text, string->text + string->size, 1};
    bplua_token word = bplua_next_token(&lexer);
    return (word.kind == BPLUA_TOKEN_NAME || word.kind == BPLUA_TOKEN_KEYWORD) &&
           word.size == string->size;
}

static void close_index(scanner *scan)
{
    const bplua_token *key = &scan->previous;
    bool is_simple = scan->current->token_count == 2;
    bool is_string = is_simple && key->kind == BPLUA_TOKEN_STRING;
    close_nest(scan);
    char *path = scan->current->path;
    bool is_field = is_string && is_identifier(key);
    put_text(path, is_field ? (path[0] ? "." : "") : (is_string ? "[\"" : "["));
    put(path, is_simple ? key->text : "?", is_simple ? key->size : 1);
    put_text(path, is_field ? "" : (is_string ? "\"]" : "]"));
}

/* Returns whether it is a name of its own. */
static bool name_expression(const scanner *scan, uint32_t line, name_text name)
{
    const nest *here = scan->current;
    find_place(scan, line, name);
    if (name[0])
        return true;
    if (here->kind == IN_CALL && starts_item(scan))
        set_text(name, here->owner);
    put_text(name, name[0] ? " callback" : "anonymous");
    if (here->scope) {
        put_text(name, " in ");
        put_text(name, scan->found.items[here->scope].name);
    }
    return false;
}

static void mark_method(name_text name, bplua_lexer parameters)
{
    bplua_token first = bplua_next_token(&parameters);
    char *dot = strrchr(name, '.');
    if (dot && !strpbrk(dot, ":]") && bplua_token_is(&first, "self"))
        *dot = ':';
}

/* Only `function a.b()` is defined on the line of its keyword; the others on that of their `(`. */
static void read_function(scanner *scan, bplua_token *token)
{
    bplua_definition definition = {.first_line = token->line};
    const char *start = token->text;
    while ((*token = bplua_next_token(&scan->lexer)).kind != '(' && token->kind)
        put(definition.name, token->text, token->size);
    if (!definition.name[0] || bplua_token_is(&scan->previous, "local"))
        definition.first_line = token->line;
    bool is_named = definition.name[0] || name_expression(scan, token->line, definition.name);
    if (is_named)
        mark_method(definition.name, scan->lexer);
    bplua_definition *added = bp_array_push(&scan->found);
    scan->has_failed |= !added;
    if (!added)
        return;
    *added = definition;
    nest *body = open_nest(scan, IN_FUNCTION, "");
    body->definition = scan->found.count - 1;
    body->scope = is_named ? body->definition : body->scope;
    body->start = start;
    open_nest(scan, IN_CALL, "");
}

static void read_keyword(scanner *scan, bplua_token *token)
{
    const nest *here = scan->current;
    if (bplua_token_is(token, "function")) {
        read_function(scan, token);
    } else if (bplua_token_is(token, "do") || bplua_token_is(token, "if")) {
        open_nest(scan, IN_BLOCK, "");
    } else if (bplua_token_is(token, "end")) {
        if (here->kind == IN_FUNCTION) {
            bplua_definition *ended = &scan->found.items[here->definition];
            ended->last_line = token->line;
            ended->text_hash = bp_hash(0, here->start, (size_t)(token->text - here->start));
        }
        close_nest(scan);
    }
}

static void read_token(scanner *scan, bplua_token *token)
{
    nest *here = scan->current;
    name_text place;
    here->token_count++;
    if ((token->kind == '(' || token->kind == '[') && !follows_expression(scan))
        here->path[0] = '\0';
    switch (token->kind) {
    case BPLUA_TOKEN_NAME:
        read_name(scan, token);
        break;
    case BPLUA_TOKEN_KEYWORD:
        read_keyword(scan, token);
        break;
    case '=':
        read_assignment(scan, token->line);
        break;
    case ',':
    case ';':
        here->item_count++;
        break;
    case '(':
        open_nest(scan, IN_CALL, here->path);
        break;
    case '[':
        open_nest(scan, IN_INDEX, "");
        break;
    case '{':
        find_place(scan, token->line, place);
        open_nest(scan, IN_TABLE, place);
        break;
    case ']':
        close_index(scan);
        break;
    case ')':
    case '}':
        close_nest(scan);
        scan->current->path[0] = '\0';
        break;
    case BPLUA_TOKEN_STRING:
        here->path[0] = '\0';
        break;
    default:
        break;
    }
}

static bplua_definitions scan_text(const char *text, size_t size)
{
    scanner *scan = malloc(sizeof *scan);
    if (!scan)
        return (bplua_definitions){0};
    memset(scan, 0, offsetof(scanner, nests[1]));
    scan->lexer = (bplua_lexer){text, text + size, 1};
    scan->current = scan->nests;
    scan->has_failed = !bp_array_push(&scan->found);
    for (bplua_token token; !scan->has_failed && (token = bplua_next_token(&scan->lexer)).kind;
         scan->previous = token)
        read_token(scan, &token);
    bplua_definitions found = scan->found;
    if (scan->has_failed)
        bp_array_fini(&found);
    else
        found.items[0] =
            (bplua_definition){0, scan->lexer.line, bp_hash(0, text, size), "main chunk"};
    free(scan);
    return found;
}

bplua_definitions bplua_find_definitions(const bplua_source *source, const char *chunk_name)
{
    bplua_definitions found = {0};
    bp_buffer text = {0};
    if (bplua_source_read(source, chunk_name, &text))
        found = scan_text((const char *)text.bytes, text.size);
    bp_buffer_fini(&text);
    return found;
}
