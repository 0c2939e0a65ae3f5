#include "alarm/waiting.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { FUTEX_COMMAND_MASK = 0x7F, FUTEX_WAIT_FOR_CONDITION = 9, SMALLEST_PAGE = 4096 };

typedef struct {
    uintptr_t address;
    long number; /* of the system call, if one is about to be made */
    long second_argument;
    long result;
} registers;

#if defined(__x86_64__)
static const uint8_t system_call[] = {0x0F, 0x05};

static registers registers_of(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return (registers){(uintptr_t)saved[REG_RIP], saved[REG_RAX], saved[REG_RSI], saved[REG_RAX]};
}
#elif defined(__aarch64__)
static const uint8_t system_call[] = {0x01, 0x00, 0x00, 0xD4};

static registers registers_of(const ucontext_t *context)
{
    const mcontext_t *saved = &context->uc_mcontext;
    return (registers){saved->pc, (long)saved->regs[8], (long)saved->regs[1], (long)saved->regs[0]};
}
#else
static const uint8_t system_call[] = {0};

static registers registers_of(const ucontext_t *context)
{
    (void)context;
    return (registers){0};
}
#endif

static bool is_wait(const registers *call)
{
    static const long waits[] = {SYS_read,     SYS_readv,   SYS_write,   SYS_writev,
                                 SYS_recvfrom, SYS_recvmsg, SYS_sendto,  SYS_sendmsg,
                                 SYS_accept,   SYS_accept4, SYS_connect, SYS_wait4,
                                 SYS_waitid,   SYS_openat,  SYS_flock,   SYS_fcntl};
    for (size_t index = 0; index < sizeof waits / sizeof *waits; index++) {
        if (call->number == waits[index])
            return true;
    }
    return call->number == SYS_futex &&
           (call->second_argument & FUTEX_COMMAND_MASK) == FUTEX_WAIT_FOR_CONDITION;
}

/* The kernel either ends the wait with EINTR, or steps back so that the call is made again. */
bool bplua_was_waiting(const void *context)
{
    registers saved = registers_of(context);
    const uint8_t *next = (const uint8_t *)saved.address; /* NOLINT(performance-no-int-to-ptr) */
    size_t in_page = saved.address % SMALLEST_PAGE;
    size_t size = sizeof system_call;
    if (saved.result == -EINTR)
        return in_page >= size && memcmp(next - size, system_call, size) == 0;
    return next && in_page + size <= SMALLEST_PAGE && is_wait(&saved) &&
           memcmp(next, system_call, size) == 0;
}
