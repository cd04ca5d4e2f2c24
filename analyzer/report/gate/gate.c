#include "report/gate/gate.h"

#include "base/domain_names.h"
#include "base/format.h"

#include <math.h>
#include <string.h>

/* The largest stack is looked for among this many of the largest sites. */
enum { SITES_TO_BLAME = 1000 };
/* A process is brief beside one that lives this many times as long. */
enum { BRIEF_BESIDE = 10 };

/* Rates that differ by less than this share read as one. */
#define SAME_RATE 0.1

#define UNMARKED_GROWTH "a process grows while no iterations are marked; give a budget per second"
#define RESIDENT_UNCHECKED "resident memory was not checked, as /proc could not be read"

static const char *const measure_names[] = {"growth", "peak", "unfreed", "lost"};

void budgets_add(GArray *budgets, Measure measure, char *const *typed) {
    for (; typed && *typed; typed++) {
        const char *option = text("--max-%s", measure_names[measure]),
                   *equals = strrchr(*typed, '=');
        const char *value = equals ? equals + 1 : *typed;
        g_autofree char *domain = equals ? g_strstrip(g_strndup(*typed, equals - *typed)) : NULL;
        if (domain && measure == MEASURE_LOST) fail("--max-lost takes no domain; use --domain");
        if (domain && is_word(domain, RESIDENT) && measure == MEASURE_UNFREED)
            fail("--max-unfreed cannot judge resident memory; --max-peak and --max-growth can");
        if (domain && domain_is_of_pages(domain) && measure != MEASURE_GROWTH)
            fail("%s cannot judge %s; --max-growth can", option, domain);
        if (domain && !is_word(domain, RESIDENT)) need_domain(option, domain);
        APPEND(Budget, budgets, measure, g_intern_string(domain),
               measure == MEASURE_GROWTH ? need_rate(option, value)
                                         : (Rate){(double)need_size(option, value), false});
    }
}

static void clear_outcome(void *outcome) { g_ptr_array_unref(((Outcome *)outcome)->findings); }

GArray *outcomes_new(void) {
    GArray *outcomes = ARRAY_OF(Outcome);
    g_array_set_clear_func(outcomes, clear_outcome);
    return outcomes;
}

Outcome *outcomes_add(GArray *outcomes, const char *name, Result result, const char *summary) {
    APPEND(Outcome, outcomes, g_intern_string(name), result, g_intern_string(summary),
           g_ptr_array_new(), NULL);
    return &AT(Outcome, outcomes, outcomes->len - 1);
}

/* The most specific one, or NULL. */
static const Budget *budget_for(const GArray *budgets, Measure measure, const char *domain) {
    const Budget *best = NULL;
    FOR_EACH_VALUE (Budget, budget, budgets)
        if (budget->measure == measure &&
            (!budget->domain || !domain || domain_matches(budget->domain, domain)) &&
            (!best || !best->domain ||
             (budget->domain && strlen(budget->domain) >= strlen(best->domain))))
            best = budget;
    return best;
}

typedef struct {
    const char *name;
    bool handles;
} DomainName;

/* A budget for all domains, or for a family, is in bytes. Handles need one of their own. */
static bool applies(const Budget *budget, DomainName domain) {
    return !domain.handles || (budget->domain && is_word(budget->domain, domain.name));
}

static GArray *domains_of(const Report *report) {
    GArray *domains = ARRAY_OF(DomainName);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Process, process, report->processes)
        FOR_EACH (Usage, usage, process->usages)
            if (g_hash_table_add(seen, (char *)usage->domain))
                APPEND(DomainName, domains, usage->domain, usage->handles);
    FOR_EACH (Finding, finding, report->findings)
        if (domain_is_of_pages(finding->domain) && g_hash_table_add(seen, (char *)finding->domain))
            APPEND(DomainName, domains, finding->domain);
    return domains;
}

static double rate_in(const Finding *finding, bool per_iteration) {
    return per_iteration ? finding->growth.per_iteration : finding->growth.per_second;
}

static double sampling_floor(const Report *report, const char *domain, bool per_iteration) {
    double floor = 0;
    FOR_EACH (Process, process, report->processes) {
        const Usage *usage = process_usage(process, domain);
        if (process->judged && usage)
            floor =
                fmax(floor, per_iteration ? usage->unseen.per_iteration : usage->unseen.per_second);
    }
    return floor;
}

typedef struct {
    double sure, variance, doubtful;
    /* Per second: the rates that the findings themselves show. */
    double while_working, doubtful_while_working;
    bool material_doubt;
    GPtrArray *growing, *inconclusive;
} Excess;

/* What grows in a domain, beyond what the baseline accepts. */
static void find_excess(const GArray *changes, const char *domain, bool per_iteration,
                        Excess *excess) {
    FOR_EACH_VALUE (Change, change, changes) {
        const Finding *finding = change->kind <= CHANGE_FASTER ? change->after->finding : NULL;
        if (!finding || strcmp(finding->domain, domain) != 0 || finding_is_garbage(finding) ||
            (finding->page_cause && finding->verdict != VERDICT_GROWING))
            continue;
        double rate = rate_in(finding, per_iteration),
               beyond =
                   rate * (change->before ? 1 - 1 / known_ratio(change->before, change->after) : 1);
        if (finding->verdict == VERDICT_GROWING) {
            excess->sure += beyond;
            excess->while_working += finding->growth.per_working_second * beyond / rate;
            excess->variance += pow(rate * finding->growth.error, 2);
            g_ptr_array_add(excess->growing, (void *)finding);
        } else {
            excess->doubtful += beyond * (1 + finding->growth.error);
            excess->doubtful_while_working +=
                finding->growth.per_working_second * beyond / rate * (1 + finding->growth.error);
            excess->material_doubt |= finding->is_material;
            g_ptr_array_add(excess->inconclusive, (void *)finding);
        }
    }
}

/* A budget counts what is slight too. */
static void add_slight(const Report *report, const char *domain, bool per_iteration,
                       Excess *excess) {
    FOR_EACH (Finding, finding, report->slight) {
        double rate = rate_in(finding, per_iteration);
        if (finding->domain != domain || !(rate > 0)) continue;
        bool is_sure = finding->verdict == VERDICT_GROWING;
        *(is_sure ? &excess->sure : &excess->doubtful) += rate;
        *(is_sure ? &excess->while_working : &excess->doubtful_while_working) +=
            finding->growth.per_working_second;
        if (is_sure) g_ptr_array_add(excess->growing, finding);
    }
}

/* For a pass with no budget. */
static const char *nothing_text(const Report *report, DomainName domain, const Excess *excess,
                                const char *unit) {
    FOR_EACH (Finding, finding, report->findings)
        if (finding->page_cause && finding->domain == domain.name)
            return text("%s is kept, but does not rise steadily; seep report says where",
                        format_bytes(finding->growth.live));
    if (excess->inconclusive->len)
        return text("no steady growth; up to +%s/%s is inconclusive, but slight",
                    format_amount(excess->doubtful, domain.handles), unit);
    return report_hides_growth(report, domain.name) ? "all that grows is suppressed"
                                                    : "nothing grows";
}

static const char *rate_text(double rate, double while_working, bool per_iteration, bool handles) {
    if (per_iteration || fabs(while_working - rate) <= SAME_RATE * rate)
        return text("+%s/%s", format_amount(rate, handles), per_iteration ? "iter" : "s");
    return text("+%s/s on average (+%s/s while it worked)", format_amount(rate, handles),
                format_amount(while_working, handles));
}

static void judge_growth(const Report *report, const GArray *changes, DomainName domain,
                         const Budget *budget, bool has_baseline, GArray *outcomes) {
    /* A budget in bytes allows no handles. */
    bool needs_own = budget && !applies(budget, domain);
    if (needs_own) budget = NULL;
    bool per_iteration = budget ? budget->limit.per_iteration : report->iterations >= LEAST_MARKS;
    g_autoptr(GPtrArray) growing = g_ptr_array_new(), inconclusive = g_ptr_array_new();
    Excess excess = {.growing = growing, .inconclusive = inconclusive};
    find_excess(changes, domain.name, per_iteration, &excess);
    if (!budget && isnan(excess.sure + excess.doubtful)) {
        g_ptr_array_set_size(growing, 0), g_ptr_array_set_size(inconclusive, 0);
        excess = (Excess){.growing = growing, .inconclusive = inconclusive};
        find_excess(changes, domain.name, per_iteration = false, &excess);
    }
    if (budget && !has_baseline) add_slight(report, domain.name, per_iteration, &excess);
    const char *unit = per_iteration ? "iter" : "s";
    double limit = budget ? budget->limit.amount : 0, error = sqrt(excess.variance),
           unseen = sampling_floor(report, domain.name, per_iteration);
    const char *found =
        text("%s%s%s", rate_text(excess.sure, excess.while_working, per_iteration, domain.handles),
             error > 0 ? text(" ±%s", format_bytes(error)) : "",
             has_baseline ? " beyond the baseline" : "");
    const char *allowed =
        budget ? text("the budget of %s/%s", format_amount(limit, domain.handles), unit)
        : needs_own
            ? text("the budget of 0 that handles have without --max-growth %s=RATE", domain.name)
            : "the default budget of 0";

    Result result = RESULT_UNKNOWN;
    const char *summary;
    if (isnan(excess.sure + excess.doubtful))
        summary = UNMARKED_GROWTH;
    else if (budget ? excess.sure - error > limit * (1 + 1e-9) : growing->len > 0)
        result = RESULT_FAIL, summary = text("%s, over %s", found, allowed);
    else if (budget && excess.sure + fmax(error, unseen) > limit * (1 + 1e-9))
        summary = text("%s is within the sampling error of %s; run longer, or sample more often",
                       found, allowed);
    else if (budget ? excess.sure + excess.doubtful > limit * (1 + 1e-9) : excess.material_doubt)
        summary =
            text("up to %s is %s, against %s",
                 rate_text(excess.doubtful, excess.doubtful_while_working, per_iteration,
                           domain.handles),
                 g_str_equal(domain.name, RESIDENT) ? "unexplained" : "inconclusive", allowed);
    else
        result = RESULT_PASS, summary = budget ? text("%s, within %s", found, allowed)
                                        : has_baseline
                                            ? "nothing new or faster"
                                            : nothing_text(report, domain, &excess, unit);
    if (result == RESULT_PASS && unseen > 0)
        summary = text("%s (sampling can miss %s/%s)", summary, format_bytes(unseen), unit);

    Outcome *outcome = outcomes_add(outcomes, text("growth %s", domain.name), result, summary);
    if (result != RESULT_PASS) g_ptr_array_extend(outcome->findings, growing, NULL, NULL);
    FOR_EACH (Finding, finding, inconclusive)
        if (result == RESULT_UNKNOWN || (result == RESULT_FAIL && finding->is_material))
            g_ptr_array_add(outcome->findings, finding);
}

static Outcome *judge_size(const char *name, double found, double error, double limit, bool handles,
                           GArray *outcomes) {
    Result result = found - error > limit   ? RESULT_FAIL
                    : found + error > limit ? RESULT_UNKNOWN
                                            : RESULT_PASS;
    static const char *const relations[] = {"within", "over", "within the sampling error of"};
    return outcomes_add(outcomes, name, result,
                        text("%s%s, %s the budget of %s", format_amount(found, handles),
                             error > 0 ? text(" ±%s", format_bytes(error)) : "", relations[result],
                             format_amount(limit, handles)));
}

/* A figure that leaves something out can break a budget, but cannot meet it. `why` may be NULL. */
static void doubt_pass(Outcome *outcome, const char *why) {
    if (outcome->result != RESULT_PASS || !why) return;
    outcome->result = RESULT_UNKNOWN;
    outcome->summary = g_intern_string(text("%s, but %s", outcome->summary, why));
}

void outcome_blame_site(Outcome *outcome) {
    FOR_EACH (Site, site, outcome->process->sites)
        if (!outcome->stack && (outcome->sites.at_peak || !site->suppressed))
            outcome->stack = site->stack;
}

/* The peak is the largest process's. What is unfreed adds up over all of them. */
static void judge_level(const Report *report, DomainName domain, const Budget *budget,
                        GArray *outcomes) {
    bool is_peak = budget->measure == MEASURE_PEAK;
    const char *name = text("%s %s", measure_names[budget->measure], domain.name);
    const Process *largest = NULL;
    double total = 0, most = -1, interval = 0;
    bool was_attached = false;
    FOR_EACH (Process, process, report->processes) {
        const Usage *usage = process_usage(process, domain.name);
        if (!usage) continue;
        if (process->running && !is_peak) {
            outcomes_add(outcomes, name, RESULT_UNKNOWN,
                         text("pid %d is still running", process->name.pid));
            return;
        }
        /* An exec gives everything back, and leaves no chance to free it first. */
        double amount = is_peak ? usage->peak : process->ended == ENDED_EXEC ? 0 : usage->unfreed;
        total += amount;
        was_attached |= process->was_attached;
        interval = fmax(interval, usage->sample_interval);
        if (amount > most) most = amount, largest = process;
    }
    double found = is_peak ? most : total;
    Outcome *outcome = judge_size(name, found, 1.96 * sqrt(interval * (found + interval)),
                                  budget->limit.amount, domain.handles, outcomes);
    if (outcome->result != RESULT_PASS) {
        outcome->process = largest;
        outcome->sites = (SiteQuery){domain.name, is_peak, SITES_TO_BLAME};
    }
    if (!was_attached) return;
    /* What a span has left unfreed is a whole answer. Its peak stands on all that came before.
     */
    if (is_peak)
        doubt_pass(outcome,
                   "what was allocated before the attach is not counted; --max-peak " RESIDENT
                   "=SIZE counts it");
    else
        outcome->summary =
            g_intern_string(text("%s, of what was allocated after the attach", outcome->summary));
}

/* Why its lost bytes cannot be counted at all, or NULL. */
static const char *why_no_lost(const Process *process) {
    if (process->sample_interval) return "the trace is sampled, and lost bytes need every block";
    if (!process->recorded_holders) return "the trace was recorded without --holders";
    if (!process->lost.is_known && (process->judged || process->ended == ENDED_EXIT) &&
        process->ended != ENDED_EXEC)
        return text("there is no snapshot of pid %d", process->name.pid);
    return NULL;
}

/* Why it may have lost more than its last snapshot shows, or NULL. */
static const char *why_more_lost(const Process *process) {
    if (process->was_attached)
        return text(
            "what pid %d allocated before the attach is not counted; record it from its start",
            process->name.pid);
    if (process->judged && process->ended != ENDED_EXIT && process->ended != ENDED_EXEC &&
        process->lost.time < process->workload.loops.end)
        return text("pid %d worked on after its last snapshot; let it exit by itself, or run "
                    "`seep snapshot` once it is idle",
                    process->name.pid);
    return NULL;
}

static void judge_lost(const Report *report, const Budget *budget, GArray *outcomes) {
    bool has_snapshot = false;
    const char *why_more = NULL;
    double total = 0;
    FOR_EACH (Process, process, report->processes) {
        const char *why = why_no_lost(process);
        if (why) {
            outcomes_add(outcomes, "lost", RESULT_UNKNOWN, why);
            return;
        }
        if (!why_more) why_more = why_more_lost(process);
        if (!process->lost.is_known) continue;
        total += process->lost.bytes;
        has_snapshot = true;
    }
    if (!has_snapshot) {
        outcomes_add(outcomes, "lost", RESULT_UNKNOWN, "the trace has no snapshot");
        return;
    }
    Outcome *outcome = judge_size("lost", total, 0, budget->limit.amount, false, outcomes);
    outcome->lists_lost = true;
    doubt_pass(outcome, why_more);
}

bool budgets_have_evidence(const Report *report, bool needs_loop, GArray *outcomes) {
    const char *why = report_gap(report);
    if (!why && needs_loop && !report->judged && !report_has_growth(report))
        why = text("inconclusive: %s", report_too_short(report));
    if (why) outcomes_add(outcomes, "evidence", RESULT_UNKNOWN, why);
    return !why;
}

/* ---- Resident memory ---- */

static bool names_resident(const Budget *budget) {
    return budget && budget->domain && is_word(budget->domain, RESIDENT);
}

static void blame_for_resident(const Report *report, Outcome *outcome) {
    if (report->unexplained) g_ptr_array_add(outcome->findings, report->unexplained);
    FOR_EACH (Finding, finding, report->findings) {
        const DomainRow *row = domain_row_for(finding->domain);
        if (finding->is_material && finding_bytes_per_second(finding) > 0 &&
            (!row || row->key == KEY_HOST_MEMORY || row->key == KEY_KERNEL_OBJECT))
            g_ptr_array_add(outcome->findings, finding);
    }
}

static Outcome *judge_resident_growth(const Report *report, const Budget *budget,
                                      GArray *outcomes) {
    const Finding *growth = report->resident_growth;
    bool per_iteration = budget->limit.per_iteration;
    const char *unit = per_iteration ? "iter" : "s";
    double rate = growth ? rate_in(growth, per_iteration) : 0;
    /* Copies add to the job's memory, though to no process's own. */
    FOR_EACH (Finding, copies, report->findings)
        if (copies->verdict == VERDICT_GROWING &&
            g_str_equal(copies->domain, domain_rows[ROW_COPIED].name))
            rate += rate_in(copies, per_iteration), growth = copies;
    if (isnan(rate))
        return outcomes_add(outcomes, "growth " RESIDENT, RESULT_UNKNOWN, UNMARKED_GROWTH);
    Result result = !growth || rate <= budget->limit.amount ? RESULT_PASS
                    : growth->verdict == VERDICT_GROWING    ? RESULT_FAIL
                                                            : RESULT_UNKNOWN;
    static const char *const relations[] = {", within", ", over", " is inconclusive, against"};
    return outcomes_add(outcomes, "growth " RESIDENT, result,
                        text("+%s/%s%s the budget of %s/%s", format_bytes(rate), unit,
                             relations[result], format_bytes(budget->limit.amount), unit));
}

static Outcome *judge_resident_peak(const Report *report, const Budget *budget, GArray *outcomes) {
    const Process *largest = report->processes->pdata[0];
    FOR_EACH (Process, process, report->processes)
        if (process->resident_peak > largest->resident_peak) largest = process;
    Outcome *outcome =
        judge_size("peak " RESIDENT, report->job.peak, 0, budget->limit.amount, false, outcomes);
    if (outcome->result != RESULT_PASS && largest->heap_peak > largest->resident_peak / 2) {
        outcome->process = largest;
        outcome->sites = (SiteQuery){domain_rows[ROW_HEAP].name, true, SITES_TO_BLAME};
    }
    return outcome;
}

static void judge_resident(const Report *report, const GArray *budgets, GArray *outcomes) {
    for (Measure measure = MEASURE_GROWTH; measure <= MEASURE_PEAK; measure++) {
        const Budget *budget = budget_for(budgets, measure, RESIDENT);
        if (!names_resident(budget)) continue;
        if (!report_checked_resident(report) ||
            (measure == MEASURE_GROWTH && report->is_one_domain)) {
            outcomes_add(outcomes, text("%s " RESIDENT, measure_names[measure]), RESULT_UNKNOWN,
                         report->is_one_domain ? "--domain leaves resident memory out"
                                               : RESIDENT_UNCHECKED);
            continue;
        }
        Outcome *outcome =
            (measure == MEASURE_GROWTH ? judge_resident_growth
                                       : judge_resident_peak)(report, budget, outcomes);
        if (outcome->result != RESULT_PASS) blame_for_resident(report, outcome);
    }
}

/* The part of resident growth that no domain accounts for. `budget` may be NULL. */
static void judge_unexplained(const Report *report, const GArray *changes, const Budget *budget,
                              bool has_baseline, GArray *outcomes) {
    if (report->unexplained)
        judge_growth(report, changes, (DomainName){report->unexplained->domain}, budget,
                     has_baseline, outcomes);
    else if (report->judged && !report->is_one_domain && !report_checked_resident(report))
        outcomes_add(outcomes, "growth " RESIDENT, RESULT_UNKNOWN,
                     RESIDENT_UNCHECKED "; mount it, or name the domains to judge, as in "
                                        "--max-growth heap=0");
    else if (report->judged && report->unseen_heap)
        outcomes_add(outcomes, "growth " RESIDENT, RESULT_PASS,
                     text("nothing grows; %s", report_unseen_heap(report)));
}

/* Only resident memory stands in for such a heap, and only its growth. */
static void doubt_unseen_heap(const Report *report, GArray *outcomes) {
    bool has_resident = false;
    FOR_EACH_VALUE (Outcome, outcome, outcomes)
        has_resident |= g_str_equal(outcome->name, "growth " RESIDENT);
    for (guint i = outcomes->len; report->unseen_heap && i--;) {
        Outcome *outcome = &AT(Outcome, outcomes, i);
        if (has_resident && g_str_equal(outcome->name, "growth heap") &&
            outcome->result == RESULT_PASS && report->processes->len == 1)
            g_array_remove_index(outcomes, i);
        else if (g_str_equal(outcome->name, "lost") ||
                 (g_str_has_suffix(outcome->name, " heap") &&
                  !(has_resident && g_str_equal(outcome->name, "growth heap"))))
            doubt_pass(outcome, report_unseen_heap(report));
    }
}

/* ---- All budgets ---- */

static bool has_marks_for(const Report *report, const GArray *budgets, GArray *outcomes) {
    FOR_EACH_VALUE (Budget, budget, budgets)
        if (budget->limit.per_iteration && report->iterations < 2) {
            outcomes_add(outcomes, "evidence", RESULT_UNKNOWN,
                         "a budget per iteration needs marks: call seep_mark() in the loop, or "
                         "give a budget per second");
            return false;
        }
    return true;
}

/* But for brief ones, such as a shell that starts the program. */
static bool all_sat_still(const Report *report) {
    double busy = 0, still = 0;
    FOR_EACH (Process, process, report->processes) {
        double seconds = process->end - process->start;
        busy = fmax(busy, process->workload.sat_still ? 0 : seconds);
        still = fmax(still, process->workload.sat_still ? seconds : 0);
    }
    return busy < still / BRIEF_BESIDE;
}

void budgets_judge(const Report *report, const GArray *budgets, const GPtrArray *baseline,
                   GArray *outcomes) {
    bool judges_all_growth = !budgets->len || baseline;
    /* Whatever a program that sat still was doing, it kept within its budget. */
    bool needs_loop =
        judges_all_growth || (budget_for(budgets, MEASURE_GROWTH, NULL) && !all_sat_still(report));
    if (!budgets_have_evidence(report, needs_loop, outcomes) ||
        !has_marks_for(report, budgets, outcomes))
        return;
    g_autoptr(GPtrArray) none = known_list(), found = known_from(report);
    g_autoptr(GArray) changes = known_compare(baseline ? baseline : none, found),
                      domains = domains_of(report);
    if (report->unjudged && (judges_all_growth || budget_for(budgets, MEASURE_GROWTH, NULL)))
        outcomes_add(outcomes, "process", RESULT_UNKNOWN, report_unjudged(report));
    if (needs_loop && !report->judged)
        outcomes_add(outcomes, "evidence", RESULT_UNKNOWN,
                     text("inconclusive: %s", report_too_short(report)));
    judge_resident(report, budgets, outcomes);
    /* A budget that names resident memory has judged all its growth. */
    const Budget *general = budget_for(budgets, MEASURE_GROWTH, RESIDENT);
    if (!names_resident(general) && (general || judges_all_growth))
        judge_unexplained(report, changes, general, baseline, outcomes);
    FOR_EACH_VALUE (DomainName, domain, domains) {
        const Budget *budget = budget_for(budgets, MEASURE_GROWTH, domain->name);
        if (budget || judges_all_growth)
            judge_growth(report, changes, *domain, budget, baseline, outcomes);
        for (Measure measure = MEASURE_PEAK; measure <= MEASURE_UNFREED; measure++)
            if ((budget = budget_for(budgets, measure, domain->name)) && applies(budget, *domain) &&
                !domain_is_of_pages(domain->name))
                judge_level(report, *domain, budget, outcomes);
    }
    const Budget *lost = budget_for(budgets, MEASURE_LOST, NULL);
    if (lost) judge_lost(report, lost, outcomes);
    doubt_unseen_heap(report, outcomes);

    FOR_EACH_VALUE (Budget, budget, budgets) {
        bool seen = !budget->domain || names_resident(budget);
        FOR_EACH_VALUE (DomainName, domain, domains)
            seen = seen || domain_matches(budget->domain, domain->name);
        if (seen) continue;
        /* A GPU's domain may be empty because its driver was missed. The kernel's cannot be. */
        bool is_unused = (domain_is_os(budget->domain) || domain_is_of_pages(budget->domain)) &&
                         report->main->has_os_domains && !report->is_one_domain;
        outcomes_add(outcomes, text("%s %s", measure_names[budget->measure], budget->domain),
                     is_unused ? RESULT_PASS : RESULT_UNKNOWN,
                     is_unused ? domain_is_os(budget->domain) ? "it used none" : "nothing grows"
                               : "nothing was recorded in this domain");
    }
    if (!outcomes->len)
        outcomes_add(outcomes, "evidence", RESULT_UNKNOWN,
                     "nothing was recorded in the chosen domain");
}
