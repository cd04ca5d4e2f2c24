/* Says what snapshots show of growth that has no blocks of its own: copies and fragments. */
#include "report/holders/internal.h"

#include "base/format.h"

#include <math.h>

/* A snapshot stands for the fragments at a phase's end if it has this share of them. */
#define TELLING_SHARE 0.2
/* The sites that keep this share of the free bytes are the finding's. */
#define PINNED_SHARE 0.8

/* ---- Fragments ---- */

/* By the exit, destructors may have freed what was live. */
static const Snapshot *with_fragments(const Holdings *holdings, const Finding *finding) {
    const Snapshot *best = NULL;
    double nearest = INFINITY;
    FOR_EACH_VALUE (Snapshot, snapshot, holdings->snapshots) {
        double share = (double)snapshot->fragments.bytes / finding->growth.live,
               distance = fabs(log(share)) + snapshot->at_exit * log(2);
        if (share >= TELLING_SHARE && distance <= nearest) best = snapshot, nearest = distance;
    }
    return best;
}

static const char *fragments_remedy(const Fragments *fragments, double trim_bytes) {
    if (fragments->heap == FRAGMENTED_PYTHON)
        return "Python gives memory back only in arenas of 1 MB that have no object left. Make the "
               "objects that stay after the others have gone, or do the work in a process that "
               "ends.";
    if (fragments->heap == FRAGMENTED_OTHER)
        return "Its allocator can give back only pages that have no block left. Make the blocks "
               "that stay after the others have gone, or copy them to new ones then.";
    if (fragments->trim_bytes > fragments->bytes / 2)
        return text("malloc_trim(0) would give back %s. To need none, put what stays in a block of "
                    "its own size, and make that before or after the large ones.",
                    format_bytes(trim_bytes));
    return text(
        "malloc_trim(0) would give back only %s, as these blocks lie on the same pages. Make "
        "them after the others have gone, or keep them in one array.",
        format_bytes(trim_bytes));
}

static bool has_own_line(const Holdings *holdings, uint32_t site) {
    const Definition *definition = image_definition(holdings->image, site, NOTE_SITE);
    return definition && site_call(definition) != CALL_PYTHON_ARENA &&
           site_call(definition) != CALL_PYTHON_SMALL_ARENA;
}

static void blame_pins(const Holdings *holdings, Finding *finding, const Snapshot *snapshot) {
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    double pinned = 0;
    FOR_EACH_VALUE (Pin, pin, snapshot->fragments.pins) {
        if (pinned >= PINNED_SHARE * (double)snapshot->fragments.bytes ||
            !has_own_line(holdings, pin->site))
            continue;
        if (pinned <= 0) finding->stack = namer_stack(holdings->namer, pin->site, false);
        pinned += (double)pin->bytes;
        g_hash_table_add(sites, GUINT_TO_POINTER(pin->site));
    }
    finding->blamed = namer_blame(holdings->namer, finding->stack);
    finding->shared_frames = finding->stack->depth;
    g_autoptr(GArray) all = blocks_in(holdings->snapshots, sites);
    const Blocks *blocks = &AT(Blocks, all, snapshot - (Snapshot *)holdings->snapshots->data);
    if (blocks->held > 0) paths_trace(finding, blocks, NULL, holdings->image, holdings->namer);
    finding->has_holders = finding->held_by->len;
    finding->page_cause = g_intern_string(
        blocks->blocks > 0
            ? text(
                  "This memory is free, but stays resident between %s from here, which %s only %s.",
                  format_plural(blocks->blocks, "live block"),
                  blocks->blocks > 1 ? "hold" : "holds", format_bytes(blocks_weight(blocks)))
            : "This memory is free, but stays resident between live blocks.");
}

bool holdings_explain_fragments(const Holdings *holdings, Finding *finding) {
    TEXT_SCOPE;
    const Snapshot *snapshot = with_fragments(holdings, finding);
    if (!snapshot) return false;
    const Fragments *fragments = &snapshot->fragments;
    if (finding->growth.kept > 0)
        finding->growth.kept = finding->growth.live =
            fmin(finding->growth.live, (double)fragments->bytes);
    finding->growth.trim =
        finding->growth.live * (double)fragments->trim_bytes / (double)fragments->bytes;
    AT(Share, finding->shares, 0).growth = finding->growth;
    finding->page_remedy = g_intern_string(fragments_remedy(fragments, finding->growth.trim));
    blame_pins(holdings, finding, snapshot);
    return true;
}

/* ---- Copies ---- */

static double copied_bytes(void *unused, const HeldNode *node) {
    return (void)unused, (double)node->copied;
}

static const Snapshot *with_copies(const Holdings *holdings) {
    const Snapshot *best = NULL;
    FOR_EACH_VALUE (Snapshot, snapshot, holdings->snapshots)
        if (snapshot->copies.bytes > (best ? best->copies.bytes : 0)) best = snapshot;
    return best;
}

static const char *types_text(const Keeper *keeper) {
    enum { MOST_TYPES = 3 };
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < MIN(keeper->types->len, MOST_TYPES); i++)
        g_ptr_array_add(names, (char *)AT(TypeTotal, keeper->types, i).name);
    return names->len ? text(" They are of %s.", format_list(names, "and")) : "";
}

static void say_why_copied(Finding *finding, const Keeper *keeper, bool is_collectors) {
    bool has_objects = keeper->types->len;
    finding->page_cause = g_intern_string(text(
        "%s%s",
        is_collectors ? "The collector writes to each inherited object that it visits, which makes "
                        "the worker copy its page."
        : has_objects
            ? "Reading an inherited object changes its count of references, which makes the worker "
              "copy its page."
            : "The worker writes to blocks that it inherited, which makes it copy their pages.",
        types_text(keeper)));
    finding->page_remedy = is_collectors ? "Call gc.freeze() just before the fork. If the workers "
                                           "read those objects too, keep them in one array."
                           : has_objects
                               ? "Keep that data in one array or buffer in place of many objects, "
                                 "as NumPy and Arrow do."
                               : "Keep what the workers change apart from what they only read.";
}

bool holdings_explain_copies(const Holdings *holdings, Finding *finding) {
    TEXT_SCOPE;
    const Snapshot *snapshot = with_copies(holdings);
    if (!snapshot) return false;
    g_autoptr(GArray) keepers =
        holdings_keepers(holdings, snapshot, (KeeperQuery){.bytes = copied_bytes});
    double all = 0;
    FOR_EACH_VALUE (Keeper, each, keepers) all += each->bytes;
    const Keeper *keeper = (Keeper *)keepers->data;
    if (all < TELLING_SHARE * (double)snapshot->copies.bytes || keeper->has_no_root) return false;
    APPEND(Hop, finding->held_by, .root = keeper->root, .is_variable = keeper->is_variable,
           .identity = GPOINTER_TO_SIZE(keeper->path));
    finding->has_holders = true, finding->path = keeper->is_variable ? keeper->path : NULL;
    finding->held_share = finding->root_share = keeper->bytes / all;
    double scale = finding->growth.live / (double)snapshot->copies.bytes;
    FOR_EACH_VALUE (TypeTotal, type, keeper->types)
        APPEND(TypeCount, finding->types, type->name, NAN, 0, scale * type->blocks,
               scale * type->bytes);
    const Copies *copies = &snapshot->copies;
    if (copies->line)
        finding->line = frame_intern(
            (Frame){copies->function, .file = copies->file, .line = (int)copies->line,
                    .flags = IS_USER | (copies->is_python ? IS_PYTHON | IS_SCRIPT : 0)});
    say_why_copied(finding, keeper, copies->are_collectors);
    return true;
}
