#include "verdict/verdict.h"

#include "verdict/rollup.h"

#include <math.h>

#define HELPER_SECONDS 5

typedef struct {
    const History *history;
    const Question *question;
    Verdicts *out;
    double resident_rise; /* over the second half of the stretch */
} Hearing;

/* A short-lived helper is not the subject: one outside a loop that the program marks, or one that
 * exited within moments in a far longer job, as a compiler does in a build. */
bool verdict_can_judge(const History *history, const Job *job) {
    double life = history->end - history->start;
    bool is_helper = job->iterations >= LEAST_MARKS
                         ? life < job->seconds / 2
                         : history->exited && life < fmin(job->seconds / 10, HELPER_SECONDS);
    return !history->loop.too_short &&
           (history->loop.by_marks || job->is_one_process || !is_helper);
}

static uint8_t *verdict_of(const Hearing *hearing, const Account *account) {
    return &hearing->out->of_accounts->data[account - (Account *)hearing->history->accounts->data];
}

static void free_member(void *member) {
    g_ptr_array_unref(((Member *)member)->accounts);
    g_free(member);
}

static bool has_moved(const Axis *axis, const Account *account) {
    return account->loop && axis->count &&
           account->loop->last.index >= axis->ends[(axis->count - 1) / 8];
}

static bool any_gain(const Axis *axis, const GPtrArray *accounts) {
    FOR_EACH (Account, account, accounts) {
        Curve curve = {0};
        curve_add(&curve, axis, account);
        if (judge(axis, &curve).gain > 0) return true;
    }
    return false;
}

/* Only accounts that changed while the loop ran need names. */
static GPtrArray *gather_members(const SiteNames *names, const Axis *axis, const GPtrArray *moved) {
    GPtrArray *members = g_ptr_array_new_with_free_func(free_member);
    if (!any_gain(axis, moved)) return members;
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    FOR_EACH (Account, account, moved) {
        const Stack *stack = names->stack(names->context, account);
        Member *member = g_hash_table_lookup(by_stack, stack);
        if (!member) {
            member =
                g_memdup2(&(Member){.stack = stack, .accounts = g_ptr_array_new()}, sizeof(Member));
            g_hash_table_insert(by_stack, (void *)stack, member);
            g_ptr_array_add(members, member);
        }
        g_ptr_array_add(member->accounts, account);
    }
    FOR_EACH (Member, member, members) {
        Curve curve = {0};
        curve_add_all(&curve, axis, member->accounts);
        member->judgement = judge(axis, &curve);
    }
    return members;
}

static double iterations_per_second(const Axis *axis) {
    return axis->marks >= 2 ? axis->marks / (axis->active[axis->count - 1] - axis->active[0]) : NAN;
}

static Growth growth_of(const Axis *axis, const Group *group) {
    Slope slope = slope_of(axis, &group->curve, &group->judgement);
    double x_per_iteration = axis->by_marks ? 1 : 1 / iterations_per_second(axis);
    int cells = curve_cells(axis, &group->curve);
    return (Growth){
        .per_second = slope.per_x * slope.x_per_second,
        .per_iteration = slope.per_x * x_per_iteration,
        .blocks_per_second = slope.blocks_per_x * slope.x_per_second,
        .blocks_per_iteration = slope.blocks_per_x * x_per_iteration,
        .error = slope.per_x > 0 ? slope.error / slope.per_x : 0,
        .live = cells < axis->count ? group->curve.floor[cells - 1] : group->curve.live,
        .live_blocks = group->curve.blocks[cells - 1],
    };
}

/* MAP_NORESERVE is how programs reserve address space that they may never touch. */
static bool is_untouched(const Hearing *hearing, const Group *group, const Account *first) {
    return first->call == CALL_MMAP_NORESERVE &&
           hearing->resident_rise < group->judgement.gain / 10;
}

static void add_finding(const Hearing *hearing, const Axis *axis, const Group *group) {
    const Account *first = ((Member *)group->members->pdata[0])->accounts->pdata[0];
    Growth growth = growth_of(axis, group);
    if (is_untouched(hearing, group, first) || !(growth.per_second > 0 || growth.per_iteration > 0))
        return;
    Finding *finding = finding_new((Finding){
        .verdict = group->judgement.verdict,
        .doubt = group->judgement.doubt,
        .domain = hearing->history->domains[first->domain]->name,
        .handles = axis->handles,
        .python_arenas = first->call == CALL_PYTHON_ARENA,
        .doubling = group->judgement.doubling > 0,
        .device = first->device,
        .stack = group->stack,
        .shared_frames = group->shared_frames,
        .rolled_up = group->rolled_up,
        .growth = growth,
        .weight = group->judgement.gain / fmax(axis->level, 1),
    });
    APPEND(Share, finding->shares, hearing->question->process, growth, axis->start, axis->end);
    int last = curve_cells(axis, &group->curve) - 1;
    for (int i = 0; i < SPARK_POINTS; i++)
        finding->spark[i] = group->curve.floor[last * (i + 1) / SPARK_POINTS];

    FOR_EACH (Member, member, group->members) {
        if (member->judgement.gain <= 0 && group->members->len > 1) continue;
        finding->stacks++;
        FOR_EACH (Account, account, member->accounts) {
            *verdict_of(hearing, account) = finding->verdict;
            g_array_append_val(finding->sites, account->site);
            if (account->device != finding->device) finding->device = -1;
        }
    }
    g_ptr_array_add(hearing->out->findings, finding);
}

static void judge_domain(const Hearing *hearing, int domain) {
    const Question *question = hearing->question;
    const SiteNames *names = &question->names;
    Axis axis = axis_for(hearing->history, domain);
    g_autoptr(GPtrArray) moved = g_ptr_array_new();
    FOR_EACH_VALUE (Account, account, hearing->history->accounts) {
        if (account->domain != domain) continue;
        bool moves = has_moved(&axis, account);
        uint8_t *verdict = verdict_of(hearing, account);
        *verdict = question->can_judge ? VERDICT_BOUNDED : VERDICT_INCONCLUSIVE;
        if ((moves || account->now.live.blocks) && names->is_suppressed(names->context, account))
            *verdict = SUPPRESSED;
        else if (moves)
            g_ptr_array_add(moved, account);
    }
    if (!question->wants_findings) return;
    g_autoptr(GPtrArray) members = gather_members(names, &axis, moved);
    g_autoptr(GPtrArray) groups = roll_up(&axis, members);
    FOR_EACH (Group, group, groups) add_finding(hearing, &axis, group);
}

/* A verdict needs four samples in the second half. Eight intervals' worth gives them 95% of the
 * time. */
static Unseen unseen_in(const History *history, const Axis *axis) {
    double bytes = 2 * 8 * (double)history->sample_interval;
    if (axis->count < 2) return (Unseen){0};
    return (Unseen){bytes / (axis->end - axis->start), bytes / fmax(1, axis->marks)};
}

Verdicts verdicts_on(const History *history, const Question *question) {
    Axis heap = axis_for(history, DOMAIN_HEAP);
    guint count = history->accounts->len;
    Verdicts out = {finding_list(), g_byte_array_new_take(g_malloc0(count), count),
                    heap.count > 0, heap.start,
                    heap.end,       unseen_in(history, &heap)};
    Hearing hearing = {history, question, &out,
                       history_resident_at(history, heap.count ? heap.end : INFINITY).total -
                           history_resident_at(history, (heap.start + heap.end) / 2).total};
    for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++)
        if (history_domain(history, domain, question->domain)) judge_domain(&hearing, domain);
    return out;
}

void verdicts_clear(Verdicts *verdicts) {
    g_clear_pointer(&verdicts->findings, g_ptr_array_unref);
    g_clear_pointer(&verdicts->of_accounts, g_byte_array_unref);
}
