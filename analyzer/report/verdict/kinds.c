#include "report/verdict/kinds.h"

#include "base/domain_names.h"
#include "base/format.h"

#include <math.h>

/* A doubt about this share of a domain's memory could change the answer. A process has few handles,
 * so it must be about this many as well. */
#define MATERIAL_SHARE 0.05
enum { MATERIAL_HANDLES = 4 };
/* A gain of less than this share of a process, over half of a phase, is slight. */
#define SLIGHT_SHARE 0.001
/* A library's caches and queues are not much smaller in a small process. So there a gain is slight
 * up to this share of the job's largest process, but not beyond so many bytes. */
#define SMALL_SLIGHT_SHARE 0.01
enum { SMALL_SLIGHT_BYTES = 1 << 20 };

static bool is_sure(const Evidence *evidence) {
    return evidence->trend == VERDICT_GROWING || evidence->is_steady;
}

/* What its phase is, once the job's other processes are known. */
static PhaseKind phase_kind_of(const Finding *finding, const Standing *standing) {
    const Phase *phase = &finding->evidence.phase;
    if (phase->label || phase->kind == PHASE_TOO_SHORT) return phase->kind;
    if (standing->prepares || (standing->is_step && !stack_has_users_code(finding->stack)))
        return PHASE_LOADING;
    Phase later = standing->successor;
    later.start = fmax(later.start, phase->end);
    return phase_is_judged(phase) && !is_minor_beside(phase_seconds(&later), phase_seconds(phase))
               ? MAX(phase->kind, phase_kind_before(phase, &later))
               : phase->kind;
}

static Kind kind_of(const Finding *finding, const Standing *standing) {
    const Evidence *evidence = &finding->evidence;
    if (evidence->lost == LOST_IN_WORK)
        return standing->is_step && !stack_has_users_code(finding->stack) ? KIND_LOST_ONCE
                                                                          : KIND_LOST_AGAIN;
    if (finding_is_garbage(finding) || evidence->bounded_share >= 1) return KIND_BOUNDED;
    PhaseKind phase = phase_kind_of(finding, standing);
    if (domain_is_of_pages(finding->domain))
        return evidence->is_steady && phase == PHASE_MAIN ? KIND_GROWING : KIND_OPEN;
    if (phase == PHASE_LOADING || (evidence->is_new_code && !stack_has_users_code(finding->stack)))
        return KIND_LOADED;
    return evidence->trend == VERDICT_GROWING && phase == PHASE_MAIN && !evidence->other_cause
               ? KIND_GROWING
               : KIND_OPEN;
}

static void explain_doubt(Finding *finding) {
    const Evidence *evidence = &finding->evidence;
    const Phase *phase = &evidence->phase;
    if (evidence->other_cause) {
        finding->doubt = evidence->other_cause, finding->remedy = evidence->other_remedy;
    } else if (evidence->lost == LOST_SOMETIME) {
        finding->doubt =
            "nothing pointed to it at the exit, and no snapshot tells whether anything did before";
        finding->remedy = "Record with --holders, which would tell.";
    } else if (evidence->trend != VERDICT_GROWING) {
        finding->doubt = evidence->why_unsure;
        finding->remedy = "A run three times as long would settle it.";
    } else if (phase->is_minor || phase->kind == PHASE_NO_LOOP) {
        finding->doubt = phase->is_minor ? "it grew only in a small part of the work"
                                         : "it grew in a part of the run that has no loop";
        finding->remedy = g_intern_string(text("If that part is done only once, judge what came "
                                               "before with --to %.3fs; if not, run it for longer.",
                                               phase->start));
    } else {
        finding->doubt =
            "it grew for as long as one phase lasted, which may have been loading data";
        finding->remedy = g_intern_string(text(
            "If so, judge the rest with --from %.3fs; if not, judge that phase with --to %.3fs.",
            phase->end + 0.001, phase->end));
    }
}

static bool matters(const Finding *finding) {
    const Evidence *evidence = &finding->evidence;
    bool is_large = evidence->gain >= MATERIAL_SHARE * evidence->level &&
                    (!finding->handles || evidence->gain >= MATERIAL_HANDLES);
    if (evidence->lost) return true;
    if (domain_is_of_pages(finding->domain)) return false;
    if (evidence->phase.is_minor || evidence->phase.kind == PHASE_NO_LOOP)
        return is_large && is_sure(evidence);
    return is_large || is_sure(evidence);
}

static void settle(Finding *finding, const Standing *standing) {
    const Evidence *evidence = &finding->evidence;
    Kind kind = finding->kind = kind_of(finding, standing);
    finding->verdict = kind >= KIND_GROWING ? VERDICT_GROWING : VERDICT_INCONCLUSIVE;
    finding->is_material =
        kind >= KIND_GROWING || (kind == KIND_OPEN && !finding->growth.kept && matters(finding));
    finding->longer_by = 0;
    if (kind < KIND_GROWING) explain_doubt(finding);
    if (kind == KIND_OPEN && !finding->is_material && !finding->growth.kept &&
        evidence->phase.kind != PHASE_TOO_SHORT && evidence->gain < SLIGHT_SHARE * evidence->level)
        finding->kind = KIND_SLIGHT;
}

/* Lost blocks, forgotten references and the user's own containers are never slight. */
static bool is_only_a_librarys(const Finding *finding) {
    return finding->is_material && !finding->evidence.lost && finding->evidence.is_librarys;
}

/* Nor is what a library keeps on account of such a leak's line. Returns those lines. */
static GHashTable *leaking_lines(const GPtrArray *findings) {
    GHashTable *lines = g_hash_table_new(NULL, NULL);
    FOR_EACH (Finding, finding, findings)
        if (finding->kind >= KIND_GROWING && !is_only_a_librarys(finding) &&
            own_line(finding->stack))
            g_hash_table_add(lines, (void *)own_line(finding->stack));
    return lines;
}

/* Such as a server from a package: it is no library in someone's program, but what is being judged.
 */
static bool grows_in_the_program(const Finding *finding) {
    int user = stack_user_frame(finding->stack);
    return finding->kind >= KIND_GROWING && user >= 0 &&
           !(finding->stack->frames[user]->flags & IS_SCRIPT);
}

/* Many small rises may be one leak, so they pass together or not at all. But a doubt does not make
 * a failure of those that grow. */
static void let_slight_pass(const GPtrArray *findings, const Workload *workload) {
    double all = 0, growing = 0,
           largest = fmax(workload->resident, workload->standing.largest) + workload->files,
           most = fmax(SLIGHT_SHARE * workload->resident,
                       fmin(SMALL_SLIGHT_SHARE * largest, SMALL_SLIGHT_BYTES));
    bool is_major = !is_minor_beside(workload->resident, workload->standing.largest);
    g_autoptr(GPtrArray) small = g_ptr_array_new();
    g_autoptr(GHashTable) leaking = leaking_lines(findings);
    FOR_EACH (Finding, finding, findings) {
        if (!is_only_a_librarys(finding) ||
            g_hash_table_contains(leaking, own_line(finding->stack)))
            continue;
        double gain = finding->evidence.gain * (1 - finding->evidence.bounded_share);
        all += gain, growing += finding->kind >= KIND_GROWING ? gain : 0;
        if (is_major && grows_in_the_program(finding)) most = SLIGHT_SHARE * workload->resident;
        g_ptr_array_add(small, finding);
    }
    FOR_EACH (Finding, finding, small) {
        double gain = all >= most && finding->kind >= KIND_GROWING ? growing : all;
        if (gain < most)
            finding->kind = KIND_SLIGHT, finding->is_material = false,
            finding->longer_by = most / gain;
    }
}

/* Resident memory has no blocks to hold or lose, so only its phase can clear it. What is
 * unexplained may be a reserve that is filling, unless it is an allocator's heap. */
static void settle_resident(Finding *finding, const Standing *standing, bool is_unexplained) {
    if (!finding) return;
    Kind kind = kind_of(finding, standing);
    finding->kind =
        is_unexplained && !finding->evidence.is_unseen_heap ? MIN(kind, KIND_OPEN) : kind;
    finding->verdict = finding->kind == KIND_GROWING ? VERDICT_GROWING : VERDICT_INCONCLUSIVE;
    finding->is_material = kind >= KIND_OPEN;
    if (!is_unexplained) explain_doubt(finding);
}

void kinds_settle(Verdicts *verdicts) {
    TEXT_SCOPE;
    const Standing *standing = &verdicts->workload.standing;
    FOR_EACH (Finding, finding, verdicts->findings) settle(finding, standing);
    FOR_EACH (Finding, finding, verdicts->suppressed) settle(finding, standing);
    let_slight_pass(verdicts->findings, &verdicts->workload);
    settle_resident(verdicts->resident_check.total, standing, false);
    settle_resident(verdicts->resident_check.unexplained, standing, true);
}
