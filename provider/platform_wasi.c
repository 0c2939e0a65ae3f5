/* What WASI adds to provider/platform_wasm.c. Nothing can attach there, so it records to files. */
#include <errno.h>
#include <stdlib.h>
#include <wasi/api.h>

#include "base/text.h"
#include "provider/platform_wasm.h"

static uint64_t read_clock(__wasi_clockid_t clock)
{
    __wasi_timestamp_t now_ns = 0;
    return __wasi_clock_time_get(clock, 1, &now_ns) == 0 ? now_ns : 0;
}

uint64_t bp_platform_now_ns(void)
{
    return read_clock(__WASI_CLOCKID_MONOTONIC);
}

int64_t bp_platform_unix_ms(void)
{
    return (int64_t)(read_clock(__WASI_CLOCKID_REALTIME) / BP_MILLISECOND);
}

static void put_command_line(bp_buffer *command_line)
{
    size_t count = 0;
    size_t size = 0;
    if (__wasi_args_sizes_get(&count, &size) != 0)
        return;
    uint8_t **words = bp_allocate(command_line->allocator, count * sizeof *words + size);
    bool has_words = words && __wasi_args_get(words, (uint8_t *)(words + count)) == 0;
    for (size_t index = 0; has_words && index < count; index++) {
        bp_buffer_put_text(command_line, index > 0 ? " " : "");
        bp_utf8_put_repaired(command_line, words[index], strlen((const char *)words[index]));
    }
    bp_free(command_line->allocator, words);
}

void bp_platform_describe_process(bp_process_facts *facts, bp_buffer *command_line)
{
    *facts = (bp_process_facts){.processor_count = 1, .system = "WASI", .architecture = "wasm"};
    if (__wasi_random_get(facts->cookie, sizeof facts->cookie) != 0)
        memcpy(facts->cookie, &(uint64_t){read_clock(__WASI_CLOCKID_REALTIME)}, sizeof(uint64_t));
    facts->pid = bp_wasm_invent_pid(facts->cookie);
    put_command_line(command_line);
}

const char *bp_platform_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int bp_platform_watch_process(const bp_process_hooks *hooks)
{
    return atexit(hooks->at_exit) == 0 ? 0 : -ENOMEM;
}

void bp_loop_run(bp_loop *loop)
{
    (void)loop;
}

void bp_loop_wake(bp_loop *loop)
{
    (void)loop;
}
