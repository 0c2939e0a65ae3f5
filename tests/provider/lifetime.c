#include "tests/provider/lifetime.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

int wait_for(pid_t child)
{
    int status = 0;
    rig_serve_until(waitpid(child, &status, WNOHANG) == child);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

size_t count_sockets(void)
{
    size_t count = 0;
    DIR *folder = opendir(getenv("TMPDIR"));
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += strstr(entry->d_name, "-socket") != NULL;
    if (folder)
        closedir(folder);
    return count;
}

void start_recording(bp_driver driver, const char *output)
{
    setenv("BLOCKPIPE_OUTPUT", output, 1);
    rig_prepare(driver);
    rig.options.finish_on_sigterm = true;
    rig_start();
}
