/* The text profile that the runtime reads with DOTNET_ReadPGOData. */
#include <inttypes.h>

#include "server/pgo/export.h"
#include "server/pgo/hashes.h"
#include "server/pgo/plan.h"

/* The runtime reads a line into a buffer of 256 bytes at least, and ignores the names. */
#define MAX_LABEL_BYTES 200

static void write_label(bp_buffer *output, const char *key, const char *text, size_t size)
{
    if (size > MAX_LABEL_BYTES) {
        for (size = MAX_LABEL_BYTES; size > 0 && (text[size] & 0xC0) == 0x80;)
            size--;
    }
    bp_buffer_printf(output, "%s: ", key);
    for (size_t i = 0; i < size; i++)
        bp_buffer_put_u8(output, (unsigned char)text[i] < ' ' ? '?' : text[i]);
    bp_buffer_put_u8(output, '\n');
}

static void write_counts(bp_buffer *output, const pgo_method *method)
{
    for (size_t i = 0; i < method->counts.count; i++) {
        const bp_pgo_count *count = &method->counts.items[i];
        bp_buffer_printf(output,
                         "Schema InstrumentationKind %" PRIu32 " ILOffset %" PRIu32
                         " Count 1 Other %" PRIu32 "\n%" PRIu32,
                         bp_pgo_count_kind(count, method->wide), count->offset, count->target,
                         (uint32_t)count->count);
        if (method->wide)
            bp_buffer_printf(output, " %" PRIu32, (uint32_t)(count->count >> 32));
        bp_buffer_put_u8(output, '\n');
    }
}

static void write_method(bp_buffer *output, const pgo_plan *plan, const pgo_method *method)
{
    uint32_t code_hash = pgo_code_hash(&method->body);
    const char *name = method->function->name;
    size_t name_size = strcspn(name, "(");
    for (size_t i = 0; i < method->instances.count; i++) {
        uint32_t method_hash =
            pgo_method_hash(&plan->names, &method->instances.items[i], pgo_method_name(method));
        bp_buffer_printf(output,
                         "@@@ codehash 0x%08" PRIX32 " methodhash 0x%08" PRIX32
                         " ilSize 0x%08zX records 0x%08zX\n",
                         code_hash, method_hash, method->body.code.left, method->counts.count);
        write_label(output, "MethodName", name, name_size);
        write_label(output, "Signature", name + name_size, strlen(name + name_size));
        write_counts(output, method);
    }
}

int pgo_export_text(const profile *source, const pgo_options *options, bp_buffer *output,
                    bp_error *error)
{
    pgo_plan plan;
    int result = pgo_plan_init(&plan, source, options, error);
    if (result == 0) {
        size_t entries = 0;
        for (size_t i = 0; i < plan.methods.count; i++)
            entries += plan.methods.items[i].instances.count;
        bp_buffer_printf(output, "*** START PGO Data, max index = %zu ***\n", entries);
        for (size_t i = 0; i < plan.methods.count; i++)
            write_method(output, &plan, &plan.methods.items[i]);
        bp_buffer_put_text(output, "*** END PGO Data ***\n");
        pgo_plan_summarize(&plan, true);
    }
    pgo_plan_fini(&plan);
    return result;
}
