#include "hosts/python/src/sources.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "base/guest_file.h"
#include "base/hash.h"
#include "base/map.h"
#include "hosts/python/src/helper_thread.h"

enum { MOST_SOURCE_BYTES = 64 << 20, READ_SIZE = 8192, MOST_HASHES = 8192 };

#define SETTLING_NS UINT64_C(2000000000)

typedef struct {
    uint64_t checked_ns;
    uint64_t changed_ns;
    bp_module *current;
    bp_module *replaced; /* for code that was loaded before the file last changed */
} source_file;

static bp_map files;  /* by a hash of the filename */
static bp_map hashes; /* of the contents, by a hash of what stat() tells */

uint64_t sources_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return timespec_ns(now);
}

static bool is_label(const char *filename)
{
    return filename[0] == '<' || filename[0] == '\0';
}

/* A new mode or link moves only ctime, and a wrong clock only mtime. An edit moves both. */
static uint64_t change_time(const char *filename)
{
    struct stat status;
    if (is_label(filename) || stat(filename, &status) != 0)
        return 0;
    return Py_MIN(timespec_ns(status.st_mtim), timespec_ns(status.st_ctim));
}

static uint64_t read_and_hash(const char *path)
{
    int file = bp_guest_file_open(path);
    if (file < 0)
        return 0;
    char bytes[READ_SIZE];
    uint64_t hash = bp_hash(0, "", 0);
    ssize_t size = 0;
    for (off_t offset = 0; (size = pread(file, bytes, sizeof bytes, offset)) > 0; offset += size)
        hash = bp_hash(hash, bytes, (size_t)size);
    bp_guest_file_close(file);
    return size < 0 ? 0 : hash;
}

/* A long session comes back to the same files. One that changed just now can change again within
 * the same tick of the file system's clock, so its hash is not remembered. */
static uint64_t hash_file(const char *path)
{
    struct stat status;
    if (is_label(path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MOST_SOURCE_BYTES)
        return 0;
    const uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                              timespec_ns(status.st_ctim)};
    uint64_t key = bp_hash_bytes(facts, sizeof facts);
    const uint64_t *known = bp_map_find(&hashes, key);
    if (known)
        return *known;
    bool has_settled = timespec_ns(status.st_ctim) + SETTLING_NS < sources_now_ns();
    uint64_t hash = read_and_hash(path);
    if (hashes.count >= MOST_HASHES)
        bp_map_clear(&hashes);
    uint64_t *kept = hash && has_settled ? bp_map_insert(&hashes, key) : NULL;
    if (kept)
        *kept = hash;
    return hash;
}

/* The path's last part, or its last two where the last is the same in every package. */
static const char *display_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (is_label(path) || !slash)
        return path;
    if (strcmp(slash, "/__init__.py") != 0 && strcmp(slash, "/__main__.py") != 0)
        return slash + 1;
    while (slash > path && slash[-1] != '/')
        slash--;
    return slash;
}

static bp_module *register_module(bp_vm *vm, const char *filename, uint64_t source_hash)
{
    char resolved[PATH_MAX];
    const char *path = !is_label(filename) && realpath(filename, resolved) ? resolved : filename;
    bp_module_info info = {.size = sizeof info,
                           .path = path[0] ? path : "<unknown>",
                           .name = path[0] ? display_name(path) : NULL,
                           .source_hash = source_hash};
    bp_module *module = NULL;
    return bp_module_register(vm, &info, &module) == 0 ? module : NULL;
}

static void release_modules(source_file *file)
{
    if (file->current)
        bp_module_release(file->current);
    if (file->replaced)
        bp_module_release(file->replaced);
    file->current = file->replaced = NULL;
}

static source_file *find_file(const char *filename, uint64_t loaded_ns)
{
    uint64_t key = bp_hash_bytes(filename, strlen(filename));
    source_file *file = bp_map_find_pointer(&files, key);
    if (!file) {
        file = bp_allocate(NULL, sizeof *file);
        if (!file || !bp_map_put_pointer(&files, key, file)) {
            bp_free(NULL, file);
            return NULL;
        }
    }
    if (loaded_ns >= file->checked_ns) {
        release_modules(file);
        file->checked_ns = sources_now_ns();
        file->changed_ns = change_time(filename);
    }
    return file;
}

bp_module *sources_module(bp_vm *vm, const char *filename, uint64_t loaded_ns)
{
    source_file *file = find_file(filename, loaded_ns);
    if (!file)
        return NULL;
    if (file->changed_ns <= loaded_ns) {
        if (!file->current)
            file->current = register_module(vm, filename, hash_file(filename));
        return file->current;
    }
    /* The text that was compiled is gone. A hash that fits no file makes readers say so. */
    if (!file->replaced)
        file->replaced =
            register_module(vm, filename, bp_hash(0, &file->changed_ns, sizeof file->changed_ns));
    return file->replaced;
}

bool sources_is_own(const char *path)
{
    static Dl_info extension; /* which lies in the package's folder */
    if (!extension.dli_fname && !dladdr(&files, &extension))
        return false;
    const char *slash = strrchr(extension.dli_fname, '/');
    return slash &&
           strncmp(path, extension.dli_fname, (size_t)(slash + 1 - extension.dli_fname)) == 0;
}

void sources_forget(void)
{
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&files, &position));) {
        source_file *file = bp_map_entry_pointer(entry);
        release_modules(file);
        bp_free(NULL, file);
    }
    bp_map_fini(&files);
}
