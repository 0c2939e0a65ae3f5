#include "hosts/dotnet/coreclr/threads.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/array.h"

/* As in rewriter/ThreadTableProbes.cs. */
#define REGION_BITS 22
#define REGION_BYTES ((size_t)1 << REGION_BITS)

/* An address of 31 bits fits into the instruction that uses it. These are only hints. */
#define FIRST_BLOCK_ADDRESS ((void *)0x10000000)
#define DIRECTORY_ADDRESS ((void *)0x30000000)

/* Room between two threads' counters, so that they share no cache line. */
#define SPARE_BYTES 64

typedef void *thread_main(void *argument);
typedef int thread_create(pthread_t *, const pthread_attr_t *, thread_main *, void *);

typedef struct {
    thread_main *main;
    void *argument;
} thread_start;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t own_block;
static intptr_t *directory;
static size_t block_size; /* 0 until threads get blocks */
static BP_ARRAY(uint8_t *) blocks;
static BP_ARRAY(uint8_t *) unused;

static void *reserve(void *hint, size_t size)
{
    void *memory = mmap(hint, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

const intptr_t *threads_reserve_directory(void)
{
    /* The main thread's stack is near the top of the addresses. */
    size_t regions = 1;
    while (regions <= (uintptr_t)__builtin_frame_address(0) >> REGION_BITS)
        regions *= 2;
    directory = reserve(DIRECTORY_ADDRESS, regions * sizeof *directory);
    if (directory) {
        madvise(directory, regions * sizeof *directory, MADV_DONTDUMP);
        madvise(directory, regions * sizeof *directory, MADV_NOHUGEPAGE);
    }
    return directory;
}

static void enter_own_stack(intptr_t distance)
{
    pthread_attr_t attributes;
    void *start;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
    uintptr_t last = (uintptr_t)start + size - 1;
    for (uintptr_t region = (uintptr_t)start >> REGION_BITS; region <= last >> REGION_BITS;
         region++)
        directory[region] = distance;
}

/* Other destructors may still run managed code, so this asks to be called again while it can. */
static void leave_to_next_thread(void *block)
{
    static _Thread_local int rounds;
    if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(own_block, block);
        return;
    }
    pthread_mutex_lock(&lock);
    *bp_array_push(&unused) = block;
    pthread_mutex_unlock(&lock);
}

static void *run_with_block(void *argument)
{
    thread_start start = *(thread_start *)argument;
    bp_free(NULL, argument);
    pthread_mutex_lock(&lock);
    uint8_t *block = unused.count > 0 ? unused.items[--unused.count] : NULL;
    if (!block)
        *bp_array_push(&blocks) = block = bp_allocate(NULL, block_size);
    intptr_t distance = (intptr_t)((uintptr_t)block - (uintptr_t)blocks.items[0]);
    pthread_mutex_unlock(&lock);
    pthread_setspecific(own_block, block);
    enter_own_stack(distance);
    return start.main(start.argument);
}

/* The runtime and every library call this one. A guard of a whole region below each stack keeps the
 * next one out of its regions, and costs only addresses. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int pthread_create(pthread_t *thread,
                                                          const pthread_attr_t *attributes,
                                                          thread_main *main, void *argument)
{
    static thread_create *_Atomic create; /* looked up once, since that takes the loader's lock */
    if (!create)
        create = (thread_create *)dlsym(RTLD_NEXT, "pthread_create");
    if (!directory || block_size == 0)
        return create(thread, attributes, main, argument);
    pthread_attr_t
        guarded; /* POSIX has no way to copy one, but only its owner frees what it holds */
    if (attributes)
        memcpy(&guarded, attributes, sizeof guarded);
    else
        pthread_attr_init(&guarded);
    size_t guard_bytes = 0;
    pthread_attr_getguardsize(&guarded, &guard_bytes);
    pthread_attr_setguardsize(&guarded, guard_bytes > REGION_BYTES ? guard_bytes : REGION_BYTES);
    thread_start *start = bp_copy(NULL, &(thread_start){main, argument}, sizeof *start);
    int status = create(thread, &guarded, run_with_block, start);
    if (status != 0)
        bp_free(NULL, start);
    if (!attributes)
        pthread_attr_destroy(&guarded);
    return status;
}

void threads_start(size_t block_bytes)
{
    pthread_key_create(&own_block, leave_to_next_thread);
    block_size = block_bytes + SPARE_BYTES;
    uint8_t *first = reserve(FIRST_BLOCK_ADDRESS, block_size);
    *bp_array_push(&blocks) = first ? first : bp_allocate(NULL, block_size);
}

uint8_t *threads_block(size_t index)
{
    pthread_mutex_lock(&lock);
    uint8_t *block = index < blocks.count ? blocks.items[index] : NULL;
    pthread_mutex_unlock(&lock);
    return block;
}
