#include "server/support/source.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "server/support/encoding.h"
#include "server/support/path.h"

#define REPLACED_BYTE "\xEF\xBF\xBD"
#define READ_BYTES 65536
#define LINE_STEP_BYTES 256
#define MOST_TAIL_PARTS 32

/* ---- Paths ---- */

static bool is_separator(char character)
{
    return character == '/' || character == '\\';
}

/* The size of the map's OLD if that is the path or a folder above it, or else 0. */
static size_t fitting_size(const char *map, const char *path)
{
    size_t size = strcspn(map, "=");
    if (size == 0 || !map[size] || strncmp(map, path, size) != 0)
        return 0;
    return !path[size] || is_separator(path[size]) || is_separator(path[size - 1]) ? size : 0;
}

char *source_map_path(const source_paths *paths, const char *recorded)
{
    const char *best = NULL;
    size_t best_size = 0;
    for (size_t index = 0; index < paths->map_count; index++) {
        size_t size = fitting_size(paths->maps[index], recorded);
        if (size > best_size) {
            best = paths->maps[index];
            best_size = size;
        }
    }
    if (!best)
        return bp_copy_string(NULL, recorded);
    const char *rest = recorded + best_size + is_separator(recorded[best_size]);
    bp_buffer mapped = {0};
    bp_buffer_put_text(&mapped, best + best_size + 1);
    if (*rest && mapped.size > 0 && mapped.bytes[mapped.size - 1] != '/')
        bp_buffer_put_u8(&mapped, '/');
    for (; *rest; rest++)
        bp_buffer_put_u8(&mapped, is_separator(*rest) ? '/' : (uint8_t)*rest);
    return bp_buffer_take_text(&mapped);
}

static bool lies_under(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (path[size] == '/' || folder[size - 1] == '/');
}

/* Appends the name of the folder's one entry that reads as `name` once it is made UTF-8, or else
 * `name` itself. `path` holds the folder. */
static void put_entry_named(bp_buffer *path, const char *name)
{
    size_t folder_size = path->size, matches = 0;
    bp_buffer repaired = {0};
    DIR *folder = opendir(folder_size > 0 ? bp_buffer_text(path) : ".");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        bp_buffer_clear(&repaired);
        bp_utf8_put_repaired(&repaired, entry->d_name, strlen(entry->d_name));
        if (strcmp(bp_buffer_text(&repaired), name) == 0 && matches++ == 0)
            bp_buffer_put_text(path, entry->d_name);
    }
    if (folder)
        closedir(folder);
    bp_buffer_fini(&repaired);
    if (matches != 1) {
        path->size = folder_size;
        bp_buffer_put_text(path, name);
    }
}

/* Like realpath(), for a path of a profile, in which each byte that was not UTF-8 is U+FFFD. */
static char *resolve(const char *recorded)
{
    char *parts = bp_copy_string(NULL, recorded);
    bp_buffer path = {0};
    for (char *rest = parts; rest;) {
        const char *part = strsep(&rest, "/");
        if (strstr(part, REPLACED_BYTE))
            put_entry_named(&path, part);
        else
            bp_buffer_put_text(&path, part);
        bp_buffer_put_text(&path, rest ? "/" : "");
    }
    char *real = realpath(bp_buffer_text(&path), NULL);
    bp_buffer_fini(&path);
    bp_free(NULL, parts);
    return real;
}

/* The real path, if the candidate is a regular file that may be read. `fence` may be NULL. */
static char *accept_candidate(const char *candidate, const char *fence)
{
    char *real = resolve(candidate);
    if (real && path_is_regular_file(real) && (!fence || lies_under(real, fence)))
        return real;
    free(real);
    return NULL;
}

static const char *longest_tail(const char *path)
{
    const char *start = path + strlen(path);
    for (int parts = 0; start > path && (parts += is_separator(start[-1])) < MOST_TAIL_PARTS;)
        start--;
    return start;
}

static char *locate_tail(const char *root, const char *path, const char *fence)
{
    char *found = NULL;
    bp_buffer candidate = {0};
    for (const char *tail = longest_tail(path); *tail && !found; tail += strcspn(tail, "/\\")) {
        tail += strspn(tail, "/\\");
        bp_buffer_clear(&candidate);
        bp_buffer_printf(&candidate, "%s/", root);
        for (const char *next = tail; *next; next++)
            bp_buffer_put_u8(&candidate, is_separator(*next) ? '/' : (uint8_t)*next);
        found = accept_candidate(bp_buffer_text(&candidate), fence);
    }
    bp_buffer_fini(&candidate);
    return found;
}

char *source_locate(const source_paths *paths, const char *recorded)
{
    char *root = realpath(paths->root ? paths->root : ".", NULL);
    if (!root && paths->confined)
        return NULL;
    const char *fence = paths->confined ? root : NULL;
    char *mapped = source_map_path(paths, recorded);
    bool rooted = paths->root && root && strcmp(mapped, recorded) == 0;
    char *found =
        mapped[0] == '/' || !rooted ? accept_candidate(mapped, rooted ? root : fence) : NULL;
    if (!found && root)
        found = locate_tail(root, mapped, fence);
    if (!found)
        found = accept_candidate(mapped, fence);
    bp_free(NULL, mapped);
    free(root);
    return found;
}

/* ---- Content ---- */

/* Follows no link, so that none that appears after the path was checked can lead elsewhere. */
static int open_real_path(const char *path)
{
    char *parts = bp_copy_string(NULL, path);
    char *rest = parts + 1;
    int descriptor = open("/", O_PATH | O_CLOEXEC);
    while (descriptor >= 0 && rest) {
        const char *part = strsep(&rest, "/");
        int access = rest ? O_PATH | O_DIRECTORY : O_RDONLY | O_NONBLOCK | O_NOCTTY;
        int inner = openat(descriptor, part, access | O_NOFOLLOW | O_CLOEXEC);
        int failure = errno;
        close(descriptor);
        descriptor = inner;
        errno = failure;
    }
    descriptor = descriptor < 0 ? -errno : descriptor;
    bp_free(NULL, parts);
    return descriptor;
}

static int read_bytes(const char *path, bp_buffer *bytes)
{
    int descriptor = open_real_path(path);
    if (descriptor < 0)
        return descriptor;
    ssize_t size = 0;
    while (bytes->size <= SOURCE_MAX_BYTES &&
           bp_buffer_reserve(bytes, bytes->size < bytes->capacity ? 1 : READ_BYTES) &&
           (size = read(descriptor, bytes->bytes + bytes->size, bytes->capacity - bytes->size)) > 0)
        bytes->size += (size_t)size;
    int status = size < 0 ? -errno : size > 0 ? -EFBIG : 0;
    close(descriptor);
    return status;
}

bp_cursor source_view_file(const source_paths *paths, const char *recorded)
{
    char *path = source_locate(paths, recorded);
    int descriptor = path ? open_real_path(path) : -1;
    free(path);
    if (descriptor < 0)
        return (bp_cursor){0};
    struct stat facts;
    size_t size = fstat(descriptor, &facts) == 0 ? (size_t)facts.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    return bytes == MAP_FAILED ? (bp_cursor){0} : bp_cursor_over(bytes, size);
}

void source_release_view(bp_cursor file)
{
    if (file.left > 0)
        munmap((void *)file.next, file.left);
}

static size_t size_before(const uint8_t *bytes, size_t size, char wanted)
{
    const uint8_t *found = memchr(bytes, wanted, size);
    return found ? (size_t)(found - bytes) : size;
}

/* Steps over a line and its end, which is LF, CRLF or CR, and tells whether it had one. */
static bp_cursor take_line(bp_cursor *text, bool *ended)
{
    size_t size = 0;
    /* In steps, or a file whose lines end in CR would be searched to its end for each. */
    for (size_t step = LINE_STEP_BYTES; step == LINE_STEP_BYTES && size < text->left;
         size += step) {
        step = text->left - size < step ? text->left - size : step;
        step = size_before(text->next + size, size_before(text->next + size, step, '\n'), '\r');
    }
    bp_cursor line = bp_cursor_slice(text, size);
    *ended = text->left > 0;
    if (*ended && bp_cursor_u8(text) == '\r' && text->left > 0 && *text->next == '\n')
        bp_cursor_u8(text);
    return line;
}

static uint64_t hash_as(bp_cursor text, const char *mark, const char *line_end)
{
    uint64_t hash = bp_fingerprint(0, mark, strlen(mark));
    while (text.left > 0) {
        bool ended = false;
        bp_cursor line = take_line(&text, &ended);
        hash = bp_fingerprint(hash, line.next, line.left);
        hash = bp_fingerprint(hash, line_end, ended ? strlen(line_end) : 0);
    }
    return hash;
}

/* The file as it is comes first, and the other forms only if that is not the expected one. */
static source_hashes hashes_of(const bp_buffer *bytes, uint64_t expected)
{
    source_hashes hashes = {.forms = {bp_fingerprint(0, bytes->bytes, bytes->size)}};
    bp_cursor text = bp_cursor_over(bytes->bytes, bytes->size);
    encoding_skip_mark(&text);
    for (unsigned form = 0; form < 4 && hashes.forms[0] != expected; form++)
        hashes.forms[1 + form] =
            hash_as(text, form & 1 ? UTF8_BYTE_ORDER_MARK : "", form & 2 ? "\r\n" : "\n");
    return hashes;
}

int source_hash_file(const char *path, uint64_t expected, source_hashes *hashes)
{
    bp_buffer bytes = {0};
    int status = read_bytes(path, &bytes);
    if (status == 0)
        *hashes = hashes_of(&bytes, expected);
    bp_buffer_fini(&bytes);
    return status;
}

bool source_has_changed(const source_hashes *hashes, uint64_t recorded_hash)
{
    for (size_t form = 0; form < BP_COUNT_OF(hashes->forms); form++)
        if (hashes->forms[form] == recorded_hash)
            return false;
    return recorded_hash != 0;
}

static void split_lines(const bp_buffer *bytes, source_file *file)
{
    bp_buffer utf8 = {0};
    encoding_put_utf8(&utf8, bp_cursor_over(bytes->bytes, bytes->size));
    size_t size = utf8.size;
    file->text = bp_buffer_take_text(&utf8);
    for (char *line = file->text, *end = line + size; line < end;) {
        char *line_end = line + strcspn(line, "\r\n");
        *bp_array_push(&file->lines) = line;
        line = line_end + 1 + (line_end[0] == '\r' && line_end[1] == '\n');
        *line_end = 0;
    }
}

/* A file that differs from the recorded one and lies elsewhere only shares its name, unless the
 * user named its root and the recorded file is gone. Nobody chose the folder that a server runs in.
 */
static bool is_namesake(const source_paths *paths, const char *recorded, const source_file *file)
{
    if (!file->changed || !paths->confined || recorded[0] != '/')
        return false;
    char *mapped = source_map_path(paths, recorded);
    char *real = resolve(mapped);
    bool namesake = real ? strcmp(real, file->path) != 0 : !paths->root;
    free(real);
    bp_free(NULL, mapped);
    return namesake;
}

int source_load(const source_paths *paths, const char *recorded, uint64_t recorded_hash,
                source_file *file, bp_error *error)
{
    *file = (source_file){.path = source_locate(paths, recorded)};
    if (!file->path)
        return bp_fail(error, -ENOENT,
                       "cannot find the source %s%s; use --source-root or --path-map", recorded,
                       paths->confined ? " under the source root" : "");
    bp_buffer bytes = {0};
    int status = read_bytes(file->path, &bytes);
    if (status == 0) {
        source_hashes hashes =
            recorded_hash ? hashes_of(&bytes, recorded_hash) : (source_hashes){0};
        file->changed = source_has_changed(&hashes, recorded_hash);
        split_lines(&bytes, file);
    } else {
        bp_fail(error, status, "cannot read the source %s: %s", file->path,
                status == -EFBIG ? "it exceeds the limit of 64 MiB" : strerror(-status));
    }
    if (status == 0 && is_namesake(paths, recorded, file))
        status = bp_fail(error, -ENOENT,
                         "the source %s is not under the source root, where only another file has "
                         "its name; use --source-root or --path-map",
                         recorded);
    if (status < 0)
        source_file_fini(file);
    bp_buffer_fini(&bytes);
    return status;
}

void source_file_fini(source_file *file)
{
    bp_free(NULL, file->path);
    bp_free(NULL, file->text);
    bp_array_fini(&file->lines);
    *file = (source_file){0};
}
