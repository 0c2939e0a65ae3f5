#include "stock/onlooker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "alarm/alarm.h"
#include "base/array.h"
#include "base/proc_stat.h"
#include "jit/jit.h"
#include "stock/frames.h"
#include "stock/glimpse.h"
#include "stock/hook.h"

#define MAX_GLIMPSES 6
#define PAUSE_NS 2000000
#define LEAST_WORK_NS 1000000 /* no change of a state's frames takes as long */

typedef struct {
    const void *value;
    const char *library;
    char key[16];
} standard_function;

struct bplua_onlooker {
    BP_ARRAY(standard_function) standard_functions;
    bplua_known known; /* of the last look */
    bplua_natives natives;
};

/* ---- Names ---- */

static void note_library(bplua_onlooker *self, lua_State *L, const char *library)
{
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        size_t size = 0;
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tolstring(L, -2, &size) : NULL;
        standard_function noted = {lua_topointer(L, -1), library, ""};
        if (!key || size >= sizeof noted.key || !lua_iscfunction(L, -1))
            continue;
        memcpy(noted.key, key, size);
        standard_function *place = bp_array_push(&self->standard_functions);
        if (place)
            *place = noted;
    }
}

bplua_onlooker *bplua_onlooker_create(lua_State *L)
{
    static const char *const libraries[] = {"string", "table", "coroutine", "utf8", "_G"};
    bplua_onlooker *self = calloc(1, sizeof *self);
    for (size_t index = 0; self && index < BP_COUNT_OF(libraries); index++) {
        if (bplua_push_loaded(L, libraries[index]))
            note_library(self, L, libraries[index]);
        lua_pop(L, 1);
    }
    return self;
}

void bplua_onlooker_destroy(bplua_onlooker *self)
{
    if (!self)
        return;
    bp_array_fini(&self->standard_functions);
    bplua_known_clear(&self->known);
    bplua_natives_fini(&self->natives);
    free(self);
}

/* NULL for the nameless function through which a program enters Lua. */
static bp_function *native_of(bplua_state *state, const bplua_seen_frame *frame, bool is_outermost)
{
    bplua_onlooker *self = state->onlooker;
    bplua_native_name found = {BPLUA_IN_NOTHING, ""};
    for (size_t index = 0; index < self->standard_functions.count; index++) {
        const standard_function *noted = &self->standard_functions.items[index];
        if (noted->value == frame->value)
            bplua_offer_name(&found, bplua_holder_of_module(noted->library), noted->library,
                             noted->key);
    }
    const char *name = found.text[0] ? found.text : frame->name;
    uintptr_t key = (uintptr_t)bp_hash(0, name, strlen(name));
    const bplua_native *native = bplua_natives_find(&self->natives, key);
    if (!native)
        native = bplua_natives_add(&self->natives, state->vm, key, name);
    return native && (name[0] || !is_outermost) ? native->function : NULL;
}

/* Without a source, all that is known of a function is the line that it is on. */
static bp_function *register_line(bplua_state *state, const bplua_seen_frame *frame,
                                  bplua_source *source)
{
    const char *nameless = frame->identity.first_line == 0 ? "main chunk" : "anonymous";
    bp_line line = {0, frame->line > 0 ? (uint32_t)frame->line : 0};
    bp_function_info info = {.size = sizeof info,
                             .name = frame->name[0] && frame->identity.first_line ? frame->name
                                                                                  : nameless,
                             .line = (uint32_t)frame->identity.first_line,
                             .code_hash = line.line,
                             .code_size = 1,
                             .flags = BP_FUNCTION_UNCOUNTED,
                             .lines = &line,
                             .line_count = 1};
    bp_function *function = NULL;
    source->hash = source->is_file ? 0 : source->hash; /* the file holds something else by now */
    bp_module *module = bplua_source_register(source, state->vm);
    if (module && bp_function_register(module, &info, &function) != 0)
        function = NULL;
    bp_module_release(module);
    return function;
}

static bp_function *function_of(bplua_state *state, bplua_seen_frame *frame)
{
    bplua_known *known = &state->onlooker->known;
    bplua_identity by_line = frame->identity;
    by_line.last_line = -1 - frame->line;
    bplua_source source;
    if (!bplua_known_find(known, &frame->identity) && !bplua_known_find(known, &by_line) &&
        bplua_source_init(&source, strcmp(frame->source, "=?") == 0 ? NULL : frame->source)) {
        bplua_frames_learn_source(state, known, &source, frame->source);
        if (!bplua_known_find(known, &frame->identity))
            bplua_known_add(known, &by_line, register_line(state, frame, &source));
        bplua_source_fini(&source);
    }
    bp_function *function = bplua_known_find(known, &frame->identity);
    frame->offset = function ? frame->offset : 0;
    return function ? function : bplua_known_find(known, &by_line);
}

static bool push_frames(bplua_state *state, bplua_glimpse *glimpse, bp_stack *stack)
{
    bplua_known_clear(&state->onlooker->known);
    bplua_hook_name_coroutine(state, glimpse->innermost, stack);
    if (glimpse->is_compiled)
        bp_stack_set_execution(stack, BP_EXECUTION_COMPILED);
    else
        bp_stack_set_waiting(stack);
    for (size_t index = 0; index < glimpse->frame_count; index++) {
        bplua_seen_frame *frame = &glimpse->frames[index];
        bp_function *function = frame->function;
        if (!function && frame->source && !(function = function_of(state, frame)))
            return false;
        if (!function)
            function = native_of(state, frame, index + 1 == glimpse->frame_count);
        if (!bp_stack_push(stack, function, frame->offset))
            return true;
    }
    return glimpse->frame_count < BPLUA_MAX_SEEN_FRAMES;
}

/* ---- Looking ---- */

typedef struct {
    bool is_taken;
    uint64_t fingerprint;
    uint64_t cpu_ns;
    bool was_asleep;
    unsigned poll_count;
} sighting;

static bool take(bplua_glimpse *glimpse, const bplua_state *state, bool describes)
{
    glimpse->has_failed = glimpse->is_compiled = glimpse->lacks_line = false;
    glimpse->fingerprint = glimpse->frame_count = glimpse->text_size = 0;
    glimpse->describes = describes;
    if (!bplua_jit_glimpse(glimpse, state))
        bplua_glimpse_take(glimpse, state);
    return !glimpse->has_failed && glimpse->frame_count > 0;
}

static bool is_asleep(uint64_t thread_id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%" PRIu64 "/stat", thread_id);
    return bp_proc_stat_load(path).state == 'S';
}

/* Describes the frames if they are those of the first sighting, or else makes this the first. A
 * thread that has neither run nor slept since may have been stopped in the middle of a change. */
static bool look(bplua_glimpse *glimpse, const bplua_state *state, sighting now, sighting *first)
{
    now.is_taken = take(glimpse, state, false);
    now.fingerprint = glimpse->fingerprint;
    now.poll_count = state->poll_count;
    if (now.is_taken && first->is_taken && now.fingerprint == first->fingerprint &&
        now.poll_count == first->poll_count)
        return (now.was_asleep || now.cpu_ns >= first->cpu_ns + LEAST_WORK_NS) &&
               take(glimpse, state, true);
    *first = now;
    return false;
}

static bool watch(bplua_glimpse *glimpse, bplua_state *state)
{
    sighting first = {0};
    for (int left = MAX_GLIMPSES; left-- > 0;) {
        sighting now = {.was_asleep = is_asleep(bplua_alarm_thread(state->alarm))};
        if (!bplua_alarm_hold_anywhere(state->alarm, &now.cpu_ns))
            return false;
        bool is_silent = bplua_hook_is_silent(state);
        bool is_seen = is_silent && look(glimpse, state, now, &first);
        bplua_alarm_release(state->alarm);
        if (!is_silent || (is_seen && (!glimpse->lacks_line || left == 0)))
            return is_seen;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return false;
}

bool bplua_onlooker_walk(bplua_state *state, bp_stack *stack)
{
    bplua_glimpse *glimpse = state->onlooker ? malloc(sizeof *glimpse) : NULL;
    if (!glimpse)
        return false;
    glimpse->memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    bool is_seen = glimpse->memory >= 0 && watch(glimpse, state);
    if (glimpse->memory >= 0)
        close(glimpse->memory);
    is_seen = is_seen && push_frames(state, glimpse, stack);
    free(glimpse);
    return is_seen;
}
