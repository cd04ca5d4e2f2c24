/* Finds a program's own wrappers around malloc, by how they are used. A wrapper is a small function
 * that many callers allocate through, where most of them do not leak. */
#include "report/model/internal.h"

/* A wrapper has at least so many calling functions, and allocates on at most so many lines. */
enum { LEAST_CALLERS = 3, MOST_LINES = 4 };
/* Wrappers lie within this many of a stack's innermost user frames. */
enum { DEEPEST = 8 };
/* Of a larger program, only some sites are named. */
enum { MOST_SITES = 20000 };

/* How one function is used. The sets are of code, as frame_code gives it, but for `lines`. */
typedef struct {
    GHashTable *callers, *leaking_callers, *lines;
    guint sites;
} Use;

static void free_use(void *data) {
    Use *use = data;
    g_hash_table_unref(use->callers);
    g_hash_table_unref(use->leaking_callers);
    g_hash_table_unref(use->lines);
    g_free(use);
}

static Use *use_of(GHashTable *uses, const Frame *frame) {
    Use *use = g_hash_table_lookup(uses, frame_code(frame));
    if (use) return use;
    use = g_memdup2(&(Use){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                           g_hash_table_new(NULL, NULL)},
                    sizeof *use);
    g_hash_table_insert(uses, (void *)frame_code(frame), use);
    return use;
}

/* The innermost of the user's native frames, innermost first. Returns how many. */
static int inner_user_frames(const Stack *stack, const Frame *frames[static DEEPEST + 1]) {
    int count = 0;
    for (int i = 0; i < stack->depth && count <= DEEPEST && !(stack->frames[i]->flags & IS_SCRIPT);
         i++)
        if (stack->frames[i]->flags & IS_USER) frames[count++] = stack->frames[i];
    return count;
}

static void add_uses(GHashTable *uses, const Stack *stack, bool leaks) {
    const Frame *frames[DEEPEST + 1];
    for (int i = 0, count = inner_user_frames(stack, frames); i + 1 < count; i++) {
        Use *use = use_of(uses, frames[i]);
        use->sites++;
        /* Without lines, each call is in a frame of its own, and a function's size shows in that.
         */
        g_hash_table_add(use->lines,
                         frames[i]->line ? GINT_TO_POINTER(frames[i]->line) : (void *)frames[i]);
        g_hash_table_add(use->callers, (void *)frame_code(frames[i + 1]));
        if (leaks) g_hash_table_add(use->leaking_callers, (void *)frame_code(frames[i + 1]));
    }
}

static bool is_small(const Use *use) { return g_hash_table_size(use->lines) <= MOST_LINES; }

/* If most of its callers leak, the fault is its own. */
static bool is_wrapper(const Use *use) {
    guint callers = g_hash_table_size(use->callers);
    return is_small(use) && callers >= LEAST_CALLERS &&
           2 * g_hash_table_size(use->leaking_callers) < callers;
}

/* What lies inside a wrapper is one too, if all of that wrapper's sites could pass through it. */
static void mark_wrappers(Namer *namer, GHashTable *uses, const Stack *stack) {
    const Frame *frames[DEEPEST + 1];
    guint fewest_sites = G_MAXUINT; /* of those since the last wrapper */
    for (int i = 0, marked = 0, count = inner_user_frames(stack, frames); i + 1 < count; i++) {
        const Use *use = use_of(uses, frames[i]);
        if (!is_small(use)) return;
        if (is_wrapper(use) && use->sites <= fewest_sites) {
            for (; marked <= i; marked++) namer_add_wrapper(namer, frame_code(frames[marked]));
            fewest_sites = G_MAXUINT;
        } else {
            fewest_sites = MIN(fewest_sites, use->sites);
        }
    }
}

static bool any_is_native(const GPtrArray *findings) {
    FOR_EACH (Finding, finding, findings) {
        int user = stack_user_frame(finding->stack);
        if (user >= 0 && !(finding->stack->frames[user]->flags & IS_SCRIPT)) return true;
    }
    return false;
}

void find_wrappers(const Recorded *recorded) {
    namer_forget_wrappers(recorded->namer);
    if (!any_is_native(recorded->verdicts.findings)) return;
    g_autoptr(GHashTable) findings = findings_by_site(recorded);
    const GArray *accounts = recorded->history->accounts;
    g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, free_use);
    g_autoptr(GPtrArray) stacks = g_ptr_array_new();
    for (guint i = 0, stride = accounts->len / MOST_SITES + 1; i < accounts->len; i++) {
        const Finding *finding = g_hash_table_lookup(
            findings, GUINT_TO_POINTER(AT(Account, recorded->history->accounts, i).site));
        bool leaks = finding && finding->evidence.trend == VERDICT_GROWING;
        if (i % stride && !leaks) continue;
        const Stack *stack = namer_stack(recorded->namer, AT(Account, accounts, i).site, false);
        add_uses(uses, stack, leaks);
        g_ptr_array_add(stacks, (void *)stack);
    }
    FOR_EACH (Stack, stack, stacks) mark_wrappers(recorded->namer, uses, stack);
}
