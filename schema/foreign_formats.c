#include "schema/foreign_formats.h"

#include <errno.h>

#include "base/array.h"

#define SIGNATURE(offset, bytes) offset, bytes, sizeof(bytes) - 1
#define RECORD_ONE "; record one with 'blockpipe collect'"

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *complaint;
} formats[] = {
    {SIGNATURE(0, "PK\x03\x04"), "a zip archive; unpack it first, with 'unzip'"},
    {SIGNATURE(0, "7z\xBC\xAF\x27\x1C"), "a 7-Zip archive; unpack it first, with '7z x'"},
    {SIGNATURE(257, "ustar"), "a tar archive; unpack it first, with 'tar -xf'"},
    {SIGNATURE(0, "\x28\xB5\x2F\xFD"), "compressed; unpack it first, with 'zstd -d'"},
    {SIGNATURE(0, "\3757zXZ"), "compressed; unpack it first, with 'xz -d'"},
    {SIGNATURE(0, "BZh"), "compressed; unpack it first, with 'bzip2 -d'"},
    {SIGNATURE(0, "\x04\x22\x4D\x18"), "compressed; unpack it first, with 'lz4 -d'"},
    {SIGNATURE(0, "\x1F\x8B\x08"), "compressed twice; unpack it first, with 'gzip -d'"},
    {SIGNATURE(39, "GCHeapDump"), "a heap dump, not a trace; open it with 'blockpipe heap'"},
    {SIGNATURE(0, "{\"snapshot\":"), "a heap dump for Chrome's DevTools, not a trace" RECORD_ONE},
    {SIGNATURE(0, "MDMP"), "a memory dump, not a trace" RECORD_ONE},
    {SIGNATURE(0, "\177ELF"), "a program or a core dump, not a trace" RECORD_ONE},
    {SIGNATURE(4, "!FastSerialization.1"),
     "the NetPerf format of .NET Core 2 is not supported; record on .NET Core 3.0 or later"}};

int bp_refuse_foreign_format(bp_cursor start, bp_error *error)
{
    for (size_t index = 0; index < BP_COUNT_OF(formats); index++) {
        size_t offset = formats[index].offset, size = formats[index].size;
        if (start.left >= offset + size &&
            memcmp(start.next + offset, formats[index].bytes, size) == 0)
            return bp_fail(error, -ENOTSUP, "%s", formats[index].complaint);
    }
    return bp_fail(error, -EINVAL, "not a NetTrace file" RECORD_ONE);
}
