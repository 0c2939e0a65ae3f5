#include "transport/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

long bp_system_result(long result)
{
    return result < 0 ? -errno : result;
}

int bp_system_descriptor(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return (int)bp_system_result(descriptor);
    int lifted = (int)bp_system_result(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    close(descriptor);
    return lifted;
}
