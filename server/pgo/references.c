#include "server/pgo/references.h"

#include "server/pgo/signature_text.h"

#define CONVENTION_INSTANTIATION 0x0A

typedef struct {
    pgo_image *image;
    bp_intern *names;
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

/* Byte for byte, but for the tokens of types. False if it is damaged. */
static bool copy_signature(signature_copy *copy, const clr_assembly *assembly, bp_cursor signature)
{
    const uint8_t *next = signature.next;
    pgo_mentions mentions = {0};
    pgo_signature_find_mentions(&mentions, copy->names, assembly, &signature);
    for (size_t i = 0; i < mentions.count; next = mentions.items[i++].end) {
        bp_buffer_put(&copy->to, next, (size_t)(mentions.items[i].start - next));
        put_type_name(copy, mentions.items[i].name);
    }
    if (!signature.failed)
        bp_buffer_put(&copy->to, next, (size_t)(signature.next - next));
    bp_array_fini(&mentions);
    return !signature.failed;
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
    signature_copy copy = {.image = image, .names = names};
    const clr_assembly *assembly = &method->file->assembly;
    bp_cursor signature =
        clr_assembly_blob(assembly, method->function->token, CLR_METHOD_SIGNATURE);
    if (signature.left > PGO_MAX_SIGNATURE_BYTES)
        return 0;
    const pgo_type *next = instance->types.items;
    uint32_t owner = clr_coded_from_token(CLR_CODED_PARENT, reference_owner(&copy, &next));
    uint32_t name = pgo_image_add_string(image, pgo_method_name(method));
    bool is_whole = copy_signature(&copy, assembly, signature);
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
    return is_whole ? token : 0;
}
