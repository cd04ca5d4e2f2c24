#include "verdict/verdict.h"

#include "holders/holders.h"
#include "symbols/suppress.h"
#include "verdict/rollup.h"

#include <math.h>
#include <string.h>

static guint index_of(const Process *process, const Account *account) {
    return account - (Account *)process->replay->ledger->accounts->data;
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
static GPtrArray *gather_members(const Report *report, const Process *process, const Axis *axis,
                                 const GPtrArray *moved) {
    GPtrArray *members = g_ptr_array_new_with_free_func(free_member);
    if (!any_gain(axis, moved)) return members;
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    FOR_EACH (Account, account, moved) {
        const Stack *stack = namer_stack(process->namer, account->site, report->options.all_frames);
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

static double iterations_per_second(const Report *report, const Axis *axis) {
    const Marks *marks = &report->trace->marks;
    double count = marks_before(marks, axis->end) - marks_before(marks, axis->start);
    return count >= 2 ? count / (axis->active[axis->count - 1] - axis->active[0]) : NAN;
}

static Growth growth_of(const Report *report, const Axis *axis, const Group *group) {
    Slope slope = slope_of(axis, &group->curve, &group->judgement);
    double x_per_iteration = axis->by_marks ? 1 : 1 / iterations_per_second(report, axis);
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
static bool is_untouched(const Process *process, const Group *group, const Account *first) {
    return first->call == CALL_MMAP_NORESERVE &&
           process->settled.total - process->midway.total < group->judgement.gain / 10;
}

static void add_finding(const Report *report, Process *process, const Axis *axis,
                        const Group *group, const Holdings *holdings) {
    const Account *first = ((Member *)group->members->pdata[0])->accounts->pdata[0];
    Growth growth = growth_of(report, axis, group);
    if (is_untouched(process, group, first) || !(growth.per_second > 0 || growth.per_iteration > 0))
        return;
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){
        .verdict = group->judgement.verdict,
        .doubt = group->judgement.doubt,
        .domain = process->image->domains[first->domain],
        .handles = axis->handles,
        .python_arenas = first->call == CALL_PYTHON_ARENA,
        .doubling = group->judgement.doubling > 0,
        .device = first->device,
        .stack = group->stack,
        .shared_frames = group->shared_frames,
        .rolled_up = group->rolled_up,
        .growth = growth,
        .weight = group->judgement.gain / fmax(axis->level, 1),
        .shares = ARRAY_OF(Share),
        .held_by = ARRAY_OF(Hop),
    };
    APPEND(Share, finding->shares, process, growth, axis->start, axis->end);
    int last = curve_cells(axis, &group->curve) - 1;
    for (int i = 0; i < SPARK_POINTS; i++)
        finding->spark[i] = group->curve.floor[last * (i + 1) / SPARK_POINTS];

    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    FOR_EACH (Member, member, group->members) {
        if (member->judgement.gain <= 0 && group->members->len > 1) continue;
        finding->stacks++;
        FOR_EACH (Account, account, member->accounts) {
            process->verdicts->data[index_of(process, account)] = finding->verdict;
            g_hash_table_add(sites, GUINT_TO_POINTER(account->site));
            if (account->device != finding->device) finding->device = -1;
        }
    }
    if (holdings) holdings_explain(holdings, process, sites, axis->end, finding);
    g_ptr_array_add(process->findings, finding);
}

static bool is_suppressed(const Report *report, const Process *process, const Account *account) {
    const GPtrArray *suppressions = report->options.suppressions;
    return suppressions && suppressions->len &&
           suppressions_hide(suppressions, namer_stack(process->namer, account->site, true),
                             account->call);
}

/* A verdict needs four samples in the second half. Eight intervals' worth gives them 95% of the
 * time. */
static void find_sampling_floor(const Report *report, Process *process, const Axis *axis) {
    double unseen = 8 * (double)process->image->header.sample_interval;
    const Marks *marks = &report->trace->marks;
    process->sampling_floor.per_second = 2 * unseen / (axis->end - axis->start);
    process->sampling_floor.per_iteration =
        2 * unseen / fmax(1, marks_before(marks, axis->end) - marks_before(marks, axis->start));
}

static void judge_domain(const Report *report, Process *process, int domain,
                         const Holdings *holdings) {
    Axis axis = axis_for(process->replay, domain);
    g_autoptr(GPtrArray) moved = g_ptr_array_new();
    process->unfreed[domain] = 0;
    FOR_EACH_VALUE (Account, account, process->replay->ledger->accounts) {
        if (account->domain != domain) continue;
        bool moves = has_moved(&axis, account);
        uint8_t *verdict = &process->verdicts->data[index_of(process, account)];
        *verdict = process->judged ? VERDICT_BOUNDED : VERDICT_INCONCLUSIVE;
        if ((moves || account->now.live.blocks) && is_suppressed(report, process, account))
            *verdict = SUPPRESSED;
        if (*verdict == SUPPRESSED) continue;
        process->unfreed[domain] += axis.handles ? (double)account->now.live.blocks / BLOCK_UNIT
                                                 : (double)account->now.live.bytes;
        if (moves) g_ptr_array_add(moved, account);
    }
    if (domain == DOMAIN_HEAP && axis.count > 1) find_sampling_floor(report, process, &axis);
    if (!process->judged && report->judged) return;
    g_autoptr(GPtrArray) members = gather_members(report, process, &axis, moved);
    g_autoptr(GPtrArray) groups = roll_up(&axis, members);
    FOR_EACH (Group, group, groups) add_finding(report, process, &axis, group, holdings);
}

void findings_in_process(const Report *report, Process *process) {
    g_byte_array_set_size(process->verdicts, process->replay->ledger->accounts->len);
    if (process->verdicts->len) memset(process->verdicts->data, 0, process->verdicts->len);
    g_ptr_array_set_size(process->findings, 0);
    Holdings *holdings = holdings_read(process->image);
    for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++)
        if (report_shows(report, process, domain)) judge_domain(report, process, domain, holdings);
    if (holdings) {
        holdings_count_lost(holdings, report, process);
        holdings_free(holdings);
    }
}

void finding_free(void *data) {
    Finding *finding = data;
    g_array_unref(finding->shares);
    g_array_unref(finding->held_by);
    g_free(finding);
}

static int shared_outer_frames(const Stack *a, const Stack *b) {
    int shared = 0;
    while (shared < MIN(a->depth, b->depth) &&
           a->frames[a->depth - 1 - shared] == b->frames[b->depth - 1 - shared])
        shared++;
    return shared;
}

/* Workers are started in different ways, so their outer frames may differ. One shared line of the
 * user's Python is the same place; one C function might be a wrapper that everything calls. */
static bool same_place(const Finding *a, const Finding *b) {
    if (a->domain != b->domain || a->python_arenas != b->python_arenas) return false;
    if (a->stack == b->stack) return true;
    if (a->rolled_up && b->rolled_up) {
        int shared = shared_outer_frames(a->stack, b->stack), user = stack_user_frame(a->stack);
        if (shared >= MIN(a->stack->depth, b->stack->depth) - 1 && shared >= a->stack->depth - user)
            return true;
    }
    int shared = shared_inner_frames(a->stack, b->stack), evidence = 0;
    for (int i = 0; i < shared; i++) {
        unsigned flags = a->stack->frames[i]->flags;
        if (flags & IS_USER) evidence += flags & IS_PYTHON ? 2 : 1;
    }
    return evidence >= 2 || (shared && same_cause(a->stack, b->stack));
}

static bool has_process(const Finding *finding, const Process *process) {
    FOR_EACH_VALUE (Share, share, finding->shares)
        if (share->process == process) return true;
    return false;
}

static double add_known(double sum, double value) {
    return isnan(sum) ? value : isnan(value) ? sum : sum + value;
}

/* Workers that ran side by side add up. One that replaced another does not. */
static Growth combined_growth(const GArray *shares) {
    Growth best = {.per_second = -1};
    FOR_EACH_VALUE (Share, anchor, shares) {
        double moment = (anchor->start + anchor->end) / 2, variance = 0;
        Growth sum = {.per_iteration = NAN, .blocks_per_iteration = NAN};
        FOR_EACH_VALUE (Share, share, shares) {
            if (moment < share->start || moment > share->end) continue;
            const Growth *part = &share->growth;
            sum.per_second += part->per_second, sum.blocks_per_second += part->blocks_per_second;
            sum.per_iteration = add_known(sum.per_iteration, part->per_iteration);
            sum.blocks_per_iteration =
                add_known(sum.blocks_per_iteration, part->blocks_per_iteration);
            sum.live += part->live, sum.live_blocks += part->live_blocks;
            variance += pow(part->error * part->per_second, 2);
        }
        sum.error = sum.per_second > 0 ? sqrt(variance) / sum.per_second : 0;
        if (sum.per_second > best.per_second) best = sum;
    }
    return best;
}

static void absorb(Finding *into, const Finding *from) {
    if (into->stack != from->stack && into->rolled_up && from->rolled_up &&
        !shared_inner_frames(into->stack, from->stack)) {
        int shared = shared_outer_frames(into->stack, from->stack);
        into->stack = stack_intern(&into->stack->frames[into->stack->depth - shared], shared);
        into->shared_frames = shared;
    } else {
        into->shared_frames = MIN(MIN(into->shared_frames, from->shared_frames),
                                  shared_inner_frames(into->stack, from->stack));
    }
    if (into->device != from->device) into->device = -1;
    into->stacks = MAX(into->stacks, from->stacks);
    into->lost_bytes += from->lost_bytes;
    g_array_append_vals(into->shares, from->shares->data, from->shares->len);
}

static int by_importance(const void *a, const void *b) {
    const Finding *first = *(Finding **)a, *second = *(Finding **)b;
    if (first->verdict != second->verdict) return COMPARE(second->verdict, first->verdict);
    if (first->handles != second->handles) return COMPARE(first->handles, second->handles);
    return COMPARE(second->growth.per_second, first->growth.per_second);
}

const Finding *finding_in_cache(const Report *report, const Finding *finding) {
    const Finding *first = NULL;
    double pooled = 0;
    if (!g_str_equal(finding->domain, "cuda.device")) return NULL;
    FOR_EACH (Finding, other, report->findings) {
        if (!g_str_equal(other->domain, "pool.torch") || other->verdict != VERDICT_GROWING ||
            (other->device != finding->device && other->device >= 0 && finding->device >= 0))
            continue;
        pooled += other->growth.per_second;
        if (!first) first = other;
    }
    /* A cache rounds up and fragments, so it may grow rather faster than its blocks. */
    return pooled >= finding->growth.per_second / 3 ? first : NULL;
}

/* The driver sees only who happened to make a cache grow. Who keeps its blocks goes first. */
static void lead_with_pools(Report *report) {
    GPtrArray *findings = report->findings;
    for (guint i = 0, at; i < findings->len; i++) {
        const Finding *pooled = finding_in_cache(report, findings->pdata[i]);
        if (pooled && g_ptr_array_find(findings, pooled, &at) && at > i)
            g_ptr_array_insert(findings, (int)i, g_ptr_array_steal_index(findings, at));
    }
}

/* Findings can be the same place only if they agree on this. */
static const void *place_key(const Finding *finding) {
    return finding->rolled_up || !finding->stack->depth ? NULL : finding->stack->frames[0];
}

void findings_merge(Report *report) {
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    FOR_EACH (Process, process, report->processes)
        g_ptr_array_extend(all, process->findings, NULL, NULL);
    g_ptr_array_sort(all, by_importance);
    g_ptr_array_set_size(report->findings, 0);
    g_autoptr(GHashTable) by_place =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (Finding, finding, all) {
        GPtrArray *alike = g_hash_table_lookup(by_place, place_key(finding));
        if (!alike)
            g_hash_table_insert(by_place, (void *)place_key(finding), alike = g_ptr_array_new());
        Finding *same = NULL;
        const Process *process = AT(Share, finding->shares, 0).process;
        FOR_EACH (Finding, earlier, alike)
            if ((!same || earlier->stack == finding->stack) && !has_process(earlier, process) &&
                same_place(earlier, finding))
                same = earlier;
        if (same) {
            absorb(same, finding);
            continue;
        }
        Finding *copy = g_memdup2(finding, sizeof *finding);
        copy->shares = g_array_copy(finding->shares);
        g_array_ref(copy->held_by);
        g_ptr_array_add(alike, copy);
        g_ptr_array_add(report->findings, copy);
    }
    FOR_EACH (Finding, finding, report->findings)
        finding->growth = combined_growth(finding->shares);
    g_ptr_array_sort(report->findings, by_importance);
    lead_with_pools(report);
}
