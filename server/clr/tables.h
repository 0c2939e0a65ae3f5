/* The layout of ECMA-335's metadata tables, which the reader and the writer share. */
#ifndef SERVER_CLR_TABLES_H
#define SERVER_CLR_TABLES_H

#include "base/buffer.h"
#include "base/cursor.h"

typedef enum {
    CLR_TABLE_MODULE = 0x00,
    CLR_TABLE_TYPE_REF = 0x01,
    CLR_TABLE_TYPE_DEF = 0x02,
    CLR_TABLE_METHOD_DEF = 0x06,
    CLR_TABLE_MEMBER_REF = 0x0A,
    CLR_TABLE_TYPE_SPEC = 0x1B,
    CLR_TABLE_ASSEMBLY = 0x20,
    CLR_TABLE_ASSEMBLY_REF = 0x23,
    CLR_TABLE_NESTED_CLASS = 0x29,
    CLR_TABLE_GENERIC_PARAM = 0x2A,
    CLR_TABLE_METHOD_SPEC = 0x2B,
    CLR_TABLE_COUNT = 0x2D
} clr_table;

/* The columns that are read by number. TypeRef's names are in TypeDef's columns. */
enum { CLR_TYPE_SCOPE, CLR_TYPE_NAME, CLR_TYPE_NAMESPACE, CLR_TYPE_BASE, CLR_TYPE_METHODS = 5 };
enum { CLR_METHOD_RVA = 0, CLR_METHOD_IMPL = 1, CLR_METHOD_NAME = 3, CLR_METHOD_SIGNATURE = 4 };
enum { CLR_ASSEMBLY_NAME = 7, CLR_ASSEMBLY_REF_NAME = 6 };
enum { CLR_NESTED_TYPE = 0, CLR_NESTED_ENCLOSING = 1 };
enum { CLR_PARAMETER_FLAGS = 1, CLR_PARAMETER_OWNER = 2, CLR_PARAMETER_NAME = 3 };
enum { CLR_MEMBER_PARENT, CLR_MEMBER_NAME, CLR_MEMBER_SIGNATURE };
enum { CLR_SPEC_METHOD, CLR_SPEC_ARGUMENTS };
#define CLR_MAX_COLUMNS 9

/* Kinds of index that can point into one of several tables. */
typedef enum {
    CLR_CODED_TYPE,
    CLR_CODED_SCOPE,
    CLR_CODED_PARENT,
    CLR_CODED_METHOD,
    CLR_CODED_OWNER
} clr_coded;

/* The bytes of a signature that start a type. */
enum {
    CLR_ELEMENT_VOID = 0x01,
    CLR_ELEMENT_STRING = 0x0E,
    CLR_ELEMENT_POINTER = 0x0F,
    CLR_ELEMENT_BY_REFERENCE = 0x10,
    CLR_ELEMENT_STRUCT = 0x11,
    CLR_ELEMENT_CLASS = 0x12,
    CLR_ELEMENT_TYPE_PARAMETER = 0x13,
    CLR_ELEMENT_ARRAY = 0x14,
    CLR_ELEMENT_INSTANCE = 0x15,
    CLR_ELEMENT_TYPED_REFERENCE = 0x16,
    CLR_ELEMENT_NATIVE_INT = 0x18,
    CLR_ELEMENT_NATIVE_UINT = 0x19,
    CLR_ELEMENT_FUNCTION = 0x1B,
    CLR_ELEMENT_OBJECT = 0x1C,
    CLR_ELEMENT_VECTOR = 0x1D,
    CLR_ELEMENT_METHOD_PARAMETER = 0x1E,
    CLR_ELEMENT_REQUIRED_MODIFIER = 0x1F,
    CLR_ELEMENT_OPTIONAL_MODIFIER = 0x20
};

enum { CLR_WIDE_STRINGS = 1, CLR_WIDE_GUIDS = 2, CLR_WIDE_BLOBS = 4 };

#define CLR_MAX_ROW 0xFFFFFFU
#define CLR_TOKEN(table, row) ((uint32_t)(table) << 24 | (row))
#define CLR_TOKEN_TABLE(token) ((token) >> 24)
#define CLR_TOKEN_ROW(token) (CLR_MAX_ROW & (token))

typedef struct {
    uint32_t row_count;
    uint8_t column_count;
    uint8_t offsets[CLR_MAX_COLUMNS + 1]; /* the one after the last column is the row's size */
} clr_table_layout;

/* Fills in the columns of all CLR_TABLE_COUNT tables from their row counts. */
void clr_tables_lay_out(clr_table_layout *tables, uint8_t wide_heaps);

uint32_t clr_coded_from_token(clr_coded kind, uint32_t token);
uint32_t clr_coded_to_token(clr_coded kind, uint32_t coded); /* 0 if it is invalid */

/* The unsigned numbers of signatures and blob lengths. */
uint32_t clr_compressed_read(bp_cursor *cursor);
void clr_compressed_put(bp_buffer *buffer, uint32_t value);

#endif
