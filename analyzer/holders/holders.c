#include "holders/holders.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "runtimes/runtimes.h"
#include "symbols/suppress.h"
#include "trace/snapshots.h"

#include <math.h>
#include <string.h>

enum { MOST_TRAILS = 1000, LEAST_NEW_BLOCKS = 16, LEAST_TO_TRUST = 8 };
#define LEAST_GAIN 0.02
/* A shutdown may take this share of a short life. */
#define SHUTDOWN_SHARE 0.25

struct Holdings {
    GArray *snapshots;
    Image *image;
    Namer *namer;
    bool last_failed;
    const char *failure; /* the last, or NULL */
    const char *limit;   /* of its runtime, or NULL */
};

Holdings *holdings_new(GArray *snapshots, Image *image, Namer *namer) {
    Holdings holdings = {snapshots, image, namer, .limit = runtime_limit(image)};
    for (guint i = 0; i < holdings.snapshots->len;) {
        const char *failure = AT(Snapshot, holdings.snapshots, i).failure;
        if ((holdings.last_failed = *failure)) {
            holdings.failure = failure;
            if (image->header.flags & TRACE_HOLDERS) image_warn(image, failure);
            g_array_remove_index(holdings.snapshots, i);
        } else {
            i++;
        }
    }
    if (holdings.snapshots->len || image->header.flags & (TRACE_HOLDERS | TRACE_UNASKED_HOLDERS))
        return g_memdup2(&holdings, sizeof holdings);
    g_array_unref(holdings.snapshots);
    return NULL;
}

void holdings_free(Holdings *holdings) {
    g_array_unref(holdings->snapshots);
    g_free(holdings);
}

/* Handles have no bytes. */
static double weight(const HeldNode *node) {
    return (double)(node->bytes ? node->bytes : node->blocks);
}

static const HeldNode *root_of(const GArray *nodes, const HeldNode *node) {
    while (node->kind == HELD_SITE) node = &AT(HeldNode, nodes, node->holder);
    return node;
}

static bool is_among(const HeldNode *node, GHashTable *sites) {
    return node->kind == HELD_SITE && g_hash_table_contains(sites, GUINT_TO_POINTER(node->site));
}

typedef struct {
    double held, lost, held_blocks, lost_bytes, blocks;
} Split;

static Split split_of(const Snapshot *snapshot, GHashTable *sites) {
    Split split = {0};
    FOR_EACH_VALUE (HeldNode, node, snapshot->nodes) {
        if (!is_among(node, sites)) continue;
        split.blocks += (double)node->blocks;
        if (root_of(snapshot->nodes, node)->kind == HELD_ROOT)
            split.held += weight(node), split.held_blocks += (double)node->blocks;
        else
            split.lost += weight(node), split.lost_bytes += (double)node->bytes;
    }
    return split;
}

/* Holders count as the same if the same code made them, however it was reached. */
typedef struct {
    const void *maker, *caller, *type;
} Identity;

typedef struct {
    Identity identity;
    Hop hop;
} Step;

/* One node's way to a root. */
typedef struct {
    GArray *steps;
    double weight;
} Trail;

static const void *code_of(const Frame *frame) {
    return frame->line || !frame->function ? (const void *)frame : frame->function;
}

static Step root_step(const Holdings *holdings, const HeldNode *node) {
    Hop hop = {.root = node->name,
               .module = *node->module ? node->module : NULL,
               .is_variable = node->is_variable};
    Variable variable = node->place ? namer_variable(holdings->namer, node->module, node->place - 1,
                                                     node->is_thread_local)
                                    : (Variable){0};
    if (variable.name)
        hop.root = variable.name, hop.members = variable.field.members,
        hop.type = variable.field.type;
    if (g_str_equal(hop.root, UNNAMED_GLOBAL) || g_str_equal(hop.root, UNNAMED_THREAD_LOCAL))
        hop.place = node->place;
    return (Step){{hop.root, node->module,
                   hop.members ? (const void *)hop.members : GSIZE_TO_POINTER(hop.place)},
                  hop};
}

static Step step_for(const Holdings *holdings, const HeldNode *node) {
    if (node->kind == HELD_ROOT) return root_step(holdings, node);
    const Stack *stack =
        namer_blame(holdings->namer, namer_stack(holdings->namer, node->site, false));
    Step step = {{.type = node->name},
                 {.stack = stack,
                  .type = *node->name ? node->name : NULL,
                  .chain = node->chain,
                  .site = node->site}};
    int maker = stack_maker(stack);
    if (maker < 0) return step;
    step.identity.maker = code_of(stack->frames[maker]);
    /* In the user's own C, the first function is often a wrapper around malloc. */
    if (maker + 1 < stack->depth &&
        (stack->frames[maker]->flags & (IS_USER | IS_PYTHON)) == IS_USER)
        step.identity.caller = stack->frames[maker + 1]->function;
    return step;
}

static bool same_identity(const Step *a, const Step *b) {
    return memcmp(&a->identity, &b->identity, sizeof a->identity) == 0;
}

/* An object's own storage, such as a list's array, is no hop of its own. Returns the runtime that
 * it belongs to, or NULL if `node` is no such storage. */
static const Runtime *storage_runtime(const Holdings *holdings, const HeldNode *node,
                                      const HeldNode *holder) {
    const Definition *site = image_definition(holdings->image, node->site, NOTE_SITE);
    bool is_in_object =
        node->kind == HELD_SITE && !*node->name && holder->kind == HELD_SITE && *holder->name;
    return site && is_in_object ? runtime_allocating_by((uint8_t)(site->link >> 8)) : NULL;
}

/* A holder that comes up again closes a list or a tree, which is one hop. Blocks of the finding
 * that hold each other are the thing held, and none. */
static GArray *steps_from(const Holdings *holdings, const GArray *nodes, const HeldNode *node,
                          GHashTable *sites) {
    GArray *steps = ARRAY_OF(Step);
    while (node->kind == HELD_SITE) {
        const HeldNode *held = node;
        node = &AT(HeldNode, nodes, node->holder);
        if (is_among(node, sites)) g_array_set_size(steps, 0);
        if (is_among(node, sites) ||
            storage_runtime(holdings, node, &AT(HeldNode, nodes, node->holder)))
            continue;
        /* A reused object's storage is new, and so has the line that the object lacks. */
        HeldNode shown = *node;
        const Runtime *runtime = storage_runtime(holdings, held, node);
        if (runtime && runtime->reuses(node->name) && held->site) shown.site = held->site;
        Step step = step_for(holdings, &shown);
        guint seen = 0;
        while (seen < steps->len && !same_identity(&AT(Step, steps, seen), &step)) seen++;
        step.hop.chain |= seen < steps->len;
        g_array_set_size(steps, seen);
        g_array_append_val(steps, step);
    }
    return steps;
}

static void clear_trail(void *trail) { g_array_unref(((Trail *)trail)->steps); }
static int by_weight(const void *a, const void *b) {
    return COMPARE(weight(*(HeldNode **)b), weight(*(HeldNode **)a));
}

/* Keeps the trails that share the heaviest step at `depth`, and returns that step's hop. */
static Hop keep_heaviest(GArray *trails, guint depth, double *carried) {
    Step best = {0};
    *carried = -INFINITY;
    FOR_EACH_VALUE (Trail, trail, trails) {
        double sum = 0;
        FOR_EACH_VALUE (Trail, other, trails)
            sum += same_identity(&AT(Step, trail->steps, depth), &AT(Step, other->steps, depth))
                       ? other->weight
                       : 0;
        if (sum > *carried) *carried = sum, best = AT(Step, trail->steps, depth);
    }
    for (guint i = trails->len; i--;) {
        const Step *step = &AT(Step, AT(Trail, trails, i).steps, depth);
        if (same_identity(step, &best))
            best.hop.chain |= step->hop.chain;
        else
            g_array_remove_index(trails, i);
    }
    best.hop.identity = XXH3_64bits(&best.identity, sizeof best.identity);
    return best.hop;
}

/* Adds the ways to the heaviest nodes. Returns the type of the heaviest, or NULL. */
static const char *add_trails(const Holdings *holdings, const Snapshot *snapshot, GHashTable *sites,
                              double sign, GArray *trails) {
    g_autoptr(GPtrArray) starts = g_ptr_array_new();
    FOR_EACH_VALUE (HeldNode, node, snapshot->nodes)
        if (is_among(node, sites) && weight(node) > 0 &&
            root_of(snapshot->nodes, node)->kind == HELD_ROOT)
            g_ptr_array_add(starts, node);
    g_ptr_array_sort(starts, by_weight);
    g_ptr_array_set_size(starts, MIN((int)starts->len, MOST_TRAILS));
    FOR_EACH (HeldNode, node, starts)
        APPEND(Trail, trails, steps_from(holdings, snapshot->nodes, node, sites),
               sign * weight(node));
    const HeldNode *heaviest = starts->len ? starts->pdata[0] : NULL;
    return heaviest && *heaviest->name ? heaviest->name : NULL;
}

/* What `earlier` held counts against a path, so that a full cache loses to a smaller leak. */
static void trace_path(const Holdings *holdings, const Snapshot *snapshot, const Snapshot *earlier,
                       GHashTable *sites, Finding *finding) {
    g_autoptr(GArray) trails = ARRAY_OF(Trail);
    g_array_set_clear_func(trails, clear_trail);
    finding->type = add_trails(holdings, snapshot, sites, 1, trails);
    if (earlier) add_trails(holdings, earlier, sites, -1, trails);
    Split now = split_of(snapshot, sites), then = earlier ? split_of(earlier, sites) : (Split){0};
    double gained = now.held - then.held + fmax(0, now.lost - then.lost);
    for (Hop hop = {0}; trails->len && !hop.root;) {
        double carried;
        hop = keep_heaviest(trails, finding->held_by->len, &carried);
        g_array_append_val(finding->held_by, hop);
        finding->held_share = CLAMP(carried / gained, 0, 1);
    }
}

/* The last snapshot since which enough was gained to tell which holder gains; NULL if none. */
static const Snapshot *earlier_than(const Holdings *holdings, const Snapshot *later,
                                    GHashTable *sites) {
    Split now = split_of(later, sites);
    for (const Snapshot *at = later; at != (Snapshot *)holdings->snapshots->data;) {
        Split then = split_of(--at, sites);
        if (now.held - then.held >= LEAST_GAIN * now.held &&
            now.held_blocks - then.held_blocks >= LEAST_NEW_BLOCKS)
            return at;
    }
    return NULL;
}

static bool is_near_end(const Image *image, const Snapshot *snapshot) {
    double left = image_end(image) - image_seconds(image, (double)snapshot->ticks);
    return !image->running && left < SHUTDOWN_SHARE * (image_end(image) - image->start);
}

void holdings_explain(const Holdings *holdings, Finding *finding) {
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (uint32_t, site, finding->sites)
        g_hash_table_add(sites, GUINT_TO_POINTER(*site));
    double loop_end = AT(Share, finding->shares, 0).end;
    /* At exit, main's variables are gone and all that they held looks lost. So the path comes from
     * the fullest snapshot of the loop itself, if there is one. */
    bool is_asked = holdings->image->header.flags & TRACE_HOLDERS;
    const Snapshot *best = NULL;
    Split in_best = {0}, in_last = {0};
    FOR_EACH_VALUE (Snapshot, snapshot, holdings->snapshots) {
        Split split = split_of(snapshot, sites);
        bool in_loop = image_seconds(holdings->image, (double)snapshot->ticks) <= loop_end;
        double all = split.held + split.lost;
        /* In the first passes, a block is held by whatever is working on it. */
        if (!is_asked && split.blocks < fmin(LEAST_TO_TRUST, finding->growth.live_blocks / 2))
            continue;
        if (all > 0) in_last = split;
        /* One that nobody timed may have caught a runtime with its variables half cleared. */
        if (!in_loop && !is_asked &&
            (in_best.held_blocks >= LEAST_TO_TRUST || is_near_end(holdings->image, snapshot)))
            continue;
        if (all > 0 && (!best || (in_loop ? all >= in_best.held + in_best.lost
                                          : split.held > 2 * (in_best.held + in_best.lost))))
            best = snapshot, in_best = split;
    }
    if (!best && !is_asked && finding->verdict == VERDICT_GROWING)
        finding->holder_advice =
            holdings->failure
                ? g_intern_string(text("There are %s.", holdings->failure))
                : "No snapshot fell within its growth. Record with --holders to see who holds it.";
    if (!best && is_asked && finding->verdict == VERDICT_GROWING && !holdings->last_failed &&
        !holdings->image->running)
        image_warn(holdings->image,
                   "some growth has no holder, as no snapshot fell within its loop: run "
                   "longer, or call seep_mark() in the loop");
    if (!best) return;
    finding->has_holders = true;
    finding->holder_limit = holdings->limit;
    /* A stale register or stack slot keeps the newest lost block or two. That is no holder. */
    bool mostly_lost = in_best.held < in_best.lost / 4;
    finding->lost_bytes =
        mostly_lost ? MAX(in_last.lost_bytes, in_best.lost_bytes) : in_best.lost_bytes;
    if (!mostly_lost)
        trace_path(holdings, best, earlier_than(holdings, best, sites), sites, finding);
}

Lost holdings_lost(const Holdings *holdings, const char *domain, const Suppressions *suppressions) {
    /* Only a snapshot at exit, with new blocks cleared, can say how much is lost in all. */
    if (holdings->last_failed || !holdings->snapshots->len ||
        !(holdings->image->header.flags & TRACE_HOLDERS))
        return (Lost){0};
    const GArray *nodes = AT(Snapshot, holdings->snapshots, holdings->snapshots->len - 1).nodes;
    g_autofree bool *excused = g_new0(bool, nodes->len + 1);
    Lost lost = {.is_known = true};
    uint64_t largest = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        excused[i] = node->kind == HELD_ROOT || (node->kind == HELD_SITE && excused[node->holder]);
        const Definition *site = node->kind == HELD_SITE
                                     ? image_definition(holdings->image, node->site, NOTE_SITE)
                                     : NULL;
        if (excused[i] || !site) continue;
        /* As in LeakSanitizer, what a suppressed block holds is suppressed too. */
        excused[i] = suppressions_hide(suppressions, holdings->namer, node->site,
                                       (uint8_t)(site->link >> 8));
        if (excused[i] || !domain_matches(domain, holdings->image->domains[(uint8_t)site->link]))
            continue;
        lost.bytes += (double)node->bytes;
        if (node->bytes <= largest) continue;
        largest = node->bytes;
        lost.largest = namer_stack(holdings->namer, node->site, false);
    }
    return lost;
}
