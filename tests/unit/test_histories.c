/* Seeded programs that are composed at random, with and without a leak, and whose truth is known.
 */
#include "unit.h"

#include "report/verdict/job.h"
#include "report/verdict/kinds.h"
#include "simulation.h"

#include <math.h>

enum {
    HISTORIES = 10000,
    JOBS = 1000,
    MOST_STAGES = 4,
    MOST_PARTS = 3,
    MOST_SET_UP_SITES = 100,
    BLOCK = 1000
};
/* The least that a leak keeps in all: in blocks, and beside the most that is otherwise live at its
 * site. It begins in the first half of the loop. */
enum { LEAST_LEAKED_BLOCKS = 20 };
#define LEAST_LEAKED_SHARE 1.0

typedef struct Part Part;
typedef struct {
    Simulation *run;
    GRand *random;
    int passes, pass;
    GArray *kept;        /* blocks that only a teardown frees */
    int stage;           /* each has stacks of its own */
    const Stack *shared; /* but this one is called in every pass, on thread 0; or NULL */
    bool has_marks, comes_in_bursts;
    bool is_followed; /* by other work, with no idle time between */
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
    return (Part){
        kinds[kind].step,
        stack_of(text("part%d serve%d main", MOST_PARTS * program->stage + number, program->stage)),
        span, g_rand_int_range(program->random, 0, span), .slots = g_new0(uint64_t, span)};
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
    Leak leak = {chance(program, 0.5) ? beside->stack
                                      : stack_of(text("leak serve%d main", program->stage)),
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

static void call_shared(Program *program) {
    uint32_t thread = program->run->thread;
    program->run->thread = 0;
    if (program->shared) release(program->run, take(program, program->shared));
    program->run->thread = thread;
}

static void serve(Program *program, bool leaks) {
    int count = g_rand_int_range(program->random, 1, MOST_PARTS + 1);
    Part parts[MOST_PARTS] = {0};
    for (int i = 0; i < count; i++) parts[i] = new_part(program, i);
    Leak leak = leaks ? new_leak(program, &parts[0]) : (Leak){0};
    bool marks = program->has_marks;
    const Stack *scratch = stack_of(text("scratch serve%d main", program->stage));
    const char *label =
        (const char *[MOST_STAGES]){"read", "train", "test", "write"}[program->stage];
    for (program->pass = 0; program->pass < program->passes; program->pass++) {
        call_shared(program);
        for (int i = 0; i < 2; i++) release(program->run, take(program, scratch));
        for (int i = 0; i < count; i++) parts[i].step(program, &parts[i]);
        lose(program, &leak);
        if (marks) mark(program->run, label);
        wait_for(program->run, between(program, 0, 0.002));
        if (program->comes_in_bursts && chance(program, 0.02))
            idle(program, (int)between(program, 1, 6));
    }
    bool cleans_up = chance(program, 0.5);
    if (!program->is_followed && chance(program, 0.3)) idle(program, (int)between(program, 1, 200));
    for (int i = 0; i < count; i++) {
        if (cleans_up) drop_to(program, &parts[i], 0);
        g_queue_clear(&parts[i].blocks);
        g_free(parts[i].slots);
    }
    FOR_EACH_VALUE (uint64_t, block, program->kept)
        if (cleans_up) release(program->run, *block);
    if (marks && chance(program, 0.3)) mark(program->run, chance(program, 0.5) ? "done" : label);
    g_array_set_size(program->kept, 0);
}

/* ---- Jobs: each adds its processes to `runs`, and only the `guilty` stage or worker leaks ---- */

typedef void Shape(Program *program, GPtrArray *runs, int guilty);

static void one_loop(Program *program, G_GNUC_UNUSED GPtrArray *runs, int guilty) {
    serve(program, guilty >= 0);
}

/* They take about equally long. A leak in one that is minor beside the next would pass as loading.
 */
static void phases(Program *program, G_GNUC_UNUSED GPtrArray *runs, int guilty) {
    int count = g_rand_int_range(program->random, 2, MOST_STAGES + 1);
    program->comes_in_bursts = false;
    program->shared = chance(program, 0.5) ? stack_of("dispatch main") : NULL;
    for (; program->stage < count; program->stage++) {
        program->is_followed = program->stage + 1 < count;
        serve(program, guilty % count == program->stage);
    }
}

/* The main thread goes on after the one that serves has ended. */
static void threads(Program *program, G_GNUC_UNUSED GPtrArray *runs, int guilty) {
    program->shared = stack_of("poll main"), program->has_marks = false, program->run->thread = 1;
    program->is_followed = true;
    serve(program, guilty >= 0);
    for (int i = (int)between(program, 0, program->passes); i--; wait_for(program->run, 0.001))
        for (int call = 0; call < 4; call++) call_shared(program);
}

/* The parent only starts up, and waits. */
static void workers(Program *program, GPtrArray *runs, int guilty) {
    Simulation *parent = program->run;
    uint64_t forked = parent->ticks;
    g_array_set_size(program->kept, 0);
    for (int count = g_rand_int_range(program->random, 2, MOST_STAGES + 1), i = 0; i < count; i++) {
        g_ptr_array_add(runs, program->run = simulation_new());
        program->run->made.image.start = program->run->history->start =
            (double)forked / TICKS_PER_SECOND;
        serve(program, guilty % count == i);
        parent->ticks = MAX(parent->ticks, forked + program->run->ticks);
    }
}

/* What `seep check` would say. */
static Verdict verdict_on_job(const GPtrArray *runs) {
    g_autoptr(GArray) images = ARRAY_OF(JobImage);
    FOR_EACH (Simulation, run, runs) {
        findings_of(run);
        APPEND(JobImage, images, &run->verdicts.workload, run == runs->pdata[0] ? -1 : 0);
    }
    Job job = job_of(images);
    Verdict verdict = job.is_judged && job.unjudged < 0 ? VERDICT_BOUNDED : VERDICT_INCONCLUSIVE;
    FOR_EACH (Simulation, run, runs) {
        kinds_settle(&run->verdicts);
        FOR_EACH (Finding, finding, run->verdicts.findings)
            if (finding->is_material) verdict = MAX(verdict, finding->verdict);
    }
    return verdict;
}

static Verdict verdict_on_program(Shape *shape, uint32_t seed, bool leaks) {
    TEXT_SCOPE;
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) kept = ARRAY_OF(uint64_t);
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)simulation_free);
    Program program = {simulation_new(), random, g_rand_int_range(random, 200, 600), 0, kept};
    g_ptr_array_add(runs, program.run);
    program.has_marks = chance(&program, 0.5), program.comes_in_bursts = chance(&program, 0.5);
    start_up(&program);
    shape(&program, runs, leaks ? g_rand_int_range(random, 0, 1200) : -1);
    return verdict_on_job(runs);
}

/* Of `count` programs, half leak. The last two are the shares that may be inconclusive. A tenth as
 * many healthy ones may be called growing. */
static void hold_to_error_rates(Shape *shape, int count, double leaks_unsure,
                                double healthy_unsure) {
    int counts[2][VERDICT_GROWING + 1] = {0};
    for (int seed = 0; seed < count; seed++) {
        bool leaks = seed % 2;
        Verdict verdict = verdict_on_program(shape, seed, leaks);
        counts[leaks][verdict]++;
        if (verdict == (leaks ? VERDICT_BOUNDED : VERDICT_GROWING))
            print_message("seed %u is %s\n", seed, verdict_name(verdict));
    }
    for (int leaks = 0; leaks < 2; leaks++)
        print_message("%s: %d bounded, %d inconclusive, %d growing\n",
                      leaks ? "leaking" : "healthy", counts[leaks][VERDICT_BOUNDED],
                      counts[leaks][VERDICT_INCONCLUSIVE], counts[leaks][VERDICT_GROWING]);
    assert_int_equal(counts[true][VERDICT_BOUNDED], 0);
    assert_true(counts[true][VERDICT_INCONCLUSIVE] <= leaks_unsure * count / 2);
    assert_true(counts[false][VERDICT_GROWING] <= healthy_unsure / 10 * count / 2);
    assert_true(counts[false][VERDICT_INCONCLUSIVE] <= healthy_unsure * count / 2);
}

TEST(one_loop_with_no_leak_called_bounded) { hold_to_error_rates(one_loop, HISTORIES, 0.05, 0.02); }
/* A leak in an unmarked phase that others follow can only be open. */
TEST(phases_with_no_leak_called_bounded) { hold_to_error_rates(phases, JOBS, 0.5, 0.1); }
TEST(threads_with_no_leak_called_bounded) { hold_to_error_rates(threads, JOBS, 0.05, 0.1); }
TEST(workers_with_no_leak_called_bounded) { hold_to_error_rates(workers, JOBS, 0.05, 0.05); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_loop_with_no_leak_called_bounded),
        cmocka_unit_test(phases_with_no_leak_called_bounded),
        cmocka_unit_test(threads_with_no_leak_called_bounded),
        cmocka_unit_test(workers_with_no_leak_called_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
