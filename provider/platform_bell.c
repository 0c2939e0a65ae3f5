#include "provider/platform_bell.h"

#include <sys/syscall.h>
#include <unistd.h>

/* From <linux/futex.h>, which a musl system may lack. */
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

void bp_bell_ring(bp_bell *bell)
{
    if (!__atomic_exchange_n(&bell->is_rung, 1, __ATOMIC_RELEASE))
        syscall(SYS_futex, &bell->is_rung, FUTEX_WAKE_PRIVATE, 1);
}

static bool hear(bp_bell *bell)
{
    return __atomic_exchange_n(&bell->is_rung, 0, __ATOMIC_ACQUIRE);
}

bool bp_bell_wait(bp_bell *bell, uint64_t timeout_ns)
{
    const long timeout[2] = {(long)(timeout_ns / BP_SECOND), (long)(timeout_ns % BP_SECOND)};
    while (!hear(bell)) {
        syscall(SYS_futex, &bell->is_rung, FUTEX_WAIT_PRIVATE, 0,
                timeout_ns == BP_NEVER ? NULL : timeout);
        if (timeout_ns != BP_NEVER)
            return hear(bell);
    }
    return true;
}
