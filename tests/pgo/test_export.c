/* From a host that uses <blockpipe/dotnet.h> to the exports, with no .NET on the machine: the
 * assembly is made here. */
#include <blockpipe/dotnet.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/pgo/export.h"
#include "server/pgo/image_writer.h"
#include "server/profile/trace_file.h"
#include "tests/pgo/text_profile.h"

enum { SIGN = 0x06000001, ONE = 0x06000002, PICK = 0x06000003 };

typedef struct {
    const char *name;
    uint8_t code[8];
    size_t size;
    size_t block_count;
    bp_block blocks[3];
} made_method;

/* Sign and Pick<T> are `argument ? 1 : 0`. */
static const made_method methods[] = {
    {"Sign", {0x02, 0x2C, 0x02, 0x17, 0x2A, 0x16, 0x2A}, 7, 3, {{0, 1}, {3, 0}, {5, 0}}},
    {"One", {0x17, 0x2A}, 2, 1, {{0, 1}}},
    {"Pick", {0x02, 0x2C, 0x02, 0x17, 0x2A, 0x16, 0x2A}, 7, 3, {{0, 1}, {3, 0}, {5, 0}}},
};

static void write_assembly(const char *path, uint32_t build)
{
    pgo_image image = {0};
    uint32_t name = pgo_image_add_string(&image, "Made");
    pgo_image_add_row(&image, CLR_TABLE_ASSEMBLY,
                      (pgo_row){{0, build, [CLR_ASSEMBLY_NAME] = name}});
    pgo_image_add_row(&image, CLR_TABLE_TYPE_DEF, (pgo_row){{0, name, 0, 0, 1, 1}});
    for (size_t i = 0; i < BP_COUNT_OF(methods); i++) {
        bp_buffer code = {.bytes = (uint8_t *)methods[i].code, .size = methods[i].size};
        uint32_t signature = i == 2 ? pgo_image_add_blob(&image, "\x10\1\1\x08\x1E\0", 6)
                                    : pgo_image_add_blob(&image, "\0\1\x08\x08", 4);
        pgo_image_add_row(&image, CLR_TABLE_METHOD_DEF,
                          (pgo_row){{pgo_image_add_body(&image, &code), 0, 0x16,
                                     pgo_image_add_string(&image, methods[i].name), signature, 1}});
    }
    pgo_image_add_row(&image, CLR_TABLE_GENERIC_PARAM,
                      (pgo_row){{0, 0, clr_coded_from_token(CLR_CODED_OWNER, PICK), name}});
    bp_buffer file = {0};
    ck_assert(pgo_image_write(&image, &file));
    test_write_bytes(path, file.bytes, file.size);
    bp_buffer_fini(&file);
    pgo_image_fini(&image);
}

static void ignore_interrupt(void *user)
{
    (void)user;
}

static void ignore_probes(void *user, const bp_probes *probes)
{
    (void)user, (void)probes;
}

static const bp_dotnet_type *add_type(bp_module *module, uint32_t token, uint32_t element,
                                      const char *name)
{
    bp_dotnet_type_info info = {sizeof info, token, element, name, NULL, 0};
    const bp_dotnet_type *type = NULL;
    ck_assert_int_eq(bp_dotnet_type_register(module, &info, &type), 0);
    return type;
}

static bp_function *add_method(bp_module *module, uint32_t token, uint64_t first, uint64_t second)
{
    const made_method *made = &methods[token - SIGN];
    bp_function_info info = {.size = sizeof info,
                             .name = test_format("Made.%s(int32)", made->name),
                             .token = token,
                             .code_hash = token,
                             .code_size = (uint32_t)made->size,
                             .blocks = made->blocks,
                             .block_count = made->block_count};
    bp_function *function = NULL;
    ck_assert_int_eq(bp_function_register(module, &info, &function), 0);
    bp_dotnet_method_info method = {sizeof method, add_type(module, 0x02000001, 0x12, "Made"),
                                    made->name, "int32  (int32)"};
    ck_assert_int_eq(bp_dotnet_method_describe(function, &method), 0);
    const uint64_t counts[] = {first + second, first + second, first, second};
    memcpy(bp_function_counters(function), counts, (1 + made->block_count) * sizeof *counts);
    return function;
}

static void run_made_program(bp_vm *vm, uint64_t positives)
{
    size_t size = 0;
    const char *bytes = test_read_file("Made.dll", &size);
    bp_module_info info = {.size = sizeof info,
                           .path = test_keep(realpath("Made.dll", NULL)),
                           .source_hash = bp_hash(0, bytes, size)};
    bp_module *module = NULL;
    bp_module *core = NULL;
    ck_assert_int_eq(bp_module_register(vm, &info, &module), 0);
    info = (bp_module_info){.size = sizeof info, .path = "/gone/mscorlib.dll"};
    ck_assert_int_eq(bp_module_register(vm, &info, &core), 0);
    add_method(module, SIGN, positives, 0);
    add_method(module, ONE, 14, 0);
    bp_function *pick = add_method(module, PICK, 1, 2);
    const bp_dotnet_type *arguments[] = {
        add_type(core, 0, 0x08, "System.Int32"), add_type(core, 0, 0x0E, "System.String"),
        add_type(core, 0, 0x1C, "System.Object"), add_type(core, 0, 0x11, "System.Guid")};
    for (size_t i = 0; i < 2 * BP_COUNT_OF(arguments); i++)
        ck_assert_int_eq(bp_dotnet_method_add_instance(pick,
                                                       add_type(module, 0x02000001, 0x12, "Made"),
                                                       &arguments[i / 2], 1),
                         0);
}

static void record(const char *trace, const char *counts, uint64_t positives)
{
    bp_provider_options options = {.size = sizeof options,
                                   .runtime_name = "Made",
                                   .driver = BP_DRIVER_HOST,
                                   .most_counts = BP_COUNTS_BLOCKS,
                                   .no_listener = true,
                                   .extension = bp_dotnet_extension()};
    bp_vm_options vm_options = {
        .size = sizeof vm_options, .interrupt = ignore_interrupt, .switch_probes = ignore_probes};
    bp_provider *provider = NULL;
    bp_vm *vm = NULL;
    bp_region *region = NULL;
    ck_assert_int_eq(bp_provider_create(&options, &provider), 0);
    ck_assert_int_eq(bp_vm_create(provider, &vm_options, &vm), 0);
    bp_region_options region_options = {
        .size = sizeof region_options, .path = trace, .counts = counts};
    ck_assert_int_eq(bp_region_start(vm, &region_options, &region), 0);
    run_made_program(vm, positives);
    ck_assert_int_eq(bp_region_stop(region), 0);
    bp_provider_destroy(provider);
}

static void record_usual_run(void)
{
    write_assembly("Made.dll", 1);
    record("run.nettrace", "blocks", 40);
}

static text_profile exported(const char *arguments)
{
    test_run_ok("blockpipe export --format pgo-text -o out.txt %s", arguments);
    return text_profile_read("out.txt");
}

static char *counts_of(text_profile written, const char *name)
{
    return text_method_counts(text_profile_named(written, name));
}

START_TEST(reference_types_share_one_instantiation)
{
    text_profile written = exported("run.nettrace");
    ck_assert_uint_eq(written.count, 2 + 3);
    ck_assert_str_eq(counts_of(written, "Made.Sign"), "0:40 3:40 5:0");
    ck_assert_str_eq(counts_of(written, "Made.Pick"), "0:3 3:1 5:2");
}
END_TEST

START_TEST(hot_takes_the_fewest_methods_that_cover_the_share)
{
    /* Of 100 executions Sign has 80, One 14 and Pick 6. */
    ck_assert_uint_eq(exported("run.nettrace --hot 0.1").count, 1);
    ck_assert_uint_eq(exported("run.nettrace --hot 80").count, 1);
    ck_assert_str_eq(exported("run.nettrace --hot 80.5").methods[1].name, "Made.One");
    ck_assert_uint_eq(exported("run.nettrace --hot 94").count, 2);
    ck_assert_uint_eq(exported("run.nettrace --hot 95").count, 5);
}
END_TEST

START_TEST(a_calls_profile_lists_methods_without_records)
{
    record("calls.nettrace", "calls", 40);
    text_profile written = exported("calls.nettrace");
    ck_assert_uint_eq(written.count, 5);
    for (size_t i = 0; i < written.count; i++)
        ck_assert_uint_eq(written.methods[i].record_count, 0);
}
END_TEST

START_TEST(edges_replace_blocks_only_where_there_is_a_choice)
{
    text_profile written = exported("run.nettrace --edges");
    ck_assert_str_eq(counts_of(written, "Made.Pick"), "3>0:1 5>0:2");
    ck_assert_str_eq(counts_of(written, "Made.One"), "0:14");
}
END_TEST

START_TEST(counts_beyond_31_bits_take_the_wide_kind)
{
    record("long.nettrace", "blocks", (UINT64_C(5) << 32) + 7);
    ck_assert_uint_eq(text_profile_named(exported("long.nettrace"), "Made.One")->records[0].kind,
                      65);
    assert_contains(test_read_file("out.txt", NULL), "Kind 66 ILOffset 3 Count 1 Other 0\n7 5\n");
}
END_TEST

START_TEST(a_merge_of_two_builds_exports_against_either)
{
    test_run_ok("mkdir old && cp Made.dll old");
    write_assembly("Made.dll", 2);
    record("new.nettrace", "blocks", 2);
    test_run_ok("blockpipe merge run.nettrace new.nettrace -o both.nettrace");
    ck_assert_str_eq(counts_of(exported("both.nettrace"), "Made.Sign"), "0:42 3:42 5:0");
    ck_assert_str_eq(counts_of(exported("both.nettrace --assembly old"), "Made.Sign"),
                     "0:42 3:42 5:0");
}
END_TEST

static void assert_refused(const char *arguments, const char *cause)
{
    assert_one_line_error(test_run("blockpipe export run.nettrace -o out.mibc %s", arguments), 1,
                          cause);
    ck_assert(!test_file_exists("out.mibc"));
}

START_TEST(a_wrong_assembly_gets_one_clear_line)
{
    test_run_ok("head -c 600 Made.dll >cut.dll && echo words >text.dll && mkdir empty");
    assert_refused("--assembly absent.dll", "cannot read the assembly absent.dll: No such file");
    assert_refused("--assembly $(yes Made.dll | head -40) absent.dll", "the assembly absent.dll");
    assert_refused("--assembly cut.dll", "cut.dll is damaged or cut short");
    assert_refused("--assembly text.dll", "text.dll is not a .NET assembly");
    assert_refused("--assembly /bin/sh", "/bin/sh is native code");
    assert_refused("--assembly empty", "holds none of the profiled assemblies");

    size_t size = 0;
    char *bytes = test_read_file("Made.dll", &size);
    memset(bytes + 0x80 + 24 + 208, 0, 8); /* the CLI header's directory */
    test_write_bytes("windows.dll", bytes, size);
    assert_refused("--assembly windows.dll", "windows.dll is native code");

    write_assembly("Made.dll", 2);
    assert_refused("", "Made.dll differs from the assembly that was profiled");
    unlink("Made.dll");
    assert_refused("", "Made.dll is missing");
}
END_TEST

/* Without a hash to go by, only the checks of the structure stand between damage and the export. */
START_TEST(no_damaged_byte_crashes_an_export)
{
    trace_file *trace = NULL;
    bp_error error;
    ck_assert_int_eq(trace_file_open("run.nettrace", NULL, &trace, &error), 0);
    profile *source = trace_file_profile(trace);
    for (size_t i = 0; i < source->modules.count; i++)
        source->modules.items[i].source_hash = 0;
    size_t size = 0;
    char *bytes = test_read_file("Made.dll", &size);
    size_t refused = 0;
    for (size_t i = 0; i < 2 * size; i++) {
        char original = bytes[i / 2];
        bytes[i / 2] = (char)(i % 2 ? ~original : original + 1);
        unlink("Made.dll"); /* overwriting would wait for the disk */
        test_write_bytes("Made.dll", bytes, size);
        bytes[i / 2] = original;
        bp_buffer output = {0};
        refused += (i % 2 ? pgo_export_mibc : pgo_export_text)(
                       source, &(pgo_options){.edges = true}, &output, &error) < 0;
        bp_buffer_fini(&output);
    }
    ck_assert(refused > 100 && refused < 2 * size);
    trace_file_close(trace);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pgo export");
    TCase *tests = test_case(suite, "made");
    tcase_add_checked_fixture(tests, record_usual_run, NULL);
    tcase_add_test(tests, reference_types_share_one_instantiation);
    tcase_add_test(tests, hot_takes_the_fewest_methods_that_cover_the_share);
    tcase_add_test(tests, a_calls_profile_lists_methods_without_records);
    tcase_add_test(tests, edges_replace_blocks_only_where_there_is_a_choice);
    tcase_add_test(tests, counts_beyond_31_bits_take_the_wide_kind);
    tcase_add_test(tests, a_merge_of_two_builds_exports_against_either);
    tcase_add_test(tests, a_wrong_assembly_gets_one_clear_line);
    tcase_add_test(tests, no_damaged_byte_crashes_an_export);
    return suite;
}
