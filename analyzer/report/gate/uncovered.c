/* A check judges only what its budgets cover. This names the rest, so that a pass cannot be read as
 * "nothing grows". */
#include "report/gate/gate.h"

#include "base/format.h"

#include <math.h>

static Outcome *outcome_called(GArray *outcomes, const char *name) {
    FOR_EACH_VALUE (Outcome, outcome, outcomes)
        if (g_str_equal(outcome->name, name)) return outcome;
    return NULL;
}

static void add_finding(GArray *outcomes, Finding *finding) {
    TEXT_SCOPE;
    const char *name = text("growth %s", finding->domain);
    Outcome *outcome =
        outcome_called(outcomes, name) ?: outcomes_add(outcomes, name, RESULT_UNCOVERED, "");
    if (outcome->result == RESULT_UNCOVERED) g_ptr_array_add(outcome->findings, finding);
}

/* The findings are of one domain, the surest first. */
static const char *summary_of(const Report *report, const GPtrArray *findings) {
    const Finding *first = findings->pdata[0];
    double per_second = 0, per_iteration = 0;
    FOR_EACH (Finding, finding, findings)
        if (finding->verdict == first->verdict)
            per_second += finding->growth.per_second,
                per_iteration += finding->growth.per_iteration;
    bool is_marked = !isnan(per_iteration),
         is_sure = first->verdict == VERDICT_GROWING || first == report->unexplained;
    return text("%s %s by %s/%s", first->domain, is_sure ? "grows" : "may grow",
                format_amount(is_marked ? per_iteration : per_second, first->handles),
                is_marked ? "iter" : "s");
}

void uncovered_add(const Report *report, GArray *outcomes) {
    if (!report->judged || outcome_called(outcomes, "evidence")) return;
    /* Otherwise resident memory rises only with the domains, which would then be named twice. */
    Finding *resident = report->unexplained ?: report->retention ? report->resident_growth : NULL;
    if (resident) add_finding(outcomes, resident);
    FOR_EACH (Finding, finding, report->findings)
        if (finding->is_material) add_finding(outcomes, finding);
    FOR_EACH_VALUE (Outcome, outcome, outcomes)
        if (outcome->result == RESULT_UNCOVERED)
            outcome->summary = g_intern_string(summary_of(report, outcome->findings));
}
