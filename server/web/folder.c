#include "server/web/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRACE "nettrace"
#define FACTS "about"
#define NEW_FACTS "about.new"

typedef struct {
    char text[40];
} file_name;

static file_name name_of(uint64_t id, const char *suffix)
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 ".%s", id, suffix);
    return name;
}

/* NULL with errno set. Traces show code and paths, so they are for their owner alone. */
static FILE *open_file(int folder, file_name name, int flags)
{
    int descriptor = openat(folder, name.text, flags | O_CLOEXEC, 0600);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, flags & O_CREAT ? "w+" : "r");
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

void web_facts_fini(web_facts *facts)
{
    bp_free(NULL, facts->title);
    bp_free(NULL, facts->runtime);
    bp_free(NULL, facts->message);
}

static int compare_ids(const void *left, const void *right)
{
    return BP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void list_ids(const char *path, web_ids *ids)
{
    DIR *listing = opendir(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        uint64_t id = strtoull(entry->d_name, NULL, 10);
        if (id > 0 && id < UINT32_MAX && strcmp(entry->d_name, name_of(id, TRACE).text) == 0)
            *bp_array_push(ids) = id;
    }
    if (listing)
        closedir(listing);
    bp_array_sort(ids, compare_ids);
}

int web_folder_open(const char *path, web_ids *ids, bp_error *error)
{
    int folder = mkdir(path, 0700) == 0 || errno == EEXIST
                     ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                     : -1;
    if (folder < 0)
        return bp_fail(error, -errno, "cannot keep recordings in %s: %s; choose another --folder",
                       path, strerror(errno));
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(folder);
        return bp_fail(error, -EBUSY,
                       "another server keeps its recordings in %s; stop it, or choose another "
                       "--folder",
                       path);
    }
    list_ids(path, ids);
    return folder;
}

int web_folder_create(int folder, uint64_t id, FILE **trace, bp_error *error)
{
    *trace = open_file(folder, name_of(id, TRACE), O_RDWR | O_CREAT | O_EXCL);
    return *trace ? 0
                  : bp_fail(error, -errno, "cannot make %s in the server's --folder: %s",
                            name_of(id, TRACE).text, strerror(errno));
}

static void read_text(char **text, const char *key, const char *line)
{
    size_t size = strlen(key);
    if (!*text && strncmp(line, key, size) == 0 && line[size] == ' ')
        *text = bp_copy_string(NULL, line + size + 1);
}

static void read_fact(web_facts *facts, const char *line)
{
    static const char start[] = "start_unix_ms ";
    read_text(&facts->title, "title", line);
    read_text(&facts->runtime, "runtime", line);
    read_text(&facts->message, "message", line);
    if (strncmp(line, start, strlen(start)) == 0)
        facts->start_unix_ms = strtoull(line + strlen(start), NULL, 10);
    facts->is_discarded |= strcmp(line, "discarded") == 0;
}

int web_folder_load(int folder, uint64_t id, FILE **trace, web_facts *facts)
{
    if (!(*trace = open_file(folder, name_of(id, TRACE), O_RDONLY | O_NONBLOCK)))
        return -errno;
    FILE *about = open_file(folder, name_of(id, FACTS), O_RDONLY);
    char *line = NULL;
    for (size_t capacity = 0; about && getline(&line, &capacity, about) > 0;) {
        *strchrnul(line, '\n') = 0;
        read_fact(facts, line);
    }
    free(line);
    if (about)
        fclose(about);
    if (!facts->title)
        facts->title = bp_copy_string(NULL, name_of(id, TRACE).text);
    return 0;
}

static void write_text(FILE *about, const char *key, const char *text)
{
    if (!text)
        return;
    fprintf(about, "%s ", key);
    for (; *text; text++)
        fputc(*text == '\n' ? ' ' : *text, about);
    fputc('\n', about);
}

void web_folder_save(int folder, uint64_t id, const web_facts *facts)
{
    FILE *about = open_file(folder, name_of(id, NEW_FACTS), O_RDWR | O_CREAT | O_TRUNC);
    if (!about)
        return;
    write_text(about, "title", facts->title);
    write_text(about, "runtime", facts->runtime);
    write_text(about, "message", facts->message);
    fprintf(about, "start_unix_ms %" PRIu64 "\n%s", facts->start_unix_ms,
            facts->is_discarded ? "discarded\n" : "");
    if (fclose(about) != 0 ||
        renameat(folder, name_of(id, NEW_FACTS).text, folder, name_of(id, FACTS).text) != 0)
        unlinkat(folder, name_of(id, NEW_FACTS).text, 0);
}

void web_folder_remove(int folder, uint64_t id)
{
    unlinkat(folder, name_of(id, TRACE).text, 0);
    unlinkat(folder, name_of(id, FACTS).text, 0);
    unlinkat(folder, name_of(id, NEW_FACTS).text, 0);
}
