/* Seeded programs that are composed at random, with and without a leak, and whose truth is known.
 */
#include "unit.h"

#include "simulation.h"

#include <math.h>

enum { HISTORIES = 10000, MOST_PARTS = 3, MOST_SET_UP_SITES = 100, BLOCK = 1000 };
/* The least that a leak keeps in all: in blocks, and beside the most that is otherwise live at its
 * site. It begins in the first half of the loop. */
enum { LEAST_LEAKED_BLOCKS = 20 };
#define LEAST_LEAKED_SHARE 1.0

typedef struct Part Part;
typedef struct {
    Simulation *run;
    GRand *random;
    int passes, pass;
    GArray *kept; /* blocks that only a teardown frees */
} Program;

/* Something that a healthy loop does in each pass. */
struct Part {
    void (*step)(Program *, Part *);
    const Stack *stack;
    int span, limit; /* in passes */
    GQueue blocks;
    uint64_t *slots;
};

static double between(Program *program, double low, double high) {
    return g_rand_double_range(program->random, low, high);
}

static bool chance(Program *program, double odds) { return between(program, 0, 1) < odds; }

static uint64_t take(Program *program, const Stack *stack) {
    return acquire(program->run, stack, (uint64_t)between(program, 0.1 * BLOCK, 1.9 * BLOCK));
}

static void keep(Program *program, uint64_t block) { g_array_append_val(program->kept, block); }

static void push(Program *program, Part *part) {
    g_queue_push_tail(&part->blocks, GSIZE_TO_POINTER(take(program, part->stack)));
}

static void drop_to(Program *program, Part *part, int count) {
    while ((int)part->blocks.length > count)
        release(program->run, GPOINTER_TO_SIZE(g_queue_pop_head(&part->blocks)));
}

static void filling_cache(Program *program, Part *part) {
    if (program->pass < part->span) push(program, part);
}

static void oldest_out_cache(Program *program, Part *part) {
    push(program, part);
    drop_to(program, part, part->span);
}

static void random_key_cache(Program *program, Part *part) {
    for (int i = 0; i < 2; i++) {
        uint64_t *slot = &part->slots[g_rand_int_range(program->random, 0, part->span)];
        release(program->run, *slot);
        *slot = take(program, part->stack);
    }
}

static void memo(Program *program, Part *part) {
    for (int i = 0; i < 2; i++) {
        uint64_t *slot = &part->slots[g_rand_int_range(program->random, 0, part->span)];
        if (!*slot) keep(program, *slot = take(program, part->stack));
    }
}

static void sawtooth(Program *program, Part *part) {
    push(program, part);
    if ((program->pass + part->limit) % part->span == 0) drop_to(program, part, 0);
}

static void wandering_queue(Program *program, Part *part) {
    int next = part->limit + g_rand_int_range(program->random, -1, 2);
    part->limit = CLAMP(next, 0, part->span);
    push(program, part);
    drop_to(program, part, part->limit);
}

static void late_set_up(Program *program, Part *part) {
    if (program->pass == program->passes - 1 - part->limit)
        keep(program, acquire(program->run, part->stack, (uint64_t)part->span * BLOCK));
}

static Part new_part(Program *program, int number) {
    /* `span` is at most this share of the passes. */
    static const struct {
        void (*step)(Program *, Part *);
        double longest;
    } kinds[] = {{filling_cache, 0.6}, {oldest_out_cache, 0.6}, {random_key_cache, 0.25},
                 {sawtooth, 0.45},     {wandering_queue, 0.1},  {late_set_up, 0.9},
                 {memo, 0.25}};
    int kind = g_rand_int_range(program->random, 0, G_N_ELEMENTS(kinds));
    int span = (int)(program->passes * between(program, 0.02, kinds[kind].longest));
    return (Part){kinds[kind].step, stack_of(text("part%d serve main", number)), span,
                  g_rand_int_range(program->random, 0, span), .slots = g_new0(uint64_t, span)};
}

static void start_up(Program *program) {
    static const Stack *stacks[MOST_SET_UP_SITES];
    for (int i = g_rand_int_range(program->random, 0, MOST_SET_UP_SITES); i--;) {
        if (!stacks[i]) stacks[i] = stack_of(text("set_up%d main", i));
        keep(program, take(program, stacks[i]));
        wait_for(program->run, between(program, 0, 0.002));
    }
    const Stack *loader = stack_of("load main");
    for (int i = chance(program, 0.3) ? program->passes / 3 : 0; i--;) {
        keep(program, take(program, loader));
        wait_for(program->run, 0.0005);
    }
}

static void idle(Program *program, int heartbeats) {
    const Stack *heartbeat = stack_of("heartbeat main");
    while (heartbeats--) {
        release(program->run, take(program, heartbeat));
        wait_for(program->run, 0.1);
    }
}

typedef struct {
    const Stack *stack; /* NULL for none */
    int first, period;  /* it keeps a block in one pass of `period`, from pass `first` on */
    bool is_irregular;
    uint64_t size;
} Leak;

static Leak new_leak(Program *program, const Part *beside) {
    Leak leak = {chance(program, 0.5) ? beside->stack : stack_of("leak serve main"),
                 chance(program, 0.7) ? 0 : (int)between(program, 0, program->passes / 2.0),
                 .is_irregular = chance(program, 0.5)};
    int passes = program->passes - leak.first;
    leak.period = (int)exp(between(program, 0, log((double)passes / LEAST_LEAKED_BLOCKS)));
    double total = LEAST_LEAKED_SHARE * exp2(between(program, 0, 3)) * beside->span * BLOCK;
    leak.size = (uint64_t)(total * leak.period / passes);
    return leak;
}

static void lose(Program *program, const Leak *leak) {
    if (leak->stack && program->pass >= leak->first &&
        (leak->is_irregular ? chance(program, 1.0 / leak->period)
                            : program->pass % leak->period == 0))
        keep(program, acquire(program->run, leak->stack, leak->size));
}

static void serve(Program *program, bool leaks) {
    int count = g_rand_int_range(program->random, 1, MOST_PARTS + 1);
    Part parts[MOST_PARTS] = {0};
    for (int i = 0; i < count; i++) parts[i] = new_part(program, i);
    Leak leak = leaks ? new_leak(program, &parts[0]) : (Leak){0};
    bool marks = chance(program, 0.5), comes_in_bursts = chance(program, 0.5);
    const Stack *scratch = stack_of("scratch serve main");
    for (; program->pass < program->passes; program->pass++) {
        for (int i = 0; i < 2; i++) release(program->run, take(program, scratch));
        for (int i = 0; i < count; i++) parts[i].step(program, &parts[i]);
        lose(program, &leak);
        if (marks) mark(program->run, "pass");
        wait_for(program->run, between(program, 0, 0.002));
        if (comes_in_bursts && chance(program, 0.02)) idle(program, (int)between(program, 1, 6));
    }
    bool cleans_up = chance(program, 0.5);
    if (chance(program, 0.3)) idle(program, (int)between(program, 1, 200));
    for (int i = 0; i < count; i++) {
        if (cleans_up) drop_to(program, &parts[i], 0);
        g_queue_clear(&parts[i].blocks);
        g_free(parts[i].slots);
    }
    FOR_EACH_VALUE (uint64_t, block, program->kept)
        if (cleans_up) release(program->run, *block);
    if (marks && chance(program, 0.3)) mark(program->run, chance(program, 0.5) ? "done" : "pass");
}

/* What `seep check` would say. */
static Verdict verdict_on_program(uint32_t seed, bool leaks) {
    TEXT_SCOPE;
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) kept = ARRAY_OF(uint64_t);
    Program program = {simulation_new(), random, g_rand_int_range(random, 200, 600), 0, kept};
    start_up(&program);
    serve(&program, leaks);
    GPtrArray *findings = findings_of(program.run);
    Verdict verdict =
        program.run->verdicts.workload.skip_reason ? VERDICT_INCONCLUSIVE : VERDICT_BOUNDED;
    FOR_EACH (Finding, finding, findings)
        if (finding->is_material) verdict = MAX(verdict, finding->verdict);
    simulation_free(program.run);
    return verdict;
}

static void count_verdicts(bool leaks, int counts[]) {
    for (uint32_t seed = leaks; seed < HISTORIES; seed += 2) {
        Verdict verdict = verdict_on_program(seed, leaks);
        counts[verdict]++;
        if (verdict == (leaks ? VERDICT_BOUNDED : VERDICT_GROWING))
            print_message("seed %u is %s\n", seed, verdict_name(verdict));
    }
    print_message("%s: %d bounded, %d inconclusive, %d growing\n", leaks ? "leaking" : "healthy",
                  counts[VERDICT_BOUNDED], counts[VERDICT_INCONCLUSIVE], counts[VERDICT_GROWING]);
}

TEST(no_leak_is_called_bounded) {
    int counts[VERDICT_GROWING + 1] = {0};
    count_verdicts(true, counts);
    assert_int_equal(counts[VERDICT_BOUNDED], 0);
    assert_in_range(counts[VERDICT_INCONCLUSIVE], 0, HISTORIES / 2 / 5);
}

TEST(hardly_any_healthy_run_is_called_growing) {
    int counts[VERDICT_GROWING + 1] = {0};
    count_verdicts(false, counts);
    assert_in_range(counts[VERDICT_GROWING], 0, HISTORIES / 2 / 1000);
    assert_in_range(counts[VERDICT_INCONCLUSIVE], 0, HISTORIES / 2 / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_leak_is_called_bounded),
        cmocka_unit_test(hardly_any_healthy_run_is_called_growing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
