/* Makes findings of the growth that has no block to blame, where there is evidence for it. */
#include "report/model/internal.h"

#include "base/format.h"
#include "report/holders/holders.h"

#include <math.h>

/* Why no data can be named, or NULL. */
static const char *doubt_of_copies(unsigned doubts) {
    if (doubts & COPIES_WITHOUT_PAGEMAP)
        return "seep cannot say which data it is, as it could not read the worker's pagemap.";
    if (doubts & COPIES_BY_OTHERS)
        return "The worker did not copy these pages itself, so seep names no cause: its parent "
               "writes to them, or the kernel has made huge pages of them.";
    return doubts & COPIES_BESIDE_SWAP
               ? "seep cannot say which data it is, as pages come and go through swap."
               : NULL;
}

static void describe_copies(const Recorded *recorded, Finding *finding) {
    PagePoint end = history_pages_at(recorded->history, finding->end);
    finding->growth.limit = AT(Share, finding->shares, 0).growth.limit = end.copied + end.inherited;
    finding->page_cause = doubt_of_copies(end.doubts);
    if (finding->page_cause ||
        (recorded->holdings && holdings_explain_copies(recorded->holdings, finding)))
        return;
    finding->page_cause =
        "The worker copies pages that it inherited, and no snapshot says which data is on them.";
}

void add_page_findings(Recorded *recorded, Verdicts *verdicts) {
    ResidentCheck *check = &verdicts->resident_check;
    if (check->copied) {
        describe_copies(recorded, check->copied);
        g_ptr_array_add(verdicts->findings, g_steal_pointer(&check->copied));
    }
    /* The trace alone cannot tell an allocator's free memory from other memory that it lacks. */
    if (check->fragments && recorded->holdings &&
        holdings_explain_fragments(recorded->holdings, check->fragments))
        g_ptr_array_add(verdicts->findings, g_steal_pointer(&check->fragments));
}

/* ---- What a block really costs ---- */

enum { GLIBC_HEADER = 8, GLIBC_LEAST = 32, ALIGNMENT = 16, CLASSES_PER_DOUBLING = 4 };

/* jemalloc's classes stand for those of mimalloc and tcmalloc too, which are about as fine. */
static double cost_of(double size, bool is_object, bool is_glibcs) {
    if (is_glibcs && !is_object)
        return fmax(GLIBC_LEAST, ceil((size + GLIBC_HEADER) / ALIGNMENT) * ALIGNMENT);
    double step =
        is_object ? ALIGNMENT
                  : fmax(ALIGNMENT, exp2(floor(log2(fmax(size - 1, 1)))) / CLASSES_PER_DOUBLING);
    return size <= GLIBC_HEADER && !is_object ? GLIBC_HEADER : ceil(size / step) * step;
}

static bool is_from_glibc(const Image *image, uint32_t site) {
    const Definition *definition = image_definition(image, site, NOTE_SITE);
    return !(image->header.flags & TRACE_OTHER_MALLOC) && definition &&
           site_call(definition) != CALL_BUILT_IN;
}

void find_costs(const Recorded *recorded) {
    g_autoptr(GHashTable) findings = findings_by_site(recorded);
    g_autofree double *asked = g_new0(double, recorded->verdicts.findings->len + 1);
    FOR_EACH_VALUE (Account, account, recorded->history->accounts) {
        Finding *finding = g_hash_table_lookup(findings, GUINT_TO_POINTER(account->site));
        guint index;
        if (!finding || account->domain != DOMAIN_HEAP || !account->now.allocations ||
            !g_ptr_array_find(recorded->verdicts.findings, finding, &index))
            continue;
        Amount most = history_at_peak(recorded->history, account);
        if (account->now.live.bytes >= most.bytes) most = account->now.live;
        if (most.blocks <= 0) continue;
        double blocks = (double)most.blocks / BLOCK_UNIT, size = round((double)most.bytes / blocks);
        asked[index] += (double)most.bytes;
        finding->growth.overhead +=
            blocks * (cost_of(size, account->view == VIEW_OBJECTS,
                              is_from_glibc(recorded->image, account->site)) -
                      size);
    }
    for (guint i = 0; i < recorded->verdicts.findings->len; i++) {
        Finding *finding = recorded->verdicts.findings->pdata[i];
        if (asked[i] > 0)
            AT(Share, finding->shares, 0).growth.overhead = finding->growth.overhead /= asked[i];
    }
}
