/* Snapshots of memory that the test lays out in itself, with objects in CPython's layout. */
#include "unit.h"

#include "images.h"
#include "runtimes/runtimes.h"
#include "snapshot/ownership.h"
#include "stacks.h"
#include "trace/snapshots.h"

#include <unistd.h>

enum { BLOCKS = 8, WORDS = 8, TYPE_WORDS = 48 };

typedef struct {
    MadeImage made;
    History *history;
    Ledger *ledger;
    uint64_t memory[BLOCKS][2 * WORDS]; /* the second half of each is a gap */
    uint32_t sites[BLOCKS];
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

/* The roots are a global and a stack slot. */
static void take_snapshot(World *world, uint64_t global, uint64_t on_stack) {
    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    g_ptr_array_add(ledgers, world->ledger);
    Graph *graph = graph_new(getpid(), ledgers, runtimes);
    graph_scan_blocks(graph);
    graph_add_root(graph, (RootEdge){.kind = ROOT_STACK}, (Words){&on_stack, 1}, 0);
    graph_add_root(graph, (RootEdge){.kind = ROOT_GLOBAL}, (Words){&global, 1}, 0);
    graph_link(graph);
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
    return text("%s%s", path, node->kind == HELD_LOST ? "lost" : node->name);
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

/* A reference count, a type, a size and a name; the flags are the 22nd word. */
static uint64_t make_type(uint64_t type[TYPE_WORDS], const uint64_t *metatype, const char *name) {
    type[0] = 1, type[1] = (uint64_t)metatype, type[3] = (uint64_t)name;
    type[21] = type == metatype ? 1U << 31 : 0;
    return (uint64_t)type;
}

TEST(python_objects_have_types_and_weak_references_hold_nothing) {
    World *world = *state;
    static uint64_t types[4][TYPE_WORDS];
    static const char names[][80] = {"type", "weakref.ReferenceType", "app.Cache", "app.Session"};
    uint64_t objects[4];
    for (int i = 0; i < 4; i++) {
        objects[i] = allocate(world, i, CALL_PYTHON_OBJECT);
        world->memory[i][0] = 1;
        world->memory[i][1] = make_type(types[i], types[0], names[i]);
    }
    world->memory[0][2] = objects[1], world->memory[0][4] = objects[2];
    world->memory[1][2] = world->memory[2][2] = objects[3];
    take_snapshot(world, objects[0], 0);
    assert_string_equal(path_of(world, 3), "Session < Cache < type < static data");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_owner_wins_over_a_shorter_path_from_the_stack, start,
                                        finish),
        cmocka_unit_test_setup_teardown(python_objects_have_types_and_weak_references_hold_nothing,
                                        start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
