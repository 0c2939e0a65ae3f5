/* What a web page adds to provider/platform_wasm.c. The page's event loop is the loop, and what
 * only the page knows comes from functions of the import module "blockpipe". */
#include "provider/platform_wasm.h"
#include "transport/wasm/page.h"

BP_FROM_PAGE("now") double page_now_ms(void);
BP_FROM_PAGE("unixTime") double page_unix_ms(void);
BP_FROM_PAGE("fillRandom") void page_fill_random(void *bytes, size_t size);
BP_FROM_PAGE("copyLocation") size_t page_copy_location(void *bytes, size_t capacity);
BP_FROM_PAGE("runLoop") void page_run_loop(void);
BP_FROM_PAGE("wake") void page_wake(void);

enum { MAX_LOCATION_BYTES = 1024 };

uint64_t bp_platform_now_ns(void)
{
    return (uint64_t)(page_now_ms() * (double)BP_MILLISECOND);
}

int64_t bp_platform_unix_ms(void)
{
    return (int64_t)page_unix_ms();
}

void bp_platform_describe_process(bp_process_facts *facts, bp_buffer *command_line)
{
    *facts = (bp_process_facts){.processor_count = 1, .system = "Browser", .architecture = "wasm"};
    page_fill_random(facts->cookie, sizeof facts->cookie);
    facts->pid = bp_wasm_invent_pid(facts->cookie);
    if (bp_buffer_reserve(command_line, MAX_LOCATION_BYTES))
        command_line->size +=
            page_copy_location(command_line->bytes + command_line->size, MAX_LOCATION_BYTES);
}

const char *bp_platform_variable(const char *name)
{
    (void)name;
    return NULL;
}

/* A page neither forks nor exits. */
int bp_platform_watch_process(const bp_process_hooks *hooks)
{
    (void)hooks;
    return 0;
}

void bp_loop_run(bp_loop *loop)
{
    (void)loop;
    page_run_loop();
}

void bp_loop_wake(bp_loop *loop)
{
    (void)loop;
    page_wake();
}
