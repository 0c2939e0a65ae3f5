/* The profile that Mono's ahead-of-time compiler reads: records that name images, types, lists of
 * type arguments and methods, each before its first use. Nothing in it belongs to one build. */
#include "server/pgo/export.h"
#include "server/pgo/plan.h"
#include "server/pgo/signature_text.h"

#define MAGIC "AOTPROFILE"
#define VERSION 0x00010000
#define NO_RECORD UINT32_MAX

enum { RECORD_END, RECORD_IMAGE, RECORD_TYPE, RECORD_ARGUMENTS, RECORD_METHOD };

typedef struct {
    pgo_plan plan;
    bp_intern records; /* numbers them, by their kind and fields */
    bp_buffer *output;
} profile_writer;

static void put_text(bp_buffer *fields, const char *text)
{
    bp_buffer_put_u32(fields, (uint32_t)strlen(text));
    bp_buffer_put_text(fields, text);
}

static bp_buffer begin_record(uint8_t kind)
{
    bp_buffer record = {0};
    bp_buffer_put_u8(&record, kind);
    return record;
}

/* Writes it unless an equal one was written, frees it, and gives its id. */
static uint32_t finish_record(profile_writer *writer, bp_buffer *record)
{
    bool is_new = false;
    uint32_t id = bp_intern_add(&writer->records, record->bytes, record->size, &is_new);
    if (is_new) {
        bp_buffer_put_u8(writer->output, record->bytes[0]);
        bp_buffer_put_u32(writer->output, id);
        bp_buffer_put(writer->output, record->bytes + 1, record->size - 1);
    }
    bp_buffer_fini(record);
    return id;
}

/* The compiler ignores the module's version id. */
static uint32_t write_image(profile_writer *writer, const char *assembly)
{
    bp_buffer record = begin_record(RECORD_IMAGE);
    put_text(&record, pgo_is_core_assembly(assembly) ? PGO_CORE_ASSEMBLY : assembly);
    put_text(&record, "00000000-0000-0000-0000-000000000000");
    return finish_record(writer, &record);
}

static uint32_t write_type(profile_writer *writer, const pgo_type *type, bool with_arguments);

static uint32_t write_arguments(profile_writer *writer, const pgo_type *types, uint32_t count)
{
    if (count == 0)
        return NO_RECORD;
    bp_buffer record = begin_record(RECORD_ARGUMENTS);
    bp_buffer_put_u32(&record, count);
    for (uint32_t i = 0; i < count; i++, types = pgo_types_skip(types, 1))
        bp_buffer_put_u32(&record, write_type(writer, types, true));
    return finish_record(writer, &record);
}

/* Mono too shares one body among reference types, and any of them may stand for all. */
static uint32_t write_type(profile_writer *writer, const pgo_type *type, bool with_arguments)
{
    bp_intern *names = &writer->plan.names;
    pgo_type_name name = pgo_type_names_get(names, type->name);
    bool is_canon = strcmp(name.assembly, PGO_CANON_ASSEMBLY) == 0;
    bp_buffer record = begin_record(RECORD_TYPE);
    bp_buffer_put_u8(&record, CLR_ELEMENT_CLASS);
    bp_buffer_put_u32(&record, write_image(writer, is_canon ? PGO_CORE_ASSEMBLY : name.assembly));
    bp_buffer_put_u32(&record,
                      write_arguments(writer, type + 1, with_arguments ? type->argument_count : 0));
    while (name.enclosing != PGO_NO_NAME)
        name = pgo_type_names_get(names, name.enclosing);
    bp_buffer text = {0};
    bp_buffer_put_text(&text, name.space[0] == '\0' ? "." : "");
    pgo_type_names_put_text(&text, names, type->name);
    put_text(&record, is_canon ? "System.Object" : bp_buffer_text(&text));
    bp_buffer_fini(&text);
    return finish_record(writer, &record);
}

/* The compiler takes a generic definition for the body that reference types share. */
static bool has_value_arguments(const pgo_instance *instance)
{
    for (size_t i = 1; i < instance->types.count; i++) {
        if (instance->types.items[i].element != CLR_ELEMENT_CLASS)
            return true;
    }
    return false;
}

static bool write_method(profile_writer *writer, const pgo_method *method,
                         const pgo_instance *instance)
{
    const clr_assembly *assembly = &method->file->assembly;
    bp_cursor signature =
        clr_assembly_blob(assembly, method->function->token, CLR_METHOD_SIGNATURE);
    bool is_instance = has_value_arguments(instance);
    bp_buffer text = {0};
    bool is_whole = pgo_signature_put_text(
        &text, &writer->plan.names, assembly, signature,
        (pgo_parameter_source){is_instance ? instance : NULL, method->function->token});
    bp_buffer record = begin_record(RECORD_METHOD);
    bp_buffer_put_u32(&record, write_type(writer, instance->types.items, is_instance));
    bp_buffer_put_u32(&record, write_arguments(writer, pgo_types_skip(instance->types.items, 1),
                                               is_instance ? instance->argument_count : 0));
    bp_buffer_put_u32(&record, pgo_signature_read_arity(&signature).parameter_count);
    put_text(&record, pgo_method_name(method));
    put_text(&record, bp_buffer_text(&text));
    finish_record(writer, &record);
    bp_buffer_fini(&text);
    return is_whole;
}

static int write_methods(profile_writer *writer, bp_error *error)
{
    bp_buffer_put_text(writer->output, MAGIC);
    bp_buffer_put_u32(writer->output, VERSION);
    for (size_t i = 0; i < writer->plan.methods.count; i++) {
        const pgo_method *method = &writer->plan.methods.items[i];
        for (size_t j = 0; j < method->instances.count; j++) {
            if (!write_method(writer, method, &method->instances.items[j]))
                return pgo_fail_damaged(error, method);
        }
    }
    bp_buffer_put_u8(writer->output, RECORD_END);
    bp_buffer_put_u32(writer->output, 0);
    return 0;
}

/* Compiled code that calls interpreted code pays for each crossing. */
static void warn_without_framework(const pgo_plan *plan)
{
    for (size_t i = 0; i < plan->modules.files.count; i++) {
        if (pgo_is_core_assembly(plan->modules.files.items[i]->assembly.name))
            return;
    }
    const pgo_options *options = plan->modules.options;
    message_send(options->on_warning,
                 "the profile has nothing of the framework, which would stay interpreted; record "
                 "an app that was published with -p:BlockpipeFramework=true");
}

int pgo_export_aotprofile(const profile *source, const pgo_options *options, bp_buffer *output,
                          bp_error *error)
{
    profile_writer writer = {.output = output};
    int result = pgo_plan_init(&writer.plan, source, options, error);
    if (result == 0)
        result = write_methods(&writer, error);
    if (result == 0) {
        warn_without_framework(&writer.plan);
        pgo_plan_summarize(&writer.plan, false);
    }
    bp_intern_fini(&writer.records);
    pgo_plan_fini(&writer.plan);
    return result;
}
