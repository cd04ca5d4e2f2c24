/* Snapshots of memory that the test lays out in itself. */
#include "unit.h"

#include "heap/edges.h"
#include "heap/internal.h"
#include "heap/ownership.h"
#include "heap/references.h"
#include "images.h"
#include "stacks.h"
#include "trace/snapshots.h"

#include <unistd.h>

enum { BLOCKS = 8, WORDS = 8 };

typedef struct {
    MadeImage made;
    History *history;
    Ledger *ledger;
    uint64_t memory[BLOCKS][2 * WORDS]; /* the second half of each is a gap */
    uint32_t sites[BLOCKS];
    uint32_t references; /* unless 0, blocks 1 and 2 are objects, and the second has this count */
    guint passing;       /* a block, plus one */
    GArray *nodes;
} World;

static int start(void **state) {
    World *world = *state = g_new0(World, 1);
    image_make(&world->made);
    world->history = history_new();
    world->ledger = ledger_new(&world->made.image, world->history);
    return 0;
}

static int finish(void **state) {
    World *world = *state;
    g_array_unref(world->nodes);
    ledger_free(world->ledger);
    history_free(world->history);
    image_unmake(&world->made);
    g_free(world);
    return 0;
}

static uint64_t allocate(World *world, int block, enum trace_call call) {
    uint64_t address = (uint64_t)world->memory[block];
    world->sites[block] = define_site(&world->made, "make", "/app/a.py", call);
    ledger_apply(world->ledger, &(Event){1, address, 8UL * WORDS, world->sites[block], OP_ACQUIRE},
                 1, 0);
    return address;
}

static void make_objects(Graph *graph, uint32_t references) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, ".row");
    graph->slots = slots_set();
    graph->contents = g_array_set_size(ARRAY_OF(Contents), graph->blocks->len);
    *graph_contents(graph, 1) =
        (Contents){slots_new(graph->slots, names, 1, (ExtensionSlots){0}), .end_word = WORDS};
    graph_contents(graph, 2)->references = references;
    AT(Block, graph->blocks, 1).type = g_quark_from_string("Table");
    AT(Block, graph->blocks, 2).type = g_quark_from_string("Row");
}

/* The roots are a global and a stack slot. */
static void take_snapshot(World *world, uint64_t global, uint64_t on_stack) {
    g_autoptr(GArray) threads = ARRAY_OF(FrozenThread);
    Graph *graph = graph_new(space_of_process(getpid(), getpid(), threads), world->ledger,
                             (const Runtime *const[]){NULL});
    if (world->passing) AT(Block, graph->blocks, world->passing - 1).is_passing = true;
    if (world->references) make_objects(graph, world->references);
    edges_scan(graph);
    edges_add_root(graph, (RootEdge){.kind = ROOT_STACK}, (Words){&on_stack, 1}, 0);
    edges_add_root(graph, (RootEdge){.kind = ROOT_GLOBAL}, (Words){&global, 1}, 0);
    edges_link(graph);
    references_drop_stale(graph);
    world->nodes = ownership_tree(graph);
    graph_free(graph);
}

/* From a block to its root: each holder's type, or else its block's number. */
static const char *path_of(const World *world, int block) {
    const HeldNode *node = (HeldNode *)world->nodes->data;
    while (node->site != world->sites[block]) node++;
    const char *path = "";
    for (; node->kind == HELD_SITE; node = &AT(HeldNode, world->nodes, node->holder)) {
        for (block = 0; world->sites[block] != node->site; block++) continue;
        path = text("%s%s < ", path, *node->name ? node->name : text("%d", block));
    }
    return text("%s%s", path,
                node->kind != HELD_LOST      ? node->name
                : node->loss == LOSS_UNKNOWN ? "unknown"
                                             : "lost");
}

TEST(an_owner_wins_over_a_shorter_path_from_the_stack) {
    World *world = *state;
    uint64_t list = allocate(world, 0, CALL_MALLOC), item = allocate(world, 1, CALL_MALLOC);
    world->memory[0][3] = item;
    world->memory[2][0] = allocate(world, 3, CALL_MALLOC);
    allocate(world, 2, CALL_MALLOC);
    take_snapshot(world, list, item);
    assert_string_equal(path_of(world, 1), "1 < 0 < static data");
    assert_string_equal(path_of(world, 3), "3 < 2 < lost");
}

/* A lost Table holds a Row, which a global's block points to as well. */
static const char *path_with_count(World *world, uint32_t references) {
    uint64_t stale = allocate(world, 0, CALL_MALLOC);
    allocate(world, 1, CALL_MALLOC);
    world->memory[0][0] = world->memory[1][1] = allocate(world, 2, CALL_MALLOC);
    world->references = references;
    take_snapshot(world, stale, 0);
    return path_of(world, 2);
}

TEST(a_pointer_that_an_object_does_not_count_holds_nothing) {
    assert_string_equal(path_with_count(*state, 1), "Row < Table < lost");
}

TEST(a_pointer_that_it_may_count_can_hold_it) {
    assert_string_equal(path_with_count(*state, 2), "Row < 0 < static data");
}

TEST(a_lost_cycle_comes_before_what_hangs_from_it) {
    World *world = *state;
    uint64_t tail = allocate(world, 0, CALL_MALLOC);
    world->memory[1][0] = allocate(world, 2, CALL_MALLOC);
    world->memory[2][0] = allocate(world, 1, CALL_MALLOC);
    world->memory[2][1] = tail;
    take_snapshot(world, 0, 0);
    assert_string_equal(path_of(world, 0), "0 < 2 < 1 < lost");
}

TEST(what_hangs_from_a_block_that_was_being_freed_is_not_lost) {
    World *world = *state;
    allocate(world, 0, CALL_MALLOC);
    world->memory[0][0] = allocate(world, 1, CALL_MALLOC);
    world->passing = 1;
    take_snapshot(world, 0, 0);
    assert_string_equal(path_of(world, 1), "1 < 0 < unknown");
}

TEST(blocks_are_sorted_whatever_their_spread) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) blocks = ARRAY_OF(Block);
    uint64_t sum = 0;
    for (int i = 0; i < 100000; i++) {
        uint64_t start = (uint64_t)g_rand_int(random) << i % 4 * 5 >> i % 3 * 12;
        APPEND(Block, blocks, start, .domain = i % 10 ? DOMAIN_HEAP : DOMAIN_FIRST_NAMED);
        sum += start;
    }
    blocks_sort((Block *)blocks->data, blocks->len);
    FOR_EACH_VALUE (Block, block, blocks) {
        sum -= block->start;
        if (block == (Block *)blocks->data) continue;
        assert_true(block[-1].domain < block->domain ||
                    (block[-1].domain == block->domain && block[-1].start <= block->start));
    }
    assert_int_equal(sum, 0);
}

#define WITH_WORLD(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_WORLD(an_owner_wins_over_a_shorter_path_from_the_stack),
        WITH_WORLD(a_pointer_that_an_object_does_not_count_holds_nothing),
        WITH_WORLD(a_pointer_that_it_may_count_can_hold_it),
        WITH_WORLD(a_lost_cycle_comes_before_what_hangs_from_it),
        WITH_WORLD(what_hangs_from_a_block_that_was_being_freed_is_not_lost),
        cmocka_unit_test(blocks_are_sorted_whatever_their_spread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
