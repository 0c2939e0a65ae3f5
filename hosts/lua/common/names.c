#include "common/names.h"

#include <stdio.h>
#include <string.h>

#include "common/paths.h"

#define MAX_PATH_PARTS 8

typedef struct {
    char text[BPLUA_NAME_SIZE];
    size_t size;
} name_buffer;

typedef struct {
    bplua_name_visitor *visit;
    void *user;
    int latest_line;
    uint32_t latest_position;
} traversal;

static void put(name_buffer *name, const char *text)
{
    size_t size = strnlen(text, sizeof name->text - 1 - name->size);
    memcpy(name->text + name->size, text, size);
    name->size += size;
    name->text[name->size] = '\0';
}

static bool is_identifier(const char *text)
{
    for (size_t index = 0; index < BPLUA_NAME_SIZE && text[index]; index++) {
        char letter = (char)(text[index] | 0x20);
        bool is_digit = text[index] >= '0' && text[index] <= '9';
        if (!(letter >= 'a' && letter <= 'z') && text[index] != '_' && !(is_digit && index > 0))
            return false;
    }
    return text[0] != '\0';
}

static void put_field(name_buffer *name, const char *key, bool is_method)
{
    if (name->size == 0) {
        put(name, key);
    } else if (is_identifier(key)) {
        put(name, is_method ? ":" : ".");
        put(name, key);
    } else {
        put(name, "[\"");
        put(name, key);
        put(name, "\"]");
    }
}

/* An index means nothing without its table, so it then adds nothing. */
static void put_index(name_buffer *name, const bplua_path *path)
{
    char number[16];
    if (name->size == 0)
        return;
    snprintf(number, sizeof number, "%d", path->index);
    put(name, "[");
    put(name, path->kind == BPLUA_PATH_INDEX ? number : path->text ? path->text : "?");
    put(name, "]");
}

/* Writes the known end of the path into an empty name. */
static void put_path(name_buffer *name, const bplua_path *path, bool is_method, int parts_left)
{
    if (!path || parts_left == 0)
        return;
    switch (path->kind) {
    case BPLUA_PATH_VARIABLE:
        put(name, path->text);
        break;
    case BPLUA_PATH_FIELD:
    case BPLUA_PATH_METHOD:
        put_path(name, path->parent, false, parts_left - 1);
        put_field(name, path->text, is_method || path->kind == BPLUA_PATH_METHOD);
        break;
    case BPLUA_PATH_INDEX:
    case BPLUA_PATH_LOOKUP:
        put_path(name, path->parent, false, parts_left - 1);
        put_index(name, path);
        break;
    default:
        break;
    }
}

static bool takes_self(const bplua_prototype *prototype)
{
    if (prototype->parameter_count == 0 || prototype->local_count == 0)
        return false;
    const char *first = bplua_string_text(prototype->locals[0].name);
    return first && strcmp(first, "self") == 0;
}

/* `scope` is the nearest enclosing function with a name of its own, if any. Returns whether this
 * one has such a name. */
static bool put_function_name(name_buffer *name, const bplua_prototype *prototype,
                              const bplua_path *path, const char *scope)
{
    put_path(name, path, takes_self(prototype), MAX_PATH_PARTS);
    if (name->size > 0)
        return true;
    if (path && path->kind == BPLUA_PATH_ARGUMENT)
        put_path(name, path->parent, false, MAX_PATH_PARTS);
    put(name, name->size > 0 ? " callback" : "anonymous");
    if (scope) {
        put(name, " in ");
        put(name, scope);
    }
    return false;
}

static bool visit_function(traversal *walk, const bplua_prototype *prototype, const char *name)
{
    walk->latest_position =
        prototype->first_line == walk->latest_line ? walk->latest_position + 1 : 0;
    walk->latest_line = prototype->first_line;
    return walk->visit(walk->user, &(bplua_named_function){prototype, name, walk->latest_position});
}

static void visit_children(traversal *walk, const bplua_prototype *parent, const char *scope,
                           int depth)
{
    if (parent->child_count == 0 || depth == BPLUA_MAX_NESTING)
        return;
    bplua_paths paths;
    bool has_paths = bplua_paths_init(&paths, parent);
    for (int index = 0; index < parent->child_count; index++) {
        const bplua_prototype *child = parent->children[index];
        name_buffer name = {.size = 0};
        bool is_named =
            put_function_name(&name, child, has_paths ? paths.children[index] : NULL, scope);
        /* luac joins files by nesting their main functions. */
        if (visit_function(walk, child, child->first_line == 0 ? "main chunk" : name.text))
            visit_children(walk, child, is_named ? name.text : scope, depth + 1);
    }
    bplua_paths_fini(&paths);
}

void bplua_name_functions(const bplua_prototype *chunk, bplua_name_visitor *visit, void *user)
{
    traversal walk = {visit, user, -1, 0};
    /* string.dump() makes a chunk of any function. */
    if (visit_function(&walk, chunk, chunk->first_line == 0 ? "main chunk" : "anonymous"))
        visit_children(&walk, chunk, NULL, 0);
}

const char *bplua_name_at_call(lua_State *L, const bplua_frame *frame)
{
    lua_Debug call = {.i_ci = (struct CallInfo *)frame};
    bool is_known = lua_getinfo(L, "n", &call) && call.name && strcmp(call.name, "?") != 0;
    return is_known ? call.name : NULL;
}
