/* Gives each thread a block of memory that its probes find without a call. A thread runs in regions
 * of addresses that hold no other stack, and a directory has, for each of those, the distance from
 * the first block to the thread's. So the first block is shared by the stacks that pthread_create()
 * did not make: a fiber's, or that of thrd_create() or of a SIGEV_THREAD timer. */
#ifndef HOSTS_DOTNET_CORECLR_THREADS_H
#define HOSTS_DOTNET_CORECLR_THREADS_H

#include <stddef.h>
#include <stdint.h>

/* Call it once, on the main thread, before the program starts. Gives the directory, or NULL if
 * there is no room for one; all threads then share the first block. */
const intptr_t *threads_reserve_directory(void);

/* Call it then too, on the same thread. */
void threads_start(size_t block_bytes);

/* Gives NULL after the last. A thread that ends leaves its block to the next, so memory follows
 * the threads that are alive. Any thread. */
uint8_t *threads_block(size_t index);

#endif
