/* After an attach, a full cache that replaces its entries looks like one that fills: the new blocks
 * are counted, and the older ones that they replace are not. */
#include "report/model/internal.h"

#include "base/format.h"

#include <math.h>

/* Growth may be turnover if this many older blocks were freed for each that it gained, and resident
 * memory rose by less than this share of its bytes. */
#define LEAST_REPLACED 0.8
#define MOST_RESIDENT 0.5
/* The shim's static tables take up to this much as they fill. */
enum { SHIM_BYTES = 1 << 20 };

static bool grows_in_heap(const Finding *finding) {
    return finding->evidence.trend == VERDICT_GROWING && !finding->evidence.other_cause &&
           g_str_equal(finding->domain, "heap");
}

/* Only the later half of the growth counts, as what was in use at the attach is soon freed in any
 * program. */
void doubt_turnover(const Recorded *recorded) {
    const Image *image = recorded->image;
    const History *history = recorded->history;
    double start = INFINITY, end = 0, freed = 0, blocks = 0, bytes = 0;
    FOR_EACH (Finding, finding, recorded->verdicts.findings) {
        if (!grows_in_heap(finding)) continue;
        start = fmin(start, finding->start), end = fmax(end, finding->end);
        blocks += finding->growth.live_blocks, bytes += finding->growth.live;
    }
    if (!(image->header.flags & TRACE_ATTACHED) || start >= end) return;
    int first = older_step(image_ticks(image, (start + end) / 2));
    for (int step = first; step <= older_step(image_ticks(image, end)); step++)
        freed += (double)history->older_releases[step];
    double since = fmax(start, image_seconds(image, (double)older_step_start(first))),
           share = (end - since) / (end - start);
    blocks *= share, bytes *= share;
    double rise =
        history_resident_at(history, end).charged - history_resident_at(history, since).charged;
    if (freed < LEAST_REPLACED * blocks || rise >= MOST_RESIDENT * bytes + SHIM_BYTES) return;
    FOR_EACH (Finding, finding, recorded->verdicts.findings) {
        if (!grows_in_heap(finding)) continue;
        finding->evidence.other_cause =
            "as many blocks from before the attach were freed, so it may only replace them";
        finding->evidence.other_remedy = "Stay attached until those are used up.";
    }
}
