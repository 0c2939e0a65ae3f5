#include "base/own_descriptors.h"

#ifdef __linux__

#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define LISTING "/proc/thread-self/fd"

/* The same on every architecture, and newer than some C libraries. */
enum { SYSTEM_CLOSE_RANGE = 436, CLOSE_IN_OWN_TABLE = 2 };

/* Without the listing, this asks after every number that the process may have. */
static void close_all(void)
{
    DIR *listing = opendir(LISTING);
    if (!listing) {
        for (long number = sysconf(_SC_OPEN_MAX); number-- > 0;)
            close((int)number);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && number != dirfd(listing))
            close(number);
    }
    closedir(listing);
}

bool bp_own_descriptors(void)
{
    if (syscall(SYSTEM_CLOSE_RANGE, 0U, ~0U, CLOSE_IN_OWN_TABLE) == 0)
        return true;
    /* Before Linux 5.9 the new table starts as a copy. */
    if (unshare(CLONE_FILES) != 0)
        return false;
    close_all();
    return true;
}

#else

bool bp_own_descriptors(void)
{
    return false;
}

#endif
