#include "server/pgo/derivation.h"

#include "server/pgo/operands.h"
#include "server/pgo/signature_text.h"

enum {
    IL_JMP = 0x27,
    IL_CALL = 0x28,
    IL_CALLVIRT = 0x6F,
    IL_NEWOBJ = 0x73,
    IL_LDSFLD = 0x7E,
    IL_LDSFLDA = 0x7F,
    IL_BOX = 0x8C,
    IL_LDFTN = 0xFE06,
    IL_LDVIRTFTN = 0xFE07,
    IL_CONSTRAINED = 0xFE16
};
enum { METHOD_FLAGS = 2, METHOD_IS_VIRTUAL = 0x40 };

typedef struct {
    pgo_method *method;
    size_t instance;
} pending_instance;

typedef struct {
    pgo_methods *all;
    pgo_definitions definitions;
    bp_map methods; /* by method_key() */
    bp_intern seen_instances;
    bp_intern seen_objects;
    bp_intern seen_calls;
    BP_ARRAY(pending_instance) pending;
    /* A generic virtual call may reach any object whose type has such a method that ran. */
    BP_ARRAY(pgo_callee) generic_virtual_calls;
    pgo_instances their_receivers;
} deriver;

static uint64_t method_key(const pgo_file *file, uint32_t token)
{
    return file->hash + token;
}

static pgo_method *method_that_ran(const deriver *self, const pgo_definition *owner, uint32_t token)
{
    return owner ? bp_map_find_pointer(&self->methods, method_key(owner->file, token)) : NULL;
}

static bool is_virtual(const pgo_definition *owner, uint32_t token)
{
    return clr_assembly_cell(&owner->file->assembly, token, METHOD_FLAGS) & METHOD_IS_VIRTUAL;
}

static pgo_arity arity_of(const pgo_method *method)
{
    bp_cursor signature =
        clr_assembly_blob(&method->file->assembly, method->function->token, CLR_METHOD_SIGNATURE);
    return pgo_signature_read_arity(&signature);
}

static bool is_new(bp_intern *seen, const void *prefix, size_t prefix_size, const pgo_type *types,
                   size_t count)
{
    bp_buffer key = {0};
    bp_buffer_put(&key, prefix, prefix_size);
    bp_buffer_put(&key, types, count * sizeof *types);
    bool added = false;
    bp_intern_add(seen, key.bytes, key.size, &added);
    bp_buffer_fini(&key);
    return added;
}

static bool is_new_instance(deriver *self, const pgo_method *method, const pgo_instance *instance)
{
    size_t index = (size_t)(method - self->all->items);
    return is_new(&self->seen_instances, &index, sizeof index, instance->types.items,
                  instance->types.count);
}

/* `owner` is followed by its arguments. `call` has the method's own, or is NULL. */
static void add_instance(deriver *self, pgo_method *method, const pgo_type *owner,
                         const pgo_instance *call)
{
    if (!method || method->has_recorded_instances ||
        self->seen_instances.count >= PGO_MAX_DERIVED_INSTANCES)
        return;
    pgo_instance instance = {.argument_count = call ? call->argument_count : 0};
    pgo_instance_append(&instance, owner, 1);
    instance.types.items[0] = pgo_type_of_owner(self->definitions.names, &method->file->assembly,
                                                method->function->token);
    if (call)
        pgo_instance_append(&instance, pgo_types_skip(call->types.items, 1), call->argument_count);
    if (instance.types.items[0].name != PGO_NO_NAME &&
        instance.types.items[0].argument_count == owner->argument_count &&
        instance.argument_count == arity_of(method).generic_count &&
        instance.types.count <= PGO_MAX_INSTANCE_TYPES &&
        is_new_instance(self, method, &instance)) {
        *bp_array_push(&self->pending) = (pending_instance){method, method->instances.count};
        *bp_array_push(&method->instances) = instance;
    } else {
        bp_array_fini(&instance.types);
    }
}

/* An explicit implementation has the interface's name before the method's. */
static bool may_implement(const pgo_method *method, const pgo_callee *call)
{
    const char *name = pgo_method_name(method);
    const char *dot = strrchr(name, '.');
    return strcmp(dot && dot > name ? dot + 1 : name, call->name) == 0 &&
           arity_of(method).parameter_count == call->parameter_count;
}

static void add_namesakes(deriver *self, const pgo_type *type, const pgo_callee *call)
{
    const pgo_definition *owner = pgo_definitions_find(&self->definitions, type->name);
    for (uint32_t token = owner ? owner->first_method : 0; owner && token < owner->methods_end;
         token++) {
        pgo_method *method = method_that_ran(self, owner, token);
        if (method && may_implement(method, call))
            add_instance(self, method, type, call->instance.types.count ? &call->instance : NULL);
    }
}

static void use_statics(deriver *self, const pgo_type *type)
{
    if (type->argument_count > 0 &&
        is_new(&self->seen_objects, "s", 1, type, (size_t)(pgo_types_skip(type, 1) - type)))
        add_namesakes(self, type, &(pgo_callee){.name = ".cctor"});
}

/* Any virtual method of an object may be called. A constructor does the same for the base class. */
static void make_object(deriver *self, const pgo_type *type)
{
    const pgo_definition *owner = pgo_definitions_find(&self->definitions, type->name);
    if (!owner ||
        !is_new(&self->seen_objects, "o", 1, type, (size_t)(pgo_types_skip(type, 1) - type)))
        return;
    bool is_receiver = false;
    for (uint32_t token = owner->first_method; token < owner->methods_end; token++) {
        pgo_method *method = is_virtual(owner, token) ? method_that_ran(self, owner, token) : NULL;
        is_receiver |= method && arity_of(method).generic_count > 0;
        add_instance(self, method, type, NULL);
    }
    if (is_receiver)
        pgo_instance_append(bp_array_push(&self->their_receivers), type, 1);
}

/* Takes the callee's instance, if it is new. */
static void note_generic_virtual_call(deriver *self, pgo_callee *callee)
{
    const pgo_instance *instance = &callee->instance;
    const pgo_type *arguments = pgo_types_skip(instance->types.items, 1);
    bp_buffer name = {0};
    bp_buffer_printf(&name, "%s(%u)", callee->name, callee->parameter_count);
    if (is_new(&self->seen_calls, name.bytes, name.size, arguments,
               instance->types.count - (size_t)(arguments - instance->types.items))) {
        *bp_array_push(&self->generic_virtual_calls) = *callee;
        callee->instance = (pgo_instance){0};
    }
    bp_buffer_fini(&name);
}

/* `receiver` is the type of a constrained call, or has no types. */
static void follow_call(deriver *self, uint16_t opcode, pgo_callee *callee,
                        const pgo_instance *receiver)
{
    const pgo_type *owner = callee->instance.types.items;
    use_statics(self, owner);
    add_instance(self, method_that_ran(self, callee->owner, callee->token), owner,
                 &callee->instance);
    if (strcmp(callee->name, ".ctor") == 0 && owner->element == CLR_ELEMENT_CLASS)
        make_object(self, owner);
    if (receiver->types.count > 0)
        add_namesakes(self, receiver->types.items, callee);
    bool is_dispatched = (opcode == IL_CALLVIRT || opcode == IL_LDVIRTFTN) &&
                         (callee->token == 0 || is_virtual(callee->owner, callee->token));
    if (is_dispatched && callee->instance.argument_count > 0 &&
        (receiver->types.count == 0 || receiver->types.items[0].element == CLR_ELEMENT_CLASS))
        note_generic_virtual_call(self, callee);
}

static void follow_instruction(deriver *self, const pgo_context *context,
                               pgo_instruction instruction, pgo_instance *receiver)
{
    uint32_t token = bp_cursor_u32(&instruction.operand);
    uint16_t opcode = instruction.opcode;
    pgo_instance type = {0};
    pgo_callee callee = {0};
    if (opcode == IL_CALL || opcode == IL_CALLVIRT || opcode == IL_NEWOBJ || opcode == IL_JMP ||
        opcode == IL_LDFTN || opcode == IL_LDVIRTFTN) {
        if (pgo_operand_method(context, token, &callee))
            follow_call(self, opcode, &callee, receiver);
    } else if (opcode == IL_LDSFLD || opcode == IL_LDSFLDA) {
        if (pgo_operand_type(context, pgo_operand_parent(&context->file->assembly, token), &type))
            use_statics(self, type.types.items);
    } else if (opcode == IL_BOX && pgo_operand_type(context, token, &type)) {
        make_object(self, type.types.items);
    }
    receiver->types.count = 0;
    if (opcode == IL_CONSTRAINED && !pgo_operand_type(context, token, receiver))
        receiver->types.count = 0;
    bp_array_fini(&type.types);
    bp_array_fini(&callee.instance.types);
}

/* Where only calls or edges were counted, all of a method may have run. */
static void follow_instance(deriver *self, pending_instance next)
{
    const pgo_method *method = next.method;
    pgo_instance instance = method->instances.items[next.instance]; /* the list may move */
    pgo_context context = {&self->definitions, method->file, &instance};
    const pgo_counts *counts = &method->counts;
    size_t blocks = counts->count > 0 && !counts->items[0].is_edge ? counts->count : 0;
    bool ran = true;
    pgo_instance receiver = {0};
    pgo_instruction instruction = {0};
    for (size_t block = 0; pgo_instruction_next(&method->body, &instruction);) {
        for (; block < blocks && counts->items[block].offset <= instruction.offset; block++)
            ran = counts->items[block].count > 0;
        if (ran && instruction.has_token)
            follow_instruction(self, &context, instruction, &receiver);
    }
    bp_array_fini(&receiver.types);
}

static void start_from_known(deriver *self)
{
    for (size_t i = 0; i < self->all->count; i++) {
        pgo_method *method = &self->all->items[i];
        bp_map_put_pointer(&self->methods, method_key(method->file, method->function->token),
                           method);
        for (size_t j = 0; j < method->instances.count; j++) {
            is_new_instance(self, method, &method->instances.items[j]);
            *bp_array_push(&self->pending) = (pending_instance){method, j};
        }
    }
}

static void deriver_fini(deriver *self)
{
    for (size_t i = 0; i < self->generic_virtual_calls.count; i++)
        bp_array_fini(&self->generic_virtual_calls.items[i].instance.types);
    bp_array_fini(&self->generic_virtual_calls);
    pgo_instances_fini(&self->their_receivers);
    bp_array_fini(&self->pending);
    bp_intern_fini(&self->seen_instances);
    bp_intern_fini(&self->seen_objects);
    bp_intern_fini(&self->seen_calls);
    bp_map_fini(&self->methods);
    pgo_definitions_fini(&self->definitions);
}

bool pgo_derive_instances(const pgo_modules *modules, bp_intern *names, pgo_methods *methods)
{
    deriver self = {.all = methods};
    pgo_definitions_init(&self.definitions, modules, names);
    start_from_known(&self);
    size_t paired_calls = 0;
    size_t paired_receivers = 0;
    for (size_t next = 0; next < self.pending.count;) {
        for (; next < self.pending.count; next++)
            follow_instance(&self, self.pending.items[next]);
        for (size_t i = 0; i < self.generic_virtual_calls.count; i++) {
            for (size_t j = i < paired_calls ? paired_receivers : 0; j < self.their_receivers.count;
                 j++)
                add_namesakes(&self, self.their_receivers.items[j].types.items,
                              &self.generic_virtual_calls.items[i]);
        }
        paired_calls = self.generic_virtual_calls.count;
        paired_receivers = self.their_receivers.count;
    }
    bool is_whole = self.seen_instances.count < PGO_MAX_DERIVED_INSTANCES;
    deriver_fini(&self);
    return is_whole;
}
