#include "server/live/paused_process.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "server/live/procfs.h"

static bool is_held(const paused_process *process, pid_t id)
{
    for (size_t index = 0; index < process->threads.count; index++)
        if (process->threads.items[index].id == id)
            return true;
    return false;
}

/* A thread that has ended meanwhile is no failure. */
static int hold(paused_process *process, pid_t id)
{
    if (ptrace(PTRACE_SEIZE, id, NULL, NULL) != 0)
        return errno == ESRCH || (errno == EPERM && process->threads.count > 0) ? 0 : -errno;
    ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
    int status = 0;
    while (waitpid(id, &status, __WALL) < 0 && errno == EINTR)
        continue;
    bool is_our_stop = status >> 16 == PTRACE_EVENT_STOP;
    if (WIFSTOPPED(status))
        *bp_array_push(&process->threads) = (paused_thread){id, is_our_stop ? 0 : WSTOPSIG(status)};
    return 0;
}

static int hold_listed(paused_process *process)
{
    procfs_numbers ids = {0};
    procfs_list_threads((uint64_t)process->pid, &ids);
    int status = ids.count > 0 ? 0 : -ESRCH;
    for (size_t index = 0; status == 0 && index < ids.count; index++)
        if (!is_held(process, (pid_t)ids.items[index]))
            status = hold(process, (pid_t)ids.items[index]);
    bp_array_fini(&ids);
    return status;
}

int paused_process_begin(paused_process *process, pid_t pid)
{
    *process = (paused_process){.pid = pid};
    int status = 0;
    /* Threads can start others until they are held. */
    for (size_t before = SIZE_MAX; status == 0 && before != process->threads.count;) {
        before = process->threads.count;
        status = hold_listed(process);
    }
    if (status != 0)
        paused_process_end(process);
    return status;
}

void paused_process_end(paused_process *process)
{
    for (size_t index = 0; index < process->threads.count; index++) {
        const paused_thread *thread = &process->threads.items[index];
        ptrace(PTRACE_DETACH, thread->id, NULL, (long)thread->signal_number);
    }
    bp_array_fini(&process->threads);
}

#ifdef __x86_64__

/* The kernel's own codes for a call that is to be made again. */
enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

static bool is_a_wait(unsigned long long call)
{
    static const unsigned waits[] = {SYS_accept,   SYS_accept4, SYS_clock_nanosleep, SYS_futex,
                                     SYS_poll,     SYS_ppoll,   SYS_pselect6,        SYS_read,
                                     SYS_recvfrom, SYS_recvmsg, SYS_select,          SYS_wait4};
    for (size_t index = 0; index < BP_COUNT_OF(waits); index++)
        if (waits[index] == call)
            return true;
    return false;
}

void paused_process_interrupt(pid_t thread)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) != 0 || !is_a_wait(registers.orig_rax) ||
        -registers.rax < FIRST_RESTART_CODE || -registers.rax > LAST_RESTART_CODE)
        return;
    registers.rax = (unsigned long long)-EINTR;
    ptrace(PTRACE_SETREGS, thread, NULL, &registers);
}

#else

void paused_process_interrupt(pid_t thread)
{
    (void)thread;
}

#endif

static struct iovec remote_piece(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size};
}

bool remote_read(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec remote = remote_piece(address, size);
    return process_vm_readv(pid, &(struct iovec){bytes, size}, 1, &remote, 1, 0) == (ssize_t)size;
}

bool remote_write(pid_t pid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec remote = remote_piece(address, size);
    return process_vm_writev(pid, &(struct iovec){(void *)bytes, size}, 1, &remote, 1, 0) ==
           (ssize_t)size;
}
