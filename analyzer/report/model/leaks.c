#include "report/model/leaks.h"

#include "base/domain_names.h"
#include "base/paths.h"
#include "symbols/classify.h"

#include <math.h>
#include <string.h>

/* Findings past so many are far too small to show, and stay alone. */
enum { MOST_COMPARED = 2000 };
/* A part whose objects have their true line must have this share of the lead's rate to give it. */
#define SURER_LINE_SHARE 0.2
/* A handle or a thread matters as much as this many bytes. The few that come with it are its
 * library's record of it. */
#define HANDLE_WEIGHT 16384.0
/* And a byte of a GPU or a pool as much as this many of the host, which is seldom as short of them.
 */
#define GPU_BYTE_WEIGHT 16.0
/* An allocator makes its records in the function that reports a block, or in one of its callers. */
enum { RECORDING_FRAMES = 2 };

/* ---- By their holders ---- */

static const Hop *hop_from_root(const Finding *finding, guint distance) {
    return &AT(Hop, finding->held_by, finding->held_by->len - 1 - distance);
}

/* Whether all that holds `a` also holds `b`. A thread's stack may hold anything, so it says
 * nothing. */
static bool hangs_above(const Finding *a, const Finding *b) {
    guint count = a->held_by->len;
    if (!count || count > b->held_by->len ||
        (count == 1 && !hop_from_root(a, 0)->is_variable && !hop_from_root(a, 0)->via))
        return false;
    for (guint i = 0; i < count; i++)
        if (hop_from_root(a, i)->identity != hop_from_root(b, i)->identity) return false;
    return true;
}

static guint first_process(const Finding *finding) {
    return AT(Share, finding->shares, 0).process.number;
}

/* Whether the blocks of `a` are on the path to those of `b`. */
static bool holds(const Finding *a, const Finding *b) {
    FOR_EACH_VALUE (Hop, hop, b->held_by) {
        if (hop->stack && hop->stack == a->blamed) return true;
        FOR_EACH_VALUE (uint32_t, site, a->sites)
            if (hop->stack && hop->site == *site && first_process(a) == first_process(b))
                return true;
    }
    return false;
}

/* A container's own storage has its path, and its items have one step more. */
static bool in_one_container(const Finding *a, const Finding *b) {
    if (!a->path || !b->path) return false;
    size_t one = strlen(a->path), other = strlen(b->path), shorter = MIN(one, other);
    const char *rest = (one > other ? a->path : b->path) + shorter;
    return strncmp(a->path, b->path, shorter) == 0 && (!*rest || g_str_equal(rest, PATH_ITEM));
}

static bool are_lost_together(const Finding *a, const Finding *b) {
    return a->loss_head && b->loss_head &&
           (a->loss_head == b->loss_head || (*a->loss.cycle && a->loss.cycle == b->loss.cycle));
}

/* ---- By their stacks ---- */

static bool same_line(const Frame *a, const Frame *b) {
    return a && b && frame_code(a) == frame_code(b) && a->file == b->file &&
           (a->line ? a->line == b->line : a == b);
}

/* The next of the user's frames outward from `*at`, or NULL. */
static const Frame *next_user_frame(const Stack *stack, int *at) {
    while (++*at < stack->depth)
        if (stack->frames[*at]->flags & IS_USER) return stack->frames[*at];
    return NULL;
}

/* Whether both are in one call of one of the user's functions. */
static bool in_one_call(const Finding *a, const Finding *b) {
    int first = stack_user_frame(a->blamed), second = stack_user_frame(b->blamed);
    if (first < 0 || second < 0 ||
        frame_code(a->blamed->frames[first]) != frame_code(b->blamed->frames[second]))
        return false;
    for (;;) {
        const Frame *one = next_user_frame(a->blamed, &first),
                    *other = next_user_frame(b->blamed, &second);
        if (!one || !other) return one == other;
        if (!same_line(one, other)) return false;
    }
}

static bool is_explained(const Finding *finding) {
    return finding->held_by->len || finding->lost_bytes > 0;
}

/* The key is the container that grows, or else the path of the user's calls. Where both have a
 * holder of their own, that path must lead to the very same line. */
static bool have_one_cause(const Finding *a, const Finding *b) {
    if (a->page_cause || b->page_cause) return false;
    if (finding_is_garbage(a) || finding_is_garbage(b)) return a->loss.kind == b->loss.kind;
    if (in_one_container(a, b) || are_lost_together(a, b) || holds(a, b) || holds(b, a) ||
        hangs_above(a, b) || hangs_above(b, a))
        return true;
    if ((a->path && b->path) || a->start >= b->end || b->start >= a->end || !in_one_call(a, b))
        return false;
    return !is_explained(a) || !is_explained(b) || (!a->held_by->len && !b->held_by->len) ||
           same_line(finding_line(a), finding_line(b));
}

/* ---- What a pool needs for its blocks ---- */

/* Whether the pool's allocator made the host blocks of `finding`. */
static bool is_record_of(const Finding *finding, const Finding *pooled) {
    if (!domain_is_pool(pooled->domain) || domain_is_gpu_or_pool(finding->domain)) return false;
    int own = MIN(pooled->stack->depth - pooled->blamed->depth, RECORDING_FRAMES);
    for (int i = 0; i < finding->stack->depth; i++)
        for (int j = 0; j < own; j++)
            if (frame_code(finding->stack->frames[i]) == frame_code(pooled->stack->frames[j]))
                return true;
    return false;
}

/* A pool's cache and its records grow at whatever line happens to extend them, and the pool holds
 * them. Returns the index of the pool's finding that `finding` follows, or its own. */
static guint leader_of(const GPtrArray *findings, guint index) {
    const Finding *finding = findings->pdata[index];
    for (guint i = 0; i < MIN(findings->len, MOST_COMPARED) && index < MOST_COMPARED; i++) {
        const Finding *other = findings->pdata[i];
        if (other->verdict == VERDICT_GROWING &&
            (finding->cache_of == other->domain || is_record_of(finding, other)))
            return i;
    }
    return index;
}

/* ---- Leaks ---- */

static guint root_of(guint *parents, guint index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
}

static void join(guint *parents, guint one, guint other) {
    one = root_of(parents, one), other = root_of(parents, other);
    parents[MAX(one, other)] = MIN(one, other);
}

/* For each finding, the index of an earlier one of its leak, or its own. */
static guint *group(const GPtrArray *findings) {
    guint *parents = g_new(guint, findings->len + 1);
    g_autofree guint *leaders = g_new(guint, findings->len + 1);
    for (guint i = 0; i < findings->len; i++) {
        parents[i] = i, leaders[i] = leader_of(findings, i);
        const Finding *finding = findings->pdata[i];
        for (guint j = 0; j < i && i < MOST_COMPARED && leaders[i] == i; j++) {
            guint own = root_of(parents, i);
            /* A doubt joins one leak, and never makes two into one. */
            if (own != i && finding->verdict != VERDICT_GROWING) break;
            if (leaders[j] == j && own != root_of(parents, j) &&
                have_one_cause(findings->pdata[j], finding))
                join(parents, i, j);
        }
    }
    for (guint i = 0; i < findings->len; i++) join(parents, i, leaders[i]);
    return parents;
}

static double weight_of(const Finding *part) {
    if (part->handles) return part->growth.blocks_per_second * HANDLE_WEIGHT;
    return part->growth.per_second * (domain_is_gpu_or_pool(part->domain) ? GPU_BYTE_WEIGHT : 1);
}

/* The first, unless handles or a GPU's bytes outweigh it. */
static const Finding *lead_of(const GPtrArray *parts) {
    const Finding *lead = parts->pdata[0];
    FOR_EACH (Finding, part, parts)
        if (part->verdict == lead->verdict && !part->cache_of &&
            (part->handles || domain_is_gpu_or_pool(part->domain)) &&
            (lead->cache_of || weight_of(part) > weight_of(lead)))
            lead = part;
    return lead;
}

static void add_growth(Growth *sum, const Growth *part) {
    double error = hypot(sum->error * sum->per_second, part->error * part->per_working_second);
    double overhead = sum->overhead * sum->per_second + part->overhead * part->per_working_second;
    sum->per_second += part->per_working_second;
    sum->overhead = sum->per_second > 0 ? overhead / sum->per_second : 0;
    sum->trim += part->trim, sum->limit += part->limit;
    sum->per_iteration += isnan(part->per_iteration) ? part->per_pass : part->per_iteration;
    sum->blocks_per_second += part->blocks_per_second;
    sum->blocks_per_iteration += part->blocks_per_iteration;
    sum->live += part->live, sum->live_blocks += part->live_blocks, sum->kept += part->kept;
    sum->estimated += part->estimated;
    sum->error = sum->per_second > 0 ? error / sum->per_second : 0;
}

static void take_holders(Finding *whole, const Finding *part) {
    if (!is_explained(whole) && !finding_is_garbage(whole) && part->has_holders &&
        !finding_is_garbage(part))
        finding_take_holders(whole, part);
    /* The container's own storage may have come first. */
    if (in_one_container(whole, part) && strlen(part->path) > strlen(whole->path))
        whole->path = part->path;
    if (!whole->holder_advice) whole->holder_advice = part->holder_advice;
}

static bool is_users(const Frame *line) { return line && line->flags & IS_USER; }

/* The lead's line, unless another part's is surer. A task or a thread may run only a library's
 * code, but the user's line that started it has a part too. */
static const Frame *best_line(const GPtrArray *parts, const Finding *lead) {
    const Finding *best = lead;
    FOR_EACH (Finding, part, parts) {
        if (part->verdict != lead->verdict || !is_users(finding_line(part))) continue;
        bool is_surer = best->is_reused && !part->is_reused && part->type &&
                        part->growth.per_second >= SURER_LINE_SHARE * lead->growth.per_second;
        if (!is_users(finding_line(best)) || is_surer) best = part;
    }
    return finding_line(best);
}

/* A framework allocates behind its objects as it computes, and nearly all of that is soon freed. So
 * the fault is at the line that keeps them. */
static bool is_behind_objects(const Finding *finding) {
    return domain_is_gpu_or_pool(finding->domain) ||
           (!finding->type && finding->held_by->len && !AT(Hop, finding->held_by, 0).type);
}

static Finding *sum_of(const GPtrArray *parts) {
    const Finding *lead = lead_of(parts);
    Finding *whole = finding_copy(lead);
    whole->stack = lead->blamed;
    whole->growth = (Growth){0};
    whole->lost_bytes = 0;
    whole->line = best_line(parts, lead);
    g_array_set_size(whole->types, 0);
    whole->is_inferred = isnan(lead->growth.per_iteration) && !isnan(lead->growth.per_pass);
    FOR_EACH (Finding, part, parts) {
        if (!finding_adds_to(part, lead)) continue;
        add_growth(&whole->growth, &part->growth);
        whole->start = fmin(whole->start, part->start), whole->end = fmax(whole->end, part->end);
        whole->lost_bytes += part->lost_bytes;
        whole->is_material |= part->is_material;
    }
    FOR_EACH (Finding, part, parts)
        take_holders(whole, part), finding_add_types(whole, part->types);
    whole->making_line = whole->line;
    if (whole->keeping_line && whole->line && is_generated_python(whole->line))
        whole->line = whole->making_line = whole->keeping_line;
    if (whole->keeping_line && is_behind_objects(whole)) whole->line = whole->keeping_line;
    FOR_EACH_VALUE (Share, share, whole->shares) {
        Growth own = {0};
        add_growth(&own, &share->growth);
        share->growth = own;
    }
    return whole;
}

static int by_importance(const void *a, const void *b) {
    return finding_order((*(Leak **)a)->whole, (*(Leak **)b)->whole);
}

/* ---- What a container keeps in an allocator that is not recorded ---- */

/* Mappings are no container: they may be the very memory that grows. */
static bool grows_in_step(const Finding *leak, const Finding *unseen) {
    double shared = fmin(leak->end, unseen->end) - fmax(leak->start, unseen->start);
    return leak->verdict == VERDICT_GROWING && !leak->handles && leak->held_by->len &&
           !g_str_equal(leak->domain, "mmap") && first_process(leak) == first_process(unseen) &&
           shared > (unseen->end - unseen->start) / 2;
}

static void join_unseen_heap(Report *report) {
    Finding *unseen = report->unexplained;
    if (!unseen || !unseen->evidence.is_unseen_heap) return;
    FOR_EACH (Leak, leak, report->leaks)
        if (grows_in_step(leak->whole, unseen) &&
            (!unseen->leak || (leak->whole->path && !unseen->leak->whole->path)))
            unseen->leak = leak;
    if (!unseen->leak) return;
    Growth *growth = &unseen->leak->whole->growth;
    double share = unseen->growth.per_working_second /
                   (unseen->growth.per_working_second + growth->per_second);
    unseen->leak->whole->unseen_share = share;
    growth->per_second /= 1 - share, growth->per_iteration /= 1 - share;
    growth->live += unseen->growth.per_second * (unseen->end - unseen->start);
    unseen->leak->whole->line = unseen->leak->whole->keeping_line ?: unseen->leak->whole->line;
    g_ptr_array_sort(report->leaks, by_importance);
}

/* ---- Workers that serve their parent's loop ---- */

/* Two leaks last as long as each other if they share this much of the time of both. */
#define SAME_SPAN_SHARE 0.75

static bool serves(const Report *report, const Finding *worker, const Finding *client) {
    const Process *own = report->processes->pdata[first_process(worker)],
                  *other = report->processes->pdata[first_process(client)];
    double shared = fmin(worker->end, client->end) - fmax(worker->start, client->start),
           whole = fmax(worker->end, client->end) - fmin(worker->start, client->start);
    return own->parent_pid == other->name.pid && client->is_inferred &&
           is_users(client->pass_line) && client->growth.per_second > 0 &&
           shared >= SAME_SPAN_SHARE * whole;
}

/* A worker's own calls may show no loop, as its events come in no fixed order. */
static void borrow_iterations(const Report *report) {
    FOR_EACH (Leak, leak, report->leaks)
        FOR_EACH (Leak, other, report->leaks) {
            Finding *worker = leak->whole, *client = other->whole;
            if (!isnan(worker->growth.per_iteration) || !serves(report, worker, client)) continue;
            worker->growth.per_iteration = worker->growth.per_second *
                                           client->growth.per_iteration / client->growth.per_second;
            worker->is_inferred = true, worker->passes = client->passes;
            worker->pass_line = client->pass_line;
        }
}

void find_leaks(Report *report) {
    const GPtrArray *findings = report->findings;
    g_ptr_array_set_size(report->leaks, 0);
    g_autofree guint *parents = group(findings);
    for (guint i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        guint first = root_of(parents, i);
        if (first == i)
            g_ptr_array_add(report->leaks,
                            g_memdup2(&(Leak){.parts = g_ptr_array_new()}, sizeof(Leak)));
        finding->leak = first == i ? report->leaks->pdata[report->leaks->len - 1]
                                   : ((Finding *)findings->pdata[first])->leak;
        g_ptr_array_add(finding->leak->parts, finding);
    }
    FOR_EACH (Leak, leak, report->leaks) leak->whole = sum_of(leak->parts);
    borrow_iterations(report);
    g_ptr_array_sort(report->leaks, by_importance);
    join_unseen_heap(report);
}
