#include "report/verdict/workers.h"

#include "base/domain_names.h"
#include "report/verdict/rollup.h"

#include <math.h>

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
    if (a->domain != b->domain || a->python_arenas != b->python_arenas ||
        finding_is_garbage(a) != finding_is_garbage(b))
        return false;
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

static bool has_process(const Finding *finding, guint process) {
    FOR_EACH_VALUE (Share, share, finding->shares)
        if (share->process.number == process) return true;
    return false;
}

/* Workers that follow one driver's marks share its iterations, so their rates add up. Those that
 * share out the work each count their own, so those counts add up. */
typedef struct {
    double followed, gained, counted;
    bool is_known;
} PerIteration;

static void add_rate(PerIteration *sum, double rate, double own_iterations) {
    if (isnan(rate)) return;
    sum->is_known = true;
    sum->followed += own_iterations > 0 ? 0 : rate;
    sum->gained += rate * own_iterations, sum->counted += own_iterations;
}

static double rate_of_all(PerIteration sum) {
    return !sum.is_known ? NAN : sum.followed + (sum.counted > 0 ? sum.gained / sum.counted : 0);
}

static Growth growth_at(const GArray *shares, double moment) {
    Growth sum = {0};
    PerIteration bytes = {0}, blocks = {0}, by_pass = {0};
    bool has_rising = false;
    FOR_EACH_VALUE (Share, share, shares) {
        if (moment < share->start || moment > share->end) continue;
        const Growth *part = &share->growth;
        has_rising |= !part->kept;
        sum.per_second += part->per_second, sum.blocks_per_second += part->blocks_per_second;
        sum.per_working_second += part->per_working_second, sum.iterations += part->iterations;
        add_rate(&bytes, part->per_iteration, part->iterations);
        add_rate(&blocks, part->blocks_per_iteration, part->iterations);
        add_rate(&by_pass, part->per_pass, part->iterations);
        sum.live += part->live, sum.live_blocks += part->live_blocks, sum.kept += part->kept;
        sum.estimated += part->estimated, sum.trim += part->trim, sum.limit += part->limit;
        sum.overhead = fmax(sum.overhead, part->overhead);
        sum.error = hypot(sum.error, part->error * part->per_second);
    }
    sum.per_iteration = rate_of_all(bytes), sum.blocks_per_iteration = rate_of_all(blocks);
    sum.per_pass = rate_of_all(by_pass);
    if (has_rising) sum.kept = 0; /* the rate says more than what another worker gained once */
    sum.error = sum.per_second > 0 ? sum.error / sum.per_second : 0;
    return sum;
}

/* Workers that ran side by side add up. One that replaced another does not. */
static Growth combined_growth(const GArray *shares) {
    Growth best = {.per_second = -1};
    FOR_EACH_VALUE (Share, anchor, shares) {
        Growth sum = growth_at(shares, (anchor->start + anchor->end) / 2);
        if (sum.per_second > best.per_second ||
            (sum.per_second <= 0 && best.per_second <= 0 && sum.kept > best.kept))
            best = sum;
    }
    return best;
}

/* Each type's count per iteration is summed, and then divided as the bytes are. */
static void share_out_types(Finding *finding) {
    double counters = 0;
    FOR_EACH_VALUE (Share, share, finding->shares) counters += share->growth.iterations > 0;
    FOR_EACH_VALUE (TypeCount, type, finding->types)
        type->per_iteration /= fmax(1, fmin(counters, finding->typed_shares));
}

static void absorb(Finding *into, const Finding *from) {
    if (into->stack != from->stack && into->rolled_up && from->rolled_up &&
        !shared_inner_frames(into->stack, from->stack)) {
        int shared = shared_outer_frames(into->stack, from->stack);
        into->stack = stack_intern(&into->stack->frames[into->stack->depth - shared], shared);
        into->blamed = into->stack;
        into->shared_frames = shared;
    } else {
        into->shared_frames = MIN(MIN(into->shared_frames, from->shared_frames),
                                  shared_inner_frames(into->stack, from->stack));
    }
    if (into->device != from->device) into->device = -1;
    into->stacks = MAX(into->stacks, from->stacks);
    into->start = fmin(into->start, from->start), into->end = fmax(into->end, from->end);
    if (!into->has_holders && from->has_holders)
        finding_take_holders(into, from), into->type = from->type,
                                          into->line = into->line ?: from->line;
    finding_add_types(into, from->types);
    into->typed_shares += from->types->len > 0;
    into->passes += from->passes;
    into->lost_bytes += from->lost_bytes;
    g_array_append_vals(into->shares, from->shares->data, from->shares->len);
}

static int by_importance(const void *a, const void *b) {
    return finding_order(*(Finding **)a, *(Finding **)b);
}

/* A finding has no device if its workers have different ones, or if it is a program's own pool. */
static bool may_share_device(const Finding *pooled, const Finding *cache) {
    if (pooled->device < 0) return !domain_row_is_family(domain_row_for(pooled->domain));
    return cache->device < 0 || pooled->device == cache->device;
}

/* If `finding` may be just the cache of a growing pool: that pool's largest finding. Else NULL. */
static const Finding *pool_behind(const GPtrArray *findings, const Finding *finding) {
    const DomainRow *row = domain_row_for(finding->domain);
    if (!row || !row->cache_of) return NULL;
    const Finding *first = NULL;
    double pooled = 0;
    FOR_EACH (Finding, other, findings) {
        if (!domain_matches(row->cache_of, other->domain) || other->verdict != VERDICT_GROWING ||
            !may_share_device(other, finding))
            continue;
        pooled += other->growth.per_second;
        if (!first) first = other;
    }
    /* A cache rounds up and fragments, so it may grow rather faster than its blocks. */
    return pooled >= finding->growth.per_second / 3 ? first : NULL;
}

/* The driver sees only who happened to make a cache grow. Who keeps its blocks goes first. */
static void lead_with_pools(GPtrArray *findings) {
    for (guint i = 0, at; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        const Finding *pooled = pool_behind(findings, finding);
        finding->cache_of = pooled ? pooled->domain : NULL;
        if (pooled && g_ptr_array_find(findings, pooled, &at) && at > i)
            g_ptr_array_insert(findings, (int)i, g_ptr_array_steal_index(findings, at));
    }
}

/* Findings can be the same place only if they agree on this. */
static const void *place_key(const Finding *finding) {
    return finding->rolled_up || !finding->stack->depth ? NULL : finding->stack->frames[0];
}

GPtrArray *merge_workers(GPtrArray *each) {
    g_ptr_array_sort(each, by_importance);
    GPtrArray *merged = finding_list();
    g_autoptr(GHashTable) by_place =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (Finding, finding, each) {
        GPtrArray *alike = g_hash_table_lookup(by_place, place_key(finding));
        if (!alike)
            g_hash_table_insert(by_place, (void *)place_key(finding), alike = g_ptr_array_new());
        Finding *same = NULL;
        guint process = AT(Share, finding->shares, 0).process.number;
        FOR_EACH (Finding, earlier, alike)
            if ((!same || earlier->stack == finding->stack) && !has_process(earlier, process) &&
                same_place(earlier, finding))
                same = earlier;
        if (same) {
            absorb(same, finding);
            continue;
        }
        Finding *copy = finding_copy(finding);
        copy->typed_shares = copy->types->len > 0;
        g_ptr_array_add(alike, copy);
        g_ptr_array_add(merged, copy);
    }
    FOR_EACH (Finding, finding, merged)
        finding->growth = combined_growth(finding->shares), share_out_types(finding);
    g_ptr_array_sort(merged, by_importance);
    lead_with_pools(merged);
    return merged;
}

Finding *merge_all(GPtrArray *each) {
    if (!each->len) return NULL;
    g_ptr_array_sort(each, by_importance);
    Finding *sum = finding_copy(each->pdata[0]);
    FOR_EACH (Finding, finding, each) {
        if (finding == each->pdata[0] || finding->verdict < sum->verdict) continue;
        sum->start = fmin(sum->start, finding->start), sum->end = fmax(sum->end, finding->end);
        g_array_append_vals(sum->shares, finding->shares->data, finding->shares->len);
    }
    sum->growth = combined_growth(sum->shares);
    return sum;
}
