#include "model/turnover.h"

#include "base/format.h"

/* Growth may be turnover if this many older blocks were freed for each that it gained, and resident
 * memory rose by less than this share of its bytes. */
#define LEAST_REPLACED 0.8
#define MOST_RESIDENT 0.5
/* The shim's static tables take up to this much as they fill. */
enum { SHIM_BYTES = 1 << 20 };

static bool grows_in_heap(const Finding *finding) {
    return finding->verdict == VERDICT_GROWING && g_str_equal(finding->domain, "heap");
}

/* Only the later half counts, as what was in use at the attach is soon freed in any program. */
void doubt_turnover(const Subject *subject) {
    const Image *image = subject->image;
    const History *history = subject->history;
    if (!(image->header.flags & TRACE_ATTACHED) || !image->last_call_ticks) return;
    int first = older_step(image->last_call_ticks / 2);
    double share = 1 - (double)older_step_start(first) / (double)image->last_call_ticks,
           since = image_seconds(image, (double)older_step_start(first));
    double freed = 0, blocks = 0, bytes = 0;
    for (int step = first; step < OLDER_STEPS; step++)
        freed += (double)history->older_releases[step];
    FOR_EACH (Finding, finding, subject->verdicts.findings)
        if (grows_in_heap(finding))
            blocks += share * finding->growth.live_blocks, bytes += share * finding->growth.live;
    double rise = history_resident_at(history, history->end).charged -
                  history_resident_at(history, since).charged;
    if (freed < LEAST_REPLACED * blocks || rise >= MOST_RESIDENT * bytes + SHIM_BYTES) return;
    FOR_EACH (Finding, finding, subject->verdicts.findings) {
        if (!grows_in_heap(finding)) continue;
        finding->verdict = VERDICT_INCONCLUSIVE;
        finding->doubt =
            "as many blocks from before the attach were freed, so it may only replace them";
        finding->remedy = "Stay attached until those are used up.";
    }
}
