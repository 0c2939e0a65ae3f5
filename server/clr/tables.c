#include "server/clr/tables.h"

#define NO_TABLE 0xFF

/* A column below CLR_TABLE_COUNT is a row of that table. */
enum { U16 = 0x40, U32, STRING, GUID, BLOB, TYPE = 0x50, SCOPE, PARENT, METHOD, OWNER };
enum { CONSTANT = OWNER + 1, MARSHAL, SECURITY, SEMANTICS, FORWARDED, PLACE, CONSTRUCTOR, TARGET };

typedef struct {
    uint8_t count;
    uint8_t items[22];
} byte_list;

#define LIST(...)                                                                                  \
    {                                                                                              \
        sizeof((uint8_t[]){__VA_ARGS__}),                                                          \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* In the order of the columns from TYPE on, whose first five are clr_coded's. */
static const byte_list coded_tables[] = {
    LIST(0x02, 0x01, 0x1B),
    LIST(0x00, 0x1A, 0x23, 0x01),
    LIST(0x02, 0x01, 0x1A, 0x06, 0x1B),
    LIST(0x06, 0x0A),
    LIST(0x02, 0x06),
    LIST(0x04, 0x08, 0x17),
    LIST(0x04, 0x08),
    LIST(0x02, 0x06, 0x20),
    LIST(0x14, 0x17),
    LIST(0x04, 0x06),
    LIST(0x26, 0x23, 0x27),
    LIST(NO_TABLE, NO_TABLE, 0x06, 0x0A, NO_TABLE),
    LIST(0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0A, 0x00, 0x0E, 0x17, 0x14, 0x11, 0x1A, 0x1B, 0x20,
         0x23, 0x26, 0x27, 0x28, 0x2A, 0x2C, 0x2B),
};

static const byte_list table_columns[CLR_TABLE_COUNT] = {
    [0x00] = LIST(U16, STRING, GUID, GUID, GUID),                       /* Module */
    [0x01] = LIST(SCOPE, STRING, STRING),                               /* TypeRef */
    [0x02] = LIST(U32, STRING, STRING, TYPE, 0x04, 0x06),               /* TypeDef */
    [0x04] = LIST(U16, STRING, BLOB),                                   /* Field */
    [0x06] = LIST(U32, U16, U16, STRING, BLOB, 0x08),                   /* MethodDef */
    [0x08] = LIST(U16, U16, STRING),                                    /* Param */
    [0x09] = LIST(0x02, TYPE),                                          /* InterfaceImpl */
    [0x0A] = LIST(PARENT, STRING, BLOB),                                /* MemberRef */
    [0x0B] = LIST(U16, CONSTANT, BLOB),                                 /* Constant */
    [0x0C] = LIST(TARGET, CONSTRUCTOR, BLOB),                           /* CustomAttribute */
    [0x0D] = LIST(MARSHAL, BLOB),                                       /* FieldMarshal */
    [0x0E] = LIST(U16, SECURITY, BLOB),                                 /* DeclSecurity */
    [0x0F] = LIST(U16, U32, 0x02),                                      /* ClassLayout */
    [0x10] = LIST(U32, 0x04),                                           /* FieldLayout */
    [0x11] = LIST(BLOB),                                                /* StandAloneSig */
    [0x12] = LIST(0x02, 0x14),                                          /* EventMap */
    [0x14] = LIST(U16, STRING, TYPE),                                   /* Event */
    [0x15] = LIST(0x02, 0x17),                                          /* PropertyMap */
    [0x17] = LIST(U16, STRING, BLOB),                                   /* Property */
    [0x18] = LIST(U16, 0x06, SEMANTICS),                                /* MethodSemantics */
    [0x19] = LIST(0x02, METHOD, METHOD),                                /* MethodImpl */
    [0x1A] = LIST(STRING),                                              /* ModuleRef */
    [0x1B] = LIST(BLOB),                                                /* TypeSpec */
    [0x1C] = LIST(U16, FORWARDED, STRING, 0x1A),                        /* ImplMap */
    [0x1D] = LIST(U32, 0x04),                                           /* FieldRVA */
    [0x20] = LIST(U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING),  /* Assembly */
    [0x21] = LIST(U32),                                                 /* AssemblyProcessor */
    [0x22] = LIST(U32, U32, U32),                                       /* AssemblyOS */
    [0x23] = LIST(U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB), /* AssemblyRef */
    [0x24] = LIST(U32, 0x23),                                           /* AssemblyRefProcessor */
    [0x25] = LIST(U32, U32, U32, 0x23),                                 /* AssemblyRefOS */
    [0x26] = LIST(U32, STRING, BLOB),                                   /* File */
    [0x27] = LIST(U32, U32, STRING, STRING, PLACE),                     /* ExportedType */
    [0x28] = LIST(U32, U32, STRING, PLACE),                             /* ManifestResource */
    [0x29] = LIST(0x02, 0x02),                                          /* NestedClass */
    [0x2A] = LIST(U16, U16, OWNER, STRING),                             /* GenericParam */
    [0x2B] = LIST(METHOD, BLOB),                                        /* MethodSpec */
    [0x2C] = LIST(0x2A, TYPE),                                          /* GenericParamConstraint */
};

static unsigned tag_bits(const byte_list *choices)
{
    unsigned bits = 1;
    while (1U << bits < choices->count)
        bits++;
    return bits;
}

static bool is_coded_wide(const clr_table_layout *tables, const byte_list *choices)
{
    for (unsigned i = 0; i < choices->count; i++) {
        uint8_t table = choices->items[i];
        if (table != NO_TABLE && tables[table].row_count >= 1U << (16 - tag_bits(choices)))
            return true;
    }
    return false;
}

static bool is_column_wide(const clr_table_layout *tables, uint8_t wide_heaps, uint8_t column)
{
    if (column < CLR_TABLE_COUNT)
        return tables[column].row_count > UINT16_MAX;
    if (column >= TYPE)
        return is_coded_wide(tables, &coded_tables[column - TYPE]);
    if (column >= STRING)
        return wide_heaps >> (column - STRING) & 1;
    return column == U32;
}

void clr_tables_lay_out(clr_table_layout *tables, uint8_t wide_heaps)
{
    for (unsigned table = 0; table < CLR_TABLE_COUNT; table++) {
        const byte_list *columns = &table_columns[table];
        uint8_t *offsets = tables[table].offsets;
        tables[table].column_count = columns->count;
        offsets[0] = 0;
        for (unsigned i = 0; i < columns->count; i++)
            offsets[i + 1] =
                offsets[i] + (is_column_wide(tables, wide_heaps, columns->items[i]) ? 4 : 2);
    }
}

uint32_t clr_coded_from_token(clr_coded kind, uint32_t token)
{
    const byte_list *choices = &coded_tables[kind];
    uint32_t tag = 0;
    while (tag + 1 < choices->count && choices->items[tag] != CLR_TOKEN_TABLE(token))
        tag++;
    return CLR_TOKEN_ROW(token) << tag_bits(choices) | tag;
}

uint32_t clr_coded_to_token(clr_coded kind, uint32_t coded)
{
    const byte_list *choices = &coded_tables[kind];
    uint32_t row = coded >> tag_bits(choices);
    uint32_t tag = coded - (row << tag_bits(choices));
    return tag < choices->count && row <= CLR_MAX_ROW ? CLR_TOKEN(choices->items[tag], row) : 0;
}

uint32_t clr_compressed_read(bp_cursor *cursor)
{
    uint32_t value = bp_cursor_u8(cursor);
    if (value < 0x80)
        return value;
    if (value >= 0xE0)
        bp_cursor_fail(cursor);
    unsigned more = value < 0xC0 ? 1 : 3;
    for (value &= 0x3F; more > 0; more--)
        value = value << 8 | bp_cursor_u8(cursor);
    return value;
}

void clr_compressed_put(bp_buffer *buffer, uint32_t value)
{
    if (value < 0x80)
        bp_buffer_put_u8(buffer, (uint8_t)value);
    else if (value < 0x4000)
        bp_buffer_put_u16(buffer, __builtin_bswap16((uint16_t)(value | 0x8000)));
    else
        bp_buffer_put_u32(buffer, __builtin_bswap32(value | 0xC0000000U));
}
