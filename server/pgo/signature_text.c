#include "server/pgo/signature_text.h"

#define CONVENTION_GENERIC 0x10
#define MAX_RANK 32

typedef struct {
    bp_buffer *text;
    bp_intern *names;
    const clr_assembly *assembly;
    pgo_parameter_source parameters;
    bp_cursor from;
    pgo_mentions *mentions; /* or NULL */
} printer;

static const char *const keywords[] = {
    [0x01] = "void",    [0x02] = "bool",   [0x03] = "char",       [0x04] = "sbyte",
    [0x05] = "byte",    [0x06] = "int16",  [0x07] = "uint16",     [0x08] = "int",
    [0x09] = "uint",    [0x0A] = "long",   [0x0B] = "ulong",      [0x0C] = "single",
    [0x0D] = "double",  [0x0E] = "string", [0x16] = "typedbyref", [0x18] = "intptr",
    [0x19] = "uintptr", [0x1C] = "object"};

static const char *keyword_of(uint32_t element)
{
    return element < BP_COUNT_OF(keywords) ? keywords[element] : NULL;
}

pgo_arity pgo_signature_read_arity(bp_cursor *signature)
{
    pgo_arity arity = {0};
    if (bp_cursor_u8(signature) & CONVENTION_GENERIC)
        arity.generic_count = clr_compressed_read(signature);
    arity.parameter_count = clr_compressed_read(signature);
    return arity;
}

uint32_t pgo_signature_read_shape(bp_cursor *signature)
{
    uint32_t rank = clr_compressed_read(signature);
    for (unsigned list = 0; list < 2; list++)
        for (uint32_t left = clr_compressed_read(signature); left > 0 && !signature->failed; left--)
            clr_compressed_read(signature);
    return rank;
}

static void print_argument(printer *self, const pgo_type *type)
{
    if (type->element != CLR_ELEMENT_STRUCT) {
        const char *keyword = keyword_of(type->element);
        bp_buffer_put_text(self->text, keyword ? keyword : keywords[CLR_ELEMENT_OBJECT]);
        return;
    }
    pgo_type_names_put_text(self->text, self->names, type->name);
    for (uint32_t i = 0; i < type->argument_count; i++) {
        bp_buffer_put_text(self->text, i == 0 ? "<" : ", ");
        print_argument(self, pgo_types_skip(type + 1, i));
    }
    bp_buffer_put_text(self->text, type->argument_count > 0 ? ">" : "");
}

static void print_parameter(printer *self, bool is_of_method)
{
    uint32_t number = clr_compressed_read(&self->from);
    uint32_t method = self->parameters.method;
    const pgo_type *argument = NULL;
    const char *name = NULL;
    if (self->parameters.instance)
        argument = pgo_instance_argument(self->parameters.instance, is_of_method, number);
    else if (method != 0)
        name = clr_assembly_generic_parameter_name(
            self->assembly,
            is_of_method ? method : clr_assembly_method_owner(self->assembly, method), number);
    if (argument)
        print_argument(self, argument);
    else if (name)
        bp_buffer_put_text(self->text, name);
    else
        bp_buffer_printf(self->text, is_of_method ? "!!%u" : "!%u", number);
}

static uint32_t read_name(printer *self)
{
    const uint8_t *start = self->from.next;
    uint32_t token = clr_coded_to_token(CLR_CODED_TYPE, clr_compressed_read(&self->from));
    uint32_t name = pgo_type_names_add_token(self->names, self->assembly, token);
    if (name == PGO_NO_NAME)
        bp_cursor_fail(&self->from);
    else if (self->mentions)
        *bp_array_push(self->mentions) = (pgo_mention){start, self->from.next, name};
    return name;
}

static void print_type(printer *self, unsigned depth);

static void print_list(printer *self, uint32_t count, const char *separator, unsigned depth)
{
    for (uint32_t i = 0; i < count && !self->from.failed; i++) {
        bp_buffer_put_text(self->text, i > 0 ? separator : "");
        print_type(self, depth);
    }
}

static void print_method(printer *self, unsigned depth)
{
    pgo_arity arity = pgo_signature_read_arity(&self->from);
    print_type(self, depth);
    bp_buffer_put_u8(self->text, '(');
    print_list(self, arity.parameter_count, ",", depth);
    bp_buffer_put_u8(self->text, ')');
}

static void print_array_shape(printer *self)
{
    uint32_t rank = pgo_signature_read_shape(&self->from);
    bp_buffer_put_u8(self->text, '[');
    for (uint32_t i = 1; i < rank && i < MAX_RANK; i++)
        bp_buffer_put_u8(self->text, ',');
    bp_buffer_put_u8(self->text, ']');
}

/* A modifier comes after its type, but before the sign of a reference. */
static void print_modified(printer *self, const char *kind, unsigned depth)
{
    uint32_t modifier = read_name(self);
    print_type(self, depth);
    if (self->from.failed || self->text->size == 0)
        return;
    bool is_reference = self->text->bytes[self->text->size - 1] == '&';
    self->text->size -= is_reference;
    bp_buffer_printf(self->text, " %s(", kind);
    pgo_type_names_put_text(self->text, self->names, modifier);
    bp_buffer_put_text(self->text, is_reference ? ")&" : ")");
}

static void print_function_pointer(printer *self, unsigned depth)
{
    size_t start = self->text->size;
    print_method(self, depth);
    self->text->size = start;
    bp_buffer_put_text(self->text, "*()");
}

static void print_type(printer *self, unsigned depth)
{
    uint8_t element = depth++ < PGO_MAX_SIGNATURE_DEPTH ? bp_cursor_u8(&self->from) : 0;
    switch (element) {
    case CLR_ELEMENT_STRUCT:
    case CLR_ELEMENT_CLASS:
        pgo_type_names_put_text(self->text, self->names, read_name(self));
        break;
    case CLR_ELEMENT_REQUIRED_MODIFIER:
    case CLR_ELEMENT_OPTIONAL_MODIFIER:
        print_modified(self, element == CLR_ELEMENT_REQUIRED_MODIFIER ? "modreq" : "modopt", depth);
        break;
    case CLR_ELEMENT_POINTER:
    case CLR_ELEMENT_BY_REFERENCE:
        print_type(self, depth);
        bp_buffer_put_u8(self->text, element == CLR_ELEMENT_POINTER ? '*' : '&');
        break;
    case CLR_ELEMENT_VECTOR:
        print_type(self, depth);
        bp_buffer_put_text(self->text, "[]");
        break;
    case CLR_ELEMENT_ARRAY:
        print_type(self, depth);
        print_array_shape(self);
        break;
    case CLR_ELEMENT_TYPE_PARAMETER:
    case CLR_ELEMENT_METHOD_PARAMETER:
        print_parameter(self, element == CLR_ELEMENT_METHOD_PARAMETER);
        break;
    case CLR_ELEMENT_INSTANCE:
        print_type(self, depth);
        bp_buffer_put_u8(self->text, '<');
        print_list(self, clr_compressed_read(&self->from), ", ", depth);
        bp_buffer_put_u8(self->text, '>');
        break;
    case CLR_ELEMENT_FUNCTION:
        print_function_pointer(self, depth);
        break;
    default:
        if (keyword_of(element))
            bp_buffer_put_text(self->text, keyword_of(element));
        else
            bp_cursor_fail(&self->from);
    }
}

bool pgo_signature_put_text(bp_buffer *text, bp_intern *names, const clr_assembly *assembly,
                            bp_cursor signature, pgo_parameter_source parameters)
{
    printer self = {text, names, assembly, parameters, .from = signature};
    if (signature.left > PGO_MAX_SIGNATURE_BYTES)
        return false;
    print_method(&self, 0);
    return !self.from.failed;
}

void pgo_signature_find_mentions(pgo_mentions *mentions, bp_intern *names,
                                 const clr_assembly *assembly, bp_cursor *signature)
{
    bp_buffer nowhere = {.failed = true}; /* takes no text */
    printer self = {&nowhere, names, assembly, .from = *signature, .mentions = mentions};
    print_method(&self, 0);
    *signature = self.from;
}
