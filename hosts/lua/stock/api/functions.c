#include "stock/api/functions.h"

#include <stdio.h>
#include <stdlib.h>

#include "jit/jit.h"
#include "stock/api/definitions.h"
#include "stock/frames.h"

#define SOURCE_BYTES_COMPARED 4096
#define MAX_LINES (1 << 20)

typedef struct {
    const bplua_state *state;
    bplua_known *known;
    bp_module *module;
    uint64_t source_name_hash;
} learner;

/* Releases differ in the last line that they give a main chunk. */
static bplua_identity identify(uint64_t source_name_hash, uint32_t first_line, uint32_t last_line)
{
    return (bplua_identity){source_name_hash, 0, (int)first_line, first_line ? (int)last_line : 0};
}

static bp_function *register_lines(const learner *learning, const bplua_definition *definition)
{
    uint32_t count = definition->last_line - definition->first_line + 1;
    count = count > 0 && count <= MAX_LINES ? count : 1;
    bp_line *lines = malloc(count * sizeof *lines);
    bp_function *function = NULL;
    for (uint32_t offset = 0; lines && offset < count; offset++)
        lines[offset] = (bp_line){offset, definition->first_line + offset};
    bp_function_info info = {.size = sizeof info,
                             .name = definition->name,
                             .line = definition->first_line,
                             .code_hash = bp_hash(definition->text_hash, &count, sizeof count),
                             .code_size = count,
                             .flags =
                                 bplua_jit_has_probes(learning->state) ? BP_FUNCTION_UNCOUNTED : 0,
                             .lines = lines,
                             .line_count = count};
    if (lines && bp_function_register(learning->module, &info, &function) != 0)
        function = NULL;
    free(lines);
    return function;
}

static void learn(const learner *learning, const bplua_definition *definition)
{
    bplua_known *known = learning->known;
    bplua_identity key =
        identify(learning->source_name_hash, definition->first_line, definition->last_line);
    if (learning->module && !bplua_known_find(known, &key))
        bplua_known_add(known, &key, register_lines(learning, definition));
}

/* The first of those that cannot be told apart stands for all. */
static void join_names(bplua_definition *first, const bplua_definition *end)
{
    for (const bplua_definition *other = first + 1;
         other < end && other->first_line == first->first_line; other++) {
        size_t used = strlen(first->name);
        if (other->last_line == first->last_line && strcmp(other->name, first->name) != 0)
            snprintf(first->name + used, sizeof first->name - used, " or %.90s", other->name);
    }
}

static void learn_source(learner *learning, const bplua_source *source, const char *chunk_name)
{
    bplua_definitions found = bplua_find_definitions(source, chunk_name);
    if (found.count == 0)
        return;
    learning->module = bplua_source_register(source, learning->state->vm);
    for (size_t index = 0; index < found.count; index++) {
        join_names(&found.items[index], found.items + found.count);
        learn(learning, &found.items[index]);
    }
    bp_module_release(learning->module);
    bp_array_fini(&found);
}

void bplua_frames_learn_source(const bplua_state *state, bplua_known *known,
                               const bplua_source *source, const char *chunk_name)
{
    learner learning = {state, known, NULL, bp_hash(0, chunk_name, strlen(chunk_name))};
    learn_source(&learning, source, chunk_name);
}

bplua_identity bplua_frames_identify(const lua_Debug *frame, uint32_t *offset)
{
    *offset = bplua_offset_of(frame);
    return identify(bp_hash(0, frame->source, strlen(frame->source)), (uint32_t)frame->linedefined,
                    (uint32_t)frame->lastlinedefined);
}

/* Without a source that has it, a function is called what its caller calls it. */
static void learn_from_call(learner *learning, bplua_source *source, lua_State *thread,
                            lua_Debug *frame)
{
    bplua_definition definition = {(uint32_t)frame->linedefined, (uint32_t)frame->lastlinedefined,
                                   0, "main chunk"};
    bool has_name = lua_getinfo(thread, "n", frame) && frame->name && frame->name[0] != '?';
    if (frame->linedefined != 0 || frame->what[0] != 'm')
        snprintf(definition.name, sizeof definition.name, "%s",
                 has_name ? frame->name : "anonymous");
    source->hash = source->is_file ? 0 : source->hash; /* the file holds something else by now */
    learning->module = bplua_source_register(source, learning->state->vm);
    learn(learning, &definition);
    bp_module_release(learning->module);
}

static bp_function *find_by_identity(bplua_state *state, lua_State *thread, lua_Debug *frame)
{
    learner learning = {state, &state->known, NULL,
                        bp_hash(0, frame->source, strlen(frame->source))};
    bplua_identity key = identify(learning.source_name_hash, (uint32_t)frame->linedefined,
                                  (uint32_t)frame->lastlinedefined);
    bplua_identity main_chunk = identify(learning.source_name_hash, 0, 0);
    bplua_source source;
    if (bplua_known_find(&state->known, &key) ||
        !bplua_source_init(&source, strcmp(frame->source, "=?") == 0 ? NULL : frame->source))
        return bplua_known_find(&state->known, &key);
    if (!bplua_known_find(&state->known, &main_chunk) || source.is_file)
        learn_source(&learning, &source, frame->source);
    if (!bplua_known_find(&state->known, &key))
        learn_from_call(&learning, &source, thread, frame);
    bplua_source_fini(&source);
    return bplua_known_find(&state->known, &key);
}

bp_function *bplua_function_of(bplua_state *state, lua_State *thread, lua_Debug *frame)
{
    bplua_recent *recent = bplua_known_recent(
        &state->known, (uintptr_t)frame->source + (uintptr_t)frame->linedefined * 7919);
    if (!recent)
        return NULL;
    if (recent->source == frame->source && recent->numbers[0] == frame->linedefined &&
        recent->numbers[1] == frame->lastlinedefined &&
        strncmp(recent->copy, frame->source, SOURCE_BYTES_COMPARED) == 0)
        return recent->function;
    bp_function *function = find_by_identity(state, thread, frame);
    char *copy = function ? strndup(frame->source, SOURCE_BYTES_COMPARED) : NULL;
    if (copy) {
        free(recent->copy);
        *recent = (bplua_recent){
            NULL, frame->source, {frame->linedefined, frame->lastlinedefined}, function, copy};
    }
    return function;
}
