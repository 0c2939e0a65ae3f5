#include "server/pgo/references.h"

#define CONVENTION_GENERIC 0x10
#define CONVENTION_INSTANTIATION 0x0A

typedef struct {
    pgo_image *image;
    bp_intern *names;
    const clr_assembly *assembly;
    bp_cursor from;
    bp_buffer to;
} signature_copy;

static uint32_t reference_type(pgo_image *image, const bp_intern *names, uint32_t number)
{
    pgo_type_name name = pgo_type_names_get(names, number);
    uint32_t scope;
    if (name.enclosing != PGO_NO_NAME) {
        scope = reference_type(image, names, name.enclosing);
    } else {
        /* The compiler finds an assembly by its simple name alone. */
        pgo_row assembly = {.cells[CLR_ASSEMBLY_REF_NAME] =
                                pgo_image_add_string(image, name.assembly)};
        scope = pgo_image_add_row(image, CLR_TABLE_ASSEMBLY_REF, assembly);
    }
    pgo_row type = {{clr_coded_from_token(CLR_CODED_SCOPE, scope)}};
    type.cells[CLR_TYPE_NAME] = pgo_image_add_string(image, name.name);
    type.cells[CLR_TYPE_NAMESPACE] = pgo_image_add_string(image, name.space);
    return pgo_image_add_row(image, CLR_TABLE_TYPE_REF, type);
}

static void put_type_name(signature_copy *copy, uint32_t name)
{
    uint32_t token = reference_type(copy->image, copy->names, name);
    clr_compressed_put(&copy->to, clr_coded_from_token(CLR_CODED_TYPE, token));
}

/* Byte for byte, since the length of a signed number is part of its value. */
static uint32_t copy_number(signature_copy *copy)
{
    bp_cursor before = copy->from;
    uint32_t number = clr_compressed_read(&copy->from);
    bp_buffer_put(&copy->to, before.next, before.left - copy->from.left);
    return number;
}

static void copy_numbers(signature_copy *copy)
{
    for (uint32_t left = copy_number(copy); left > 0 && !copy->from.failed; left--)
        copy_number(copy);
}

static void copy_type_token(signature_copy *copy)
{
    uint32_t token = clr_coded_to_token(CLR_CODED_TYPE, clr_compressed_read(&copy->from));
    uint32_t name = pgo_type_names_add_token(copy->names, copy->assembly, token);
    if (name == PGO_NO_NAME)
        bp_cursor_fail(&copy->from);
    else
        put_type_name(copy, name);
}

static void copy_types(signature_copy *copy, uint32_t count, unsigned depth);

static void copy_method_signature(signature_copy *copy, unsigned depth)
{
    uint8_t convention = bp_cursor_u8(&copy->from);
    bp_buffer_put_u8(&copy->to, convention);
    if (convention & CONVENTION_GENERIC)
        copy_number(copy);
    copy_types(copy, copy_number(copy) + 1, depth);
}

static void copy_type(signature_copy *copy, unsigned depth)
{
    uint8_t element = bp_cursor_u8(&copy->from);
    bp_buffer_put_u8(&copy->to, element);
    switch (element) {
    case CLR_ELEMENT_STRUCT:
    case CLR_ELEMENT_CLASS:
        copy_type_token(copy);
        break;
    case CLR_ELEMENT_REQUIRED_MODIFIER:
    case CLR_ELEMENT_OPTIONAL_MODIFIER:
        copy_type_token(copy);
        copy_types(copy, 1, depth);
        break;
    case CLR_ELEMENT_POINTER:
    case CLR_ELEMENT_BY_REFERENCE:
    case CLR_ELEMENT_VECTOR:
        copy_types(copy, 1, depth);
        break;
    case CLR_ELEMENT_TYPE_PARAMETER:
    case CLR_ELEMENT_METHOD_PARAMETER:
        copy_number(copy);
        break;
    case CLR_ELEMENT_INSTANCE:
        copy_types(copy, 1, depth);
        copy_types(copy, copy_number(copy), depth);
        break;
    case CLR_ELEMENT_ARRAY:
        copy_types(copy, 1, depth);
        copy_number(copy);  /* the rank */
        copy_numbers(copy); /* the sizes */
        copy_numbers(copy); /* the lower bounds */
        break;
    case CLR_ELEMENT_FUNCTION:
        copy_method_signature(copy, depth);
        break;
    case CLR_ELEMENT_TYPED_REFERENCE:
    case CLR_ELEMENT_NATIVE_INT:
    case CLR_ELEMENT_NATIVE_UINT:
    case CLR_ELEMENT_OBJECT:
        break;
    default:
        if (element < CLR_ELEMENT_VOID || element > CLR_ELEMENT_STRING)
            bp_cursor_fail(&copy->from);
    }
}

static void copy_types(signature_copy *copy, uint32_t count, unsigned depth)
{
    if (depth == PGO_MAX_SIGNATURE_DEPTH)
        bp_cursor_fail(&copy->from);
    for (uint32_t i = 0; i < count && !copy->from.failed; i++)
        copy_type(copy, depth + 1);
}

/* Writes the next `count` types of an instance, and steps over them. */
static void put_types(signature_copy *copy, const pgo_type **next, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const pgo_type *type = (*next)++;
        if (type->argument_count > 0)
            bp_buffer_put_u8(&copy->to, CLR_ELEMENT_INSTANCE);
        bp_buffer_put_u8(&copy->to, (uint8_t)type->element);
        if (type->element == CLR_ELEMENT_STRUCT || type->element == CLR_ELEMENT_CLASS)
            put_type_name(copy, type->name);
        if (type->argument_count > 0)
            clr_compressed_put(&copy->to, type->argument_count);
        put_types(copy, next, type->argument_count);
    }
}

static uint32_t take_blob(signature_copy *copy)
{
    uint32_t blob = pgo_image_add_blob(copy->image, copy->to.bytes, copy->to.size);
    bp_buffer_clear(&copy->to);
    return blob;
}

static uint32_t reference_owner(signature_copy *copy, const pgo_type **next)
{
    if ((*next)->argument_count == 0)
        return reference_type(copy->image, copy->names, (*next)++->name);
    put_types(copy, next, 1);
    return pgo_image_add_row(copy->image, CLR_TABLE_TYPE_SPEC, (pgo_row){{take_blob(copy)}});
}

uint32_t pgo_reference_method(pgo_image *image, bp_intern *names, const pgo_method *method,
                              const pgo_instance *instance)
{
    signature_copy copy = {.image = image, .names = names, .assembly = &method->file->assembly};
    copy.from = clr_assembly_blob(copy.assembly, method->function->token, CLR_METHOD_SIGNATURE);
    if (copy.from.left > PGO_MAX_SIGNATURE_BYTES)
        return 0;
    const pgo_type *next = instance->types.items;
    uint32_t owner = clr_coded_from_token(CLR_CODED_PARENT, reference_owner(&copy, &next));
    uint32_t name = pgo_image_add_string(image, pgo_method_name(method));
    copy_method_signature(&copy, 0);
    uint32_t token =
        pgo_image_add_row(image, CLR_TABLE_MEMBER_REF, (pgo_row){{owner, name, take_blob(&copy)}});
    if (instance->argument_count > 0) {
        bp_buffer_put_u8(&copy.to, CONVENTION_INSTANTIATION);
        clr_compressed_put(&copy.to, instance->argument_count);
        put_types(&copy, &next, instance->argument_count);
        pgo_row row = {{clr_coded_from_token(CLR_CODED_METHOD, token), take_blob(&copy)}};
        token = pgo_image_add_row(image, CLR_TABLE_METHOD_SPEC, row);
    }
    bp_buffer_fini(&copy.to);
    return copy.from.failed ? 0 : token;
}
