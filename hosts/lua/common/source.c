#include "common/source.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_HASHED_FILE_BYTES (64 << 20)
#define MAX_LABEL_BYTES 4096
#define MAX_QUOTED_BYTES 40

static uint64_t hash_file(const char *path)
{
    char bytes[4096];
    uint64_t hash = 0;
    ssize_t size;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return 0;
    while ((size = read(file, bytes, sizeof bytes)) > 0)
        hash = bp_hash(hash, bytes, (size_t)size);
    close(file);
    return size == 0 ? hash : 0;
}

/* Links are left alone, so that the module keeps the name that the program knows it by. */
static char *absolute_path(const char *path)
{
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *joined = NULL;
    if (!folder)
        return strdup(path);
    while (path[0] == '.' && path[1] == '/')
        path += 1 + strspn(path + 1, "/");
    if (asprintf(&joined, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path) < 0)
        joined = NULL;
    free(folder);
    return joined;
}

static void describe_file(bplua_source *source, const char *path)
{
    struct stat status;
    source->is_file = true;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        source->path = strndup(path, MAX_LABEL_BYTES);
        return;
    }
    source->path = absolute_path(path);
    if (status.st_size <= MAX_HASHED_FILE_BYTES)
        source->hash = hash_file(path);
}

static void describe_text(bplua_source *source, const char *text)
{
    size_t line = strcspn(text, "\r\n");
    int shown = line < MAX_QUOTED_BYTES ? (int)line : MAX_QUOTED_BYTES;
    if (asprintf(&source->path, "[string \"%.*s%s\"]", shown, text, text[shown] ? "..." : "") < 0)
        source->path = NULL;
    source->hash = bp_hash(0, text, strlen(text));
}

bool bplua_source_init(bplua_source *source, const char *chunk_name)
{
    *source = (bplua_source){0};
    if (!chunk_name || chunk_name[0] == '\x1B') /* a stripped chunk, perhaps named by its bytes */
        source->path = strdup("[stripped]");
    else if (chunk_name[0] == '@' && chunk_name[1])
        describe_file(source, chunk_name + 1);
    else if (chunk_name[0] == '=' && chunk_name[1])
        source->path = strndup(chunk_name + 1, MAX_LABEL_BYTES);
    else
        describe_text(source, chunk_name);
    return source->path != NULL;
}

void bplua_source_fini(bplua_source *source)
{
    free(source->path);
}

bp_module *bplua_source_register(const bplua_source *source, bp_vm *vm)
{
    bp_module *module;
    bp_module_info info = {.size = sizeof info,
                           .path = source->path,
                           .name = source->is_file ? NULL : source->path,
                           .source_hash = source->hash};
    return bp_module_register(vm, &info, &module) == 0 ? module : NULL;
}
