#include "server/live/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/support/format.h"
#include "server/support/path.h"
#include "server/support/units.h"
#include "transport/endpoint.h"

#define PIECE_BYTES 4096
#define MAX_COMMAND_BYTES 4096
#define MAX_ID_DIGITS 20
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

static proc_path path_of_thread(uint64_t pid, uint64_t thread, const char *name)
{
    proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%" PRIu64 "/task/%" PRIu64 "/%s", pid, thread,
             name);
    return path;
}

/* Reads until it has `enough` bytes, or all. The caller finishes the buffer. */
static bp_buffer read_file(const char *path, size_t enough)
{
    bp_buffer content = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return content;
    char piece[PIECE_BYTES];
    for (ssize_t size; content.size < enough && (size = read(file, piece, sizeof piece)) > 0;)
        bp_buffer_put(&content, piece, (size_t)size);
    close(file);
    return content;
}

/* The caller frees it. */
static char *read_text(const char *path, size_t enough)
{
    bp_buffer content = read_file(path, enough);
    return bp_buffer_take_text(&content);
}

static bool file_mentions(uint64_t pid, const char *name, const char *text)
{
    bp_buffer content = read_file(path_of(pid, name).text, SIZE_MAX);
    bool found = content.size > 0 && memmem(content.bytes, content.size, text, strlen(text));
    bp_buffer_fini(&content);
    return found;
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

/* Each thread has its own. */
static void list_children(uint64_t pid, procfs_numbers *pids)
{
    proc_path path = path_of(pid, "task/");
    size_t folder_size = strlen(path.text);
    DIR *threads = opendir(path.text);
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        if (entry->d_name[0] == '.' || strlen(entry->d_name) > MAX_ID_DIGITS)
            continue;
        memcpy(stpcpy(path.text + folder_size, entry->d_name), "/children", sizeof "/children");
        bp_buffer list = read_file(path.text, SIZE_MAX);
        char *rest = list.size > 0 ? (char *)bp_buffer_text(&list) : NULL;
        for (uint64_t child; rest && (child = strtoull(rest, &rest, 10)) != 0;)
            *bp_array_push(pids) = child;
        bp_buffer_fini(&list);
    }
    if (threads)
        closedir(threads);
}

bool procfs_list_tree(uint64_t root, procfs_numbers *pids)
{
    if (access(path_of_thread(root, root, "children").text, R_OK) != 0)
        return false;
    size_t next = pids->count;
    for (*bp_array_push(pids) = root; next < pids->count; next++)
        list_children(pids->items[next], pids);
    bp_array_sort(pids, compare_numbers);
    return true;
}

bool procfs_is_listed(const procfs_numbers *rising, uint64_t id)
{
    return rising->count > 0 &&
           bsearch(&id, rising->items, rising->count, sizeof id, compare_numbers);
}

uint64_t procfs_newest_id(void)
{
    char *text = read_text("/proc/loadavg", 1);
    uint64_t id = strchr(text, ' ') ? strtoull(strrchr(text, ' '), NULL, 10) : 0;
    bp_free(NULL, text);
    return id;
}

void procfs_list_threads(uint64_t pid, procfs_numbers *ids)
{
    list_numbers(path_of(pid, "task").text, ids);
}

int procfs_open_state(uint64_t pid, uint64_t thread)
{
    return open(path_of_thread(pid, thread, "stat").text, O_RDONLY | O_CLOEXEC);
}

uint64_t procfs_thread_cpu_ns(uint64_t pid, uint64_t thread)
{
    char *text = read_text(path_of_thread(pid, thread, "schedstat").text, 1);
    uint64_t ns = strtoull(text, NULL, 10);
    bp_free(NULL, text);
    return ns;
}

/* The number in that column of the line, or in its last; 0 if there is no such line. */
static uint64_t status_number(const char *text, const char *start, size_t column)
{
    char *rest = strstr(text, start);
    uint64_t number = 0;
    for (rest = rest ? strchr(rest, '\t') : NULL; rest && *rest == '\t' && column > 0; column--)
        number = strtoull(rest, &rest, 10);
    return number;
}

bool procfs_read_status(uint64_t pid, procfs_status *status)
{
    char *text = read_text(path_of(pid, "status").text, SIZE_MAX);
    *status = (procfs_status){0};
    if (!strstr(text, "\nState:\tZ") && !strstr(text, "\nState:\tX"))
        *status = (procfs_status){
            status_number(text, "\nPPid:", 1), status_number(text, "\nUid:", 2),
            status_number(text, strstr(text, "\nNSpid:") ? "\nNSpid:" : "\nPid:", SIZE_MAX)};
    bp_free(NULL, text);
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
    bp_buffer words = read_file(path_of(pid, "cmdline").text, MAX_COMMAND_BYTES);
    while (words.size > MAX_COMMAND_BYTES || (words.size > 0 && words.bytes[words.size - 1] == 0))
        words.size--;
    for (size_t index = 0; index < words.size; index++)
        if (words.bytes[index] == 0)
            words.bytes[index] = ' ';
    return bp_buffer_take_text(&words);
}

/* A provider's label wins over a .NET that lives in the same process. */
static char *runtime_in(char *maps)
{
    static const char label_prefix[] = "/memfd:" BP_ENDPOINT_LABEL_PREFIX;
    char *label = strstr(maps, label_prefix);
    if (label) {
        *strchrnul(label, '\n') = 0;
        char *note = strstr(label, " (deleted)");
        if (note)
            *note = 0;
        return bp_copy_string(NULL, label + strlen(label_prefix));
    }
    char *library = strstr(maps, "/libcoreclr.so");
    if (!library)
        return bp_copy_string(NULL, "unknown");
    *library = 0;
    const char *line = strchr(maps, '\n') ? strrchr(maps, '\n') : maps;
    const char *version = strstr(line, "/Microsoft.NETCore.App/") ? strrchr(line, '/') : NULL;
    return format_text(".NET%s%s", version ? " " : "", version ? version + 1 : "");
}

char *procfs_runtime(uint64_t pid)
{
    char *maps = read_text(path_of(pid, "maps").text, SIZE_MAX);
    char *runtime = runtime_in(maps);
    bp_free(NULL, maps);
    return runtime;
}

char *procfs_own_program(uint64_t pid)
{
    procfs_status status;
    if (!procfs_read_status(pid, &status) || status.user != geteuid())
        return NULL;
    char *path = realpath(path_of(pid, "exe").text, NULL);
    if (path && path_is_same_file(path, path_of(pid, "exe").text))
        return path;
    free(path);
    return NULL;
}

bool procfs_runs_dotnet(uint64_t pid)
{
    return file_mentions(pid, "maps", "/libcoreclr.so");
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
    char *name = read_text(path_of_thread(pid, find_thread(pid, thread), "comm").text, 1);
    if (name[0])
        return strsep(&name, "\n");
    bp_free(NULL, name);
    return NULL;
}

bool procfs_environment_mentions(uint64_t pid, const char *text)
{
    return file_mentions(pid, "environ", text);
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
    procfs_numbers threads = {0};
    procfs_list_threads(pid, &threads);
    bool found = false;
    for (size_t index = 0; index < threads.count && !found; index++)
        found = thread_holds_socket(threads.items[index], inode);
    bp_array_fini(&threads);
    return found;
}

/* The columns: number, references, protocol, flags, type, state, inode, path. */
void procfs_visit_listeners(uint64_t pid,
                            void (*visit)(void *user, uint64_t inode, const char *path), void *user)
{
    char *table = read_text(path_of(pid, "net/unix").text, SIZE_MAX);
    for (char *lines = table; lines;) {
        char *rest = strchr(strsep(&lines, "\n"), ':');
        if (!rest)
            continue;
        rest++;
        uint64_t columns[6];
        for (size_t index = 0; index < BP_COUNT_OF(columns); index++)
            columns[index] = strtoull(rest, &rest, index == 5 ? 10 : 16);
        if ((columns[2] & ACCEPTS_CONNECTIONS) && *rest == ' ')
            visit(user, columns[5], rest + 1);
    }
    bp_free(NULL, table);
}
