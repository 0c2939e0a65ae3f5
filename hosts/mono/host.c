#include "hosts/mono/host.h"

#include <stdio.h>
#include <stdlib.h>

void host_warn(const char *message)
{
    flockfile(stderr);
    fputs("blockpipe-mono: ", stderr);
    for (; *message; message++)
        fputc((unsigned char)*message < ' ' ? '?' : *message, stderr);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void host_fail(int status, const char *message)
{
    host_warn(message);
    exit(status);
}
