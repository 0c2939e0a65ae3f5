#include "hosts/mono/cache.h"

#include <blockpipe/provider.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "hosts/mono/files.h"
#include "hosts/mono/rewriter.h"

#define ENTRY_PREFIX "probed-"
#define SECONDS_PER_DAY 86400

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] != '\0' ? value : NULL;
}

/* Entries are code that will run, so a folder that others can write to is not used. */
static bool open_folder(bp_buffer *folder)
{
    if (variable("BLOCKPIPE_CACHE"))
        bp_buffer_printf(folder, "%s/mono", variable("BLOCKPIPE_CACHE"));
    else if (variable("XDG_CACHE_HOME"))
        bp_buffer_printf(folder, "%s/blockpipe/mono", variable("XDG_CACHE_HOME"));
    else if (variable("HOME"))
        bp_buffer_printf(folder, "%s/.cache/blockpipe/mono", variable("HOME"));
    else
        return false;
    folder_create(bp_buffer_text(folder));
    struct stat status;
    return stat(bp_buffer_text(folder), &status) == 0 && status.st_uid == geteuid() &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/* The checksum may change with the release, which only makes an entry be written again. */
static bool load(const char *entry, bp_buffer *copy)
{
    uint64_t checksum;
    if (file_read(entry, copy) == 0 && copy->size > sizeof checksum) {
        copy->size -= sizeof checksum;
        memcpy(&checksum, copy->bytes + copy->size, sizeof checksum);
        if (checksum == bp_hash_bytes(copy->bytes, copy->size)) {
            utimensat(AT_FDCWD, entry, NULL, 0);
            return true;
        }
    }
    bp_buffer_clear(copy);
    return false;
}

static void store(const char *entry, bp_buffer *copy)
{
    bp_buffer draft = {0};
    bp_buffer_printf(&draft, "%s.XXXXXX", entry);
    char *draft_path = bp_buffer_take_text(&draft);
    int descriptor = mkostemp(draft_path, O_CLOEXEC);
    if (descriptor >= 0) {
        bp_buffer_put_u64(copy, bp_hash_bytes(copy->bytes, copy->size));
        bool written = file_write_descriptor(descriptor, copy) == 0;
        copy->size -= sizeof(uint64_t);
        if (close(descriptor) < 0 || !written || rename(draft_path, entry) < 0)
            unlink(draft_path);
    }
    bp_free(NULL, draft_path);
}

static void remove_unused(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    time_t oldest_kept = time(NULL) - (time_t)CACHE_UNUSED_DAYS * SECONDS_PER_DAY;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (strncmp(entry->d_name, ENTRY_PREFIX, strlen(ENTRY_PREFIX)) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
            status.st_mtime < oldest_kept)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}

static void append_symbols(const char *path, bp_buffer *input)
{
    char *stem = path_without_extension(path);
    bp_buffer symbols = {0};
    bp_buffer_printf(&symbols, "%s.pdb", stem);
    if (file_read(bp_buffer_text(&symbols), input) < 0) {
        bp_buffer_clear(&symbols);
        bp_buffer_printf(&symbols, "%s.mdb", path);
        file_read(bp_buffer_text(&symbols), input);
    }
    bp_buffer_fini(&symbols);
    bp_free(NULL, stem);
}

/* The rewriter gets these very bytes, so a file that changes meanwhile cannot spoil an entry. */
static int read_input(const char *path, bp_buffer *input, uint64_t *assembly_hash, uint64_t *key,
                      bp_error *error)
{
    bp_buffer_put_u32(input, 0);
    int result = file_read(path, input);
    if (result < 0)
        return bp_fail(error, result, "cannot read %s: %s", path, strerror(-result));
    size_t symbols_start = input->size;
    size_t size = symbols_start - sizeof(uint32_t);
    bp_buffer_patch_u32(input, 0, (uint32_t)size);
    *assembly_hash = bp_hash(0, input->bytes + sizeof(uint32_t), size);
    append_symbols(path, input);
    result = rewriter_version(key, error);
    *key = bp_hash(*key, input->bytes + symbols_start, input->size - symbols_start);
    return result;
}

int cache_fetch(const char *path, bp_buffer *copy, uint64_t *assembly_hash, bp_error *error)
{
    bp_buffer input = {0};
    bp_buffer folder = {0};
    bp_buffer entry = {0};
    uint64_t key = 0;
    int result = read_input(path, &input, assembly_hash, &key, error);
    bool usable = result == 0 && open_folder(&folder);
    if (usable)
        bp_buffer_printf(&entry, "%s/" ENTRY_PREFIX "%016" PRIx64 "-%016" PRIx64,
                         bp_buffer_text(&folder), *assembly_hash, key);
    if (result == 0 && !(usable && load(bp_buffer_text(&entry), copy))) {
        result = rewriter_run(path, &input, copy, error);
        if (result == 0 && usable) {
            store(bp_buffer_text(&entry), copy);
            remove_unused(bp_buffer_text(&folder));
        }
    }
    bp_buffer_fini(&entry);
    bp_buffer_fini(&folder);
    bp_buffer_fini(&input);
    return result;
}
