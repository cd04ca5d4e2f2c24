/* Holder paths, from snapshots that are written out by hand. */
#include "unit.h"

#include "images.h"
#include "report/holders/holders.h"
#include "stacks.h"
#include "trace/snapshots.h"

enum { LOOP_END = 10, BLOCK_SIZE = 100 };

typedef struct {
    MadeImage made;
    GArray *snapshots, *nodes; /* `nodes` are those of the last snapshot */
    GPtrArray *findings;
    Growth growth; /* of the finding to explain */
    Lost lost;
} World;

static int start(void **state) {
    World *world = *state = g_new0(World, 1);
    image_make(&world->made);
    world->snapshots = ARRAY_OF(Snapshot);
    g_array_set_clear_func(world->snapshots, snapshot_clear);
    world->findings = finding_list();
    return 0;
}

static int finish(void **state) {
    World *world = *state;
    g_ptr_array_unref(world->findings);
    g_clear_pointer(&world->lost.stacks, g_array_unref);
    image_unmake(&world->made);
    g_free(world);
    return 0;
}

static uint32_t site(World *world, const char *function) {
    return define_site(&world->made, function, "/app/a.py", CALL_PYTHON_OBJECT);
}

static void snapshot_at(World *world, uint64_t seconds, const char *failure) {
    APPEND(Snapshot, world->snapshots, seconds, 0, failure, world->nodes = ARRAY_OF(HeldNode));
}

/* NULL for what is lost. */
static uint32_t root(World *world, const char *name) {
    APPEND(HeldNode, world->nodes, world->nodes->len, name ? HELD_ROOT : HELD_LOST,
           .name = name ?: "", .module = "");
    return world->nodes->len - 1;
}

static uint32_t lost_as(World *world, LossKind kind) {
    uint32_t node = root(world, NULL);
    AT(HeldNode, world->nodes, node).loss = kind;
    return node;
}

static uint32_t held(World *world, uint32_t holder, uint32_t made_at, const char *type,
                     uint64_t blocks) {
    APPEND(HeldNode, world->nodes, holder, HELD_SITE, false, made_at, g_intern_string(type), "",
           blocks * BLOCK_SIZE, blocks);
    return world->nodes->len - 1;
}

static const Finding *explain(World *world, uint32_t leak) {
    Finding *finding =
        finding_new((Finding){.evidence.trend = VERDICT_GROWING, .growth = world->growth});
    g_ptr_array_add(world->findings, finding);
    g_array_append_val(finding->sites, leak);
    APPEND(Share, finding->shares, .end = LOOP_END);
    Namer *namer = namer_new(&world->made.image);
    Holdings *holdings = holdings_new(world->snapshots, &world->made.image, namer);
    g_autoptr(GHashTable) rising = g_hash_table_new(NULL, NULL);
    g_hash_table_add(rising, GUINT_TO_POINTER(leak));
    holdings_explain(holdings, world->findings, rising);
    g_autoptr(GArray) losses = holdings_losses(holdings, NULL, NULL, NULL);
    g_clear_pointer(&world->lost.stacks, g_array_unref);
    world->lost = holdings_lost(holdings, losses);
    holdings_free(holdings);
    namer_free(namer);
    return finding;
}

static const char *path_of(const Finding *finding) {
    const char *path = "";
    FOR_EACH_VALUE (Hop, hop, finding->held_by)
        path = text("%s%s%s", path, *path ? " < " : "", hop->root ?: names_in(hop->stack));
    return path;
}

TEST(the_holder_that_gains_wins_over_a_full_cache) {
    World *world = *state;
    uint32_t leak = site(world, "read"), cache = site(world, "remember"), log = site(world, "note");
    for (uint64_t second = 4; second <= 8; second += 4) {
        snapshot_at(world, second, "");
        held(world, held(world, root(world, "cache"), cache, "Cache", 1), leak, "", 1000);
        held(world, held(world, root(world, "log"), log, "Log", 1), leak, "", 20 * second);
    }
    const Finding *finding = explain(world, leak);
    assert_string_equal(path_of(finding), "note < log");
    assert_float_equal(finding->held_share, 1, 0.001);
}

TEST(a_list_is_one_hop_with_the_line_of_its_storage) {
    World *world = *state;
    uint32_t leak = site(world, "read");
    snapshot_at(world, 5, "");
    uint32_t list = held(world, root(world, "app.rows"), site(world, "earlier"), "list", 1);
    held(world, held(world, list, site(world, "append"), "", 1), leak, "Row", 50);
    const Finding *finding = explain(world, leak);
    assert_string_equal(path_of(finding), "append < app.rows");
    assert_string_equal(finding->type, "Row");
}

TEST(the_path_comes_from_the_loop_and_not_from_the_exit) {
    World *world = *state;
    world->made.image.header.flags = TRACE_HOLDERS;
    uint32_t leak = site(world, "read");
    snapshot_at(world, LOOP_END - 1, "");
    held(world, root(world, "a thread's stack"), leak, "", 90);
    snapshot_at(world, LOOP_END + 1, "");
    held(world, root(world, NULL), leak, "", 100);
    const Finding *finding = explain(world, leak);
    assert_string_equal(path_of(finding), "a thread's stack");
    assert_float_equal(finding->lost_bytes, 0, 0);
    assert_float_equal(world->lost.bytes, 100 * BLOCK_SIZE, 0);
    assert_string_equal(names_in(AT(LostStack, world->lost.stacks, 0).stack), "read");
}

TEST(a_failed_snapshot_gives_a_warning_and_no_figure) {
    World *world = *state;
    world->made.image.header.flags = TRACE_HOLDERS;
    snapshot_at(world, 5, "ptrace is forbidden");
    assert_false(explain(world, site(world, "read"))->has_holders);
    assert_false(world->lost.is_known);
    assert_int_equal(world->made.image.warnings->len, 1);
    assert_string_equal(world->made.image.warnings->pdata[0], "ptrace is forbidden");
}

TEST(a_later_snapshot_can_show_that_it_is_garbage) {
    World *world = *state;
    uint32_t leak = site(world, "draw");
    snapshot_at(world, 4, "");
    held(world, root(world, "figure"), leak, "", 300);
    held(world, lost_as(world, LOSS_GARBAGE), leak, "", 1000);
    snapshot_at(world, 8, "");
    held(world, root(world, "figure"), leak, "", 100);
    held(world, lost_as(world, LOSS_GARBAGE), leak, "", 1000);
    assert_int_equal(explain(world, leak)->loss.kind, LOSS_GARBAGE);
}

TEST(what_turns_to_garbage_after_the_loop_is_still_a_leak) {
    World *world = *state;
    uint32_t leak = site(world, "draw");
    snapshot_at(world, LOOP_END - 1, "");
    held(world, root(world, "figures"), leak, "", 900);
    snapshot_at(world, LOOP_END + 1, "");
    held(world, lost_as(world, LOSS_GARBAGE), leak, "", 1000);
    assert_null(explain(world, leak)->evidence.other_cause);
}

TEST(garbage_is_named_by_most_of_it_and_not_by_its_largest_part) {
    World *world = *state;
    uint32_t leak = site(world, "draw");
    snapshot_at(world, 5, "");
    held(world, lost_as(world, LOSS_CACHED), leak, "str", 30);
    uint32_t garbage = lost_as(world, LOSS_GARBAGE);
    held(world, garbage, leak, "dict", 25);
    held(world, garbage, leak, "set", 25);
    assert_int_equal(explain(world, leak)->loss.kind, LOSS_GARBAGE);
}

TEST(a_snapshot_that_missed_the_holder_gives_way_to_a_smaller_one) {
    World *world = *state;
    uint32_t leak = site(world, "read");
    snapshot_at(world, 2, "");
    held(world, root(world, "log"), leak, "", 20);
    snapshot_at(world, 8, "");
    held(world, root(world, "a thread's stack"), leak, "", 30);
    held(world, lost_as(world, LOSS_UNKNOWN), leak, "", 1000);
    const Finding *finding = explain(world, leak);
    assert_string_equal(path_of(finding), "log");
    assert_float_equal(finding->lost_bytes, 0, 0);
}

TEST(stale_pointers_do_not_stand_in_for_a_missed_holder) {
    World *world = *state;
    uint32_t leak = site(world, "read");
    snapshot_at(world, 2, "");
    held(world, root(world, "log"), leak, "", 20);
    snapshot_at(world, 8, "");
    for (int stale = 0; stale < 30; stale++) held(world, root(world, "names"), leak, "", 2);
    held(world, lost_as(world, LOSS_UNKNOWN), leak, "", 40);
    assert_string_equal(path_of(explain(world, leak)), "log");
}

TEST(after_an_attach_a_whole_snapshot_at_rest_wins_over_an_early_one) {
    World *world = *state;
    world->made.image.header.flags = TRACE_ATTACHED, world->made.image.running = true;
    world->growth.live_blocks = 300;
    uint32_t leak = site(world, "read");
    snapshot_at(world, 2, "");
    held(world, root(world, "a freed copy"), leak, "", 60);
    snapshot_at(world, LOOP_END + 1, "");
    held(world, root(world, "rows"), leak, "", 300);
    assert_string_equal(path_of(explain(world, leak)), "rows");
}

static double lost_in_running_snapshots(World *world, uint64_t count) {
    uint32_t leak = site(world, "read");
    for (uint64_t n = 1; n <= count; n++) {
        snapshot_at(world, 3 * n, "");
        AT(Snapshot, world->snapshots, n - 1).ran_on = true;
        held(world, root(world, NULL), leak, "", 100 * n);
    }
    return explain(world, leak)->lost_bytes;
}

TEST(one_snapshot_of_a_running_process_calls_nothing_lost) {
    assert_float_equal(lost_in_running_snapshots(*state, 1), 0, 0);
}

TEST(two_that_agree_do) {
    assert_float_equal(lost_in_running_snapshots(*state, 2), 200 * BLOCK_SIZE, 0);
}

/* One site leaks a Row in each of 1000 iterations between snapshots, and makes garbage too. */
static double rows_per_iteration(World *world, const uint64_t garbage[3], double growing_blocks) {
    uint32_t leak = site(world, "read");
    for (uint64_t n = 1; n <= 3; n++) {
        snapshot_at(world, 3 * n, "");
        held(world, root(world, "rows"), leak, "Row", 1000 * n);
        held(world, lost_as(world, LOSS_GARBAGE), leak, "Row", garbage[n - 1]);
    }
    world->growth = (Growth){.blocks_per_second = 1, .blocks_per_iteration = growing_blocks};
    const Finding *finding = explain(world, leak);
    assert_int_equal(finding->types->len, 1);
    return AT(TypeCount, finding->types, 0).per_iteration;
}

TEST(a_collection_between_snapshots_does_not_change_the_types) {
    assert_float_equal(rows_per_iteration(*state, (uint64_t[]){300, 600, 100}, 1), 1, 0.001);
}

TEST(garbage_since_a_collection_does_not_change_the_types) {
    assert_float_equal(rows_per_iteration(*state, (uint64_t[]){600, 100, 900}, 1), 1, 0.001);
}

TEST(garbage_that_piles_up_is_not_counted_as_kept) {
    assert_float_equal(rows_per_iteration(*state, (uint64_t[]){500, 1000, 1500}, 1.5), 1, 0.001);
}

#define WITH_WORLD(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_WORLD(the_holder_that_gains_wins_over_a_full_cache),
        WITH_WORLD(a_list_is_one_hop_with_the_line_of_its_storage),
        WITH_WORLD(the_path_comes_from_the_loop_and_not_from_the_exit),
        WITH_WORLD(a_failed_snapshot_gives_a_warning_and_no_figure),
        WITH_WORLD(a_later_snapshot_can_show_that_it_is_garbage),
        WITH_WORLD(what_turns_to_garbage_after_the_loop_is_still_a_leak),
        WITH_WORLD(garbage_is_named_by_most_of_it_and_not_by_its_largest_part),
        WITH_WORLD(a_snapshot_that_missed_the_holder_gives_way_to_a_smaller_one),
        WITH_WORLD(stale_pointers_do_not_stand_in_for_a_missed_holder),
        WITH_WORLD(after_an_attach_a_whole_snapshot_at_rest_wins_over_an_early_one),
        WITH_WORLD(one_snapshot_of_a_running_process_calls_nothing_lost),
        WITH_WORLD(two_that_agree_do),
        WITH_WORLD(a_collection_between_snapshots_does_not_change_the_types),
        WITH_WORLD(garbage_since_a_collection_does_not_change_the_types),
        WITH_WORLD(garbage_that_piles_up_is_not_counted_as_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
