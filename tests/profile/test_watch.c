/* However a store has grown, a watch answers as a fresh query does. The query's stacks, spelled out
 * as texts, say what the watch's tree must be. */
#include "base/intern.h"
#include "server/profile/missing_frames.h"
#include "server/profile/watch.h"
#include "tests/profile/drafts.h"

enum { METHODS = 150, THREADS = 5, STEPS = 8, STEP_MS = 300, CUT_DEPTH = 100, MOST_NODES = 200 };
enum { SLEEPER = THREADS - 1, LATE_RISER = THREADS };

static const profile_selection selections[] = {{0},
                                               {.folds_idle = true},
                                               {.running_only = true},
                                               {.thread = "2", .folds_idle = true},
                                               {.thread = "5", .folds_idle = true},
                                               {.from_ns = 400 * MS, .until_ns = 1900 * MS}};

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * 48271 % 2147483647;
    return state % limit;
}

static uint64_t address_of(uint64_t method)
{
    return 0x1000 + 16 * method;
}

static void name_methods(bp_writer *draft, uint64_t ms, uint64_t first, uint64_t end)
{
    for (uint64_t method = first; method < end; method++)
        draft_method(draft, ms, METHOD_LOAD, test_format("M%u", (unsigned)method),
                     address_of(method));
}

/* The outer frames have few choices, so that the tree has wide nodes and narrow ones. */
static void draft_random_sample(bp_writer *draft, uint64_t thread, uint64_t ms)
{
    uint64_t addresses[CUT_DEPTH] = {address_of(0)};
    if (thread == SLEEPER || (thread == LATE_RISER && ms < STEPS * STEP_MS / 2)) {
        draft_sample(draft, thread, ms, true, addresses, 1);
        return;
    }
    size_t depth = random_below(50) == 0 ? CUT_DEPTH : random_below(7);
    for (size_t level = 0; level < depth; level++)
        addresses[level] =
            address_of(random_below(level == 0 ? METHODS : 2 + ms / 800)) + random_below(2);
    draft_sample(draft, thread, ms, random_below(3) == 0, addresses, depth);
}

static void feed(bp_writer *draft, profile_store *store)
{
    ck_assert_int_eq(bp_writer_flush(draft), 0);
    ck_assert_int_eq(profile_store_feed(store, draft->output.bytes, draft->output.size, NULL), 0);
    bp_buffer_clear(&draft->output);
}

/* Some methods get their names only after they were sampled. */
static void grow(bp_writer *draft, profile_store *store, uint64_t step)
{
    if (step == 0)
        name_methods(draft, 0, 0, METHODS - 10);
    if (step == STEPS - 2)
        name_methods(draft, step * STEP_MS, METHODS - 10, METHODS);
    for (uint64_t ms = step * STEP_MS; ms < (step + 1) * STEP_MS; ms += 1 + random_below(3))
        for (uint64_t thread = 1; thread <= THREADS; thread++)
            draft_random_sample(draft, thread, ms);
    feed(draft, store);
}

static void check_sums(const profile *watched, const profile *fresh)
{
    ck_assert_mem_eq(&watched->time, &fresh->time, sizeof fresh->time);
    ck_assert_mem_eq(&watched->whole, &fresh->whole, sizeof fresh->whole);
    ck_assert_uint_eq(watched->cut_stack_samples, fresh->cut_stack_samples);
    ck_assert_uint_eq(watched->stackless_samples, fresh->stackless_samples);
    ck_assert_uint_eq(watched->unresolved_samples, fresh->unresolved_samples);
    for (size_t index = 0; index < fresh->functions.count; index++) {
        const profile_function *wanted = &fresh->functions.items[index];
        const profile_function *got = function_named(watched, wanted->name);
        ck_assert_mem_eq(&got->self, &wanted->self, sizeof got->self);
        ck_assert_mem_eq(&got->total, &wanted->total, sizeof got->total);
    }
}

typedef struct {
    uint64_t ns;
    uint64_t running_ns;
    bool is_shown;
} prefix;

/* Every prefix of every stack, by its names. The first is the root. */
typedef struct {
    bp_intern texts;
    BP_ARRAY(prefix) list;
} prefixes;

static void add_prefix(prefixes *all, bp_buffer *text, const profile_stack *stack)
{
    uint32_t number = bp_intern_add(&all->texts, bp_buffer_text(text), text->size, NULL);
    bp_array_fill_to(&all->list, (size_t)number + 1);
    all->list.items[number].ns += stack->ns;
    all->list.items[number].running_ns += stack->waiting ? 0 : stack->ns;
}

static void add_prefixes(prefixes *all, const profile *fresh, const profile_stack *stack,
                         bool inverted)
{
    const char *names[CUT_DEPTH + 1];
    size_t count = 0;
    for (; count < stack->depth; count++)
        names[count] =
            fresh->functions.items[fresh->locations.items[stack->locations[count]].function].name;
    if (count == 0 || stack->cut)
        names[count++] = stack->cut ? MISSING_FRAMES_NAME : MISSING_STACK_NAME;
    bp_buffer text = {0};
    add_prefix(all, &text, stack);
    for (size_t level = 0; level < count; level++) {
        bp_buffer_printf(&text, ";%s", names[inverted ? level : count - 1 - level]);
        add_prefix(all, &text, stack);
    }
    bp_buffer_fini(&text);
}

static void spell(bp_buffer *text, const profile_watch *watch, const stack_node *nodes,
                  uint32_t node)
{
    if (node == STACK_TREE_ROOT)
        return;
    spell(text, watch, nodes, nodes[node].parent);
    uint32_t frame = nodes[node].frame;
    const profile_function *functions = profile_watch_profile(watch)->functions.items;
    const char *stand_in = frame == WATCH_NO_STACK ? MISSING_STACK_NAME : MISSING_FRAMES_NAME;
    bp_buffer_printf(text, ";%s",
                     frame < WATCH_FIRST_FUNCTION
                         ? stand_in
                         : functions[profile_watch_function(watch, frame)].name);
}

static void check_none_is_wider(const prefixes *all)
{
    const prefix *root = all->list.items;
    double narrowest_shown = 1, widest_omitted = 0;
    for (const prefix *next = root + 1; next < root + all->list.count; next++) {
        double share = (double)next->ns / (double)root->ns;
        double running = root->running_ns ? (double)next->running_ns / (double)root->running_ns : 0;
        double width = share > running ? share : running;
        if (next->is_shown && width < narrowest_shown)
            narrowest_shown = width;
        if (!next->is_shown && width > widest_omitted)
            widest_omitted = width;
    }
    ck_assert_double_le(widest_omitted, narrowest_shown);
}

static void check_tree(profile_watch *watch, const profile *fresh, bool inverted)
{
    prefixes all = {0};
    for (size_t index = 0; index < fresh->stacks.count; index++)
        if (fresh->stacks.items[index].ns > 0 && !profile_folds(fresh, &fresh->stacks.items[index]))
            add_prefixes(&all, fresh, &fresh->stacks.items[index], inverted);
    stack_tree *tree = profile_watch_tree(watch, inverted);
    profile_indexes shown = {0};
    size_t count = 0, omitted = stack_tree_find_widest(tree, MOST_NODES, 0, &shown);
    const stack_node *nodes = stack_tree_nodes(tree, &count);
    ck_assert_uint_eq(nodes[STACK_TREE_ROOT].weight.value, fresh->whole.ns);
    ck_assert_int_eq(omitted > 0, all.list.count > MOST_NODES + 1);
    ck_assert(omitted == 0 || shown.count == MOST_NODES);
    for (size_t index = 0; index < shown.count; index++) {
        bp_buffer text = {0};
        spell(&text, watch, nodes, shown.items[index]);
        uint32_t number = bp_intern_find(&all.texts, text.bytes, text.size);
        ck_assert_msg(number < all.list.count, "no stack has %s", bp_buffer_text(&text));
        stack_weight weight = nodes[shown.items[index]].weight;
        ck_assert_uint_eq(weight.value, all.list.items[number].ns);
        ck_assert_uint_eq(weight.value - weight.waiting_ns, all.list.items[number].running_ns);
        all.list.items[number].is_shown = true;
        bp_buffer_fini(&text);
    }
    if (all.list.count > 0)
        check_none_is_wider(&all);
    bp_array_fini(&shown);
    bp_array_fini(&all.list);
    bp_intern_fini(&all.texts);
}

static void add_stack(void *sum, const profile_stack *stack)
{
    *(uint64_t *)sum += stack->ns;
}

START_TEST(a_watch_agrees_with_a_fresh_query)
{
    const profile_selection *selection = &selections[_i / 2];
    profile_store *store = profile_store_create(true);
    profile_watch *watch = profile_watch_create(store);
    bp_writer draft;
    draft_begin(&draft);
    uint64_t visited_ns = 0, cheap_steps = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        grow(&draft, store, step);
        const profile *watched = profile_watch_update(watch, selection);
        profile *fresh = profile_store_query(store, selection);
        check_sums(watched, fresh);
        check_tree(watch, fresh, _i % 2);
        bool goes_on = profile_watch_remembers(watch, step);
        visited_ns = goes_on ? visited_ns : 0;
        cheap_steps += goes_on;
        profile_watch_visit(watch, goes_on ? step : 0, add_stack, &visited_ns);
        ck_assert_uint_eq(visited_ns, fresh->whole.ns);
        profile_destroy(fresh);
    }
    ck_assert_uint_ge(cheap_steps, 2);
    bp_writer_fini(&draft);
    profile_watch_destroy(watch);
    profile_store_destroy(store);
}
END_TEST

/* It is long enough for ranges to go through digests. The late riser rests while the first ones are
 * made, and the last thread comes to rest only after that. */
START_TEST(a_range_of_a_long_history_is_exact)
{
    enum { LENGTH_MS = 100000, LATE_SLEEPER = THREADS + 1 };
    profile_store *store = profile_store_create(true);
    bp_writer draft;
    draft_begin(&draft);
    name_methods(&draft, 0, 0, METHODS);
    for (uint64_t ms = 0; ms < LENGTH_MS; ms++) {
        for (uint64_t thread = 1; thread <= LATE_SLEEPER; thread++) {
            bool rests = thread == SLEEPER || (thread == LATE_RISER && ms < LENGTH_MS / 2) ||
                         (thread == LATE_SLEEPER && ms > LENGTH_MS / 300);
            draft_sample(&draft, thread, ms, rests || random_below(2),
                         STACK(address_of(rests ? 0 : random_below(9)), address_of(1)));
        }
        if (ms % (LENGTH_MS / 3) > 0)
            continue;
        feed(&draft, store);
        for (uint64_t from_ms = 1; from_ms < ms; from_ms += LENGTH_MS / 4) {
            profile_selection range = {.from_ns = from_ms * MS,
                                       .until_ns = (from_ms + LENGTH_MS * 2 / 3) * MS,
                                       .folds_idle = true};
            profile_watch *watch = profile_watch_create(store);
            const profile *watched = profile_watch_update(watch, &range);
            profile *fresh = profile_store_query(store, &range);
            check_sums(watched, fresh);
            profile_destroy(fresh);
            profile_watch_destroy(watch);
        }
    }
    bp_writer_fini(&draft);
    profile_store_destroy(store);
}
END_TEST

/* ---- Code that is gone ---- */

enum { CHUNKS = 9000, HOT_CHUNK = 7, BUSY_CHUNK = 9 };

/* Chunk N runs in millisecond N, and is called once, with a block entered four times. One is
 * sampled more than any other, and one called very often. */
static void draft_chunks(bp_writer *draft, bool are_sampled)
{
    draft_begin(draft);
    draft_session(draft, BP__COUNTS__COUNTS_BLOCKS);
    for (uint64_t id = 1; id <= CHUNKS; id++) {
        draft_module(draft, id, test_format("=%u", (unsigned)id), 0);
        Bp__Function function = draft_function(id, test_format("chunk%u", (unsigned)id), 1);
        function.module = id;
        draft_describe(draft, &function);
        for (int left = id == HOT_CHUNK ? 5 : are_sampled; left > 0; left--)
            draft_sample(draft, 1, id, false, STACK(id * 0x1000));
        draft_sample(draft, 1, id + 1, false, NULL, 0);
        draft_counts(draft, id + 1, id, LIST(uint64_t, id == BUSY_CHUNK ? 1000 : 1, 4));
        Bp__Record record = BP__RECORD__INIT;
        SET_LIST(record, gone_functions, uint64_t, id);
        SET_LIST(record, gone_modules, uint64_t, id);
        bp_write_record(draft, draft_ticks(id + 1), &record);
    }
}

static void check_totals(const profile *source, uint64_t chunks, uint64_t more_calls)
{
    uint64_t calls = 0, blocks = 0, ns = 0;
    for (size_t index = 0; index < source->functions.count; index++) {
        calls += source->functions.items[index].calls;
        blocks += profile_function_executions(&source->functions.items[index]);
        ns += source->functions.items[index].self.ns;
    }
    ck_assert_uint_eq(calls, chunks + more_calls);
    ck_assert_uint_eq(blocks, 4 * chunks);
    ck_assert_uint_eq(ns, source->time.ns);
    ck_assert_uint_eq(source->unresolved_samples, 0);
}

START_TEST(forgetting_keeps_the_totals_and_the_busiest)
{
    profile_store *store = profile_store_create(true);
    profile_store_forget_gone(store);
    bp_writer draft;
    draft_chunks(&draft, _i);
    feed(&draft, store);
    profile *whole = profile_store_query(store, NULL);
    ck_assert_uint_lt(whole->functions.count, CHUNKS / 2);
    ck_assert_uint_eq(whole->modules.count, whole->functions.count);
    ck_assert_uint_eq(whole->functions.count - 1 + whole->forgotten_count, CHUNKS);
    check_totals(whole, CHUNKS, 999);
    ck_assert_uint_eq(function_named(whole, "chunk7")->self.samples, 5);
    ck_assert_int_eq(function_named(whole, "[unloaded]")->self.ns > 0, _i);
    if (!_i)
        ck_assert_uint_eq(function_named(whole, "chunk9")->calls, 1000);
    profile_destroy(whole);
    profile *range = profile_store_query(
        store, &(profile_selection){.from_ns = 100 * MS, .until_ns = 8100 * MS});
    check_totals(range, 8000, 0);
    profile_destroy(range);
    for (uint64_t id = CHUNKS + 1; id <= CHUNKS + 2; id++) {
        draft_module(&draft, id, "=20", 0);
        Bp__Function again = draft_function(id, id == CHUNKS + 1 ? "chunk20" : "novel", 1);
        again.module = id;
        draft_describe(&draft, &again);
    }
    feed(&draft, store);
    whole = profile_store_query(store, NULL);
    ck_assert(function_named(whole, "chunk20")->approximate);
    ck_assert(!function_named(whole, "novel")->approximate);
    profile_destroy(whole);
    bp_writer_fini(&draft);
    profile_store_destroy(store);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("watch");
    tcase_add_loop_test(test_case(suite, "growing"), a_watch_agrees_with_a_fresh_query, 0,
                        2 * BP_COUNT_OF(selections));
    tcase_add_test(test_case(suite, "long"), a_range_of_a_long_history_is_exact);
    tcase_add_loop_test(test_case(suite, "gone"), forgetting_keeps_the_totals_and_the_busiest, 0,
                        2);
    return suite;
}
