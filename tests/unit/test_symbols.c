/* From sites to stacks, whose code each frame is, and which stacks a suppression hides. */
#include "unit.h"

#include "images.h"
#include "stacks.h"
#include "symbols/suppress.h"

#include <glib/gstdio.h>

static int start(void **state) {
    image_make(*state = g_new(MadeImage, 1));
    return 0;
}

static int finish(void **state) {
    image_unmake(*state);
    g_free(*state);
    return 0;
}

TEST(a_site_becomes_a_stack_innermost_first) {
    MadeImage *made = *state;
    uint32_t own = define_site(made, "load train main", "/home/a/train.py", CALL_MALLOC);
    uint32_t installed =
        define_site(made, "empty", "/env/site-packages/numpy/core.py", CALL_MALLOC);
    Namer *namer = namer_new(&made->image);
    const Stack *stack = namer_stack(namer, own, false);
    assert_string_equal(names_in(stack), "load train main");
    assert_ptr_equal(namer_stack(namer, own, false), stack);
    assert_int_equal(stack_user_frame(stack), 0);
    assert_int_equal(stack_user_frame(namer_stack(namer, installed, false)), -1);
    assert_int_equal(namer_stack(namer, 999, false)->depth, 0);
    namer_free(namer);
}

TEST(a_suppression_hides_only_what_it_names) {
    MadeImage *made = *state;
    uint32_t cache = define_site(made, "fill_cache main", "/app/a.py", CALL_MALLOC);
    uint32_t leak = define_site(made, "keep main", "/app/a.py", CALL_MALLOC);
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    assert_true(g_file_set_contents(path, "# known\r\nLEAK: ^fill_*\r\nleak:absent\r\n", -1, NULL));
    static Suppressions *suppressions; /* they last as long as the program */
    suppressions = suppressions_read((char *[]){path, NULL});
    g_remove(path);
    Namer *namer = namer_new(&made->image);
    assert_false(suppressions_hide(suppressions, namer, leak, CALL_MALLOC));
    assert_true(suppressions_hide(suppressions, namer, cache, CALL_MALLOC));
    assert_true(((Suppression *)suppressions->entries->pdata[0])->used);
    assert_false(((Suppression *)suppressions->entries->pdata[1])->used);
    namer_free(namer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_site_becomes_a_stack_innermost_first, start, finish),
        cmocka_unit_test_setup_teardown(a_suppression_hides_only_what_it_names, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
