#include "report/model/questions.h"

#include "replay/replay.h"
#include "replay/stops.h"
#include "report/verdict/verdict.h"
#include "symbols/symbols.h"
#include "trace/trace.h"

#include <math.h>

/* If less than this share of a finding's bytes is growth, the rest may have another holder. */
#define MOSTLY_GAINED 0.7

static const Stack *stack_of(void *namer, const Account *account) {
    return namer_stack(namer, account->site, false);
}

static guint no_suppression(void *namer, const Account *account) {
    return (void)namer, (void)account, 0;
}

static History *replayed(Image *image, const Marks *marks) {
    History *history = history_of(image);
    Replay *replay = replay_new(image, history);
    stops_plan(history, image, marks, 0, INFINITY);
    replay_until(replay, INFINITY);
    replay_free(replay);
    stops_describe(history, image, marks);
    return history;
}

static bool has_standing_blocks(const Finding *finding) {
    double gained = finding->growth.per_second * (finding->end - finding->start);
    return finding->is_material && gained < MOSTLY_GAINED * finding->growth.live;
}

static GArray *needs_of(const Verdicts *verdicts, bool is_running) {
    GArray *needs = ARRAY_OF(SnapshotNeed);
    FOR_EACH_VALUE (Period, period, verdicts->suspects)
        APPEND(SnapshotNeed, needs, period->start, period->end);
    FOR_EACH (Finding, finding, verdicts->findings)
        if (finding->kind >= KIND_OPEN)
            APPEND(SnapshotNeed, needs, finding->start, finding->end, has_standing_blocks(finding));
    const Finding *fragments = verdicts->resident_check.fragments;
    if (fragments)
        APPEND(SnapshotNeed, needs, fragments->growth.kept > 0 ? INFINITY : fragments->start,
               fragments->growth.kept > 0 ? INFINITY : fragments->end);
    /* What was lost is listed even where nothing can be judged. */
    if (verdicts->workload.skip_reason && !is_running)
        APPEND(SnapshotNeed, needs, INFINITY, INFINITY);
    return needs;
}

GArray *questions_of(const char *path) {
    const char *why;
    Trace *trace = trace_open(path, &why);
    if (!trace) return NULL;
    Image *image = trace->images->pdata[0];
    Marks marks = trace_marks_for(trace, image);
    History *history = replayed(image, &marks);
    Namer *namer = namer_without_files(image);
    Verdicts verdicts = verdicts_on(history, &(Question){.wants_any_hint = image->running,
                                                         .names = {stack_of, no_suppression, namer},
                                                         .wants_suspects = true});
    GArray *needs = needs_of(&verdicts, image->running);
    verdicts_clear(&verdicts);
    namer_free(namer);
    history_free(history);
    marks_clear(&marks);
    trace_free(trace);
    return needs;
}
