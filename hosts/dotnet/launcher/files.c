#include "hosts/dotnet/launcher/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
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

int file_write_descriptor(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)done);
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

int file_replace(const char *path, const void *bytes, size_t size)
{
    bp_buffer name = {0};
    bp_buffer_printf(&name, "%s.XXXXXX", path);
    char *draft = bp_buffer_take_text(&name);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    int result = descriptor < 0 ? -errno : file_write_descriptor(descriptor, bytes, size);
    if (descriptor >= 0 && close(descriptor) < 0)
        result = -errno;
    if (result == 0 && rename(draft, path) < 0)
        result = -errno;
    if (descriptor >= 0 && result < 0)
        unlink(draft);
    bp_free(NULL, draft);
    return result;
}

void entry_remove(int folder, const char *name)
{
    int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = inner >= 0 ? fdopendir(inner) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            entry_remove(inner, entry->d_name);
    }
    if (listing)
        closedir(listing);
    unlinkat(folder, name, inner >= 0 ? AT_REMOVEDIR : 0);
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

char *path_join(const char *folder, const char *name)
{
    bp_buffer path = {0};
    bp_buffer_printf(&path, "%s/%s", folder, name);
    return bp_buffer_take_text(&path);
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

char *path_of_symbols(const char *assembly)
{
    char *stem = path_without_extension(assembly);
    bp_buffer symbols = {0};
    bp_buffer_printf(&symbols, "%s.pdb", stem);
    if (access(bp_buffer_text(&symbols), R_OK) < 0) {
        bp_buffer_clear(&symbols);
        bp_buffer_printf(&symbols, "%s.mdb", assembly);
    }
    bp_free(NULL, stem);
    return bp_buffer_take_text(&symbols);
}
