#include "base/proc_stat.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STATE_FIELD = 3, START_FIELD = 22, BYTES_THROUGH_START = 640 };

/* The file starts "ID (NAME) STATE", and the name may hold anything. */
bp_proc_stat bp_proc_stat_read(int descriptor)
{
    char text[BYTES_THROUGH_START + 1];
    ssize_t size = pread(descriptor, text, BYTES_THROUGH_START, 0);
    text[size > 0 ? size : 0] = 0;
    const char *name = strchr(text, '(');
    const char *name_end = name ? strrchr(name++, ')') : NULL;
    if (!name_end || name_end[1] != ' ')
        return (bp_proc_stat){0};
    bp_proc_stat facts = {.id = strtoull(text, NULL, 10), .state = name_end[2]};
    size_t name_size = (size_t)(name_end - name);
    memcpy(facts.name, name, name_size < sizeof facts.name ? name_size : sizeof facts.name - 1);
    facts.parent = facts.state ? strtoull(name_end + 3, NULL, 10) : 0;
    const char *space = name_end + 1;
    for (int field = STATE_FIELD; space && field < START_FIELD; field++)
        space = strchr(space + 1, ' ');
    facts.start_ticks = space ? strtoull(space, NULL, 10) : 0;
    return facts;
}

bp_proc_stat bp_proc_stat_load(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return (bp_proc_stat){0};
    bp_proc_stat facts = bp_proc_stat_read(descriptor);
    close(descriptor);
    return facts;
}
