/* Finds the stacks that lose blocks again and again. Their curves need not rise to the end, and
 * their phase does not matter: what is lost was not loaded, and is in no cache. */
#include "report/verdict/internal.h"
#include "report/verdict/phases.h"

/* A library may lose many blocks as it sets itself up. It must do so in this many steps of a steady
 * phase, and still in its second half. */
enum { LEAST_STEPS = 8 };
/* In a phase this long, a snapshot would have seen a table that holds the blocks. */
#define SECONDS_FOR_SNAPSHOT 0.25
/* A site that has kept less, and does not grow, is not worth a snapshot of its own. */
enum { LEAST_SUSPECT = 16 << 10 };

/* At the exit, a table that was dropped looks the same. */
static double end_of_work(const GArray *phases) {
    double end = 0;
    FOR_EACH_VALUE (Phase, phase, phases)
        if (phase_is_judged(phase)) end = phase->end;
    return end > 0 ? end : G_MAXDOUBLE;
}

static const Phase *main_phase_of(const Account *account, const GArray *phases) {
    const Phase *best = (Phase *)phases->data;
    FOR_EACH_VALUE (Phase, phase, phases)
        if (climb_of(account, phase->span).blocks > climb_of(account, best->span).blocks)
            best = phase;
    return best;
}

/* The most blocks that it has given back at a time. */
static double largest_release(const Account *account) {
    int64_t most = 0, fall = 0;
    for (SeriesReader reader = series_read(account->levels); series_next(&reader);)
        most = MAX(most, reader.point.blocks), fall = MAX(fall, most - reader.point.blocks);
    return (double)fall / BLOCK_UNIT;
}

static double old_releases(const Account *account) {
    double blocks = 0;
    for (guint i = 0; account->deaths && i < account->deaths->len; i++)
        blocks += AT(Death, account->deaths, i).blocks;
    return blocks;
}

static bool goes_on_losing(const Work *work, const SiteNames *names, const Account *account,
                           const Phase *phase, const LostBlocks *lost) {
    /* If as many are freed after all, the pointers to them were only hidden. */
    if (lost->blocks - climb_of(account, (Span){-1, 0}).blocks < LOST_AGAIN ||
        climb_of(account, work->whole).blocks < LOST_AGAIN ||
        lost->blocks < 2 * largest_release(account))
        return false;
    const Stack *stack = names->stack(names->context, account);
    /* A site that frees its older blocks has them in a table. */
    if (lost->when == LOST_SOMETIME)
        return stack_is_users(stack) && phase_is_judged(phase) &&
               old_releases(account) < lost->blocks && phase_seconds(phase) >= SECONDS_FOR_SNAPSHOT;
    return stack_is_users(stack) ||
           (phase->kind <= PHASE_LOADING && climb_of(account, phase->span).steps >= LEAST_STEPS &&
            climb_of(account, second_half(work, phase->span)).blocks > 0 &&
            !stack_has(stack, IS_IMPORT));
}

static void clear_losing(void *losing) { g_ptr_array_unref(((Losing *)losing)->accounts); }

GArray *losings_of(const Work *work, const SiteNames *names, const GArray *phases,
                   const GArray *losses) {
    GArray *losings = ARRAY_OF(Losing);
    g_array_set_clear_func(losings, clear_losing);
    if (!losses || !losses->len) return losings;
    g_autoptr(GHashTable) accounts = g_hash_table_new(NULL, NULL),
                          heads = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (Account, account, work->history->accounts)
        if (!account->lineage)
            g_hash_table_insert(accounts, GUINT_TO_POINTER(account->site), account);
    FOR_EACH_VALUE (LostBlocks, lost, losses) {
        Account *account = g_hash_table_lookup(accounts, GUINT_TO_POINTER(lost->site));
        if (!account || !lost->when ||
            (lost->when == LOST_IN_WORK && lost->time > end_of_work(phases)))
            continue;
        GPtrArray *joined = g_hash_table_lookup(heads, GUINT_TO_POINTER(lost->head));
        const Phase *phase = joined || !lost->is_head ? NULL : main_phase_of(account, phases);
        if (phase && goes_on_losing(work, names, account, phase, lost)) {
            Span span = climb_of(account, phase->span).span;
            if (span.end <= span.start) continue;
            APPEND(Losing, losings, joined = g_ptr_array_new(),
                   work_phase(work, PHASE_MAIN, span,
                              work_marks(work, span) >= LEAST_MARKS ? phase->label : NULL),
                   lost->when);
            g_hash_table_insert(heads, GUINT_TO_POINTER(lost->head), joined);
            g_ptr_array_add(joined, account);
        } else if (joined && ((Account *)joined->pdata[0])->domain == account->domain &&
                   !g_ptr_array_find(joined, account, NULL)) {
            g_ptr_array_add(joined, account);
        }
    }
    return losings;
}

/* What a library gains in a phase that is judged has a finding, unless it is bounded. */
void list_suspects(GArray *periods, const Work *work, const SiteNames *names,
                   const GArray *phases) {
    FOR_EACH_VALUE (Account, account, work->history->accounts) {
        Amount live = account->now.live;
        if (account->domain != DOMAIN_HEAP || live.bytes < LEAST_SUSPECT) continue;
        const Phase *phase = main_phase_of(account, phases);
        LostBlocks worst = {.when = LOST_IN_WORK, .blocks = (double)live.blocks / BLOCK_UNIT};
        if (!goes_on_losing(work, names, account, phase, &worst) ||
            (phase_is_judged(phase) && !stack_is_users(names->stack(names->context, account))))
            continue;
        Span span = climb_of(account, phase->span).span;
        APPEND(Period, periods, work->buckets[span.start].end, work->buckets[span.end].end);
    }
}
