/* Carries blocks from one stream of version 4 into another, where they land at other offsets. */
#ifndef SERVER_LIVE_BLOCK_COPY_H
#define SERVER_LIVE_BLOCK_COPY_H

#include "schema/nettrace_reader.h"
#include "schema/nettrace_writer.h"

/* No stream defines it, so an event that has it needs no stack block of ours among the others. */
#define LIVE_NO_STACK 0x7FFFFFFFU

/* Opens a stream like the one with that header. The event types that the writer itself defines get
 * ids above `type_id_offset`, and its events have no stack. */
void live_copy_header(bp_writer *writer, const bp_reader_header *header, uint32_t type_id_offset,
                      uint64_t own_thread);

/* Any block but the header. */
void live_copy_block(bp_writer *writer, bp_reader_block_kind kind, bp_cursor body);

#endif
