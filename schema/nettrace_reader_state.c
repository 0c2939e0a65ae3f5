#include "schema/nettrace_reader_state.h"

#include <inttypes.h>

int bp_reader_fail(bp_reader *reader, int code, const char *reason)
{
    if (reader->failure)
        return reader->failure;
    uint64_t offset = reader->progress.whole_bytes + (uint64_t)(reader->record - reader->block);
    const char *verdict = code == -EBADMSG ? "damaged" : code == -E2BIG ? "too large" : "stopped";
    reader->failure =
        bp_fail(&reader->error, code, "%s at byte offset %" PRIu64 ": %s", verdict, offset, reason);
    return code;
}
