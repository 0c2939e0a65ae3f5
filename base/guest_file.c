#include "base/guest_file.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

/* Further ones stay open too, but are not used again. */
enum { MOST_KEPT = 64 };

/* The program may have closed one since, and given its number to another file. */
typedef struct {
    atomic_bool is_set;
    int descriptor;
    dev_t device;
    ino_t inode;
} kept_file;

static kept_file kept[MOST_KEPT];
static atomic_uint kept_count;

static bool is_kept_as(const kept_file *file, const struct stat *facts)
{
    return file->is_set && file->device == facts->st_dev && file->inode == facts->st_ino;
}

static int find_kept(const struct stat *wanted)
{
    struct stat now;
    for (const kept_file *file = kept; file < kept + MOST_KEPT; file++)
        if (is_kept_as(file, wanted) && fstat(file->descriptor, &now) == 0 &&
            is_kept_as(file, &now))
            return file->descriptor;
    return -1;
}

int bp_guest_file_open(const char *path)
{
    struct stat facts;
    int descriptor = kept_count > 0 && stat(path, &facts) == 0 ? find_kept(&facts) : -1;
    return descriptor >= 0 ? descriptor : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* This kind of query sees the process's own locks too. */
static bool is_locked(int descriptor)
{
#ifdef F_OFD_GETLK
    struct flock query = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(descriptor, F_OFD_GETLK, &query) == 0 && query.l_type != F_UNLCK;
#else
    (void)descriptor;
    return false;
#endif
}

void bp_guest_file_close(int descriptor)
{
    struct stat facts;
    bool must_keep = is_locked(descriptor);
    if ((must_keep || kept_count > 0) && fstat(descriptor, &facts) == 0 &&
        find_kept(&facts) == descriptor)
        return;
    if (!must_keep || fstat(descriptor, &facts) != 0) {
        close(descriptor);
        return;
    }
    unsigned index = kept_count++;
    if (index >= MOST_KEPT)
        return;
    kept[index].descriptor = descriptor;
    kept[index].device = facts.st_dev;
    kept[index].inode = facts.st_ino;
    kept[index].is_set = true;
}
