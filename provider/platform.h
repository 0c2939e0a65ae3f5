/* All that the provider needs of the system. The build picks one implementation. Errors are
 * negative errno values, and destructors accept NULL. */
#ifndef PROVIDER_PLATFORM_H
#define PROVIDER_PLATFORM_H

#include "base/buffer.h"
#include "transport/listener.h"

#define BP_NEVER UINT64_MAX
#define BP_MILLISECOND UINT64_C(1000000)
#define BP_SECOND UINT64_C(1000000000)

/* True where input arrives only through the host's event loop, which then calls
 * bp_provider_pump(). There the driver is always the host, nothing is polled while no session is
 * open, and nothing waits. */
extern const bool bp_platform_is_event_driven;

/* ---- Time ---- */

uint64_t bp_platform_now_ns(void); /* monotonic */
int64_t bp_platform_unix_ms(void);
uint64_t bp_platform_process_cpu_ns(void);

typedef struct {
    uint64_t thread; /* tells threads apart; 0 if nothing could be read */
    uint64_t read_ns;
    uint64_t cpu_ns;
    uint64_t blockings; /* how often it has given the processor up, or BP_NEVER if not known */
} bp_thread_usage;

/* Of the process's thread with that id, or of the calling one for 0. */
bp_thread_usage bp_platform_thread_usage(uint64_t thread_id);

/* A steady counter of any rate that is much cheaper than the clock, or always 0. */
static inline uint64_t bp_platform_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t cycles;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#else
    return 0;
#endif
}

/* ---- The process ---- */

typedef struct {
    uint32_t pid;
    uint32_t processor_count;
    const char *system;       /* as .NET names them: "Linux" */
    const char *architecture; /* "x64" */
    uint8_t cookie[16];       /* random */
} bp_process_facts;

void bp_platform_describe_process(bp_process_facts *facts, bp_buffer *command_line);

/* Lets `blockpipe ps` see the runtime's name without connecting. NULL if that is impossible. */
void *bp_platform_add_label(const char *runtime_name, const char *runtime_version);
void bp_platform_remove_label(void *label);

/* NULL if the environment variable is unset or empty. */
const char *bp_platform_variable(const char *name);

/* For one that is set, so that no other thread's getenv() is disturbed. */
void bp_platform_replace_variable(const char *name, const char *value);

/* Appends the current folder's path. False if there is none. */
bool bp_platform_put_folder(bp_buffer *path);

/* A count that forked children share with their parent, or NULL. */
uint32_t *bp_shared_count_create(void);
void bp_shared_count_destroy(uint32_t *count);

/* Whether the user has said that a system call which we can do without might end the process. */
static inline bool bp_platform_is_sandboxed(void)
{
    const char *value = bp_platform_variable("BLOCKPIPE_SANDBOX");
    return value && *value != '0';
}

/* Removes the sockets that dead processes have left. */
void bp_platform_sweep(void);

typedef struct {
    void (*before_fork)(void);
    void (*after_fork_in_parent)(void);
    void (*after_fork_in_child)(void);
    void (*at_exit)(void); /* also when the library is unloaded */
} bp_process_hooks;

/* Called at most once with success. */
int bp_platform_watch_process(const bp_process_hooks *hooks);

/* Under the process's lock. Once the calling thread has ended, the process exits as soon as the
 * program has no other, until it is told to stop. */
void bp_platform_follow_program(void (*before_exit)(void));
void bp_platform_stop_following(void);

/* ---- Locks and the thread ---- */

typedef struct bp_lock bp_lock;

bp_lock *bp_lock_create(const bp_allocator *allocator);
void bp_lock_destroy(const bp_allocator *allocator, bp_lock *lock);
bp_lock *bp_lock_of_process(void); /* one that always exists */
void bp_lock_acquire(bp_lock *lock);
bool bp_lock_try_acquire(bp_lock *lock);
void bp_lock_release(bp_lock *lock);

/* Whether the calling thread holds any, as it may when a signal handler calls exit(). */
bool bp_lock_any_held(void);

typedef struct bp_thread bp_thread;

/* The thread blocks all signals. */
int bp_thread_start(const bp_allocator *allocator, void (*run)(void *user), void *user,
                    bp_thread **thread);

/* Both free it. Forgetting is for a forked child, where the thread does not exist. */
void bp_thread_join(const bp_allocator *allocator, bp_thread *thread);
void bp_thread_forget(const bp_allocator *allocator, bp_thread *thread);

/* ---- The loop that streams live on. One thread at a time, unless noted. ---- */

typedef struct bp_loop bp_loop;

/* With `has_thread` it may start threads of its own, and has no descriptor to offer. */
int bp_loop_create(const bp_allocator *allocator, bool has_thread, bp_loop **loop);
void bp_loop_destroy(bp_loop *loop); /* after its streams */
bp_transport bp_loop_transport(bp_loop *loop);
int bp_loop_descriptor(bp_loop *loop);

/* As bp_transport_call(), for work that opens files of its own for a moment. */
long bp_loop_call(bp_loop *loop, bp_descriptor_work work, void *argument);

/* Calls the handlers that are due, without blocking. */
void bp_loop_run(bp_loop *loop);

/* How long the next run may be put off if nothing arrives. */
uint64_t bp_loop_patience(bp_loop *loop);

/* Sleeps until bp_loop_run() has work, which gives true, or the time is over. Any thread. */
bool bp_loop_wait(bp_loop *loop, uint64_t timeout_ns);

/* Ends a wait. Any thread; with `has_thread`, also a signal handler. */
void bp_loop_wake(bp_loop *loop);

/* Whether its descriptors are out of the program's reach. */
bool bp_loop_has_own_table(const bp_loop *loop);

/* With its own table: whether the process has gone on after a stop since that time. */
bool bp_loop_saw_stop(bp_loop *loop, uint64_t since_ns);

/* False once the program has closed one of the loop's descriptors, as a daemon closes all that it
 * did not open. That can happen only where they cannot be kept out of its reach. */
bool bp_loop_is_intact(const bp_loop *loop);

/* For then, and for a forked child: closes the descriptors that are still its own, and nothing
 * else. Its streams and files then fail, and destroying them touches no descriptor. */
void bp_loop_abandon(bp_loop *loop);

/* Makes an abandoned loop usable again, once its streams and files have been destroyed. */
int bp_loop_renew(bp_loop *loop);

/* Opens the socket by which tools find the process. Where there is no such thing it succeeds,
 * and leaves `listener` NULL. */
int bp_loop_listen(bp_loop *loop, bool beside_dotnet, bp_accept_handler on_accept, void *user,
                   bp_listener **listener, bp_error *error);

/* ---- SIGTERM, for one loop in a process, which must have a thread ---- */

/* If the signal would end the process, has it wake the loop instead. A second one ends it. */
void bp_platform_catch_termination(bp_loop *loop);

/* Whether the thread that the signal interrupts then waits, for a short time at most. */
void bp_platform_hold_at_termination(const bp_loop *loop, bool holds);

bool bp_platform_is_terminating(const bp_loop *loop);

/* Gives the signal its default again. If it has come, the process dies of it now. */
void bp_platform_release_termination(const bp_loop *loop);

/* ---- Trace files ---- */

typedef struct bp_file bp_file;

/* Creates or empties a file; -EBUSY if a provider is recording to it. */
int bp_file_open(bp_loop *loop, const char *path, bp_file **file);

/* Whether the file holds something that was written since this process began. */
bool bp_file_is_of_this_process(const char *path);

/* Renames the file if it is a trace with this process's id. Gives whether it did. */
bool bp_file_move_own_trace(const char *path, const char *new_path);

/* Gives how many bytes were written: perhaps none, if the file is a pipe. Raises no signal. */
ptrdiff_t bp_file_write(bp_file *file, const void *bytes, size_t size);
int bp_file_close(bp_file *file);

#endif
