#include "hosts/mono/names.h"

#include <mono/metadata/blob.h>
#include <mono/metadata/metadata.h>
#include <mono/metadata/row-indexes.h>
#include <mono/metadata/tokentype.h>

#include "base/array.h"

#define MAX_DEPTH 64
#define CONVENTION_GENERIC 0x10
#define CONVENTION_INSTANCE 0x20

typedef struct {
    MonoImage *image;
    const char *next;
    const char *end;
    bp_buffer *text;
} signature_reader;

static const char *const plain_types[] = {
    [MONO_TYPE_VOID] = "void",         [MONO_TYPE_BOOLEAN] = "bool",
    [MONO_TYPE_CHAR] = "wchar",        [MONO_TYPE_I1] = "int8",
    [MONO_TYPE_U1] = "unsigned int8",  [MONO_TYPE_I2] = "int16",
    [MONO_TYPE_U2] = "unsigned int16", [MONO_TYPE_I4] = "int32",
    [MONO_TYPE_U4] = "unsigned int32", [MONO_TYPE_I8] = "int64",
    [MONO_TYPE_U8] = "unsigned int64", [MONO_TYPE_R4] = "float32",
    [MONO_TYPE_R8] = "float64",        [MONO_TYPE_STRING] = "class System.String",
    [MONO_TYPE_TYPEDBYREF] = "refany", [MONO_TYPE_I] = "int",
    [MONO_TYPE_U] = "unsigned int",    [MONO_TYPE_OBJECT] = "class System.Object",
};

static uint32_t cell(MonoImage *image, uint32_t token, unsigned column)
{
    const MonoTableInfo *table =
        mono_image_get_table_info(image, (int)mono_metadata_token_table(token));
    int row = (int)mono_metadata_token_index(token);
    if (!table || row == 0 || row > mono_table_info_get_rows(table))
        return 0;
    return mono_metadata_decode_row_col(table, row - 1, column);
}

static const char *string_cell(MonoImage *image, uint32_t token, unsigned column)
{
    return mono_metadata_string_heap(image, cell(image, token, column));
}

/* TypeRef has its name and namespace in the same columns as TypeDef. */
static void put_own_name(bp_buffer *text, MonoImage *image, uint32_t token)
{
    uint32_t table = mono_metadata_token_code(token);
    if (table != MONO_TOKEN_TYPE_DEF && table != MONO_TOKEN_TYPE_REF)
        return;
    const char *space = string_cell(image, token, MONO_TYPEDEF_NAMESPACE);
    bp_buffer_put_text(text, space);
    bp_buffer_put_text(text, space[0] != '\0' ? "." : "");
    bp_buffer_put_text(text, string_cell(image, token, MONO_TYPEDEF_NAME));
}

void type_name_put(bp_buffer *text, MonoImage *image, uint32_t token)
{
    uint32_t chain[MAX_DEPTH];
    size_t depth = 0;
    for (; mono_metadata_token_code(token) == MONO_TOKEN_TYPE_DEF && depth < MAX_DEPTH;
         token = mono_metadata_nested_in_typedef(image, token))
        chain[depth++] = token;
    while (depth-- > 0) {
        put_own_name(text, image, chain[depth]);
        bp_buffer_put_text(text, depth > 0 ? "+" : "");
    }
}

static uint32_t read_number(signature_reader *reader)
{
    return reader->next < reader->end ? mono_metadata_decode_value(reader->next, &reader->next) : 0;
}

/* In a signature, .NET leaves out the types that enclose a type. */
static void read_named_type(signature_reader *reader, const char *kind)
{
    bp_buffer_put_text(reader->text, kind);
    put_own_name(reader->text, reader->image, mono_metadata_token_from_dor(read_number(reader)));
}

static void read_type(signature_reader *reader, unsigned depth);

static void read_list(signature_reader *reader, uint32_t count, const char *brackets,
                      unsigned depth)
{
    bp_buffer_put_u8(reader->text, (uint8_t)brackets[0]);
    for (uint32_t i = 0; i < count && reader->next < reader->end; i++) {
        bp_buffer_put_text(reader->text, i > 0 ? "," : "");
        read_type(reader, depth);
    }
    bp_buffer_put_u8(reader->text, (uint8_t)brackets[1]);
}

/* Gives where the parameters start in the text. */
static size_t read_method(signature_reader *reader, unsigned depth)
{
    uint32_t convention = read_number(reader);
    bp_buffer_put_text(reader->text, convention & CONVENTION_INSTANCE ? "instance " : "");
    if (convention & CONVENTION_GENERIC) {
        bp_buffer_put_text(reader->text, "generic ");
        read_number(reader);
    }
    uint32_t parameter_count = read_number(reader);
    read_type(reader, depth);
    bp_buffer_put_text(reader->text, "  ");
    size_t parameters = reader->text->size;
    read_list(reader, parameter_count, "()", depth);
    return parameters;
}

static void read_array_shape(signature_reader *reader)
{
    uint32_t rank = read_number(reader);
    bp_buffer_put_u8(reader->text, '[');
    for (uint32_t i = 1; i < rank && i < MAX_DEPTH; i++)
        bp_buffer_put_u8(reader->text, ',');
    bp_buffer_put_u8(reader->text, ']');
    for (unsigned list = 0; list < 2; list++) { /* sizes, then lower bounds */
        for (uint32_t left = read_number(reader); left > 0 && reader->next < reader->end; left--)
            read_number(reader);
    }
}

static void read_type(signature_reader *reader, unsigned depth)
{
    uint32_t element = depth < MAX_DEPTH ? read_number(reader) : MONO_TYPE_END;
    switch (element) {
    case MONO_TYPE_CLASS:
    case MONO_TYPE_VALUETYPE:
        read_named_type(reader, element == MONO_TYPE_CLASS ? "class " : "value class ");
        break;
    case MONO_TYPE_CMOD_REQD:
    case MONO_TYPE_CMOD_OPT:
        read_named_type(reader, element == MONO_TYPE_CMOD_REQD ? "required_modifier "
                                                               : "optional_modifier ");
        bp_buffer_put_u8(reader->text, ' ');
        read_type(reader, depth + 1);
        break;
    case MONO_TYPE_VAR:
    case MONO_TYPE_MVAR:
        bp_buffer_printf(reader->text, element == MONO_TYPE_VAR ? "!%u" : "!!%u",
                         read_number(reader));
        break;
    case MONO_TYPE_SZARRAY:
    case MONO_TYPE_BYREF:
    case MONO_TYPE_PTR:
        read_type(reader, depth + 1);
        bp_buffer_put_text(reader->text, element == MONO_TYPE_SZARRAY ? "[]"
                                         : element == MONO_TYPE_BYREF ? "&"
                                                                      : "*");
        break;
    case MONO_TYPE_ARRAY:
        read_type(reader, depth + 1);
        read_array_shape(reader);
        break;
    case MONO_TYPE_GENERICINST:
        read_type(reader, depth + 1);
        read_list(reader, read_number(reader), "<>", depth + 1);
        break;
    case MONO_TYPE_FNPTR:
        bp_buffer_put_text(reader->text, "fnptr ");
        read_method(reader, depth + 1);
        break;
    default:
        if (element < BP_COUNT_OF(plain_types) && plain_types[element])
            bp_buffer_put_text(reader->text, plain_types[element]);
        else
            reader->next = reader->end;
    }
}

void method_name_put(bp_buffer *text, MonoImage *image, uint32_t token)
{
    bp_buffer signature = {0};
    signature_reader reader = {.image = image, .text = &signature};
    const char *blob = mono_metadata_blob_heap(image, cell(image, token, MONO_METHOD_SIGNATURE));
    uint32_t size = mono_metadata_decode_blob_size(blob, &reader.next);
    reader.end = reader.next + size;
    size_t parameters = read_method(&reader, 0);
    type_name_put(text, image,
                  MONO_TOKEN_TYPE_DEF | mono_metadata_typedef_from_method(image, token));
    bp_buffer_printf(text, ".%s%s", string_cell(image, token, MONO_METHOD_NAME),
                     bp_buffer_text(&signature) + parameters);
    bp_buffer_fini(&signature);
}
