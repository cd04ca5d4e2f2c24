#include "report/holders/holders.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "heap/runtimes/runtimes.h"
#include "report/holders/internal.h"
#include "trace/snapshots.h"

#include <math.h>

enum { LEAST_NEW_BLOCKS = 16, LEAST_TO_TRUST = 8 };
#define LEAST_GAIN 0.02
/* After its phase, a leak's holder may be a function that has returned. So a later snapshot counts
 * for this share of what it shows as held, and for less of what it shows as lost. */
#define LATER_HELD 0.2
#define LATER_LOST 0.05
/* Growth is garbage if the other blocks of its sites are at most this share of the garbage. */
#define MOST_BESIDE_GARBAGE 0.2
/* Or if they are fewer, and no more than so many passes make. */
enum { PASSES_UNDER_WAY = 2 };
/* Where no snapshot tells, it may be: up to so many bytes and this share of its sites' allocations.
 */
enum { MOST_UNSEEN_GARBAGE = 512 << 10 };
#define MOST_SURVIVING 0.75
/* CPython keeps so many dead tuples of each length, up to this size. A list of them fills only with
 * tuples that were resized, as any other was taken from it. */
enum { MOST_SPARE_TUPLES = 2000, LARGEST_SPARE_TUPLE = 208 };
/* What one line gains beside garbage is a part of it, up to this share. */
#define GARBAGE_EDGE_SHARE 0.01

Holdings *holdings_new(GArray *snapshots, Image *image, Namer *namer) {
    Holdings holdings = {snapshots, image, namer, image->header.flags & TRACE_HOLDERS};
    for (guint i = 0; i < holdings.snapshots->len;) {
        const char *failure = AT(Snapshot, holdings.snapshots, i).failure;
        if ((holdings.last_failed = *failure)) {
            holdings.failure = failure;
            if (holdings.is_asked) image_warn(image, failure);
            g_array_remove_index(holdings.snapshots, i);
        } else {
            i++;
        }
    }
    if (image->header.flags & TRACE_NO_LOCKS)
        holdings.failure = NO_LOCKS, holdings.last_failed = true;
    if (holdings.snapshots->len || image->header.flags & (TRACE_HOLDERS | TRACE_UNASKED_HOLDERS))
        return g_memdup2(&holdings, sizeof holdings);
    g_array_unref(holdings.snapshots);
    return NULL;
}

void holdings_free(Holdings *holdings) {
    g_array_unref(holdings->snapshots);
    g_free(holdings);
}

static double time_of(const Holdings *holdings, const Blocks *blocks) {
    return image_seconds(holdings->image, (double)blocks->snapshot->ticks);
}

/* The last snapshot since which enough was gained to tell what gains; NULL if none. */
static const Blocks *earlier_than(const GArray *all, const Blocks *now) {
    for (const Blocks *then = now; then != (Blocks *)all->data;) {
        then--;
        if (now->held - then->held >= LEAST_GAIN * now->held &&
            now->held_blocks - then->held_blocks >= LEAST_NEW_BLOCKS)
            return then;
    }
    return NULL;
}

/* More of the blocks hang from something that was not seen than from any holder that was. Stale
 * pointers may claim most of those, but each claims only a few. */
static bool is_mostly_unknown(const Blocks *blocks) {
    return blocks->unknown > (blocks->nodes->len ? node_weight(blocks->nodes->pdata[0]) : 0);
}

/* A pointer that moves while a running process is read can be missed. That would not happen twice.
 */
static bool is_lost_once(const GArray *all, const Blocks *blocks) {
    if (!blocks->snapshot->ran_on || blocks->lost <= blocks->held) return false;
    FOR_EACH_VALUE (Blocks, other, all)
        if (other != blocks && other->lost > other->held) return false;
    return true;
}

/* In the first passes, a block is held by whatever is working on it. */
static bool is_too_early(const Holdings *holdings, const Finding *finding, const Blocks *blocks) {
    const Growth *growth = &finding->growth;
    double recorded =
        growth->live_blocks * (growth->live > 0 ? 1 - growth->estimated / growth->live : 1);
    return blocks_weight(blocks) <= 0 ||
           (!holdings->is_asked && blocks->blocks < fmin(LEAST_TO_TRUST, recorded / 2));
}

static bool is_telling(const Holdings *holdings, const Finding *finding, const GArray *all,
                       const Blocks *blocks) {
    return !is_mostly_unknown(blocks) && !is_lost_once(all, blocks) &&
           !is_too_early(holdings, finding, blocks);
}

static bool is_in_loop(const Holdings *holdings, const Finding *finding, const Blocks *blocks) {
    return !blocks->snapshot->at_exit &&
           time_of(holdings, blocks) <= AT(Share, finding->shares, 0).end;
}

/* The snapshot that shows most of the finding: as it grows, that is the last in its phase. NULL if
 * none will do. */
static const Blocks *best_of(const Holdings *holdings, const Finding *finding, const GArray *all) {
    const Blocks *best = NULL;
    double most = 0;
    FOR_EACH_VALUE (Blocks, blocks, all) {
        double shown = is_in_loop(holdings, finding, blocks)
                           ? blocks_weight(blocks)
                           : LATER_HELD * blocks->held + LATER_LOST * blocks->lost;
        if (shown > 0 && shown >= most && is_telling(holdings, finding, all, blocks))
            best = blocks, most = shown;
    }
    return best;
}

/* Why a snapshot's answer is less sure, or NULL. */
static const char *limit_of(const Blocks *blocks) {
    const Snapshot *snapshot = blocks->snapshot;
    if (snapshot->unread && blocks->unknown > 0)
        return g_intern_string(text("seep could not read %s of the heap, so it calls nothing lost.",
                                    format_bytes((double)snapshot->unread)));
    return snapshot->ran_on ? "The heap changed while seep read it, so the holder is less sure. "
                              "--holders stops the program meanwhile."
                            : NULL;
}

static void say_why_none(const Holdings *holdings, Finding *finding, const GArray *all) {
    if (finding->evidence.trend != VERDICT_GROWING) return;
    const Blocks *unsure = NULL;
    FOR_EACH_VALUE (Blocks, blocks, all)
        if (!blocks->snapshot->at_exit && (is_mostly_unknown(blocks) || is_lost_once(all, blocks)))
            unsure = blocks;
    if (unsure)
        finding->holder_advice =
            unsure->snapshot->unread
                ? limit_of(unsure)
                : "Its holder changed while seep read the heap. Use --holders, "
                  "which stops the program meanwhile.";
    else if (!holdings->is_asked)
        finding->holder_advice =
            holdings->failure
                ? g_intern_string(text("There are %s.", holdings->failure))
                : "No snapshot fell within its growth. Record with --holders to see who holds it.";
    else if (!holdings->last_failed && !holdings->image->running)
        image_warn(holdings->image,
                   "some growth has no holder, as no snapshot fell within its loop: run "
                   "longer, or call seep_mark() in the loop");
}

/* Whether what the collector will not free is too little, or gains too little, to be the growth. A
 * pass that is under way holds some blocks in every snapshot. */
static bool is_garbage(const Finding *finding, const GArray *all, const Blocks *now) {
    double rest = now->held + now->lost;
    bool is_one_pass = rest < now->garbage && finding->passes > 0 &&
                       now->blocks * rest / blocks_weight(now) <=
                           PASSES_UNDER_WAY * finding->allocations / finding->passes;
    if (is_one_pass || rest <= MOST_BESIDE_GARBAGE * now->garbage) return true;
    for (const Blocks *then = (Blocks *)all->data; then < now; then++) {
        double gained = now->garbage - then->garbage;
        if (gained >= now->garbage / 2 && gained > 0 &&
            rest - then->held - then->lost <= MOST_BESIDE_GARBAGE * gained)
            return true;
    }
    return false;
}

/* The snapshot that shows it to be garbage, or NULL. A leak does not shrink within its loop, so a
 * later snapshot tells as much as the fullest. */
static const Blocks *seen_as_garbage(const Holdings *holdings, const Finding *finding,
                                     const GArray *all, const Blocks *best) {
    const Blocks *last = best;
    FOR_EACH_VALUE (Blocks, blocks, all)
        if (blocks > best && is_telling(holdings, finding, all, blocks) &&
            is_in_loop(holdings, finding, blocks))
            last = blocks;
    if (!is_in_loop(holdings, finding, best)) return NULL;
    if (is_garbage(finding, all, best)) return best;
    return last->garbage > 0 && is_garbage(finding, all, last) ? last : NULL;
}

static void doubt(Finding *finding, const char *why, const char *remedy) {
    finding->evidence.other_cause = why, finding->evidence.other_remedy = remedy;
}

static void call_it_garbage(Finding *finding, LossKind kind) {
    finding->loss = (Loss){kind, "", ""};
    if (kind == LOSS_CACHED)
        doubt(finding, "the interpreter keeps it in a cache of a fixed size", "It is no leak.");
    else
        doubt(finding, "it is garbage that awaits a full collection",
              "It is no leak. To free it sooner, break its cycles or call gc.collect().");
}

/* The function that allocated most of it. */
static enum trace_call call_of(const Holdings *holdings, const Finding *finding) {
    const Definition *site =
        finding->sites->len
            ? image_definition(holdings->image, AT(uint32_t, finding->sites, 0), NOTE_SITE)
            : NULL;
    return site ? site_call(site) : CALL_OTHER;
}

/* The runtime whose objects it is mostly, or NULL. */
static const Runtime *runtime_of(const Holdings *holdings, const Finding *finding) {
    return runtime_allocating_by(call_of(holdings, finding));
}

static bool may_be_spare_tuples(const Holdings *holdings, const Finding *finding) {
    const Growth *growth = &finding->growth;
    return call_of(holdings, finding) == CALL_PYTHON_RESIZED_OBJECT &&
           growth->live_blocks <= MOST_SPARE_TUPLES &&
           growth->live <= LARGEST_SPARE_TUPLE * growth->live_blocks;
}

/* Some objects survive each young collection and wait long for a full one, and some names stay in a
 * cache. A leak mostly keeps all that its sites make, or is large enough to earn a snapshot. */
static bool may_be_garbage(const Holdings *holdings, const Finding *finding) {
    return runtime_of(holdings, finding) && finding->evidence.trend == VERDICT_GROWING &&
           finding->growth.live < MOST_UNSEEN_GARBAGE &&
           (finding->growth.live_blocks < MOST_SURVIVING * finding->allocations ||
            may_be_spare_tuples(holdings, finding));
}

static void explain(const Holdings *holdings, Finding *finding, GHashTable *rising) {
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (uint32_t, site, finding->sites)
        g_hash_table_add(sites, GUINT_TO_POINTER(*site));
    g_autoptr(GArray) all = blocks_in(holdings->snapshots, sites);
    const Blocks *best = best_of(holdings, finding, all);
    bool is_untold = best ? best->lost > best->held && best->loss.kind == LOSS_UNTRAVERSED
                          : !holdings->is_asked && !holdings->failure;
    /* It stays material: only a snapshot that shows it to be garbage can clear it. */
    if (is_untold && may_be_garbage(holdings, finding))
        doubt(
            finding,
            best ? "it is little, and may be garbage that awaits a collection"
                 : "it is little, and no snapshot tells it from garbage or a cache that is filling",
            best ? "Calling gc.collect() in the loop, or a longer run, would tell."
                 : "Record with --holders, which would tell.");
    if (!best) return say_why_none(holdings, finding, all);
    finding->has_holders = true;
    finding->holder_limit = runtime_limit(holdings->image) ?: limit_of(best);
    const Blocks *garbage = seen_as_garbage(holdings, finding, all, best);
    if (garbage) {
        call_it_garbage(finding,
                        garbage->cached > garbage->garbage / 2 ? LOSS_CACHED : LOSS_GARBAGE);
        return types_count(finding, all, garbage, NULL);
    }
    const Blocks *fullest = best;
    FOR_EACH_VALUE (Blocks, blocks, all)
        if (blocks > best && blocks->held > fullest->held) fullest = blocks;
    finding->evidence.bounded_share =
        bounded_share(fullest, earlier_than(all, fullest), rising, holdings->namer);
    /* A stale register or stack slot keeps the newest lost block or two. That is no holder. */
    bool mostly_lost = best->held < best->lost / 4;
    const Blocks *earlier = mostly_lost ? NULL : earlier_than(all, best), *last = best;
    FOR_EACH_VALUE (Blocks, blocks, all)
        if (mostly_lost && is_telling(holdings, finding, all, blocks)) last = blocks;
    finding->lost_bytes = fmax(last->lost_bytes, best->lost_bytes);
    if (mostly_lost)
        finding->lost_bytes =
            fmax(finding->lost_bytes, AT(Blocks, all, all->len - 1).dropped_bytes);
    if (best->lost > best->held && best->loss.kind != LOSS_DROPPED) {
        finding->loss = best->loss;
        finding->loss_head =
            namer_blame(holdings->namer, namer_stack(holdings->namer, best->loss_site, false));
    }
    /* The blocks of an arena's site are the objects in it, which the trace does not count. */
    if (call_of(holdings, finding) != CALL_PYTHON_ARENA) types_count(finding, all, best, earlier);
    const Runtime *runtime = runtime_of(holdings, finding);
    finding->is_reused = runtime && finding->type && runtime->reuses(finding->type);
    if (!mostly_lost) paths_trace(finding, best, earlier, holdings->image, holdings->namer);
}

/* Garbage has small blocks that came from a library's cache, where a snapshot may have seen them.
 */
static void join_garbage(GPtrArray *findings) {
    FOR_EACH (Finding, garbage, findings) {
        if (garbage->loss.kind != LOSS_GARBAGE) continue;
        FOR_EACH (Finding, finding, findings) {
            /* A few blocks have the path of the pass that was under way. */
            bool has_own_cause =
                (finding->path && finding->growth.live_blocks >= 2 * LEAST_NEW_BLOCKS) ||
                finding->lost_bytes > 0 || finding_is_garbage(finding);
            if (!has_own_cause && finding->domain == garbage->domain &&
                own_line(finding->blamed) == own_line(garbage->blamed) &&
                finding->growth.live < GARBAGE_EDGE_SHARE * garbage->growth.live &&
                (finding->growth.live_blocks < MOST_SURVIVING * finding->allocations ||
                 growth_is_estimate(&finding->growth)))
                call_it_garbage(finding, LOSS_GARBAGE);
        }
    }
}

void holdings_explain(const Holdings *holdings, GPtrArray *findings, GHashTable *rising) {
    FOR_EACH (Finding, finding, findings)
        if (!finding->handles || !domain_is_os(finding->domain)) explain(holdings, finding, rising);
    join_garbage(findings);
}
