#include "common/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/guest_file.h"

#define MAX_HASHED_FILE_BYTES (64 << 20)
#define MAX_LABEL_BYTES 4096
#define MAX_QUOTED_BYTES 40

/* Gives the file's hash, or 0. `copy` may be NULL. */
static uint64_t read_file(const char *path, bp_buffer *copy)
{
    char bytes[4096];
    uint64_t hash = 0;
    ssize_t size;
    int file = bp_guest_file_open(path);
    if (file < 0)
        return 0;
    for (off_t offset = 0; (size = pread(file, bytes, sizeof bytes, offset)) > 0; offset += size) {
        hash = bp_hash(hash, bytes, (size_t)size);
        if (copy)
            bp_buffer_put(copy, bytes, (size_t)size);
    }
    bp_guest_file_close(file);
    return size == 0 ? hash : 0;
}

/* Lua skips a byte order mark, and then a line that starts with #. */
static void blank_preamble(bp_buffer *text)
{
    static const uint8_t mark[] = {0xEF, 0xBB, 0xBF};
    bool has_mark = text->size >= sizeof mark && memcmp(text->bytes, mark, sizeof mark) == 0;
    size_t size = has_mark ? sizeof mark : 0;
    bool has_comment = size < text->size && text->bytes[size] == '#';
    while (has_comment && size < text->size && text->bytes[size] != '\n')
        size++;
    memset(text->bytes, ' ', size);
}

bool bplua_source_read(const bplua_source *source, const char *chunk_name, bp_buffer *text)
{
    if (source->hash == 0)
        return false;
    if (!source->is_file)
        bp_buffer_put(text, chunk_name, strlen(chunk_name));
    else if (read_file(source->path, text) != source->hash)
        return false;
    if (text->failed || text->size == 0)
        return false;
    blank_preamble(text);
    return text->bytes[0] != '\x1B';
}

/* The path is the file's one true one, and the name that by which the program knows it. */
static bool describe_file(bplua_source *source, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const char *slash = strrchr(path, '/');
    source->path = realpath(path, NULL);
    source->name = strdup(slash ? slash + 1 : path);
    source->is_file = true;
    if (status.st_size <= MAX_HASHED_FILE_BYTES)
        source->hash = read_file(path, NULL);
    return true;
}

/* Some applications name a chunk after its file without the @. Most chunks that are named after
 * their own text are told from a path here, without a system call. */
static bool may_be_path(const char *name)
{
    size_t size = strcspn(name, "\r\n=(){}\"'");
    return name[size] == '\0' && size < MAX_LABEL_BYTES && strpbrk(name, "./");
}

static void describe_text(bplua_source *source, const char *text)
{
    size_t line = strcspn(text, "\r\n");
    int shown = line < MAX_QUOTED_BYTES ? (int)line : MAX_QUOTED_BYTES;
    if (asprintf(&source->path, "[string \"%.*s%s\"]", shown, text, text[shown] ? "..." : "") < 0)
        source->path = NULL;
    source->hash = bp_hash(0, text, strlen(text));
}

static void describe_name(bplua_source *source, const char *chunk_name)
{
    bool is_label = (chunk_name[0] == '@' || chunk_name[0] == '=') && chunk_name[1];
    const char *name = chunk_name + is_label;
    source->is_file = is_label && chunk_name[0] == '@';
    if ((source->is_file || may_be_path(name)) && describe_file(source, name))
        return;
    if (is_label)
        source->path = strndup(name, MAX_LABEL_BYTES);
    else
        describe_text(source, chunk_name);
}

bool bplua_source_init(bplua_source *source, const char *chunk_name)
{
    *source = (bplua_source){0};
    if (!chunk_name || chunk_name[0] == '\x1B') /* a stripped chunk, perhaps named by its bytes */
        source->path = strdup("[stripped]");
    else
        describe_name(source, chunk_name);
    if (!source->path)
        free(source->name);
    return source->path != NULL;
}

void bplua_source_fini(bplua_source *source)
{
    free(source->path);
    free(source->name);
}

bp_module *bplua_source_register(const bplua_source *source, bp_vm *vm)
{
    bp_module *module;
    bp_module_info info = {.size = sizeof info,
                           .path = source->path,
                           .name = source->is_file ? source->name : source->path,
                           .source_hash = source->hash};
    return bp_module_register(vm, &info, &module) == 0 ? module : NULL;
}
