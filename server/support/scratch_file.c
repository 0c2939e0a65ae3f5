#include "server/support/scratch_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"

int scratch_file_open(FILE **file, bp_error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && folder[0] ? folder : "/tmp";
    bp_buffer pattern = {0};
    bp_buffer_printf(&pattern, "%s/blockpipe-XXXXXX", folder);
    char *path = bp_buffer_take_text(&pattern);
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
