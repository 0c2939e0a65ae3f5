#include "server/profile/range_tree.h"
#include "tests/support/test.h"

enum { PLACES = 2000, LONGEST = 12, STEPS = 50000 };

/* For each place, the value of its range, or 0. */
static uint32_t owners[PLACES + LONGEST];

static uint32_t lowest_owner(uint64_t first, uint64_t last)
{
    while (first < last && owners[first] == 0)
        first++;
    return owners[first];
}

static void set_owner(range_entry range, uint32_t owner)
{
    for (uint64_t place = range.first; place <= range.last; place++)
        owners[place] = owner;
}

START_TEST(it_agrees_with_a_plain_array)
{
    range_tree tree = {0};
    uint64_t seed = 1;
    for (uint32_t step = 1; step <= STEPS; step++) {
        uint64_t first = test_random(&seed) % PLACES, last = first + test_random(&seed) % LONGEST;
        range_entry range = {first, last, step};
        const range_entry *found = range_tree_find(&tree, first, last);
        ck_assert_uint_eq(found ? found->value : 0, lowest_owner(first, last));
        ck_assert(range_tree_add(&tree, range) == !found);
        if (!found) {
            set_owner(range, step);
        } else if (step % 4 == 0) {
            set_owner(*found, 0);
            range_tree_remove(&tree, found);
        }
    }
    range_tree_fini(&tree);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ranges");
    tcase_add_test(test_case(suite, "tree"), it_agrees_with_a_plain_array);
    return suite;
}
