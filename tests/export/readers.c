#include "tests/export/readers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/test.h"

typedef struct {
    double self;
    double total;
    const char *name;
} figures;

typedef BP_ARRAY(figures) figure_list;

void require_readers(void)
{
    test_require_program("go");
    test_require_program("node");
    test_require(test_file_exists(test_deps_path("speedscope/node_modules/speedscope")),
                 "speedscope is not installed");
}

static void add_figures(figure_list *list, figures added)
{
    bool stands_in = strcmp(added.name, "[no stack]") == 0 || strstr(added.name, "[truncated]");
    bool is_pause = strcmp(added.name, "garbage collection") == 0;
    if (added.total > 0 && !stands_in && !is_pause)
        *bp_array_push(list) = added;
}

static bool is_plain(const char *name)
{
    for (; *name; name++)
        if (*name < ' ' || *name > '~' || *name == ';')
            return false;
    return true;
}

/* Takes the list. A name may have gained a place, and only a plain one must survive as it is. */
static void assert_agrees(figure_list *read, const char *trace_path, const char *unit,
                          double tolerance)
{
    figure_list reported = {0};
    const cJSON *function;
    const cJSON *functions = json_member(test_report(trace_path), "functions");
    const char *keys[] = {test_format("self_%s", unit), test_format("total_%s", unit)};
    cJSON_ArrayForEach (function, functions)
        add_figures(&reported,
                    (figures){(double)json_number(function, keys[0]),
                              (double)json_number(function, keys[1]), json_text(function, "name")});
    ck_assert_uint_gt(reported.count, 0);
    ck_assert_uint_eq(read->count, reported.count);
    for (const figures *wanted = reported.items; wanted < reported.items + reported.count;
         wanted++) {
        size_t index = 0;
        while (index < read->count &&
               (fabs(read->items[index].self - wanted->self) > tolerance ||
                fabs(read->items[index].total - wanted->total) > tolerance ||
                (is_plain(wanted->name) && !strstr(read->items[index].name, wanted->name))))
            index++;
        ck_assert_msg(index < read->count, "%s: the reader has no %s with self %.0f and total %.0f",
                      trace_path, wanted->name, wanted->self, wanted->total);
        read->items[index].total = -1 - tolerance;
    }
    bp_array_fini(&reported);
    bp_array_fini(read);
}

static void assert_pprof_column(const char *trace_path, const char *options, const char *unit)
{
    test_result top = test_run("go tool pprof -top -nodefraction=0 %s read.pb.gz", options);
    ck_assert_msg(top.status == 0 && top.err[0] == '\0', "pprof said: %s", top.err);
    assert_lacks(top.out, "\x1b");
    char *rows = strstr(top.out, "cum%\n");
    ck_assert_ptr_nonnull(rows);
    figure_list read = {0};
    for (char *row = strtok(rows + 5, "\n"); row; row = strtok(NULL, "\n")) {
        char self[32];
        char total[32];
        int name = 0;
        ck_assert_int_eq(sscanf(row, "%31s %*s %*s %31s %*s %n", self, total, &name), 2);
        add_figures(&read, (figures){strtod(self, NULL), strtod(total, NULL), row + name});
    }
    assert_agrees(&read, trace_path, unit, 0);
}

void assert_pprof_agrees(const char *trace_path)
{
    test_run_ok("blockpipe export '%s' -o read.pb.gz", trace_path);
    assert_pprof_column(trace_path, "-unit=ns", "ns");
    assert_pprof_column(trace_path, "-sample_index=samples", "samples");
}

void assert_speedscope_agrees(const char *trace_path)
{
    /* Some of Chrome's slices end a nanosecond early. */
    static const struct {
        const char *file;
        const char *unit;
        double scale;
        double tolerance;
    } formats[] = {{"read.speedscope.json", "ns", 1, 0},
                   {"read.trace.json", "ns", 1000, 1000},
                   {"read.folded", "samples", 1, 0}};
    for (size_t index = 0; index < BP_COUNT_OF(formats); index++) {
        test_run_ok("blockpipe export '%s' -o %s", trace_path, formats[index].file);
        const cJSON *frames = test_json(
            test_run_ok("node '%s' '%s' %s", test_source_path("tests/export/speedscope.mjs"),
                        test_deps_path("speedscope/node_modules/speedscope"), formats[index].file));
        figure_list read = {0};
        const cJSON *frame;
        cJSON_ArrayForEach (frame, frames)
            add_figures(&read,
                        (figures){json_member(frame, "self")->valuedouble * formats[index].scale,
                                  json_member(frame, "total")->valuedouble * formats[index].scale,
                                  json_text(frame, "name")});
        assert_agrees(&read, trace_path, formats[index].unit, formats[index].tolerance);
    }
}
