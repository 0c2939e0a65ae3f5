/* An assembly, through to both exporters, with a profile in which its first methods all ran. */
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "server/pgo/export.h"
#include "server/pgo/il.h"

#define MOST_METHODS 64

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void add_method(profile *made, const clr_assembly *assembly, uint32_t token)
{
    const char *name = clr_assembly_string(assembly, token, CLR_METHOD_NAME);
    pgo_body body;
    if (!name || pgo_body_read(assembly, token, &body) < 0)
        return;
    profile_function *function = bp_array_push(&made->functions);
    function->name = bp_copy_string(NULL, name);
    function->token = token;
    function->counts = PROFILE_COUNTS_BLOCKS;
    for (size_t i = 0; i < body.blocks.count; i++) {
        uint32_t offset = body.blocks.items[i];
        *bp_array_push(&function->blocks) =
            (profile_block){.offset = offset, .count = i == 0 ? 2 : body.code.next[offset] % 3};
    }
    pgo_body_fini(&body);
}

static void export_both(const profile *made, const char *path)
{
    pgo_options options = {.assemblies = &path, .assembly_count = 1, .edges = true};
    bp_buffer output = {0};
    bp_error error;
    if (pgo_export_mibc(made, &options, &output, &error) == 0) {
        clr_assembly written;
        int status = clr_assembly_parse(output.bytes, output.size, &written, &error);
        assert(status == 0);
    }
    bp_buffer_clear(&output);
    pgo_export_text(made, &options, &output, &error);
    bp_buffer_clear(&output);
    pgo_export_aotprofile(made, &options, &output, &error);
    bp_buffer_fini(&output);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    clr_assembly assembly;
    bp_error error;
    if (clr_assembly_parse(bytes, size, &assembly, &error) < 0)
        return 0;
    int file = memfd_create("assembly", 0);
    ssize_t written = write(file, bytes, size);
    assert(written == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    profile *made = profile_create();
    *bp_array_push(&made->modules) = (profile_module){
        .path = bp_copy_string(NULL, path), .source_hash = bp_fingerprint(0, bytes, size)};
    for (uint32_t row = 1; row <= MOST_METHODS; row++)
        add_method(made, &assembly, CLR_TOKEN(CLR_TABLE_METHOD_DEF, row));
    export_both(made, path);
    profile_destroy(made);
    close(file);
    return 0;
}
