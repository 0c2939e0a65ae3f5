#include "common/paths.h"

#include <stdlib.h>
#include <string.h>

#include "common/bytecode.h"

typedef struct {
    const bplua_prototype *prototype;
    bplua_paths *paths;
    bplua_path *unused;
    bplua_path *registers[BPLUA_REGISTER_COUNT];
    int local_ends[BPLUA_REGISTER_COUNT]; /* locals take the lowest registers, as a stack */
    int active_locals;
    int next_local;
} tracker;

static bplua_path *keep(tracker *state, bplua_path path)
{
    *state->unused = path;
    return state->unused++;
}

static const char *constant_text(const tracker *state, int index)
{
    const bplua_prototype *prototype = state->prototype;
    return index < prototype->constant_count ? bplua_value_text(&prototype->constants[index])
                                             : NULL;
}

static const char *upvalue_name(const tracker *state, int index)
{
    const bplua_prototype *prototype = state->prototype;
    return index < prototype->upvalue_count ? bplua_string_text(prototype->upvalues[index].name)
                                            : NULL;
}

static bplua_path variable(const char *name)
{
    return (bplua_path){name ? BPLUA_PATH_VARIABLE : BPLUA_PATH_UNSTORED, 0, name, NULL};
}

static bplua_path field(const bplua_path *table, const char *key)
{
    if (table && table->kind == BPLUA_PATH_VARIABLE && strcmp(table->text, "_ENV") == 0)
        return variable(key);
    return (bplua_path){key ? BPLUA_PATH_FIELD : BPLUA_PATH_LOOKUP, 0, key, table};
}

static bplua_path upvalue_field(tracker *state, int upvalue, int key)
{
    return field(keep(state, variable(upvalue_name(state, upvalue))), constant_text(state, key));
}

static bplua_path element(const bplua_path *table, int index)
{
    return (bplua_path){BPLUA_PATH_INDEX, index, NULL, table};
}

/* Long keys, and all keys after a function's 255th constant, go through a register. */
static bplua_path lookup(const bplua_path *table, const bplua_path *key)
{
    if (key && key->kind == BPLUA_PATH_STRING)
        return field(table, key->text);
    bool is_variable = key && key->kind == BPLUA_PATH_VARIABLE;
    return (bplua_path){BPLUA_PATH_LOOKUP, 0, is_variable ? key->text : NULL, table};
}

static void store(tracker *state, int source, bplua_path place)
{
    bplua_path *value = source < BPLUA_REGISTER_COUNT ? state->registers[source] : NULL;
    if (value && value->kind == BPLUA_PATH_UNSTORED && source >= state->active_locals)
        *value = place;
}

/* A local keeps its name whatever is put in it, and gives the name to what has none. */
static void load(tracker *state, int target, bplua_path *value)
{
    if (target >= state->active_locals)
        state->registers[target] = value;
    else if (value && value->kind == BPLUA_PATH_UNSTORED)
        *value = *state->registers[target];
}

static void start_local(tracker *state, const bplua_local *local)
{
    const char *name = bplua_string_text(local->name);
    /* The hidden variables of a for loop have names in parentheses. */
    bplua_path place = variable(name && name[0] != '(' ? name : NULL);
    store(state, state->active_locals, place);
    state->registers[state->active_locals] = keep(state, place);
    state->local_ends[state->active_locals++] = local->end_offset;
}

static void end_locals(tracker *state, int offset)
{
    while (state->active_locals > 0 && state->local_ends[state->active_locals - 1] <= offset)
        state->registers[--state->active_locals] = NULL;
}

static void update_locals(tracker *state, int offset)
{
    const bplua_prototype *prototype = state->prototype;
    for (; state->next_local < prototype->local_count; state->next_local++) {
        const bplua_local *local = &prototype->locals[state->next_local];
        if (local->first_offset > offset)
            break;
        /* One that ends where it starts is the last statement of a block that ends here too. */
        if (local->end_offset > offset)
            end_locals(state, offset);
        if (state->active_locals < BPLUA_REGISTER_COUNT)
            start_local(state, local);
    }
    end_locals(state, offset);
}

static void track_store(tracker *state, uint32_t instruction)
{
    int a = bplua_operand_a(instruction);
    int b = bplua_operand_b(instruction);
    int value = bplua_operand_c(instruction);
    if (bplua_operand_k(instruction))
        return;
    switch (bplua_opcode_of(instruction)) {
    case BPLUA_SETTABUP:
        store(state, value, upvalue_field(state, a, b));
        break;
    case BPLUA_SETTABLE:
        store(state, value, lookup(state->registers[a], state->registers[b]));
        break;
    case BPLUA_SETI:
        store(state, value, element(state->registers[a], b));
        break;
    default:
        store(state, value, field(state->registers[a], constant_text(state, b)));
    }
}

static void track_list(tracker *state, uint32_t instruction)
{
    int table = bplua_operand_a(instruction);
    for (int item = 1; item <= bplua_operand_b(instruction); item++) {
        int index = bplua_operand_c(instruction) + item;
        store(state, table + item,
              bplua_operand_k(instruction) ? lookup(state->registers[table], NULL)
                                           : element(state->registers[table], index));
    }
}

static void track_call(tracker *state, uint32_t instruction)
{
    int callee = bplua_operand_a(instruction);
    int slots = bplua_operand_b(instruction);
    int end = slots > 0 ? callee + slots : state->prototype->register_count;
    for (int argument = callee + 1; argument < end && argument < BPLUA_REGISTER_COUNT; argument++) {
        store(state, argument,
              (bplua_path){BPLUA_PATH_ARGUMENT, 0, NULL, state->registers[callee]});
        load(state, argument, NULL);
    }
    load(state, callee, NULL);
}

/* What the instruction leaves in its register A, or NULL if that is of no interest. */
static bplua_path *track_result(tracker *state, uint32_t instruction)
{
    int b = bplua_operand_b(instruction);
    int c = bplua_operand_c(instruction);
    int bx = bplua_operand_bx(instruction);
    switch (bplua_opcode_of(instruction)) {
    case BPLUA_MOVE:
        return state->registers[b];
    case BPLUA_LOADK:
        return keep(state, (bplua_path){BPLUA_PATH_STRING, 0, constant_text(state, bx), NULL});
    case BPLUA_GETUPVAL:
        return keep(state, variable(upvalue_name(state, b)));
    case BPLUA_GETTABUP:
        return keep(state, upvalue_field(state, b, c));
    case BPLUA_GETTABLE:
        return keep(state, lookup(state->registers[b], state->registers[c]));
    case BPLUA_GETI:
        return keep(state, element(state->registers[b], c));
    case BPLUA_GETFIELD:
        return keep(state, field(state->registers[b], constant_text(state, c)));
    case BPLUA_SELF: {
        const char *key = bplua_operand_k(instruction) ? constant_text(state, c) : NULL;
        return key ? keep(state, (bplua_path){BPLUA_PATH_METHOD, 0, key, state->registers[b]})
                   : NULL;
    }
    case BPLUA_NEWTABLE:
        return keep(state, variable(NULL));
    case BPLUA_CLOSURE: {
        bplua_path *closure = keep(state, variable(NULL));
        if (bx < state->prototype->child_count)
            state->paths->children[bx] = closure;
        return closure;
    }
    default:
        return NULL;
    }
}

static bool leaves_register_a_alone(unsigned opcode)
{
    return (opcode >= BPLUA_MMBIN && opcode <= BPLUA_MMBINK) ||
           (opcode >= BPLUA_CLOSE && opcode <= BPLUA_TEST) || opcode == BPLUA_EXTRAARG;
}

static void track(tracker *state, uint32_t instruction)
{
    unsigned opcode = bplua_opcode_of(instruction);
    int a = bplua_operand_a(instruction);
    if (opcode >= BPLUA_SETTABUP && opcode <= BPLUA_SETFIELD)
        track_store(state, instruction);
    else if (opcode == BPLUA_SETUPVAL)
        store(state, a, variable(upvalue_name(state, bplua_operand_b(instruction))));
    else if (opcode == BPLUA_SETLIST)
        track_list(state, instruction);
    else if (opcode == BPLUA_CALL || opcode == BPLUA_TAILCALL)
        track_call(state, instruction);
    else if (!leaves_register_a_alone(opcode))
        load(state, a, track_result(state, instruction));
}

bool bplua_paths_init(bplua_paths *paths, const bplua_prototype *prototype)
{
    /* An instruction keeps at most two paths, and a local one. */
    size_t most = 2 * (size_t)prototype->code_size + (size_t)prototype->local_count + 1;
    bool fits = most <= SIZE_MAX / sizeof(bplua_path);
    paths->storage = fits ? malloc(most * sizeof(bplua_path)) : NULL;
    paths->children = calloc((size_t)prototype->child_count + 1, sizeof(const bplua_path *));
    if (!paths->storage || !paths->children)
        return false;
    tracker state = {.prototype = prototype, .paths = paths, .unused = paths->storage};
    for (int offset = 0; offset < prototype->code_size; offset++) {
        update_locals(&state, offset);
        track(&state, prototype->code[offset]);
    }
    return true;
}

void bplua_paths_fini(bplua_paths *paths)
{
    free(paths->storage);
    free((void *)paths->children);
}
