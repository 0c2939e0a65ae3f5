#include "hosts/dotnet/coreclr/threads.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/array.h"

/* As in rewriter/ThreadTableProbes.cs. */
#define REGION_BITS 22
#define REGION_BYTES ((size_t)1 << REGION_BITS)

/* An address of 31 bits fits into the instruction that uses it. These are only hints. */
#define FIRST_BLOCK_ADDRESS ((void *)0x10000000)
#define DIRECTORY_ADDRESS ((void *)0x30000000)

/* The main thread's stack may have no limit. What runs deeper than this has the first block. */
#define MOST_MAIN_REGIONS 256

/* Room between two threads' counters, so that they share no cache line. */
#define SPARE_BYTES 64

typedef void *thread_main(void *argument);
typedef int thread_create(pthread_t *, const pthread_attr_t *, thread_main *, void *);

typedef struct {
    thread_main *main;
    void *argument;
    bool has_spare_region;
} thread_start;

typedef struct {
    uint8_t *block;
    uintptr_t first_region;
    uintptr_t end_region;
} thread_claim;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t claim_key;
static _Thread_local thread_claim own;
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

/* The regions that lie wholly in the calling thread's stack and its guard. */
static thread_claim own_regions(void)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return (thread_claim){0};
    void *start;
    size_t size;
    size_t guard_bytes;
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_getguardsize(&attributes, &guard_bytes);
    pthread_attr_destroy(&attributes);
    return (thread_claim){.first_region =
                              ((uintptr_t)start - guard_bytes + REGION_BYTES - 1) >> REGION_BITS,
                          .end_region = ((uintptr_t)start + size) >> REGION_BITS};
}

static void direct_own_regions(intptr_t distance)
{
    for (uintptr_t region = own.first_region; region < own.end_region; region++)
        directory[region] = distance;
}

static void take_block(thread_claim regions)
{
    own = regions;
    pthread_mutex_lock(&lock);
    own.block = unused.count > 0 ? unused.items[--unused.count] : NULL;
    if (!own.block)
        *bp_array_push(&blocks) = own.block = bp_allocate(NULL, block_size);
    direct_own_regions((intptr_t)((uintptr_t)own.block - (uintptr_t)blocks.items[0]));
    pthread_mutex_unlock(&lock);
}

/* Managed code that a later destructor runs has the first block. */
static void leave_to_next_thread(void *claim)
{
    (void)claim;
    pthread_mutex_lock(&lock);
    direct_own_regions(0);
    *bp_array_push(&unused) = own.block;
    pthread_mutex_unlock(&lock);
}

/* The stack's top shares its region with whatever lies above, so the thread runs below that. */
static void *run_with_block(void *argument)
{
    thread_start start = *(thread_start *)argument;
    bp_free(NULL, argument);
    take_block(own_regions());
    pthread_setspecific(claim_key, &own);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    bool must_descend = start.has_spare_region && frame >> REGION_BITS >= own.end_region;
    void *volatile skipped = alloca(must_descend ? frame % REGION_BYTES : 0);
    void *result = start.main(start.argument);
    (void)skipped;
    return result;
}

/* False if the program brings the stack itself. */
static bool add_spare_regions(pthread_attr_t *attributes)
{
    void *start;
    size_t size = 0;
    if (pthread_attr_getstack(attributes, &start, &size) == 0 && (uintptr_t)start + size != 0)
        return false;
    size_t guard_bytes = 0;
    pthread_attr_getguardsize(attributes, &guard_bytes);
    pthread_attr_setguardsize(attributes, guard_bytes > REGION_BYTES ? guard_bytes : REGION_BYTES);
    pthread_attr_getstacksize(attributes, &size);
    return pthread_attr_setstacksize(attributes, size + REGION_BYTES) == 0;
}

/* The runtime and every library call this one. A spare region at each end of the stack keeps others
 * out of its own, and costs only addresses. */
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
    thread_start *start =
        bp_copy(NULL, &(thread_start){main, argument, add_spare_regions(&guarded)}, sizeof *start);
    int status = create(thread, &guarded, run_with_block, start);
    if (status != 0)
        bp_free(NULL, start);
    if (!attributes)
        pthread_attr_destroy(&guarded);
    return status;
}

void threads_start(size_t block_bytes)
{
    pthread_key_create(&claim_key, leave_to_next_thread);
    block_size = block_bytes + SPARE_BYTES;
    uint8_t *first = reserve(FIRST_BLOCK_ADDRESS, block_size);
    *bp_array_push(&blocks) = first ? first : bp_allocate(NULL, block_size);
    if (!directory)
        return;
    thread_claim regions = own_regions();
    regions.end_region++; /* no other stack lies above the main thread's */
    if (regions.first_region + MOST_MAIN_REGIONS < regions.end_region)
        regions.first_region = regions.end_region - MOST_MAIN_REGIONS;
    take_block(regions);
}

uint8_t *threads_block(size_t index)
{
    pthread_mutex_lock(&lock);
    uint8_t *block = index < blocks.count ? blocks.items[index] : NULL;
    pthread_mutex_unlock(&lock);
    return block;
}
