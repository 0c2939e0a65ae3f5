#include "hosts/dotnet/launcher/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "hosts/dotnet/launcher/files.h"

#define SECONDS_PER_DAY 86400

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] != '\0' ? value : NULL;
}

/* Entries are code that will run, so a folder that others can write to is not used. */
char *cache_folder(const rewriter *maker)
{
    bp_buffer folder = {0};
    if (variable("BLOCKPIPE_CACHE"))
        bp_buffer_put_text(&folder, variable("BLOCKPIPE_CACHE"));
    else if (variable("XDG_CACHE_HOME"))
        bp_buffer_printf(&folder, "%s/blockpipe", variable("XDG_CACHE_HOME"));
    else if (variable("HOME"))
        bp_buffer_printf(&folder, "%s/.cache/blockpipe", variable("HOME"));
    else
        return NULL;
    bp_buffer_printf(&folder, "/%s", maker->runtime);
    folder_create(bp_buffer_text(&folder));
    char path[PATH_MAX];
    struct stat status;
    bool is_private = realpath(bp_buffer_text(&folder), path) && stat(path, &status) == 0 &&
                      status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
    bp_buffer_fini(&folder);
    return is_private ? bp_copy_string(NULL, path) : NULL;
}

static char *entry_path(const char *folder, const cache_request *request)
{
    bp_buffer path = {0};
    bp_buffer_printf(&path, "%s/" CACHE_PREFIX "%016" PRIx64, folder, request->key);
    return bp_buffer_take_text(&path);
}

/* The checksum may change with the release, which only makes an entry be written again. */
static bool load(const char *folder, cache_request *request)
{
    char *entry = entry_path(folder, request);
    bp_buffer *copy = &request->copy;
    uint64_t checksum;
    bool is_whole = file_read(entry, copy) == 0 && copy->size > sizeof checksum;
    if (is_whole) {
        copy->size -= sizeof checksum;
        memcpy(&checksum, copy->bytes + copy->size, sizeof checksum);
        is_whole = checksum == bp_hash_bytes(copy->bytes, copy->size);
    }
    if (is_whole)
        utimensat(AT_FDCWD, entry, NULL, 0);
    else
        bp_buffer_clear(copy);
    bp_free(NULL, entry);
    return is_whole;
}

static void store(const char *folder, cache_request *request)
{
    char *entry = entry_path(folder, request);
    bp_buffer *copy = &request->copy;
    bp_buffer_put_u64(copy, bp_hash_bytes(copy->bytes, copy->size));
    file_replace(entry, copy->bytes, copy->size);
    copy->size -= sizeof(uint64_t);
    bp_free(NULL, entry);
}

static void remove_unused(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    time_t oldest_kept = time(NULL) - (time_t)CACHE_UNUSED_DAYS * SECONDS_PER_DAY;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (strncmp(entry->d_name, CACHE_PREFIX, strlen(CACHE_PREFIX)) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
            status.st_mtime < oldest_kept)
            entry_remove(dirfd(listing), entry->d_name);
    }
    closedir(listing);
}

/* A file that cannot be read gives an empty part. */
static int append_part(const char *path, bp_buffer *input)
{
    size_t start = input->size;
    bp_buffer_put_u32(input, 0);
    int result = file_read(path, input);
    bp_buffer_patch_u32(input, start, (uint32_t)(input->size - start - sizeof(uint32_t)));
    bp_buffer_put_zeros(input, (0 - input->size) % sizeof(uint32_t));
    return result;
}

static int append_assembly(cache_request *request, bp_buffer *input)
{
    int result = append_part(request->path, input);
    if (result < 0)
        return bp_fail(&request->error, result, "cannot read %s: %s", request->path,
                       strerror(-result));
    char *symbols = path_of_symbols(request->path);
    append_part(symbols, input);
    bp_free(NULL, symbols);
    return 0;
}

/* The rewriter gets the very bytes that name the entry, so a file that changes meanwhile cannot
 * spoil one. They stay in `input` only if the rewriter is needed. */
static void look_up(const char *folder, uint64_t version, cache_request *request, bp_buffer *input)
{
    size_t start = input->size;
    request->status = append_assembly(request, input);
    request->key = bp_hash_bytes_from(version, input->bytes + start, input->size - start);
    if (request->status < 0 || (folder && load(folder, request)))
        input->size = start;
}

static void take_answer(bp_cursor *answers, cache_request *request)
{
    bp_cursor problem = map_take_part(answers);
    bp_cursor copy = map_take_part(answers);
    bp_buffer_put(&request->copy, copy.next, copy.left);
    if (copy.left == 0)
        request->status = bp_fail(&request->error, -ENOEXEC, "%s %.*s", request->path,
                                  (int)problem.left, problem.left ? (char *)problem.next : "");
}

static void make_missing(const rewriter *maker, const char *folder, const bp_buffer *input,
                         cache_request *requests, size_t count)
{
    bp_buffer output = {0};
    bp_error error;
    int status = rewriter_run(maker, input, &output, &error);
    bp_cursor answers = bp_cursor_over(output.bytes, output.size);
    for (cache_request *request = requests; request < requests + count; request++) {
        if (request->status < 0 || request->copy.size > 0)
            continue;
        if (status < 0)
            request->status =
                bp_fail(&request->error, status, "%s %s", request->path, error.message);
        else
            take_answer(&answers, request);
        if (request->status == 0 && folder)
            store(folder, request);
    }
    bp_buffer_fini(&output);
}

void cache_fetch(const rewriter *maker, cache_request *requests, size_t count)
{
    char *folder = cache_folder(maker);
    bp_buffer input = {0};
    uint64_t version = 0;
    bp_error error = {""};
    int status = rewriter_version(maker, &version, &error);
    for (size_t i = 0; i < count; i++) {
        requests[i] = (cache_request){.path = requests[i].path, .status = status, .error = error};
        if (status == 0)
            look_up(folder, version, &requests[i], &input);
    }
    if (input.size > 0)
        make_missing(maker, folder, &input, requests, count);
    if (input.size > 0 && folder)
        remove_unused(folder);
    bp_buffer_fini(&input);
    bp_free(NULL, folder);
}
