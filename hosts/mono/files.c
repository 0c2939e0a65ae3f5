#include "hosts/mono/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read_descriptor(int descriptor, bp_buffer *content)
{
    struct stat status;
    if (fstat(descriptor, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    if (status.st_size > FILE_MAX_BYTES)
        return -EFBIG;
    size_t size = (size_t)status.st_size;
    if (size == 0 || pread(descriptor, bp_buffer_extend(content, size), size, 0) == status.st_size)
        return 0;
    content->size -= size;
    return -EIO;
}

int file_read(const char *path, bp_buffer *content)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return -errno;
    int result = file_read_descriptor(descriptor, content);
    close(descriptor);
    return result;
}

int file_write_descriptor(int descriptor, const bp_buffer *content)
{
    for (size_t done = 0; done < content->size;) {
        ssize_t written =
            pwrite(descriptor, content->bytes + done, content->size - done, (off_t)done);
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

void folder_create(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno != ENOENT)
        return;
    char *parent = path_folder(path);
    if (strlen(parent) < strlen(path))
        folder_create(parent);
    bp_free(NULL, parent);
    mkdir(path, 0700);
}

char *path_folder(const char *path)
{
    char *folder = bp_copy_string(NULL, strchr(path, '/') ? path : "./");
    char *slash = strrchr(folder, '/');
    slash[slash == folder] = '\0';
    return folder;
}

char *path_without_extension(const char *path)
{
    char *stem = bp_copy_string(NULL, path);
    char *dot = strrchr(stem, '.');
    if (dot && !strchr(dot, '/'))
        *dot = '\0';
    return stem;
}
