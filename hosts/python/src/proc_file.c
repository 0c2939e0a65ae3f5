#include "hosts/python/src/proc_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HIGH_NUMBER = 200 };

bool proc_file_open(proc_file *file, const char *path)
{
    int low = open(path, O_RDONLY | O_CLOEXEC);
    if (low < 0)
        return false;
    int high = fcntl(low, F_DUPFD_CLOEXEC, HIGH_NUMBER);
    close(low);
    struct stat status;
    if (high < 0 || fstat(high, &status) != 0)
        return false;
    *file = (proc_file){high, status.st_dev, status.st_ino};
    return true;
}

bool proc_file_is_open(const proc_file *file)
{
    struct stat status;
    return file->number && fstat(file->number, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

void proc_file_close(proc_file *file)
{
    if (proc_file_is_open(file))
        close(file->number);
    *file = (proc_file){0};
}
