/* A .mibc file is a managed image whose IL is data: a method for each group of assemblies lists
 * the profiled methods, and AssemblyDictionary lists the groups. */
#include <errno.h>

#include "server/pgo/export.h"
#include "server/pgo/references.h"
#include "server/support/format.h"

enum {
    IL_LDC_I4_0 = 0x16,
    IL_LDC_I4_S = 0x1F,
    IL_LDC_I4 = 0x20,
    IL_LDC_I8 = 0x21,
    IL_LDC_R8 = 0x23,
    IL_POP = 0x26,
    IL_RET = 0x2A,
    IL_LDSTR = 0x72,
    IL_LDTOKEN = 0xD0
};
enum { PUBLIC_STATIC = 0x16, ALL_RECORD_FIELDS = 15, HASH_SHA1 = 0x8004 };

typedef struct {
    pgo_plan plan;
    pgo_image image;
    bp_intern group_names;
    BP_ARRAY(bp_buffer) group_code;
} mibc_writer;

static void put_token(bp_buffer *code, uint8_t opcode, uint32_t token)
{
    bp_buffer_put_u8(code, opcode);
    bp_buffer_put_u32(code, token);
}

static void put_literal(mibc_writer *writer, bp_buffer *code, const char *text)
{
    put_token(code, IL_LDSTR, pgo_image_add_literal(&writer->image, text));
}

static void put_number(bp_buffer *code, int64_t number)
{
    if (number >= 0 && number <= 8) {
        bp_buffer_put_u8(code, (uint8_t)(IL_LDC_I4_0 + number));
    } else if (number >= 0 && number <= INT8_MAX) {
        bp_buffer_put(code, (uint8_t[]){IL_LDC_I4_S, (uint8_t)number}, 2);
    } else if (number >= INT32_MIN && number <= INT32_MAX) {
        put_token(code, IL_LDC_I4, (uint32_t)number);
    } else {
        bp_buffer_put_u8(code, IL_LDC_I8);
        bp_buffer_put_u64(code, (uint64_t)number);
    }
}

static void put_counts(mibc_writer *writer, bp_buffer *code, const pgo_method *method)
{
    put_literal(writer, code, "InstrumentationDataStart");
    for (size_t i = 0; i < method->counts.count; i++) {
        const bp_pgo_count *count = &method->counts.items[i];
        put_number(code, ALL_RECORD_FIELDS);
        put_number(code, (int32_t)count->offset);
        put_number(code, bp_pgo_count_kind(count, method->wide));
        put_number(code, 1);
        put_number(code, (int32_t)count->target);
        put_number(code, count->count > INT64_MAX ? INT64_MAX : (int64_t)count->count);
    }
    put_literal(writer, code, "InstrumentationDataEnd");
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The defining assembly, then those of the type arguments. The compiler reads a group only if it
 * may compile against them all. */
static void put_group_name(bp_buffer *group, const bp_intern *names, const pgo_instance *instance)
{
    const char *home = pgo_type_names_get(names, instance->types.items[0].name).assembly;
    const char *others[PGO_MAX_INSTANCE_TYPES];
    size_t count = 0;
    for (size_t i = 1; i < instance->types.count; i++) {
        const char *assembly = pgo_type_names_get(names, instance->types.items[i].name).assembly;
        if (instance->types.items[i].element == CLR_ELEMENT_STRUCT)
            others[count++] = pgo_is_core_assembly(assembly) ? PGO_CORE_ASSEMBLY : assembly;
    }
    bp_sort((void *)others, count, sizeof *others, compare_texts);
    bp_buffer_printf(group, "%s;", home);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(others[i], home) != 0 && (i == 0 || strcmp(others[i], others[i - 1]) != 0))
            bp_buffer_printf(group, "%s;", others[i]);
    }
}

static bp_buffer *group_of(mibc_writer *writer, const pgo_instance *instance)
{
    bp_buffer name = {0};
    put_group_name(&name, &writer->plan.names, instance);
    bool added = false;
    uint32_t group = bp_intern_add(&writer->group_names, name.bytes, name.size, &added);
    bp_buffer_fini(&name);
    return added ? bp_array_push(&writer->group_code) : &writer->group_code.items[group];
}

static int add_method(mibc_writer *writer, const pgo_method *method, bp_error *error)
{
    for (size_t i = 0; i < method->instances.count; i++) {
        const pgo_instance *instance = &method->instances.items[i];
        uint32_t token =
            pgo_reference_method(&writer->image, &writer->plan.names, method, instance);
        if (token == 0)
            return pgo_fail_damaged(error, method);
        bp_buffer *code = group_of(writer, instance);
        put_token(code, IL_LDTOKEN, token);
        /* What --method-layout orders by. */
        double weight = (double)method->executions;
        put_literal(writer, code, "ExclusiveWeight");
        bp_buffer_put_u8(code, IL_LDC_R8);
        bp_buffer_put(code, &weight, sizeof weight);
        if (method->counts.count > 0)
            put_counts(writer, code, method);
        bp_buffer_put_u8(code, IL_POP);
    }
    return 0;
}

static uint32_t define_method(pgo_image *image, const char *name, const bp_buffer *code)
{
    static const uint8_t takes_nothing[] = {0, 0, CLR_ELEMENT_VOID};
    pgo_row row = {{pgo_image_add_body(image, code), 0, PUBLIC_STATIC,
                    pgo_image_add_string(image, name),
                    pgo_image_add_blob(image, takes_nothing, sizeof takes_nothing), 1}};
    return pgo_image_add_row(image, CLR_TABLE_METHOD_DEF, row);
}

static void define_groups(mibc_writer *writer)
{
    bp_buffer dictionary = {0};
    for (uint32_t i = 0; i < writer->group_names.count; i++) {
        const char *group = bp_intern_key(&writer->group_names, i, NULL);
        char *name = format_text("Assemblies_%.200s_%u", group, i + 1);
        put_literal(writer, &dictionary, group);
        put_token(&dictionary, IL_LDTOKEN,
                  define_method(&writer->image, name, &writer->group_code.items[i]));
        bp_buffer_put_u8(&dictionary, IL_POP);
        bp_free(NULL, name);
    }
    define_method(&writer->image, "AssemblyDictionary", &dictionary);
    bp_buffer_fini(&dictionary);
}

static void define_config(mibc_writer *writer)
{
    /* Counts of IL blocks hold for any system and processor. */
    const char *runtime = writer->plan.modules.options->for_mono ? "Mono" : "CoreClr";
    const char *const settings[][2] = {
        {"FormatVersion", "1.0"}, {"Os", "Unknown"}, {"Arch", "Unknown"}, {"Runtime", runtime}};
    bp_buffer code = {0};
    for (size_t i = 0; i < BP_COUNT_OF(settings); i++) {
        put_literal(writer, &code, settings[i][0]);
        put_literal(writer, &code, settings[i][1]);
        bp_buffer_put(&code, (uint8_t[]){IL_POP, IL_POP}, 2);
    }
    bp_buffer_put_u8(&code, IL_RET);
    define_method(&writer->image, "MibcConfig", &code);
    bp_buffer_fini(&code);
}

static void define_module(pgo_image *image)
{
    uint32_t name = pgo_image_add_string(image, "profile");
    pgo_image_add_row(image, CLR_TABLE_MODULE, (pgo_row){{0, name, 1}});
    pgo_image_add_row(image, CLR_TABLE_ASSEMBLY,
                      (pgo_row){{[0] = HASH_SHA1, [CLR_ASSEMBLY_NAME] = name}});
    pgo_image_add_row(image, CLR_TABLE_TYPE_DEF,
                      (pgo_row){{0, pgo_image_add_string(image, "<Module>"), 0, 0, 1, 1}});
}

static int write_image(mibc_writer *writer, bp_buffer *output, bp_error *error)
{
    define_module(&writer->image);
    define_groups(writer);
    define_config(writer);
    if (!pgo_image_write(&writer->image, output))
        return bp_fail(error, -EFBIG, "too many methods for one file; choose with --hot");
    pgo_plan_summarize(&writer->plan, true);
    return 0;
}

int pgo_export_mibc(const profile *source, const pgo_options *options, bp_buffer *output,
                    bp_error *error)
{
    mibc_writer writer = {0};
    int result = pgo_plan_init(&writer.plan, source, options, error);
    for (size_t i = 0; result == 0 && i < writer.plan.methods.count; i++)
        result = add_method(&writer, &writer.plan.methods.items[i], error);
    if (result == 0)
        result = write_image(&writer, output, error);
    for (size_t i = 0; i < writer.group_code.count; i++)
        bp_buffer_fini(&writer.group_code.items[i]);
    bp_array_fini(&writer.group_code);
    bp_intern_fini(&writer.group_names);
    pgo_image_fini(&writer.image);
    pgo_plan_fini(&writer.plan);
    return result;
}
