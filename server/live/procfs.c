#include "server/live/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/support/units.h"
#include "transport/endpoint.h"

#define MAX_COMMAND_BYTES 4096
#define MAX_GENERATIONS 256
#define ACCEPTS_CONNECTIONS 0x10000U

typedef struct {
    char text[80];
} proc_path;

static proc_path path_of(uint64_t pid, const char *name)
{
    proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%" PRIu64 "/%s", pid, name);
    return path;
}

/* Stops at the first entry for which `visit` gives false. */
static void visit_entries(uint64_t pid, const char *name, char separator,
                          bool (*visit)(void *user, char *entry), void *user)
{
    FILE *file = fopen(path_of(pid, name).text, "re");
    if (!file)
        return;
    char *entry = NULL;
    size_t capacity = 0;
    for (bool more = true; more && getdelim(&entry, &capacity, separator, file) > 0;) {
        *strchrnul(entry, separator) = 0;
        more = visit(user, entry);
    }
    free(entry);
    fclose(file);
}

static int compare_numbers(const void *left, const void *right)
{
    return BP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void list_numbers(const char *path, procfs_numbers *pids)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    uint64_t pid = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (units_parse_count(entry->d_name, &pid))
            *bp_array_push(pids) = pid;
    closedir(folder);
    bp_array_sort(pids, compare_numbers);
}

void procfs_list(procfs_numbers *pids)
{
    list_numbers("/proc", pids);
}

uint64_t procfs_newest_id(void)
{
    char text[128] = {0};
    int file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const char *last = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ' ') : NULL;
    close(file);
    return last ? strtoull(last, NULL, 10) : 0;
}

void procfs_list_threads(uint64_t pid, procfs_numbers *ids)
{
    list_numbers(path_of(pid, "task").text, ids);
}

static int open_of_thread(uint64_t pid, uint64_t thread, const char *file)
{
    char name[40];
    snprintf(name, sizeof name, "task/%" PRIu64 "/%s", thread, file);
    return open(path_of(pid, name).text, O_RDONLY | O_CLOEXEC);
}

int procfs_open_state(uint64_t pid, uint64_t thread)
{
    return open_of_thread(pid, thread, "stat");
}

uint64_t procfs_thread_cpu_ns(uint64_t pid, uint64_t thread)
{
    char text[32] = {0};
    int descriptor = open_of_thread(pid, thread, "schedstat");
    if (descriptor < 0)
        return 0;
    bool was_read = read(descriptor, text, sizeof text - 1) > 0;
    close(descriptor);
    return was_read ? strtoull(text, NULL, 10) : 0;
}

static bool read_status_line(void *user, char *line)
{
    procfs_status *status = user;
    char *value = strchr(line, '\t');
    if (!value)
        return true;
    *value++ = 0;
    if (strcmp(line, "State:") == 0)
        return *value != 'Z' && *value != 'X';
    if (strcmp(line, "PPid:") == 0)
        status->parent = strtoull(value, NULL, 10);
    if (strcmp(line, "Uid:") == 0)
        status->user = strtoull(value + strcspn(value, "\t"), NULL, 10);
    if (strcmp(line, "Pid:") == 0 || strcmp(line, "NSpid:") == 0) {
        const char *last = strrchr(value, '\t');
        status->own_pid = strtoull(last ? last : value, NULL, 10);
    }
    return strcmp(line, "NSpid:") != 0;
}

bool procfs_read_status(uint64_t pid, procfs_status *status)
{
    *status = (procfs_status){0};
    visit_entries(pid, "status", '\n', read_status_line, status);
    return status->own_pid != 0;
}

bool procfs_descends_from(uint64_t pid, uint64_t ancestor)
{
    procfs_status status;
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        if (!procfs_read_status(pid, &status))
            return false;
        pid = status.parent;
        if (pid == ancestor)
            return true;
    }
    return false;
}

char *procfs_command(uint64_t pid)
{
    char text[MAX_COMMAND_BYTES + 1] = {0};
    FILE *file = fopen(path_of(pid, "cmdline").text, "re");
    size_t size = file ? fread(text, 1, MAX_COMMAND_BYTES, file) : 0;
    if (file)
        fclose(file);
    while (size > 0 && text[size - 1] == 0)
        size--;
    for (size_t index = 0; index < size; index++)
        if (text[index] == 0)
            text[index] = ' ';
    return bp_copy_string(NULL, text);
}

/* A provider's label wins over a .NET that lives in the same process. */
static bool read_mapping(void *user, char *line)
{
    static const char label_prefix[] = "/memfd:" BP_ENDPOINT_LABEL_PREFIX;
    bp_buffer *runtime = user;
    char *label = strstr(line, label_prefix);
    if (label) {
        char *note = strstr(label, " (deleted)");
        if (note)
            *note = 0;
        bp_buffer_clear(runtime);
        bp_buffer_put_text(runtime, label + strlen(label_prefix));
        return false;
    }
    char *library = runtime->size == 0 ? strstr(line, "/libcoreclr.so") : NULL;
    if (library) {
        *library = 0;
        const char *version = strstr(line, "/Microsoft.NETCore.App/") ? strrchr(line, '/') : NULL;
        bp_buffer_printf(runtime, ".NET%s%s", version ? " " : "", version ? version + 1 : "");
    }
    return true;
}

char *procfs_runtime(uint64_t pid)
{
    bp_buffer runtime = {0};
    visit_entries(pid, "maps", '\n', read_mapping, &runtime);
    if (runtime.size == 0)
        bp_buffer_put_text(&runtime, "unknown");
    return bp_buffer_take_text(&runtime);
}

char *procfs_own_program(uint64_t pid)
{
    procfs_status status;
    struct stat running, found;
    if (!procfs_read_status(pid, &status) || status.user != geteuid())
        return NULL;
    char *path = realpath(path_of(pid, "exe").text, NULL);
    if (path && stat(path_of(pid, "exe").text, &running) == 0 && stat(path, &found) == 0 &&
        running.st_dev == found.st_dev && running.st_ino == found.st_ino)
        return path;
    free(path);
    return NULL;
}

static bool find_coreclr(void *found, char *line)
{
    *(bool *)found = strstr(line, "/libcoreclr.so") != NULL;
    return !*(bool *)found;
}

bool procfs_runs_dotnet(uint64_t pid)
{
    bool found = false;
    visit_entries(pid, "maps", '\n', find_coreclr, &found);
    return found;
}

static bool copy_line(void *copy, char *line)
{
    *(char **)copy = bp_copy_string(NULL, line);
    return false;
}

/* In a namespace of its own, its threads have other ids than here. */
static uint64_t find_thread(uint64_t pid, uint64_t own_id)
{
    procfs_status status;
    if (!procfs_read_status(pid, &status) || status.own_pid == pid)
        return own_id;
    procfs_numbers ids = {0};
    procfs_list_threads(pid, &ids);
    uint64_t found = 0;
    for (size_t index = 0; index < ids.count && found == 0; index++)
        if (procfs_read_status(ids.items[index], &status) && status.own_pid == own_id)
            found = ids.items[index];
    bp_array_fini(&ids);
    return found;
}

char *procfs_thread_name(uint64_t pid, uint64_t thread)
{
    char file[40];
    char *name = NULL;
    snprintf(file, sizeof file, "task/%" PRIu64 "/comm", find_thread(pid, thread));
    visit_entries(pid, file, '\n', copy_line, &name);
    return name;
}

typedef struct {
    const char *text;
    bool found;
} text_search;

static bool search_entry(void *user, char *entry)
{
    text_search *search = user;
    search->found = strstr(entry, search->text) != NULL;
    return !search->found;
}

bool procfs_environment_mentions(uint64_t pid, const char *text)
{
    text_search search = {.text = text};
    visit_entries(pid, "environ", 0, search_entry, &search);
    return search.found;
}

uint64_t procfs_network(uint64_t pid)
{
    struct stat table;
    return stat(path_of(pid, "net/unix").text, &table) == 0 ? table.st_ino : 0;
}

static bool thread_holds_socket(uint64_t thread, uint64_t inode)
{
    DIR *folder = opendir(path_of(thread, "fd").text);
    if (!folder)
        return false;
    char wanted[32];
    snprintf(wanted, sizeof wanted, "socket:[%" PRIu64 "]", inode);
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        char link[sizeof wanted] = {0};
        found = readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) > 0 &&
                strcmp(link, wanted) == 0;
    }
    closedir(folder);
    return found;
}

/* A provider keeps its descriptors in a table that only its own threads share. */
bool procfs_holds_socket(uint64_t pid, uint64_t inode)
{
    DIR *threads = opendir(path_of(pid, "task").text);
    if (!threads)
        return false;
    bool found = false;
    uint64_t thread = 0;
    for (const struct dirent *entry; !found && (entry = readdir(threads));)
        found = units_parse_count(entry->d_name, &thread) && thread_holds_socket(thread, inode);
    closedir(threads);
    return found;
}

typedef struct {
    void (*visit)(void *user, uint64_t inode, const char *path);
    void *user;
} listener_visitor;

/* The columns: number, references, protocol, flags, type, state, inode, path. */
static bool read_socket(void *user, char *line)
{
    const listener_visitor *visitor = user;
    char *rest = strchr(line, ':');
    if (!rest)
        return true;
    uint64_t columns[6];
    rest++;
    for (size_t index = 0; index < BP_COUNT_OF(columns); index++)
        columns[index] = strtoull(rest, &rest, index == 5 ? 10 : 16);
    if ((columns[2] & ACCEPTS_CONNECTIONS) && *rest == ' ')
        visitor->visit(visitor->user, columns[5], rest + 1);
    return true;
}

void procfs_visit_listeners(uint64_t pid,
                            void (*visit)(void *user, uint64_t inode, const char *path), void *user)
{
    visit_entries(pid, "net/unix", '\n', read_socket, &(listener_visitor){visit, user});
}
