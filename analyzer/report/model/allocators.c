/* Finds the frames of a pool's or a GPU runtime's own allocator, by how they are used: they are the
 * innermost ones of many of the domain's sites. */
#include "report/model/internal.h"

#include "base/domain_names.h"

/* Naming is slow, so only so many sites of a domain are looked at. */
enum { MOST_SITES = 256, MOST_FRAMES = 16 };
/* An allocator's function is among the innermost of two sites at least, and of this share of all.
 */
#define COMMON_SHARE 0.25

typedef struct {
    GHashTable *sites; /* by function: how many have it */
    guint count;
} Uses;

static Uses uses_in(const Recorded *recorded, const char *domain) {
    const History *history = recorded->history;
    g_autoptr(GPtrArray) accounts = g_ptr_array_new();
    FOR_EACH_VALUE (Account, account, history->accounts)
        if (history->domains[account->domain]->name == domain) g_ptr_array_add(accounts, account);
    Uses uses = {g_hash_table_new(NULL, NULL)};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < accounts->len; i += accounts->len / MOST_SITES + 1, uses.count++) {
        const Stack *stack =
            namer_stack(recorded->namer, ((Account *)accounts->pdata[i])->site, false);
        g_hash_table_remove_all(seen);
        for (int at = 0; at < MIN(stack->depth, MOST_FRAMES); at++) {
            void *code = (void *)frame_code(stack->frames[at]);
            guint sites = GPOINTER_TO_UINT(g_hash_table_lookup(uses.sites, code));
            if (g_hash_table_add(seen, code))
                g_hash_table_insert(uses.sites, code, GUINT_TO_POINTER(sites + 1));
        }
    }
    return uses;
}

/* The program's own code is an allocator only in its own pool, and there only in the function that
 * reports the blocks. The wrappers around that are found as those around malloc are. */
static int count_allocator_frames(const Uses *uses, const Finding *finding) {
    const Stack *stack = finding->blamed;
    int count = 0;
    for (; count + 1 < stack->depth; count++) {
        const Frame *frame = stack->frames[count];
        guint sites = GPOINTER_TO_UINT(g_hash_table_lookup(uses->sites, frame_code(frame)));
        bool is_reporter = domain_is_pool(finding->domain) && frame == finding->stack->frames[0];
        if (sites < 2 || sites < COMMON_SHARE * uses->count || frame->flags & IS_SCRIPT ||
            (frame->flags & IS_USER && !is_reporter))
            break;
    }
    return count;
}

void blame_callers_of_allocators(const Recorded *recorded) {
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    FOR_EACH (Finding, first, recorded->verdicts.findings) {
        if (!domain_is_gpu_or_pool(first->domain) || !g_hash_table_add(done, (void *)first->domain))
            continue;
        Uses uses = uses_in(recorded, first->domain);
        FOR_EACH (Finding, finding, recorded->verdicts.findings) {
            if (finding->domain != first->domain || recorded->options->all_frames) continue;
            int count = count_allocator_frames(&uses, finding);
            finding->blamed =
                stack_intern(finding->blamed->frames + count, finding->blamed->depth - count);
        }
        g_hash_table_unref(uses.sites);
    }
}
