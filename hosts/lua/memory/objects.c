#include "memory/objects.h"

#include <string.h>

const bplua_object *bplua_next_object(const bplua_global *global, bplua_object_cursor *cursor)
{
    const bplua_object *lists[] = {global->objects, global->with_finalizers, global->to_finalize,
                                   global->fixed};
    const void *main_thread = global->main_thread;
    do {
        cursor->object = cursor->object ? cursor->object->next_object : NULL;
        while (!cursor->object && cursor->list < (int)(sizeof lists / sizeof(const void *)))
            cursor->object = lists[cursor->list++];
    } while (cursor->object == main_thread);
    return cursor->object;
}

/* ---- Sizes ---- */

typedef struct {
    size_t bytes;
    void (*visit)(void *user, const void *block);
    void *user;
} measurement;

static void add_block(measurement *sum, const void *block, size_t count, size_t item_size)
{
    sum->bytes += count * item_size;
    if (block && count > 0 && sum->visit)
        sum->visit(sum->user, block);
}

static size_t array_size(const bplua_table *table)
{
    unsigned limit = table->array_limit;
    if (!(table->flags & BPLUA_ARRAY_IS_LONGER) || (limit & (limit - 1)) == 0)
        return limit;
    return (size_t)2 << (31 - __builtin_clz(limit));
}

static size_t node_count(const bplua_table *table)
{
    return table->last_free ? (size_t)1 << table->node_count_log2 : 0;
}

static void measure_prototype(measurement *sum, const bplua_prototype *code)
{
    add_block(sum, code, 1, sizeof(bplua_whole_prototype));
    add_block(sum, code->code, (size_t)code->code_size, sizeof(uint32_t));
    add_block(sum, code->constants, (size_t)code->constant_count, sizeof(bplua_value));
    add_block(sum, code->children, (size_t)code->child_count, sizeof(void *));
    add_block(sum, code->upvalues, (size_t)code->upvalue_count, sizeof(bplua_upvalue));
    add_block(sum, code->line_steps, (size_t)code->line_step_count, 1);
    add_block(sum, code->absolute_lines, (size_t)code->absolute_line_count,
              sizeof(bplua_absolute_line));
    add_block(sum, code->locals, (size_t)code->local_count, sizeof(bplua_local));
}

/* The frames that were allocated follow the first, which lies in the thread. */
static void measure_thread(measurement *sum, const bplua_whole_thread *thread)
{
    add_block(sum, (const char *)thread - LUA_EXTRASPACE, 1, LUA_EXTRASPACE + sizeof *thread);
    if (!thread->stack)
        return;
    add_block(sum, thread->stack, (size_t)(thread->stack_last - thread->stack) + BPLUA_EXTRA_STACK,
              sizeof(bplua_value));
    const bplua_frame *frame = thread->frame;
    while (frame->caller)
        frame = frame->caller;
    while ((frame = frame->spare))
        add_block(sum, frame, 1, sizeof(bplua_whole_frame));
}

static size_t size_of_single_block(const bplua_object *object)
{
    const bplua_string *string = (const void *)object;
    const bplua_userdata *userdata = (const void *)object;
    switch (bplua_tag_of(object)) {
    case BPLUA_TAG_SHORT_STRING:
        return offsetof(bplua_string, text) + string->reserved[1] + 1;
    case BPLUA_TAG_LONG_STRING:
        return offsetof(bplua_string, text) + string->long_size + 1;
    case BPLUA_TAG_LUA_CLOSURE:
        return offsetof(bplua_whole_closure, cells) +
               ((const bplua_closure *)object)->upvalue_count * sizeof(void *);
    case BPLUA_TAG_C_CLOSURE:
        return offsetof(bplua_c_closure, upvalues) +
               ((const bplua_c_closure *)object)->upvalue_count * sizeof(bplua_value);
    case BPLUA_TAG_USERDATA:
        return userdata->size + (userdata->value_count == 0
                                     ? offsetof(bplua_userdata, bytes)
                                     : offsetof(bplua_userdata_with_values, values) +
                                           userdata->value_count * sizeof(bplua_value));
    default:
        return sizeof(bplua_cell);
    }
}

size_t bplua_measure(const bplua_object *object, void (*visit)(void *user, const void *block),
                     void *user)
{
    measurement sum = {0, visit, user};
    const bplua_table *table = (const void *)object;
    switch (bplua_tag_of(object)) {
    case BPLUA_TAG_TABLE:
        add_block(&sum, table, 1, sizeof *table);
        add_block(&sum, table->array, array_size(table), sizeof(bplua_value));
        add_block(&sum, table->nodes, node_count(table), sizeof(bplua_node));
        break;
    case BPLUA_TAG_PROTOTYPE:
        measure_prototype(&sum, (const void *)object);
        break;
    case BPLUA_TAG_THREAD:
        measure_thread(&sum, (const void *)object);
        break;
    default:
        add_block(&sum, object, 1, size_of_single_block(object));
    }
    return sum.bytes;
}

/* ---- References ---- */

/* The key of an empty node may have been freed. */
static bool is_empty(const bplua_node *node)
{
    return (node->value.tag & 0x0F) == LUA_TNIL;
}

static bplua_value key_of(const bplua_node *node)
{
    return (bplua_value){node->key.as, node->key.tag};
}

const char *bplua_text_field(const bplua_table *table, const char *key)
{
    for (size_t index = 0; table && index < node_count(table); index++) {
        const bplua_node *node = &table->nodes[index];
        const char *text = bplua_value_text(&node->value);
        if (text && node->key.tag == BPLUA_TAG_SHORT_STRING &&
            strcmp(((const bplua_string *)node->key.as.object)->text, key) == 0)
            return text;
    }
    return NULL;
}

static void refer(const bplua_visitor *visitor, const void *target, const char *name)
{
    if (target)
        visitor->refer(visitor->user, target, name);
}

/* A weak table holds strings all the same. */
static const bplua_object *held(const bplua_value *value, bool is_weak)
{
    return is_weak && !bplua_value_text(value) ? NULL : bplua_object_of(value);
}

static void visit_table(const bplua_table *table, const bplua_visitor *visitor)
{
    const char *mode = bplua_text_field(table->metatable, "__mode");
    bool has_weak_keys = mode && strchr(mode, 'k');
    bool has_weak_values = mode && strchr(mode, 'v');
    refer(visitor, table->metatable, "(metatable)");
    for (size_t index = 0, size = array_size(table); index < size; index++)
        refer(visitor, held(&table->array[index], has_weak_values), NULL);
    for (size_t index = 0; index < node_count(table); index++) {
        if (is_empty(&table->nodes[index]))
            continue;
        bplua_value key = key_of(&table->nodes[index]);
        const bplua_object *value = held(&table->nodes[index].value, has_weak_values);
        refer(visitor, held(&key, has_weak_keys), "(key)");
        if (held(&key, has_weak_keys) == bplua_object_of(&key))
            refer(visitor, value, bplua_value_text(&key));
        else if (value)
            visitor->depend(visitor->user, key.as.object, value);
    }
}

/* A closure refers past its cells, so that a path has one step for a variable. */
static void visit_closure(const bplua_whole_closure *closure, const bplua_visitor *visitor)
{
    const bplua_prototype *code = closure->head.prototype;
    refer(visitor, code, "(code)");
    for (int index = 0; index < closure->head.upvalue_count; index++) {
        const bplua_cell *cell = closure->cells[index];
        bool has_name = code && index < code->upvalue_count && code->upvalues[index].name;
        refer(visitor, cell, "(upvalue)");
        refer(visitor, cell ? bplua_object_of(cell->value) : NULL,
              has_name ? code->upvalues[index].name->text : "(upvalue)");
    }
}

static void visit_prototype(const bplua_prototype *code, const bplua_visitor *visitor)
{
    refer(visitor, code->source, "(source)");
    for (int index = 0; index < code->constant_count; index++)
        refer(visitor, bplua_object_of(&code->constants[index]), "(constant)");
    for (int index = 0; index < code->child_count; index++)
        refer(visitor, code->children[index], "(code)");
    for (int index = 0; index < code->upvalue_count; index++)
        refer(visitor, code->upvalues[index].name, "(name)");
    for (int index = 0; index < code->local_count; index++)
        refer(visitor, code->locals[index].name, "(name)");
}

/* The variables that are in scope take a frame's first slots. Gives the slot after them. */
static const bplua_value *visit_locals(const bplua_frame *frame, const bplua_value *end,
                                       const bplua_visitor *visitor)
{
    const bplua_prototype *code = bplua_frame_prototype(frame);
    const bplua_value *slot = frame->function + 1;
    ptrdiff_t offset = code ? frame->next_instruction - code->code - 1 : 0;
    for (int index = 0; code && index < code->local_count && slot < end; index++) {
        const bplua_local *local = &code->locals[index];
        if (local->first_offset <= (offset < 0 ? 0 : offset) && offset < local->end_offset)
            refer(visitor, bplua_object_of(slot++), bplua_string_text(local->name));
    }
    return slot;
}

/* A Lua function does not keep its thread's top up to date. The slots above are never dangling,
 * since each collection clears them. */
static void visit_thread(const bplua_whole_thread *thread, const bplua_visitor *visitor)
{
    const bplua_value *end = thread->top;
    if (!thread->stack)
        return;
    if (thread->frame->caller && bplua_frame_prototype(thread->frame) &&
        (const bplua_value *)thread->frame->top > end)
        end = thread->frame->top;
    for (const bplua_frame *frame = thread->frame; frame; frame = frame->caller) {
        const bplua_value *slot = frame->function + 1;
        if (frame->caller) {
            refer(visitor, bplua_object_of(frame->function), "(running)");
            slot = visit_locals(frame, end, visitor);
        }
        for (; slot < end; slot++)
            refer(visitor, bplua_object_of(slot), "(temporary)");
        end = frame->function;
    }
    for (const bplua_cell *cell = thread->open_cells; cell; cell = cell->as.next_open)
        refer(visitor, cell, "(upvalue)");
}

static void visit_values(const bplua_value *values, size_t count, const char *name,
                         const bplua_visitor *visitor)
{
    for (size_t index = 0; index < count; index++)
        refer(visitor, bplua_object_of(&values[index]), name);
}

void bplua_visit_references(const bplua_object *object, const bplua_visitor *visitor)
{
    const bplua_c_closure *closure = (const void *)object;
    const bplua_userdata_with_values *userdata = (const void *)object;
    switch (bplua_tag_of(object)) {
    case BPLUA_TAG_TABLE:
        visit_table((const void *)object, visitor);
        break;
    case BPLUA_TAG_LUA_CLOSURE:
        visit_closure((const void *)object, visitor);
        break;
    case BPLUA_TAG_C_CLOSURE:
        visit_values(closure->upvalues, closure->upvalue_count, "(upvalue)", visitor);
        break;
    case BPLUA_TAG_USERDATA:
        refer(visitor, userdata->metatable, "(metatable)");
        visit_values(userdata->values, userdata->value_count, "(user value)", visitor);
        break;
    case BPLUA_TAG_PROTOTYPE:
        visit_prototype((const void *)object, visitor);
        break;
    case BPLUA_TAG_THREAD:
        visit_thread((const void *)object, visitor);
        break;
    default:
        break;
    }
}

void bplua_visit_roots(const bplua_global *global, const bplua_visitor *visitor)
{
    const bplua_table *registry = global->registry.as.object;
    if (array_size(registry) >= LUA_RIDX_GLOBALS)
        refer(visitor, bplua_object_of(&registry->array[LUA_RIDX_GLOBALS - 1]), "_G");
    refer(visitor, global->main_thread, "main thread");
    refer(visitor, registry, "registry");
    for (int type = 0; type < BPLUA_BASIC_TYPES; type++)
        refer(visitor, global->metatables[type], "metatable of a basic type");
    for (const bplua_object *object = global->to_finalize; object; object = object->next_object)
        refer(visitor, object, "awaiting its finalizer");
    for (const bplua_object *object = global->fixed; object; object = object->next_object)
        refer(visitor, object, "reserved word");
}

void bplua_visit_leftovers(const bplua_global *global, const bplua_visitor *visitor)
{
    const bplua_whole_thread *thread = global->main_thread;
    if (thread->top < thread->stack_last)
        visit_values(thread->top, (size_t)(thread->stack_last - thread->top), "(main chunk)",
                     visitor);
}
