/* Figures and names, as users type them and as they read them. */
#include "unit.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "base/units.h"
#include "sizes.h"

TEST(sizes_in_any_spelling) {
    static const struct {
        const char *typed;
        uint64_t bytes;
    } cases[] = {{"4096", 4096},      {"64KiB", 65536},      {"64kib", 65536},  {"1.5MB", 1500000},
                 {"1.5 mb", 1500000}, {" 512k\r\n", 524288}, {"2G", 1UL << 31}, {"0.1kB", 100},
                 {"7 B", 7},          {"1TB", 1000000000000}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t bytes = 0;
        assert_true(parse_size(cases[i].typed, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
}

TEST(malformed_sizes) {
    static const char *const cases[] = {"",    " ",     "MB",   "-1",  "1..5",
                                        "1,5", "12 34", "5 xB", "1e9", "99999999999 TB"};
    uint64_t bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) assert_false(parse_size(cases[i], &bytes));
}

TEST(rates) {
    Rate rate = need_rate("--rate", "64kib/ITER");
    assert_true(rate.per_iteration && rate.amount == 65536);
    rate = need_rate("--rate", "1.2 MB / min");
    assert_true(!rate.per_iteration && rate.amount == 20000);
}

TEST(moments) {
    Moment moment = need_moment("--at", "5 Min", true);
    assert_true(moment.kind == MOMENT_SECONDS && moment.value == 300);
    moment = need_moment("--at", "50%", true);
    assert_true(moment.kind == MOMENT_SHARE && moment.value == 0.5);
    moment = need_moment("--at", "Mark:12", true);
    assert_true(moment.kind == MOMENT_MARK && moment.value == 12);
    assert_int_equal(need_moment("--at", " PEAK", true).kind, MOMENT_PEAK);
}

TEST(figures) {
    assert_string_equal(format_bytes(4194304), "4.19 MB");
    assert_string_equal(format_bytes(999999), "1.00 MB");
    assert_string_equal(format_count(1204), "1,204");
    assert_string_equal(format_seconds(192), "3m12s");
    assert_string_equal(format_plural(1, "site"), "1 site");
}

TEST(escape_codes_stay_text) {
    assert_string_equal(printable("a\033[31m\n\xff\xc2\x9b"), "a\\x1b[31m\\x0a\uFFFD\\x9b");
    assert_string_equal(printable("größe"), "größe");
}

TEST(short_names_of_cxx_functions) {
    assert_string_equal(short_function("void a::B<int, C<char> >::f<1>(int (*)(long)) const"),
                        "a::B::f");
    assert_string_equal(short_function("plain_c"), "plain_c");
}

TEST(a_text_lasts_until_its_scope_ends) {
    const char *outer = text("%s", "outer");
    guint before = text_scope_start();
    {
        TEXT_SCOPE;
        const char *first = format_bytes(1500);
        for (int i = 0; i < 1000; i++) format_count(i);
        assert_string_equal(first, "1.50 kB");
    }
    assert_int_equal(text_scope_start(), before);
    assert_string_equal(outer, "outer");
}

TEST(domains_in_any_spelling) {
    assert_string_equal(domain_as_recorded("CUDA.Device"), "cuda.device");
    assert_string_equal(domain_as_recorded("POOL.Frames"), "pool.Frames");
    assert_true(domain_matches("CUDA", "cuda.device"));
    assert_false(domain_matches("cuda.dev", "cuda.device"));
    assert_int_equal(domain_row_for("pool.Frames")->key, KEY_POOL_BLOCK);
    assert_int_equal(domain_row_for("opencl.event")->unit, UNIT_HANDLES);
    assert_null(domain_row_for("disk"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_lasts_until_its_scope_ends),
        cmocka_unit_test(domains_in_any_spelling),
        cmocka_unit_test(sizes_in_any_spelling),
        cmocka_unit_test(malformed_sizes),
        cmocka_unit_test(rates),
        cmocka_unit_test(moments),
        cmocka_unit_test(figures),
        cmocka_unit_test(escape_codes_stay_text),
        cmocka_unit_test(short_names_of_cxx_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
