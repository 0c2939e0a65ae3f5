#include "transport/endpoint.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/proc_stat.h"
#include "transport/socket.h"

#define PREFIX "dotnet-diagnostic-"
#define COMPANION_PREFIX "blockpipe-counted-"
#define ROUTER "dsrouter-"

const char *bp_endpoint_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

uint64_t bp_endpoint_key(uint64_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/stat", pid);
    return bp_proc_stat_load(path).start_ticks;
}

uint64_t bp_endpoint_age_ms(uint64_t pid)
{
    uint64_t start_ms = bp_endpoint_key(pid) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    return start_ms != 0 && start_ms <= now_ms ? now_ms - start_ms : UINT64_MAX;
}

void bp_endpoint_put_own_path(bp_buffer *path)
{
    const char *directory = bp_endpoint_directory();
    const char *separator = directory[strlen(directory) - 1] == '/' ? "" : "/";
    bp_buffer_printf(path, "%s%s" PREFIX "%d-%" PRIu64 "-socket", directory, separator,
                     (int)getpid(), bp_proc_stat_load("/proc/self/stat").start_ticks);
}

bool bp_endpoint_make_companion(bp_buffer *path)
{
    _Static_assert(sizeof PREFIX == sizeof COMPANION_PREFIX, "the one fits where the other does");
    char *name = basename(bp_buffer_text(path));
    bp_endpoint endpoint;
    if (!bp_endpoint_parse_name(name, &endpoint))
        return false;
    memcpy(name, COMPANION_PREFIX, sizeof COMPANION_PREFIX - 1);
    return true;
}

void *bp_endpoint_add_label(const char *runtime_name, const char *runtime_version)
{
    char name[128];
    bool has_version = runtime_version && *runtime_version;
    snprintf(name, sizeof name, BP_ENDPOINT_LABEL_PREFIX "%s%s%s", runtime_name,
             has_version ? " " : "", has_version ? runtime_version : "");
    int descriptor = memfd_create(name, MFD_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    void *label = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    return label == MAP_FAILED ? NULL : label;
}

void bp_endpoint_remove_label(void *label)
{
    if (label)
        munmap(label, 1);
}

static bool read_number_and_dash(const char **text, uint64_t *number)
{
    char *end = NULL;
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, 10);
    *text = end + 1;
    return *end == '-';
}

static bool parse_name(const char *file_name, const char *prefix, bp_endpoint *endpoint)
{
    if (strncmp(file_name, prefix, strlen(prefix)) != 0)
        return false;
    const char *text = file_name + strlen(prefix);
    endpoint->is_router = strncmp(text, ROUTER, strlen(ROUTER)) == 0;
    if (endpoint->is_router)
        text += strlen(ROUTER);
    return read_number_and_dash(&text, &endpoint->pid) &&
           read_number_and_dash(&text, &endpoint->key) && strcmp(text, "socket") == 0;
}

bool bp_endpoint_parse_name(const char *file_name, bp_endpoint *endpoint)
{
    return parse_name(file_name, PREFIX, endpoint);
}

static bool has_ended(const bp_endpoint *endpoint)
{
    if (endpoint->pid == 0 || endpoint->pid > INT32_MAX)
        return false;
    uint64_t key = bp_endpoint_key(endpoint->pid);
    if (key != 0 && endpoint->key != 0)
        return key != endpoint->key;
    return kill((pid_t)endpoint->pid, 0) != 0 && errno == ESRCH;
}

/* The pid may be another container's, so the socket has the last word. */
static void remove_if_dead(const char *file_name)
{
    bp_socket_name name = {.local.sun_family = AF_UNIX, .size = sizeof name.local};
    char *path = name.local.sun_path;
    int size =
        snprintf(path, sizeof name.local.sun_path, "%s/%s", bp_endpoint_directory(), file_name);
    struct stat file;
    if (size <= BP_MAX_SOCKET_PATH_BYTES && lstat(path, &file) == 0 && file.st_uid == geteuid())
        bp_socket_remove_if_dead(&name);
}

void bp_endpoint_sweep(size_t most_files)
{
    DIR *folder = opendir(bp_endpoint_directory());
    if (!folder)
        return;
    bp_endpoint endpoint;
    for (const struct dirent *entry; most_files-- > 0 && (entry = readdir(folder));)
        if ((parse_name(entry->d_name, PREFIX, &endpoint) ||
             parse_name(entry->d_name, COMPANION_PREFIX, &endpoint)) &&
            has_ended(&endpoint))
            remove_if_dead(entry->d_name);
    closedir(folder);
}
