/* Records of functions are most of a trace without samples, and mostly tables of small numbers.
 * This codec gives the bytes and the messages that protobuf-c gives, for a fifth of the work. */
#ifndef SCHEMA_FUNCTION_RECORD_H
#define SCHEMA_FUNCTION_RECORD_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "schema/records.pb-c.h"

/* Appends a record that holds just this function, as a provider describes it: without aliases. */
void bp_function_record_pack(bp_buffer *packed, const Bp__Function *function);

/* As bp__record__unpack(), for a record of any kind. If it `skims`, functions may lack their
 * tables, but not in a record with times, which a copy has to pack again. */
Bp__Record *bp_record_unpack(ProtobufCAllocator *allocator, bp_cursor packed, bool skims);

#endif
