#include "vm/blocked.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/bytecode.h"

enum { MAX_RESUMES = 256, MAX_FRAMES = 100000, MAX_THREADS = 10000000 };

typedef struct {
    bplua_vm *vm;
    bp_stack *stack;
    int memory;
    bool has_failed;
    bool is_full;
} reader;

/* Gives zeros after a failure. */
static bool read_bytes(reader *look, void *copy, const void *address, size_t size)
{
    look->has_failed |= pread(look->memory, copy, size, (off_t)(uintptr_t)address) != (ssize_t)size;
    if (look->has_failed)
        memset(copy, 0, size);
    return !look->has_failed;
}

#define READ(look, copy, address) read_bytes((look), (copy), (address), sizeof(__typeof__(*(copy))))

static uintptr_t c_function_of(reader *look, const TValue *value)
{
    lua_CFunction function = ttislcf(value) ? fvalue(value) : NULL;
    if (ttisCclosure(value))
        READ(look, &function, &((const CClosure *)value->value_.gc)->f);
    return (uintptr_t)function;
}

/* ---- Names of C functions, from the places where bplua_search_native() looks ---- */

typedef struct {
    reader *look;
    uintptr_t wanted;
    int fields_left;
    bplua_native_name name;
} name_search;

typedef struct {
    const Node *next, *end;
    char key[LUAI_MAXSHORTLEN + 1];
    TValue value;
} field_cursor;

static field_cursor fields_of(name_search *search, const TValue *value)
{
    Table table;
    if (!ttistable(value) || !READ(search->look, &table, value->value_.gc))
        return (field_cursor){0};
    return (field_cursor){.next = table.node, .end = table.node + sizenode(&table)};
}

static bool next_field(name_search *search, field_cursor *cursor)
{
    Node node;
    while (cursor->next != cursor->end && search->fields_left-- > 0 &&
           READ(search->look, &node, cursor->next++)) {
        const TString *key = (const TString *)node.u.key_val.gc;
        lu_byte size = 0;
        if (!keyisshrstr(&node) || isempty(&node.i_val) || !READ(search->look, &size, &key->shrlen))
            continue;
        size = size < sizeof cursor->key ? size : 0;
        cursor->key[size] = '\0';
        cursor->value = node.i_val;
        return read_bytes(search->look, cursor->key, key->contents, size);
    }
    return false;
}

static void search_table(name_search *search, bplua_holder holder, const field_cursor *owner,
                         const TValue *table, bool follows_index)
{
    for (field_cursor field = fields_of(search, table); next_field(search, &field);) {
        if (c_function_of(search->look, &field.value) == search->wanted)
            bplua_offer_name(&search->name, holder, owner->key, field.key);
        else if (follows_index && strcmp(field.key, "__index") == 0)
            search_table(search, holder, owner, &field.value, false);
    }
}

static void search_modules(name_search *search, const TValue *loaded)
{
    for (field_cursor module = fields_of(search, loaded); next_field(search, &module);) {
        bplua_holder holder = bplua_holder_of_module(module.key);
        if (c_function_of(search->look, &module.value) == search->wanted)
            bplua_offer_name(&search->name, holder, module.key, NULL);
        search_table(search, holder, &module, &module.value, false);
    }
}

static bplua_native_name search_name(reader *look, uintptr_t address)
{
    name_search search = {look, address, 4 * BPLUA_MAX_FIELDS_SEARCHED, {BPLUA_IN_NOTHING, ""}};
    TValue registry;
    READ(look, &registry, &G(look->vm->main_thread)->l_registry);
    for (field_cursor field = fields_of(&search, &registry); next_field(&search, &field);) {
        if (strcmp(field.key, "_LOADED") == 0)
            search_modules(&search, &field.value);
        else
            search_table(&search, BPLUA_IN_METATABLE, &field, &field.value, true);
    }
    return search.name;
}

/* ---- Frames ---- */

static const char *name_from_call(reader *look, const CallInfo *caller, const TValue *function)
{
    CClosure closure;
    Instruction call = 0;
    if (ttisCclosure(function) &&
        READ(look, &closure.nupvalues, &((const CClosure *)function->value_.gc)->nupvalues) &&
        closure.nupvalues > 0 && READ(look, &closure, function->value_.gc) &&
        ttisthread(&closure.upvalue[0]))
        return "coroutine.wrap";
    if (isLua(caller))
        READ(look, &call, caller->u.l.savedpc - 1);
    return bplua_opcode_of(call) == BPLUA_TFORCALL ? "for iterator" : "";
}

/* One that has no name yet is left out, so that the state's own thread may find it one. */
static bp_function *native_of(reader *look, const CallInfo *frame, const CallInfo *caller)
{
    TValue function;
    READ(look, &function, s2v(BPLUA_SLOT(frame->func)));
    uintptr_t address = c_function_of(look, &function);
    look->has_failed |= address == 0;
    const bplua_native *native = bplua_natives_find(&look->vm->natives, address);
    if (!native && !look->has_failed) {
        bplua_native_name found = search_name(look, address);
        const char *name = found.text[0] ? found.text : name_from_call(look, caller, &function);
        if (name[0] && !look->has_failed)
            native = bplua_natives_add(&look->vm->natives, look->vm->handle, address, name);
    }
    return native && (native->name[0] || caller->previous) ? native->function : NULL;
}

static void push_thread(reader *look, const lua_State *thread, bool is_innermost)
{
    const CallInfo *top;
    CallInfo frame;
    CallInfo caller;
    READ(look, &top, &thread->ci);
    READ(look, &frame, top);
    look->has_failed |= is_innermost && isLua(&frame);
    for (int depth = 0; frame.previous && READ(look, &caller, frame.previous) && !look->is_full &&
                        depth < MAX_FRAMES;
         depth++, frame = caller) {
        bplua_place place = isLua(&frame)
                                ? bplua_search_place(look->vm, frame.u.l.savedpc - 1)
                                : (bplua_place){.function = native_of(look, &frame, &caller)};
        look->has_failed |= isLua(&frame) && !place.function;
        look->is_full = !bp_stack_push(look->stack, place.function, place.offset);
        if (is_innermost && depth == 0 && place.function)
            bp_stack_set_waiting(look->stack);
    }
}

static void push_threads(reader *look)
{
    const lua_State *main_thread = look->vm->main_thread;
    bplua_resume resume = {0};
    int depth = 0;
    READ(look, &resume.outer, &G(main_thread)->blockpipe.resumes);
    for (; resume.outer && depth < MAX_RESUMES && READ(look, &resume, resume.outer); depth++) {
        uint64_t number;
        if (depth == 0 && READ(look, &number, &resume.thread->blockpipe.number))
            bp_stack_set_coroutine(look->stack, number);
        if (resume.thread != main_thread)
            push_thread(look, resume.thread, depth == 0);
    }
    push_thread(look, main_thread, depth == 0);
}

static bool is_still_silent(const bplua_vm *vm)
{
    return !__atomic_load_n(&vm->is_polling, __ATOMIC_ACQUIRE) &&
           BPLUA_LOAD(G(vm->main_thread)->blockpipe.attention) & BPLUA_INTERRUPTED;
}

bool bplua_walk_blocked_stack(void *user, bp_stack *stack)
{
    bplua_vm *vm = user;
    if (pthread_mutex_trylock(&vm->lock) != 0)
        return false;
    reader look = {vm, stack, -1, false, false};
    if (is_still_silent(vm))
        look.memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (vm->alarm)
        bp_stack_set_thread(stack, bplua_alarm_thread(vm->alarm));
    if (look.memory >= 0) {
        push_threads(&look);
        close(look.memory);
    }
    bool is_held = is_still_silent(vm) && vm->alarm && bp_vm_owes_heap(vm->handle) &&
                   bplua_alarm_hold(vm->alarm);
    pthread_mutex_unlock(&vm->lock);
    if (is_held) {
        bp_vm_list_heap(vm->handle);
        bplua_alarm_release(vm->alarm);
    }
    return look.memory >= 0 && !look.has_failed;
}

/* ---- Where a session stops ---- */

/* An innermost Lua frame has not saved its position, and is about to poll. */
static void tell_thread(reader *look, const lua_State *copy, void (*tell)(bplua_place place))
{
    CallInfo frame = {.previous = copy->ci};
    for (int depth = 0; copy->status <= LUA_YIELD && depth < LUAI_MAXSTACK && frame.previous &&
                        READ(look, &frame, frame.previous);
         depth++) {
        if (isLua(&frame) && (depth > 0 || copy->status == LUA_YIELD))
            tell(bplua_counted_place(look->vm, frame.u.l.savedpc - 1));
    }
}

static bool has_no_frames(const lua_State *main_thread)
{
    return BPLUA_LOAD(main_thread->blockpipe.next) == main_thread &&
           BPLUA_LOAD(main_thread->ci) == &main_thread->base_ci;
}

static bool tell_threads(bplua_vm *vm, void (*tell)(bplua_place place))
{
    reader look = {vm, NULL, open("/proc/self/mem", O_RDONLY | O_CLOEXEC), false, false};
    if (look.memory < 0)
        return has_no_frames(vm->main_thread);
    lua_State copy = {.blockpipe.next = vm->main_thread};
    for (int count = 0; count < MAX_THREADS && READ(&look, &copy, copy.blockpipe.next); count++) {
        tell_thread(&look, &copy, tell);
        if (copy.blockpipe.next == vm->main_thread)
            break;
    }
    close(look.memory);
    return !look.has_failed;
}

/* One that polls is giving the answer itself. */
bool bplua_tell_blocked_places(bplua_vm *vm, void (*tell)(bplua_place place))
{
    if (pthread_mutex_trylock(&vm->lock) != 0)
        return true;
    bool is_told = !is_still_silent(vm) || vm->probes.counts == BP_COUNTS_NONE ||
                   !G(vm->main_thread)->blockpipe.counts_blocks || tell_threads(vm, tell);
    pthread_mutex_unlock(&vm->lock);
    return is_told;
}
