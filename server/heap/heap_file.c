#include "server/heap/heap_file.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "server/heap/gcdump_reader.h"
#include "server/heap/trace_reader.h"
#include "server/support/gzip_stream.h"
#include "server/support/path.h"

#define CHUNK_BYTES (256U << 10)

static int read_trace(FILE *stream, heap_graph **graph, bp_error *error)
{
    heap_trace_reader *reader = heap_trace_reader_create();
    uint8_t *chunk = bp_allocate(NULL, CHUNK_BYTES);
    for (size_t size; (size = fread(chunk, 1, CHUNK_BYTES, stream)) > 0;)
        if (heap_trace_reader_feed(reader, chunk, size, error) < 0)
            break;
    bp_free(NULL, chunk);
    int status = heap_trace_reader_finish(reader, graph, error);
    heap_trace_reader_destroy(reader);
    return status;
}

/* A .gcdump starts with the length of its signature, and a trace with a letter. */
int heap_read_stream(FILE *stream, heap_graph **graph, bp_error *error)
{
    int first = ungetc(getc(stream), stream);
    if (first == EOF)
        return bp_fail(error, -EINVAL, "%s", ferror(stream) ? strerror(errno) : "it is empty");
    return first == sizeof GCDUMP_SIGNATURE - 1 ? heap_read_gcdump(stream, graph, error)
                                                : read_trace(stream, graph, error);
}

/* Data that expands beyond reason ends there, as a cut file does. */
static ssize_t read_unpacked(void *file, char *bytes, size_t size)
{
    if (!gzdirect(file) && gzip_expands_too_far((uint64_t)gzoffset(file), (uint64_t)gztell(file)))
        return 0;
    return gzread(file, bytes, (unsigned)(size < CHUNK_BYTES ? size : CHUNK_BYTES));
}

int heap_read_file(const char *path, heap_graph **graph, bp_error *error)
{
    bool is_standard = path_is_standard(path);
    const char *name = is_standard ? "standard input" : path;
    gzFile file = is_standard ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    FILE *stream =
        file ? fopencookie(file, "r", (cookie_io_functions_t){.read = read_unpacked}) : NULL;
    int status = 0;
    if (!stream)
        status = bp_fail(error, -errno, "cannot open %s: %s; check the path and its permissions",
                         name, strerror(errno));
    else if ((status = heap_read_stream(stream, graph, error)) < 0)
        status = bp_fail(error, status, "%s: %s", name, error->message);
    if (stream)
        fclose(stream);
    if (file)
        gzclose(file);
    return status;
}
