#include "server/support/scratch_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/support/format.h"
#include "transport/endpoint.h"

int scratch_file_open(FILE **file, bp_error *error)
{
    const char *folder = bp_endpoint_directory();
    char *path = format_text("%s/blockpipe-XXXXXX", folder);
    int descriptor = mkostemp(path, O_CLOEXEC);
    *file = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
    int code = errno;
    if (descriptor >= 0)
        unlink(path);
    bp_free(NULL, path);
    if (*file)
        return 0;
    if (descriptor >= 0)
        close(descriptor);
    return bp_fail(error, -code, "cannot make a temporary file in %s: %s", folder, strerror(code));
}
