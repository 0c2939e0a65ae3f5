#include "hosts/dotnet/coreclr/mirror.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "hosts/dotnet/launcher/cache.h"
#include "hosts/dotnet/launcher/files.h"

static char *temporary_folder;

static void remove_temporary_folder(void)
{
    entry_remove(AT_FDCWD, temporary_folder);
}

static const char *make_temporary_folder(void)
{
    const char *given = getenv("TMPDIR");
    const char *parent = given && *given ? given : "/tmp";
    char absolute[PATH_MAX];
    temporary_folder =
        path_join(realpath(parent, absolute) ? absolute : parent, "blockpipe-dotnet-XXXXXX");
    if (!mkdtemp(temporary_folder))
        return NULL;
    atexit(remove_temporary_folder);
    return temporary_folder;
}

/* The mirror's name covers the content, so a file of the right size is the right file. */
static int put_file(const char *path, bp_cursor content)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (size_t)status.st_size == content.left)
        return 0;
    return file_replace(path, content.next, content.left);
}

static int put_copy(const char *mirror, const mirrored_assembly *assembly)
{
    char *image = path_join(mirror, basename(*assembly->path));
    char *stem = path_without_extension(image);
    bp_buffer symbols = {0};
    bp_buffer_printf(&symbols, "%s.pdb", stem);
    int status = put_file(bp_buffer_text(&symbols), assembly->copy.symbols);
    if (status == 0)
        status = put_file(image, assembly->copy.image);
    bp_buffer_fini(&symbols);
    bp_free(NULL, stem);
    bp_free(NULL, *assembly->path);
    *assembly->path = image;
    return status;
}

static void link_the_rest(const char *mirror, const char *folder)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *target = path_join(folder, entry->d_name);
        char *link = path_join(mirror, entry->d_name);
        int result = symlink(target, link);
        (void)result; /* the copies, and the links of an earlier launch, are there already */
        bp_free(NULL, link);
        bp_free(NULL, target);
    }
    if (listing)
        closedir(listing);
}

static int mirror_folder(const char *cache, const char *folder, mirrored_assembly *assemblies,
                         size_t count)
{
    uint64_t key = bp_hash_bytes(folder, strlen(folder));
    for (size_t i = 0; i < count; i++)
        key = bp_hash_bytes_from(key ^ assemblies[i].key, *assemblies[i].path,
                                 strlen(*assemblies[i].path));
    bp_buffer path = {0};
    bp_buffer_printf(&path, "%s/" CACHE_PREFIX "folder-%016" PRIx64, cache, key);
    const char *mirror = bp_buffer_text(&path);
    folder_create(mirror);
    utimensat(AT_FDCWD, mirror, NULL, 0);
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = put_copy(mirror, &assemblies[i]);
    if (status == 0)
        link_the_rest(mirror, folder);
    bp_buffer_fini(&path);
    return status;
}

static int compare_folders(const char *left_path, const char *right_path)
{
    char *left = path_folder(left_path);
    char *right = path_folder(right_path);
    int order = strcmp(left, right);
    bp_free(NULL, left);
    bp_free(NULL, right);
    return order;
}

static int compare_places(const void *left_item, const void *right_item)
{
    const char *left = *((const mirrored_assembly *)left_item)->path;
    const char *right = *((const mirrored_assembly *)right_item)->path;
    int order = compare_folders(left, right);
    return order != 0 ? order : strcmp(left, right);
}

int mirror_assemblies(const char *cache, mirrored_assembly *assemblies, size_t count,
                      bp_error *error)
{
    if (!cache && !(cache = make_temporary_folder()))
        return bp_fail(error, -errno, "cannot make %s: %s; set BLOCKPIPE_CACHE to a private folder",
                       temporary_folder, strerror(errno));
    bp_sort(assemblies, count, sizeof *assemblies, compare_places);
    int status = 0;
    for (size_t first = 0, end = 0; first < count && status == 0; first = end) {
        while (end < count && compare_folders(*assemblies[first].path, *assemblies[end].path) == 0)
            end++;
        char *folder = path_folder(*assemblies[first].path);
        status = mirror_folder(cache, folder, assemblies + first, end - first);
        bp_free(NULL, folder);
    }
    if (status < 0)
        bp_fail(error, status, "cannot write the probed copies into %s: %s; see BLOCKPIPE_CACHE",
                cache, strerror(-status));
    return status;
}
