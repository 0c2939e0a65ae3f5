/* Gives each thread a block of memory that its probes find without a call. No two stacks have a
 * part in the same region of addresses, and a directory has, for each region, the distance from the
 * first block to that of the thread whose stack is there. A stack that pthread_create() did not
 * make, such as a fiber's, shares a block. */
#ifndef HOSTS_DOTNET_CORECLR_THREADS_H
#define HOSTS_DOTNET_CORECLR_THREADS_H

#include <stddef.h>
#include <stdint.h>

/* Call it once, on the main thread, before the program starts. Gives the directory, or NULL if
 * there is no room for one; all threads then share the first block. */
const intptr_t *threads_reserve_directory(void);

/* Call it before the program starts too. The first block is the main thread's. */
void threads_start(size_t block_bytes);

/* Gives NULL after the last. A thread that ends leaves its block to the next, so memory follows
 * the threads that are alive. Any thread. */
uint8_t *threads_block(size_t index);

#endif
