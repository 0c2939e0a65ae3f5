/* What the provider costs in bytes and in pauses, without threads, through its public header.
 * Times are the thread's CPU time, so that other processes do not count as pauses. */
#include <blockpipe/provider.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"

enum { BLOCKS = 7, FUNCTIONS = 125000, COUNTERS = FUNCTIONS * (1 + BLOCKS), SAMPLES = 3000 };

#define TRACE "costs.nettrace"
#define MS UINT64_C(1000000)

static bp_provider *provider;
static bp_vm *vm;
static bp_sampler *sampler;
static bp_function *functions[FUNCTIONS];
static bool counts_are_on;

static void check(int status)
{
    if (status < 0) {
        fprintf(stderr, "bench-provider: %s\n", strerror(-status));
        exit(EXIT_FAILURE);
    }
}

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

static void interrupt(void *user)
{
    (void)user;
}

static void switch_probes(void *user, const bp_probes *probes)
{
    (void)user;
    counts_are_on = probes->counts != BP_COUNTS_NONE;
}

static void walk_stack(void *user, bp_stack *stack)
{
    (void)user;
    for (size_t depth = 0; depth < 20; depth++)
        bp_stack_push(stack, functions[depth], 0);
}

static void start_vm(void)
{
    bp_provider_options options = {sizeof options, "Bench", .driver = BP_DRIVER_HOST,
                                   .default_counts = BP_COUNTS_BLOCKS};
    bp_vm_options hooks = {sizeof hooks, .interrupt = interrupt, .switch_probes = switch_probes};
    bp_sampler_options thread = {sizeof thread, .walk_stack = walk_stack};
    bp_module_info source = {sizeof source, .path = "bench"};
    bp_module *module = NULL;
    check(bp_provider_create(&options, &provider));
    check(bp_vm_create(provider, &hooks, &vm));
    check(bp_sampler_create(vm, &thread, &sampler));
    check(bp_module_register(vm, &source, &module));
    bp_block blocks[BLOCKS];
    for (uint32_t index = 0; index < BLOCKS; index++)
        blocks[index] = (bp_block){index, BP_BLOCK_OTHER};
    for (uint32_t index = 0; index < FUNCTIONS; index++) {
        bp_function_info info = {sizeof info,         "function",       .line = index,
                                 .code_size = BLOCKS, .blocks = blocks, .block_count = BLOCKS};
        check(bp_function_register(module, &info, &functions[index]));
    }
}

/* ---- Bytes ---- */

/* The size of a trace in which `act` happens. */
static double trace_bytes(const char *counts, void (*act)(void))
{
    bp_region *region = NULL;
    bp_region_options options = {sizeof options, TRACE, counts, .interval_ns = MS};
    check(bp_region_start(vm, &options, &region));
    act();
    check(bp_region_stop(region));
    struct stat facts;
    check(stat(TRACE, &facts));
    return (double)facts.st_size;
}

static void run_for(uint64_t duration_ns)
{
    for (uint64_t end_ns = read_ns(CLOCK_MONOTONIC) + duration_ns;
         read_ns(CLOCK_MONOTONIC) < end_ns;)
        bp_sampler_poll(sampler);
}

static void run_briefly(void)
{
    run_for(10 * MS);
}

static void run_long(void)
{
    run_for((10 + SAMPLES) * MS);
}

/* One counter in eight, each by up to 16,000. */
static void change_counters(void)
{
    for (uint64_t index = 0; index < FUNCTIONS; index++)
        bp_function_counters(functions[index])[index % (1 + BLOCKS)] += 1 + index * 7919 % 16000;
    run_briefly();
}

/* ---- Time ---- */

typedef BP_ARRAY(uint64_t) durations;

static int compare_durations(const void *left, const void *right)
{
    return BP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static double quantile_ms(durations *list, double share)
{
    bp_array_sort(list, compare_durations);
    return (double)list->items[(size_t)(share * (double)(list->count - 1))] / MS;
}

/* Waits for the pump to have more than one slice of work, and gives the time of them all. */
static uint64_t time_next_scan(durations *pauses)
{
    for (uint64_t total_ns = 0, slices = 0;;) {
        uint64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
        int wait_ms = bp_provider_pump(provider);
        uint64_t pause_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        bp_vm_poll(vm);
        *bp_array_push(pauses) = pause_ns;
        total_ns += pause_ns;
        slices++;
        if (wait_ms > 0 && slices > 4)
            return total_ns;
        if (wait_ms > 0)
            total_ns = slices = 0;
        usleep((useconds_t)wait_ms * 1000);
    }
}

/* Halfway between two scans, so that the caches are as cold. */
static uint64_t time_memcmp(const uint64_t *left, const uint64_t *right)
{
    usleep(90000);
    uint64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    __asm__ volatile("" : : "r"(left), "r"(right) : "memory");
    check(memcmp(left, right, COUNTERS * sizeof *left) == 0 ? 0 : -1);
    return read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void measure_scans(void)
{
    bp_region *region = NULL;
    bp_region_options options = {sizeof options, "/dev/null", "blocks", .interval_ns = MS};
    uint64_t *left = memset(bp_allocate(NULL, COUNTERS * sizeof *left), 1, COUNTERS * sizeof *left);
    uint64_t *right = bp_copy(NULL, left, COUNTERS * sizeof *left);
    durations scans = {0}, comparisons = {0}, first_pauses = {0}, pauses = {0};
    check(bp_region_start(vm, &options, &region));
    check(counts_are_on ? 0 : -1);
    time_next_scan(&first_pauses);
    for (int round = 0; round < 15; round++) {
        uint64_t scan_ns = time_next_scan(&pauses);
        *bp_array_push(&scans) = scan_ns;
        uint64_t comparison_ns = time_memcmp(left, right);
        *bp_array_push(&comparisons) = comparison_ns;
    }
    check(bp_region_stop(region));
    double scan_ms = quantile_ms(&scans, 0.5);
    double comparison_ms = quantile_ms(&comparisons, 0.5);
    printf("scan of a million unchanged counters   %5.2f x memcmp (%.2f and %.2f ms; aim 2)\n",
           scan_ms / comparison_ms, scan_ms, comparison_ms);
    printf("longest pause during those scans       %5.2f ms (median %.2f; aim 0.5)\n",
           quantile_ms(&pauses, 1), quantile_ms(&pauses, 0.5));
    printf("longest pause while describing them    %5.2f ms (median %.2f; aim 0.5)\n",
           quantile_ms(&first_pauses, 1), quantile_ms(&first_pauses, 0.5));
    durations *lists[] = {&scans, &comparisons, &first_pauses, &pauses};
    for (size_t index = 0; index < BP_COUNT_OF(lists); index++)
        bp_array_fini(lists[index]);
    free(left);
    free(right);
}

int main(void)
{
    start_vm();
    double sample_bytes = trace_bytes("none", run_long) - trace_bytes("none", run_briefly);
    printf("a repeated stack of 20 frames          %5.2f bytes a sample (aim 12)\n",
           sample_bytes / SAMPLES);
    double change_bytes =
        trace_bytes("blocks", change_counters) - trace_bytes("blocks", run_briefly);
    printf("a changed counter                      %5.2f bytes (aim 4)\n",
           change_bytes / FUNCTIONS);
    measure_scans();
    bp_provider_destroy(provider);
    return EXIT_SUCCESS;
}
