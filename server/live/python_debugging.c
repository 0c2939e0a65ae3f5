#include "server/live/python_debugging.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/live/paused_process.h"

#define COOKIE "xdebugpy"

enum {
    MOST_MAPPING_BYTES = 64 << 20,
    MOST_THREADS = 100000,
    FIRST_MINOR_VERSION = 14,
    PLEASE_STOP_BIT = 1 << 5,
    NEXT_THREAD_OFFSET = sizeof(void *)
};

/* The table of offsets that starts the runtime's state, as words. */
enum {
    TABLE_WORDS = 256,
    WORD_VERSION = 1,
    WORD_FREE_THREADED = 2,
    WORD_INTERPRETERS = 5,
    WORD_INTERPRETER_NEXT = 8,
    WORD_INTERPRETER_THREADS = 9,
    WORD_THREAD_ID_IN_3_14 = 28,
    WORD_THREAD_ID_LATER = 31
};

/* Its last part, whose place differs by release. */
typedef struct {
    uint64_t eval_breaker;
    uint64_t support;
    uint64_t enabled;
    uint64_t pending_call;
    uint64_t script_path;
    uint64_t script_path_size;
} support_offsets;

static uint64_t read_word(pid_t pid, uint64_t address)
{
    uint64_t word = 0;
    return remote_read(pid, address, &word, sizeof word) ? word : 0;
}

static bool find_support(support_offsets *found, const uint64_t *table)
{
    for (size_t word = 0; word + sizeof *found / sizeof *table <= TABLE_WORDS; word++) {
        memcpy(found, table + word, sizeof *found);
        if (found->pending_call == 0 && found->script_path == sizeof(int32_t) &&
            found->script_path_size == PYTHON_SCRIPT_PATH_BYTES)
            return true;
    }
    return false;
}

/* The main interpreter is the last in the list. */
static uint64_t main_interpreter(pid_t pid, uint64_t runtime, const uint64_t *table)
{
    uint64_t last = 0;
    uint64_t next = read_word(pid, runtime + table[WORD_INTERPRETERS]);
    for (int seen = 0; next && seen < MOST_THREADS; seen++) {
        last = next;
        next = read_word(pid, last + table[WORD_INTERPRETER_NEXT]);
    }
    return last;
}

static int read_table(python_debugging *python, uint64_t runtime)
{
    uint64_t table[TABLE_WORDS];
    support_offsets support;
    if (!remote_read(python->pid, runtime, table, sizeof table) || table[WORD_VERSION] >> 24 != 3)
        return -ENOTSUP;
    python->minor_version = table[WORD_VERSION] >> 16 & 255;
    if (python->minor_version < FIRST_MINOR_VERSION || !find_support(&support, table))
        return -ENOTSUP;
    uint64_t interpreter = main_interpreter(python->pid, runtime, table);
    python->is_free_threaded = table[WORD_FREE_THREADED] != 0;
    python->is_enabled = (uint32_t)read_word(python->pid, interpreter + support.enabled) == 1;
    python->threads = interpreter + table[WORD_INTERPRETER_THREADS];
    python->native_id = table[python->minor_version == FIRST_MINOR_VERSION ? WORD_THREAD_ID_IN_3_14
                                                                           : WORD_THREAD_ID_LATER];
    python->eval_breaker = support.eval_breaker;
    python->pending_call = support.support + support.pending_call;
    python->script_path = support.support + support.script_path;
    return 0;
}

static int search_mapping(python_debugging *python, uint64_t start, uint64_t end)
{
    size_t size = end - start < MOST_MAPPING_BYTES ? end - start : MOST_MAPPING_BYTES;
    uint8_t *bytes = bp_allocate(NULL, size);
    int status =
        remote_read(python->pid, start, bytes, size) || errno == EFAULT ? -ENOTSUP : -errno;
    for (size_t place = 0; status == -ENOTSUP && place < size; place += sizeof(uint64_t))
        if (memcmp(bytes + place, COOKIE, strlen(COOKIE)) == 0)
            status = read_table(python, start + place);
    bp_free(NULL, bytes);
    return status;
}

static bool is_python_file(const char *line)
{
    const char *name = strrchr(line, '/');
    return name && (strncmp(name, "/python", strlen("/python")) == 0 ||
                    strncmp(name, "/libpython", strlen("/libpython")) == 0);
}

/* The table is in the writable data of the program, or of its libpython. */
int python_debugging_find(python_debugging *python, pid_t pid)
{
    char line[PATH_MAX + 128];
    *python = (python_debugging){.pid = pid};
    snprintf(line, sizeof line, "/proc/%d/maps", (int)pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return -errno;
    int status = -ENOTSOCK;
    while ((status == -ENOTSOCK || status == -ENOTSUP) && fgets(line, sizeof line, maps)) {
        char *rest = line;
        uint64_t start = strtoull(rest, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        if (strncmp(rest, " rw", strlen(" rw")) == 0 && is_python_file(rest))
            status = search_mapping(python, start, end);
    }
    fclose(maps);
    return status;
}

/* Start with 0. */
static uint64_t next_thread(const python_debugging *python, uint64_t thread, size_t *seen)
{
    if (++*seen > MOST_THREADS)
        return 0;
    return read_word(python->pid, thread ? thread + NEXT_THREAD_OFFSET : python->threads);
}

void python_debugging_ask(const python_debugging *python, const char *script)
{
    const int32_t pending = 1;
    size_t seen = 0;
    for (uint64_t thread = 0; (thread = next_thread(python, thread, &seen));) {
        uint64_t breaker = read_word(python->pid, thread + python->eval_breaker) | PLEASE_STOP_BIT;
        if (remote_write(python->pid, thread + python->script_path, script, strlen(script) + 1) &&
            remote_write(python->pid, thread + python->pending_call, &pending, sizeof pending))
            remote_write(python->pid, thread + python->eval_breaker, &breaker, sizeof breaker);
    }
}

size_t python_debugging_withdraw(const python_debugging *python, const char *script)
{
    const int32_t none = 0;
    size_t seen = 0, taken = 0;
    for (uint64_t thread = 0; (thread = next_thread(python, thread, &seen));) {
        char path[PYTHON_SCRIPT_PATH_BYTES];
        if (!remote_read(python->pid, thread + python->script_path, path, sizeof path) ||
            strncmp(path, script, sizeof path) != 0)
            continue;
        if ((int32_t)read_word(python->pid, thread + python->pending_call) == none)
            taken++;
        else
            remote_write(python->pid, thread + python->pending_call, &none, sizeof none);
    }
    return taken;
}

void python_debugging_visit(const python_debugging *python, void (*visit)(pid_t thread))
{
    size_t seen = 0;
    for (uint64_t thread = 0; (thread = next_thread(python, thread, &seen));)
        visit((pid_t)read_word(python->pid, thread + python->native_id));
}
