/* The heap's model, on graphs that are made here. */
#include "server/export/writers.h"
#include "server/heap/census.h"
#include "server/heap/draft.h"
#include "server/heap/heap_file.h"
#include "server/heap/paths.h"
#include "tests/memory/checks.h"

enum { MOST_NODES = 40, TYPES = 4, SPACING = 16 };

/* The last node is the root. */
typedef struct {
    size_t count;
    bool refers[MOST_NODES + 1][MOST_NODES];
    uint64_t sizes[MOST_NODES];
    uint32_t types[MOST_NODES];
} plain_graph;

static const char *const type_names[TYPES] = {"A", "B<größe>", "C😀[]", "D"};

static heap_draft new_draft(size_t nodes, size_t edges)
{
    heap_draft draft = {.graph = heap_graph_create()};
    for (size_t type = 0; type < TYPES; type++)
        bp_intern_add(&draft.graph->type_names, type_names[type], strlen(type_names[type]), NULL);
    ck_assert(heap_draft_reserve(&draft, nodes, edges));
    return draft;
}

/* Every node gets a referrer that can be reached. */
static plain_graph random_graph(uint64_t *seed)
{
    plain_graph plain = {.count = 1 + test_random(seed) % MOST_NODES};
    for (size_t node = 0; node < plain.count; node++) {
        size_t back = 1 + test_random(seed) % 4;
        plain.refers[back <= node ? node - back : plain.count][node] = true;
        plain.sizes[node] = 1 + test_random(seed) % (node % 7 ? 100 : 1000000000);
        plain.types[node] = test_random(seed) % TYPES;
    }
    for (size_t extra = test_random(seed) % (2 * plain.count); extra > 0; extra--) {
        size_t from = test_random(seed) % plain.count;
        plain.refers[from][test_random(seed) % plain.count] = true;
    }
    return plain;
}

static heap_graph *convert(const plain_graph *plain)
{
    heap_draft draft = new_draft(plain->count, plain->count * (plain->count + 1));
    for (size_t from = plain->count; from-- > 0;) {
        size_t before = draft.targets.count;
        heap_draft_add_edge(&draft, 7, HEAP_NO_LABEL); /* leads nowhere */
        for (size_t to = 0; to < plain->count; to++) {
            if (plain->refers[from][to] && (from + to) % 5 == 0)
                *bp_array_push(&draft.links) =
                    (heap_link){(from + 1) * SPACING, (to + 1) * SPACING, 0};
            else if (plain->refers[from][to])
                heap_draft_add_edge(&draft, (to + 1) * SPACING, HEAP_NO_LABEL);
        }
        if (plain->refers[plain->count][from])
            *bp_array_push(&draft.links) = (heap_link){0, (from + 1) * SPACING, 0};
        heap_draft_add_node(&draft, (from + 1) * SPACING, plain->sizes[from], plain->types[from],
                            draft.targets.count - before);
    }
    return heap_draft_finish(&draft);
}

static void reach(const plain_graph *plain, size_t from, size_t removed, bool *is_reached)
{
    for (size_t to = 0; to < plain->count; to++) {
        if (plain->refers[from][to] && to != removed && !is_reached[to]) {
            is_reached[to] = true;
            reach(plain, to, removed, is_reached);
        }
    }
}

/* By the definition: what is lost when any one object of the type is taken away. */
static uint64_t retained_by(const plain_graph *plain, uint32_t type)
{
    bool is_lost[MOST_NODES] = {0};
    uint64_t bytes = 0;
    for (size_t removed = 0; removed < plain->count; removed++) {
        bool is_reached[MOST_NODES] = {0};
        reach(plain, plain->count, removed, is_reached);
        for (size_t node = 0; plain->types[removed] == type && node < plain->count; node++) {
            bytes += !is_reached[node] && !is_lost[node] ? plain->sizes[node] : 0;
            is_lost[node] |= !is_reached[node];
        }
    }
    return bytes;
}

static heap_amounts amounts_of(const heap_graph *graph, const char *name)
{
    heap_census census;
    heap_amounts amounts = {0};
    heap_census_init(&census, graph);
    for (size_t index = 0; index < census.rows.count; index++)
        if (strcmp(census.rows.items[index].name, name) == 0)
            amounts = census.rows.items[index].now;
    heap_census_fini(&census);
    return amounts;
}

static void write_gcdump(const heap_graph *graph)
{
    FILE *file = fopen("dump", "we");
    ck_assert_int_eq(export_gcdump(graph, file, NULL), 0);
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(retained_bytes_follow_their_definition_also_through_a_gcdump)
{
    uint64_t seed = 13;
    for (int round = 0; round < 300; round++) {
        plain_graph plain = random_graph(&seed);
        heap_graph *graphs[] = {convert(&plain), NULL};
        bp_error error;
        write_gcdump(graphs[0]);
        ck_assert_int_eq(heap_read_file("dump", &graphs[1], &error), 0);
        for (uint32_t index = 0; index < 2 * TYPES; index++)
            ck_assert_uint_eq(amounts_of(graphs[index % 2], type_names[index / 2]).retained_bytes,
                              retained_by(&plain, index / 2));
        heap_graph_destroy(graphs[0]);
        heap_graph_destroy(graphs[1]);
    }
}
END_TEST

START_TEST(garbage_takes_no_share_of_what_is_alive)
{
    plain_graph plain = {.count = 4, .sizes = {1, 20, 300, 4000}, .types = {0, 1, 2, 3}};
    plain.refers[4][0] = plain.refers[0][1] = true;
    plain.refers[2][1] = plain.refers[2][3] = true;
    heap_graph *graph = convert(&plain);
    ck_assert_uint_eq(amounts_of(graph, "A").retained_bytes, 21);
    ck_assert_uint_eq(amounts_of(graph, type_names[2]).retained_bytes, 4300);
    write_gcdump(graph);
    ck_assert_str_eq(fields_to("dump", "D"), HEAP_UNROOTED ".?");
    heap_graph_destroy(graph);
}
END_TEST

/* With references back to its head, the search for dominators has to climb all of it too. */
START_TEST(a_chain_of_ten_million_objects_overflows_no_stack)
{
    const uint64_t count = 10000000;
    heap_draft draft = new_draft(count, count);
    for (uint64_t node = 1; node <= count; node++) {
        heap_draft_add_node(&draft, node * SPACING, 24, node == count, 1);
        heap_draft_add_edge(&draft, (node < count ? node + 1 : 2) * SPACING, HEAP_NO_LABEL);
    }
    *bp_array_push(&draft.links) = (heap_link){0, SPACING, 0};
    heap_graph *graph = heap_draft_finish(&draft);
    ck_assert_uint_eq(amounts_of(graph, "A").retained_bytes, count * 24);
    heap_paths found;
    ck_assert_int_eq(heap_paths_find(&found, graph, "B", 1, NULL), 0);
    const heap_path *path = &found.paths.items[0];
    ck_assert_uint_eq(path->step_count + path->steps[HEAP_MAX_STEPS / 2].skipped, count);
    ck_assert_str_eq(path->steps[path->step_count - 1].type, type_names[1]);
    heap_paths_fini(&found);
    heap_graph_destroy(graph);
}
END_TEST

static void make_snapshot(void)
{
    test_run_ok("blockpipe heap -o whole -- blockpipe-lua -e 'all = {} for i = 1, 20000 do "
                "all[i] = setmetatable({}, {__name = \"Odd\\27[2J<\"}) end'");
}

START_TEST(a_cut_snapshot_opens_and_says_so_in_every_form)
{
    make_snapshot();
    test_run_ok("head -c 800000 whole | gzip > cut && blockpipe export cut -o cut.gcdump");
    assert_contains(test_run_ok("blockpipe heap cut"), "Incomplete: the trace ends in the middle");
    assert_contains(test_run_ok("blockpipe heap - < cut.gcdump"), "Incomplete: the trace ends");
    assert_contains(test_run_ok("blockpipe heap whole --base cut"), "Incomplete: in the base");
    assert_lacks(test_run_ok("blockpipe heap whole --why Odd --base cut"), "\033");
    test_run_ok("head -c 5000 cut.gcdump > short");
    assert_one_line_error(test_run("blockpipe heap short"), 1, "cut short");
    assert_one_line_error(test_run("head -c 300 whole | blockpipe heap -"), 1, "cut short");
}
END_TEST

START_TEST(a_saved_snapshot_is_what_its_name_says)
{
    test_run_ok("blockpipe heap -o x.nettrace.gz -- blockpipe-lua -e '' && gzip -t x.nettrace.gz");
    assert_lacks(test_run_ok("blockpipe heap x.nettrace.gz"), "Incomplete");
    assert_one_line_error(test_run("blockpipe heap -o x.html -- blockpipe-lua -e ''"), 2,
                          ".nettrace, .gcdump or .heapsnapshot");
}
END_TEST

START_TEST(mistakes_are_named)
{
    make_snapshot();
    test_run_ok("BLOCKPIPE_OUTPUT=profile blockpipe-lua -e ''; echo 'This is text, and long enough "
                "to be judged.' > text; : > empty");
    assert_contains(test_run_ok("blockpipe report whole"), "see it with 'blockpipe heap'");
    assert_one_line_error(test_run("blockpipe heap profile"), 1, "no heap snapshot in it");
    assert_one_line_error(test_run("blockpipe export profile -o x.gcdump"), 1, "no heap snapshot");
    assert_one_line_error(test_run("blockpipe heap text"), 1, "not a NetTrace file");
    assert_one_line_error(test_run("blockpipe heap empty"), 1, "it is empty");
    assert_one_line_error(test_run("blockpipe heap ."), 1, "directory");
    assert_one_line_error(test_run("blockpipe heap whole --base absent"), 1, "cannot open absent");
    assert_one_line_error(test_run("blockpipe heap whole --why strng"), 1, "did you mean 'string'");
    assert_one_line_error(test_run("blockpipe heap"), 2, "either a FILE or a target");
    assert_one_line_error(test_run("blockpipe heap whole -o x.txt"), 2, ".gcdump or .heapsnapshot");
    ck_assert(!test_file_exists("x.gcdump"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory.graph");
    TCase *tests = test_case(suite, "graph");
    tcase_add_test(tests, retained_bytes_follow_their_definition_also_through_a_gcdump);
    tcase_add_test(tests, garbage_takes_no_share_of_what_is_alive);
    tcase_add_test(tests, a_chain_of_ten_million_objects_overflows_no_stack);
    tcase_add_test(tests, a_cut_snapshot_opens_and_says_so_in_every_form);
    tcase_add_test(tests, a_saved_snapshot_is_what_its_name_says);
    tcase_add_test(tests, mistakes_are_named);
    return suite;
}
