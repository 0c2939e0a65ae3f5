#include "server/pgo/operands.h"

#include "server/pgo/signature_text.h"

typedef struct {
    const pgo_context *context;
    bp_cursor from;
    pgo_instance *to;
} type_reader;

static bool add_named(const pgo_context *context, pgo_instance *to, uint32_t element,
                      uint32_t token)
{
    uint32_t name =
        pgo_type_names_add_token(context->definitions->names, &context->file->assembly, token);
    const pgo_definition *definition = pgo_definitions_find(context->definitions, name);
    *bp_array_push(&to->types) = (pgo_type){element, definition ? definition->name : name, 0};
    return name != PGO_NO_NAME;
}

static bool read_type(type_reader *self, unsigned depth);

static bool read_types(type_reader *self, uint32_t count, unsigned depth)
{
    bool is_whole = true;
    for (uint32_t i = 0; i < count && is_whole; i++)
        is_whole = read_type(self, depth);
    return is_whole;
}

static bool read_named(type_reader *self, uint8_t element, unsigned depth)
{
    bool has_arguments = element == CLR_ELEMENT_INSTANCE;
    element = has_arguments ? bp_cursor_u8(&self->from) : element;
    size_t start = self->to->types.count;
    uint32_t token = clr_coded_to_token(CLR_CODED_TYPE, clr_compressed_read(&self->from));
    if (!add_named(self->context, self->to, element, token))
        return false;
    uint32_t count = has_arguments ? clr_compressed_read(&self->from) : 0;
    self->to->types.items[start].argument_count = count;
    return read_types(self, count, depth + 1);
}

static bool read_parameter(type_reader *self, bool is_of_method)
{
    const pgo_type *argument = pgo_instance_argument(self->context->instance, is_of_method,
                                                     clr_compressed_read(&self->from));
    if (argument)
        pgo_instance_append(self->to, argument, 1);
    return argument != NULL;
}

/* At depth 0 a class keeps its name. Below it, all reference types are one. */
static bool read_type(type_reader *self, unsigned depth)
{
    bp_intern *names = self->context->definitions->names;
    size_t start = self->to->types.count;
    if (depth == PGO_MAX_SIGNATURE_DEPTH || start > PGO_MAX_INSTANCE_TYPES)
        return false;
    uint8_t element = bp_cursor_u8(&self->from);
    bool is_whole = true;
    if (element == CLR_ELEMENT_TYPE_PARAMETER || element == CLR_ELEMENT_METHOD_PARAMETER)
        return read_parameter(self, element == CLR_ELEMENT_METHOD_PARAMETER);
    if (element == CLR_ELEMENT_STRUCT || element == CLR_ELEMENT_CLASS ||
        element == CLR_ELEMENT_INSTANCE) {
        is_whole = read_named(self, element, depth);
        if (depth == 0 || self->to->types.items[start].element == CLR_ELEMENT_STRUCT)
            return is_whole;
    } else if (element == CLR_ELEMENT_VECTOR || element == CLR_ELEMENT_ARRAY) {
        is_whole = read_type(self, depth + 1);
        if (element == CLR_ELEMENT_ARRAY)
            pgo_signature_read_shape(&self->from);
        is_whole &= element == CLR_ELEMENT_VECTOR || !self->from.failed;
    } else if (element != CLR_ELEMENT_STRING && element != CLR_ELEMENT_OBJECT) {
        return pgo_type_of_primitive(names, element, bp_array_push(&self->to->types));
    }
    self->to->types.count = start;
    *bp_array_push(&self->to->types) = pgo_type_canon(names);
    return is_whole;
}

static bool fits(const pgo_type *types, uint32_t count, unsigned depth)
{
    for (uint32_t i = 0; i < count; i++, types = pgo_types_skip(types, 1)) {
        if (depth == 0 || !fits(types + 1, types->argument_count, depth - 1))
            return false;
    }
    return true;
}

bool pgo_operand_type(const pgo_context *context, uint32_t token, pgo_instance *type)
{
    if (CLR_TOKEN_TABLE(token) != CLR_TABLE_TYPE_SPEC)
        return add_named(context, type, CLR_ELEMENT_CLASS, token);
    type_reader reader = {context, clr_assembly_blob(&context->file->assembly, token, 0), type};
    return read_type(&reader, 0) && type->types.count <= PGO_MAX_INSTANCE_TYPES &&
           fits(type->types.items, 1, PGO_MAX_DERIVED_DEPTH + 1);
}

uint32_t pgo_operand_parent(const clr_assembly *assembly, uint32_t token)
{
    if (CLR_TOKEN_TABLE(token) != CLR_TABLE_MEMBER_REF)
        return 0;
    return clr_coded_to_token(CLR_CODED_PARENT,
                              clr_assembly_cell(assembly, token, CLR_MEMBER_PARENT));
}

static bool read_method_arguments(const pgo_context *context, uint32_t token,
                                  pgo_instance *instance)
{
    size_t start = instance->types.count;
    type_reader reader = {
        context, clr_assembly_blob(&context->file->assembly, token, CLR_SPEC_ARGUMENTS), instance};
    bp_cursor_u8(&reader.from);
    instance->argument_count = clr_compressed_read(&reader.from);
    return read_types(&reader, instance->argument_count, 1) &&
           instance->types.count <= PGO_MAX_INSTANCE_TYPES &&
           fits(instance->types.items + start, instance->argument_count, PGO_MAX_DERIVED_DEPTH);
}

bool pgo_operand_method(const pgo_context *context, uint32_t token, pgo_callee *callee)
{
    const clr_assembly *assembly = &context->file->assembly;
    bool has_arguments = CLR_TOKEN_TABLE(token) == CLR_TABLE_METHOD_SPEC;
    uint32_t method = has_arguments
                          ? clr_coded_to_token(CLR_CODED_METHOD,
                                               clr_assembly_cell(assembly, token, CLR_SPEC_METHOD))
                          : token;
    bool is_own = CLR_TOKEN_TABLE(method) == CLR_TABLE_METHOD_DEF;
    bp_cursor signature =
        clr_assembly_blob(assembly, method, is_own ? CLR_METHOD_SIGNATURE : CLR_MEMBER_SIGNATURE);
    *callee = (pgo_callee){
        .name = clr_assembly_string(assembly, method, is_own ? CLR_METHOD_NAME : CLR_MEMBER_NAME),
        .parameter_count = pgo_signature_read_arity(&signature).parameter_count};
    uint32_t owner =
        is_own ? clr_assembly_method_owner(assembly, method) : pgo_operand_parent(assembly, method);
    if (!callee->name || !pgo_operand_type(context, owner, &callee->instance) ||
        (has_arguments && !read_method_arguments(context, token, &callee->instance)))
        return false;
    callee->owner =
        pgo_definitions_find(context->definitions, callee->instance.types.items[0].name);
    if (callee->owner)
        callee->token = is_own ? method
                               : pgo_definitions_find_method(context->definitions, callee->owner,
                                                             context->file, method);
    return true;
}
