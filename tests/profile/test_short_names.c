/* The names that views give .NET's methods. */
#include "server/clr/short_name.h"
#include "tests/support/test.h"

static const char *const names[][3] = {
    {"Store.Shop.Pay(class System.String,int32)", "Shop.Pay", "Shop.Pay(string, int)"},
    {"Store.Shop+<Fetch>d__3.MoveNext()", "Shop.Fetch", "Shop.Fetch"},
    {"Store.Shop.<Fetch>d__3.MoveNext()", "Shop.Fetch", "Shop.Fetch"},
    {"Store.Shop+<All>d__7`1[System.__Canon].System.IDisposable.Dispose()", "Shop.All.Dispose",
     "Shop.All.Dispose()"},
    {"Store.Shop+<>c.<Sort>b__1_0(!!0,!1[])", "Shop.Sort.lambda", "Shop.Sort.lambda#1_0(T, T1[])"},
    {"Program+<>c__DisplayClass0_0+<<<Main>$>b__2>d.MoveNext()", "Program.Main.lambda",
     "Program.Main.lambda#2"},
    {"Program.<<Main>$>g__Spin|0_1(float64&)", "Program.Main.Spin",
     "Program.Main.Spin(ref double)"},
    {"A.Outer+Ring`1[System.UInt64]..ctor(value class System.Span`1<unsigned int8>,int32[,])",
     "Outer.Ring<ulong>..ctor", "Outer.Ring<ulong>..ctor(Span<byte>, int[,])"},
    {"Ring`1.Add(!0)", "Ring<>.Add", "Ring<>.Add(T)"},
    {"A.Reader<System.Collections.Generic.List<B.Line>>.Read(A.Number/Parts&,A.Map`2<string, int>)",
     "Reader<List<Line>>.Read", "Reader<List<Line>>.Read(ref Parts, Map<string, int>)"},
    {"System.String.Concat(class System.Object)", "String.Concat", "String.Concat(object)"},
    {"Store.Cart.Store.Ports.IPayable.Pay()", "Cart.Pay", "Cart.Pay()"},
    {"Store.IPayable.Pay()", "IPayable.Pay", "IPayable.Pay()"},
    {"dynamicClass.lambda_method1(pMT: 0x7f3a9c,bool)", "dynamicClass.lambda_method1",
     "dynamicClass.lambda_method1(?, bool)"},
    {"A.Box`1[Store.Shop+<Fetch>d__3].Run()", "Box<Fetch>.Run", "Box<Fetch>.Run()"},
    {"Order.parse", "Order.parse", "Order.parse"},
    {"main(", "main(", "main("},
    {"", "", ""}};

static const char *shorten(const char *name, clr_name_detail detail)
{
    bp_buffer text = {0};
    clr_put_short_name(&text, name, detail);
    return test_keep(bp_buffer_take_text(&text));
}

START_TEST(a_method_reads_as_in_its_source)
{
    ck_assert_str_eq(shorten(names[_i][0], CLR_NAME_BRIEF), names[_i][1]);
    ck_assert_str_eq(shorten(names[_i][0], CLR_NAME_WITH_PARAMETERS), names[_i][2]);
}
END_TEST

START_TEST(the_namespace_comes_last)
{
    ck_assert_str_eq(shorten("Store.Web.Shop+<Fetch>d__3.MoveNext()", CLR_NAME_WITH_NAMESPACE),
                     "Store.Web.Shop.Fetch");
}
END_TEST

START_TEST(a_garbled_name_stays_within_bounds)
{
    static const char marks[] = "<>[]().+/`,&!| bdg_1";
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char *name = test_format("%s", names[round % 14][0]);
        for (int changes = 0; changes < 3; changes++)
            name[test_random(&seed) % strlen(name)] = marks[test_random(&seed) % strlen(marks)];
        ck_assert_uint_le(strlen(shorten(name, CLR_NAME_WITH_NAMESPACE)), 2 * strlen(name));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("short_names");
    TCase *tests = test_case(suite, "short_names");
    tcase_add_loop_test(tests, a_method_reads_as_in_its_source, 0, BP_COUNT_OF(names));
    tcase_add_test(tests, the_namespace_comes_last);
    tcase_add_test(tests, a_garbled_name_stays_within_bounds);
    return suite;
}
