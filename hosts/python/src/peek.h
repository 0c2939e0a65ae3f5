/* Reads memory that another thread may free meanwhile. Every read goes through the kernel, which
 * fails instead of faulting. What comes back may be stale: follow no pointer in it unchecked. */
#ifndef HOSTS_PYTHON_PEEK_H
#define HOSTS_PYTHON_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

/* Brackets a time of many reads by the calling thread, which are slower outside it. For one thread
 * at a time. Beginning again checks that the way to read is still there. */
void peek_begin(void);
void peek_end(void);

/* While this is on, peek() reads whole pages for the calling thread, and answers from its copies.
 * That pays for many small objects, which lie close together. Each call forgets the copies. For one
 * thread at a time. */
void peek_keep_pages(bool keeps);

/* These are for any thread. */
bool peek(void *to, const void *from, size_t size);

/* Puts the pieces end to end. Reads them afresh, in order, and as close together in time as can be.
 * At most 1,024 pieces. */
bool peek_pieces(void *to, const struct iovec *from, size_t count);

/* NULL if it cannot be read. */
void *peek_pointer(const void *from);

#endif
