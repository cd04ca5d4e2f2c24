/* Finds the path along which most of a finding's blocks were gained. */
#include "report/holders/internal.h"

#include "base/format.h"
#include "base/paths.h"
#include "heap/runtimes/runtimes.h"

#include <math.h>
#include <string.h>

enum { MOST_TRAILS = 1000 };
/* A hop with this many blocks is among what is kept, and no longer on the way to it. */
enum { LEAST_KEPT = 3 };

typedef struct {
    const Image *image;
    Namer *namer;
} Tracer;

/* Holders count as the same if the same code made them, however it was reached. */
typedef struct {
    const void *maker, *caller, *type, *via;
} Identity;

typedef struct {
    Identity identity;
    Hop hop;
    const HeldNode *node;
    uint32_t storage_site; /* of the part of it that holds the step before; else 0 */
} Step;

/* One node's way to a root. */
typedef struct {
    GArray *steps;
    double weight; /* negative in the earlier snapshot */
    const char *type;
    const char *inner; /* the typed path on from its first hop, through the finding's own blocks */
} Trail;

static const void *code_of(const Frame *frame) {
    return frame->line || !frame->function ? (const void *)frame : frame->function;
}

static Step root_step(const Tracer *tracer, const HeldNode *node) {
    Hop hop = {.root = node->name,
               .module = *node->module ? node->module : NULL,
               .is_variable = node->is_variable};
    Variable variable = node->place ? namer_variable(tracer->namer, node->module, node->place - 1,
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

const char *paths_root_name(Namer *namer, const HeldNode *root) {
    Hop hop = root_step(&(Tracer){.namer = namer}, root).hop;
    return text("%s%s", hop.root, hop.members ?: "");
}

/* NULL if it is not known. */
static const char *why_unrecorded(const TraceHeader *header) {
    return header->sample_interval          ? "that was not sampled"
           : header->flags & TRACE_ATTACHED ? "from before the attach"
           : *header->forked_from           ? "from before the fork"
           : trace_is_thinned(header)       ? "that was not sampled"
                                            : NULL;
}

/* 0 for an object that has only its arena's site, whose line made some other object. */
static uint32_t own_site(const Tracer *tracer, const HeldNode *node) {
    const Definition *site = image_definition(tracer->image, node->site, NOTE_SITE);
    return site && site_call(site) == CALL_PYTHON_ARENA ? 0 : node->site;
}

static Step step_for(const Tracer *tracer, const HeldNode *node) {
    if (node->kind == HELD_ROOT) return root_step(tracer, node);
    const Stack *stack = namer_blame(tracer->namer, namer_stack(tracer->namer, node->site, false));
    Step step = {{.type = node->name},
                 {.stack = stack,
                  .type = *node->name ? node->name : NULL,
                  .chain = node->chain,
                  .why_unrecorded = node->site ? NULL : why_unrecorded(&tracer->image->header),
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

static bool same_identity(const Identity *a, const Identity *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* The runtime whose object `node` is a part of, as an array is of a list; or NULL. Such storage is
 * no hop of its own. */
static const Runtime *storage_runtime(const Tracer *tracer, const Snapshot *snapshot,
                                      const HeldNode *node) {
    const HeldNode *holder = node_holder(snapshot, node);
    const Definition *site = image_definition(tracer->image, node->site, NOTE_SITE);
    bool is_in_object = node->is_storage || (node->kind == HELD_SITE && !*node->name &&
                                             holder->kind == HELD_SITE && *holder->name);
    return site && is_in_object ? runtime_allocating_by(site_call(site)) : NULL;
}

/* A holder that comes up again closes a list or a tree, which is one hop. */
static void add_step(GArray *steps, Step step) {
    guint seen = 0;
    while (seen < steps->len && !same_identity(&AT(Step, steps, seen).identity, &step.identity))
        seen++;
    step.hop.chain |= seen < steps->len;
    g_array_set_size(steps, seen);
    g_array_append_val(steps, step);
}

/* Blocks of the finding that hold each other are the thing held, and no hops. */
static Trail trail_from(const Tracer *tracer, const Blocks *blocks, const HeldNode *node) {
    TEXT_SCOPE;
    const Snapshot *snapshot = blocks->snapshot;
    GArray *steps = ARRAY_OF(Step);
    Trail trail = {steps, node_weight(node), *node->name && !node->is_storage ? node->name : NULL,
                   ""};
    const char *via = "", *onward = "";
    while (node->kind == HELD_SITE) {
        const HeldNode *held = node;
        node = node_holder(snapshot, node);
        if (held->via && *held->via) via = text("%s%s", held->via, via);
        if (node->is_storage || storage_runtime(tracer, snapshot, node)) continue;
        /* A reused object's storage is new, and so has the line that the object lacks. */
        HeldNode shown = *node;
        const Runtime *runtime = storage_runtime(tracer, snapshot, held);
        if (runtime && runtime->reuses(node->name) && held->site) shown.site = held->site;
        shown.site = own_site(tracer, &shown);
        onward = node->blocks < LEAST_KEPT && *via && !g_str_has_prefix(via, PATH_JUMP)
                     ? text("%s%s", via, onward)
                     : "";
        if (blocks_include(blocks, node)) {
            trail.inner = g_intern_string(onward);
            trail.type = *node->name ? node->name : NULL;
            g_array_set_size(steps, 0);
        } else {
            Step step = step_for(tracer, &shown);
            step.identity.via = step.hop.via = *via ? g_intern_string(via) : NULL;
            step.node = node;
            step.storage_site = runtime ? held->site : 0;
            add_step(steps, step);
        }
        via = "";
    }
    /* Dead objects are reused, so the type and the slot say more of one than its site. */
    FOR_EACH_VALUE (Step, step, steps)
        if (step->hop.via && !step->hop.root) step->identity.maker = step->identity.caller = NULL;
    return trail;
}

static void clear_trail(void *trail) { g_array_unref(((Trail *)trail)->steps); }

static const Step *step_at(const Trail *trail, guint depth) {
    return &AT(Step, trail->steps, depth);
}

/* Keeps the trails that share the heaviest step at `depth`, and returns that step's hop. */
static Hop keep_heaviest(GArray *trails, guint depth, double *carried) {
    Step best = {0};
    *carried = -INFINITY;
    FOR_EACH_VALUE (Trail, trail, trails) {
        if (best.node && same_identity(&step_at(trail, depth)->identity, &best.identity)) continue;
        double sum = 0;
        FOR_EACH_VALUE (Trail, other, trails)
            if (same_identity(&step_at(trail, depth)->identity, &step_at(other, depth)->identity))
                sum += other->weight;
        if (sum > *carried) *carried = sum, best = *step_at(trail, depth);
    }
    for (guint i = trails->len; i--;) {
        const Step *step = step_at(&AT(Trail, trails, i), depth);
        if (same_identity(&step->identity, &best.identity))
            best.hop.chain |= step->hop.chain;
        else
            g_array_remove_index(trails, i);
    }
    best.hop.identity = XXH3_64bits(&best.identity, sizeof best.identity);
    return best.hop;
}

/* Adds the ways to the heaviest nodes that a root holds. */
static void add_trails(const Tracer *tracer, const Blocks *blocks, double sign, GArray *trails) {
    guint added = 0;
    FOR_EACH (HeldNode, node, blocks->nodes) {
        if (node_root(blocks->snapshot, node)->kind != HELD_ROOT || added++ >= MOST_TRAILS)
            continue;
        Trail trail = trail_from(tracer, blocks, node);
        trail.weight *= sign;
        g_array_append_val(trails, trail);
    }
}

/* How many blocks the trails pass at `depth`, less those of the earlier snapshot. */
static double gained_at(const GArray *trails, guint depth) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    double gained = 0;
    FOR_EACH_VALUE (Trail, trail, trails) {
        const HeldNode *node = step_at(trail, depth)->node;
        if (g_hash_table_add(seen, (void *)node))
            gained += copysign((double)node->blocks, trail->weight);
    }
    return gained;
}

/* From the root to the first hop that there are ever more of. NULL unless it starts at a variable,
 * and the runtime names the slots on the way. */
static const char *typed_path(const GArray *hops, const GArray *trails) {
    g_autoptr(GString) path = g_string_new(NULL);
    bool is_anchored = false, has_slot = false;
    for (guint depth = hops->len; depth--;) {
        const Hop *hop = &AT(Hop, hops, depth);
        const char *held = depth ? hop[-1].type : AT(Trail, trails, 0).type;
        has_slot |= hop->via != NULL;
        if (!hop->root && gained_at(trails, depth) >= LEAST_KEPT) break;
        if (hop->root) {
            g_string_append_printf(path, "%s%s", hop->root, hop->members ? hop->members : "");
            is_anchored = hop->is_variable;
        }
        if (hop->via && g_str_has_prefix(hop->via, PATH_JUMP)) {
            g_string_assign(path, hop->via + strlen(PATH_JUMP));
            is_anchored = true;
        } else if (hop->via) {
            g_string_append(path, hop->via);
        } else if (held && (!hop->root || hop->module)) {
            g_string_append_printf(path, PATH_JUMP "%s", held);
        }
        if (!depth) g_string_append(path, AT(Trail, trails, 0).inner);
    }
    return is_anchored && (has_slot || *AT(Trail, trails, 0).inner) ? g_intern_string(path->str)
                                                                    : NULL;
}

/* What adds to the holder that grows: the site that enlarged a container, or else the one that
 * makes the links of a list or a graph. 0 if that is not known. */
static uint32_t keeping_site(const GArray *hops, const GArray *trails) {
    if (!trails->len) return 0;
    const Trail *trail = &AT(Trail, trails, 0);
    guint outside = hops->len - 1;
    while (outside && gained_at(trails, outside - 1) < LEAST_KEPT) outside--;
    uint32_t storage = step_at(trail, outside)->storage_site;
    return storage || !outside ? storage : AT(Hop, hops, outside - 1).site;
}

/* Where a trail ends: its root, and the holder that the root points to. */
typedef struct {
    Identity root, first;
    double weight;
} End;

static End end_of(const Trail *trail) {
    guint last = trail->steps->len - 1;
    return (End){step_at(trail, last)->identity, step_at(trail, last - !!last)->identity,
                 trail->weight};
}

static GArray *ends_of(const GArray *trails) {
    GArray *ends = ARRAY_OF(End);
    FOR_EACH_VALUE (Trail, trail, trails) g_array_append_vals(ends, (End[]){end_of(trail)}, 1);
    return ends;
}

static double weight_at_root(const GArray *ends, const GArray *chosen) {
    End own = end_of(&AT(Trail, chosen, 0));
    double weight = 0;
    FOR_EACH_VALUE (End, end, ends)
        if (same_identity(&end->root, &own.root) && same_identity(&end->first, &own.first))
            weight += end->weight;
    return weight;
}

void paths_trace(Finding *finding, const Blocks *now, const Blocks *earlier, const Image *image,
                 Namer *namer) {
    Tracer tracer = {image, namer};
    g_autoptr(GArray) trails = ARRAY_OF(Trail);
    g_array_set_clear_func(trails, clear_trail);
    add_trails(&tracer, now, 1, trails);
    if (earlier) add_trails(&tracer, earlier, -1, trails);
    Blocks then = earlier ? *earlier : (Blocks){0};
    double gained = now->held - then.held + fmax(0, now->lost - then.lost);
    g_autoptr(GArray) ends = ends_of(trails);
    for (Hop hop = {0}; trails->len && !hop.root;) {
        double carried;
        hop = keep_heaviest(trails, finding->held_by->len, &carried);
        g_array_append_val(finding->held_by, hop);
        finding->held_share = CLAMP(carried / gained, 0, 1);
    }
    finding->root_share = trails->len ? CLAMP(weight_at_root(ends, trails) / gained, 0, 1) : 0;
    finding->path = typed_path(finding->held_by, trails);
    finding->keeping_site = keeping_site(finding->held_by, trails);
}
