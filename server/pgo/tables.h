/* The layout of ECMA-335's metadata tables, which the reader and the writer share. */
#ifndef SERVER_PGO_TABLES_H
#define SERVER_PGO_TABLES_H

#include "base/buffer.h"
#include "base/cursor.h"

typedef enum {
    PGO_TABLE_MODULE = 0x00,
    PGO_TABLE_TYPE_REF = 0x01,
    PGO_TABLE_TYPE_DEF = 0x02,
    PGO_TABLE_METHOD_DEF = 0x06,
    PGO_TABLE_MEMBER_REF = 0x0A,
    PGO_TABLE_MODULE_REF = 0x1A,
    PGO_TABLE_TYPE_SPEC = 0x1B,
    PGO_TABLE_ASSEMBLY = 0x20,
    PGO_TABLE_ASSEMBLY_REF = 0x23,
    PGO_TABLE_NESTED_CLASS = 0x29,
    PGO_TABLE_GENERIC_PARAM = 0x2A,
    PGO_TABLE_METHOD_SPEC = 0x2B,
    PGO_TABLE_COUNT = 0x2D
} pgo_table;

/* The columns that are read by number. TypeRef's names are in TypeDef's columns. */
enum { PGO_TYPE_SCOPE, PGO_TYPE_NAME, PGO_TYPE_NAMESPACE, PGO_TYPE_BASE, PGO_TYPE_METHODS = 5 };
enum { PGO_METHOD_RVA = 0, PGO_METHOD_IMPL = 1, PGO_METHOD_NAME = 3, PGO_METHOD_SIGNATURE = 4 };
enum { PGO_ASSEMBLY_NAME = 7, PGO_ASSEMBLY_REF_NAME = 6 };
enum { PGO_NESTED_TYPE = 0, PGO_NESTED_ENCLOSING = 1 };
enum { PGO_PARAMETER_FLAGS = 1, PGO_PARAMETER_OWNER = 2 };
#define PGO_MAX_COLUMNS 9

/* Kinds of index that can point into one of several tables. */
typedef enum {
    PGO_CODED_TYPE,
    PGO_CODED_SCOPE,
    PGO_CODED_PARENT,
    PGO_CODED_METHOD,
    PGO_CODED_OWNER
} pgo_coded;

/* The bytes of a signature that start a type. */
enum {
    PGO_ELEMENT_VOID = 0x01,
    PGO_ELEMENT_STRING = 0x0E,
    PGO_ELEMENT_POINTER = 0x0F,
    PGO_ELEMENT_BY_REFERENCE = 0x10,
    PGO_ELEMENT_STRUCT = 0x11,
    PGO_ELEMENT_CLASS = 0x12,
    PGO_ELEMENT_TYPE_PARAMETER = 0x13,
    PGO_ELEMENT_ARRAY = 0x14,
    PGO_ELEMENT_INSTANCE = 0x15,
    PGO_ELEMENT_TYPED_REFERENCE = 0x16,
    PGO_ELEMENT_NATIVE_INT = 0x18,
    PGO_ELEMENT_NATIVE_UINT = 0x19,
    PGO_ELEMENT_FUNCTION = 0x1B,
    PGO_ELEMENT_OBJECT = 0x1C,
    PGO_ELEMENT_VECTOR = 0x1D,
    PGO_ELEMENT_METHOD_PARAMETER = 0x1E,
    PGO_ELEMENT_REQUIRED_MODIFIER = 0x1F,
    PGO_ELEMENT_OPTIONAL_MODIFIER = 0x20,
    PGO_ELEMENT_SENTINEL = 0x41
};

enum { PGO_WIDE_STRINGS = 1, PGO_WIDE_GUIDS = 2, PGO_WIDE_BLOBS = 4 };

#define PGO_MAX_ROW 0xFFFFFFU
#define PGO_TOKEN(table, row) ((uint32_t)(table) << 24 | (row))
#define PGO_TOKEN_TABLE(token) ((token) >> 24)
#define PGO_TOKEN_ROW(token) (PGO_MAX_ROW & (token))

typedef struct {
    uint32_t row_count;
    uint8_t column_count;
    uint8_t offsets[PGO_MAX_COLUMNS + 1]; /* the one after the last column is the row's size */
} pgo_table_layout;

/* Fills in the columns of all PGO_TABLE_COUNT tables from their row counts. */
void pgo_tables_lay_out(pgo_table_layout *tables, uint8_t wide_heaps);

uint32_t pgo_coded_from_token(pgo_coded kind, uint32_t token);
uint32_t pgo_coded_to_token(pgo_coded kind, uint32_t coded); /* 0 if it is invalid */

/* The unsigned numbers of signatures and blob lengths. */
uint32_t pgo_compressed_read(bp_cursor *cursor);
void pgo_compressed_put(bp_buffer *buffer, uint32_t value);

#endif
