#include "report/model/subject.h"

#include "base/domain_names.h"
#include "replay/stops.h"
#include "report/holders/holders.h"
#include "report/model/internal.h"
#include "symbols/suppress.h"
#include "trace/notes.h"
#include "trace/snapshots.h"

enum { SITES_FOR_A_LINE = 16 }; /* those that gained most */

Subject *subject_new(Image *image, const ReportOptions *options, Process *process) {
    Subject subject = {image,
                       options,
                       .history = history_of(image),
                       .namer = namer_new(image),
                       .hidden = ARRAY_OF(Hidden),
                       .process = process};
    process->name.pid = image->header.pid;
    process->name.host = intern_text(image->header.host, -1);
    return g_memdup2(&subject, sizeof subject);
}

/* Only the main process has a chart in the text, and that keeps its sites. */
static void drop_charts(Subject *subject) {
    g_free(g_array_steal(subject->process->chart_times, NULL));
    g_free(g_array_steal(subject->process->resident_levels, NULL));
    FOR_EACH (Usage, usage, subject->process->usages)
        g_free(g_array_steal(usage->level, NULL)), g_free(g_array_steal(usage->high, NULL));
}

void subject_shrink(Subject *subject) {
    subject_drop_sites(subject);
    if (!subject->options->charts_sites) drop_charts(subject);
}

void subject_drop_sites(Subject *subject) {
    history_drop_accounts(subject->history);
    g_clear_pointer(&subject->namer, namer_free);
    image_drop_definitions(subject->image);
}

void subject_restart(Subject *subject) {
    history_free(subject->history);
    subject->history = history_of(subject->image);
    subject->namer = namer_new(subject->image);
}

void subject_free(void *data) {
    Subject *subject = data;
    g_clear_pointer(&subject->replay, replay_free);
    subject_drop_sites(subject);
    history_free(subject->history);
    verdicts_clear(&subject->verdicts);
    g_array_unref(subject->hidden);
    g_free(subject);
}

static const Stack *stack_of(void *context, const Account *account) {
    const Subject *subject = context;
    return namer_stack(subject->namer, account->site, subject->options->all_frames);
}

static guint suppression_of(void *context, const Account *account) {
    const Subject *subject = context;
    return suppressions_hide(subject->options->suppressions, subject->namer, account->site,
                             account->call);
}

static bool is_harnesses(void *context, const Account *account) {
    return harness_made(context, account->site);
}

/* The frames that many stacks share may end in an event loop, above all that a task runs. */
static const Frame *line_below(const Subject *subject, const Finding *finding) {
    if (!finding->rolled_up || own_line(finding->blamed)) return NULL;
    const Frame *library = NULL;
    for (guint i = 0; i < MIN(finding->sites->len, SITES_FOR_A_LINE); i++) {
        const Stack *stack = namer_stack(subject->namer, AT(uint32_t, finding->sites, i), false);
        const Frame *own = own_line(stack);
        if (own && own->flags & IS_SCRIPT) return own;
        if (!library || !frame_package(library)) library = library_line(stack) ?: library;
    }
    return library;
}

/* A site that allocated once made its container in advance, and says nothing of who fills it. */
static void find_keeping_lines(const Subject *subject) {
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    FOR_EACH (Finding, finding, subject->verdicts.findings)
        if (finding->keeping_site)
            g_hash_table_insert(calls, GUINT_TO_POINTER(finding->keeping_site), NULL);
    FOR_EACH_VALUE (Account, account, subject->history->accounts)
        if (account->now.allocations > BLOCK_UNIT &&
            g_hash_table_contains(calls, GUINT_TO_POINTER(account->site)))
            g_hash_table_insert(calls, GUINT_TO_POINTER(account->site), account);
    FOR_EACH (Finding, finding, subject->verdicts.findings) {
        if (!g_hash_table_lookup(calls, GUINT_TO_POINTER(finding->keeping_site))) continue;
        const Frame *line = own_line(namer_stack(subject->namer, finding->keeping_site, false));
        finding->keeping_line = line && line->flags & IS_SCRIPT ? line : NULL;
    }
}

static void explain_each(const Holdings *holdings, GPtrArray *findings) {
    FOR_EACH (Finding, finding, findings)
        if (!finding->handles || !domain_is_os(finding->domain))
            holdings_explain(holdings, finding);
    holdings_join_garbage(findings);
}

static void explain_findings(Subject *subject) {
    Holdings *holdings =
        holdings_new(snapshots_read(subject->image), subject->image, subject->namer);
    if (!holdings) return;
    explain_each(holdings, subject->verdicts.findings);
    explain_each(holdings, subject->verdicts.suppressed); /* garbage is no hidden growth */
    find_keeping_lines(subject);
    subject->process->lost = holdings_lost(holdings, subject->options->domain,
                                           subject->options->suppressions, subject->hidden);
    holdings_free(holdings);
}

/* A finding may have lost its verdict since it was judged, and its sites must follow. */
static void pass_doubts_to_sites(Subject *subject) {
    g_autoptr(GHashTable) doubted = g_hash_table_new(NULL, NULL);
    FOR_EACH (Finding, finding, subject->verdicts.findings) {
        if (finding->verdict == VERDICT_GROWING) continue;
        FOR_EACH_VALUE (uint32_t, site, finding->sites)
            g_hash_table_add(doubted, GUINT_TO_POINTER(*site));
    }
    const GArray *accounts = subject->history->accounts;
    uint8_t *verdicts = subject->verdicts.of_accounts->data;
    for (guint i = 0; g_hash_table_size(doubted) && i < accounts->len; i++)
        if (verdicts[i] == VERDICT_GROWING &&
            g_hash_table_contains(doubted, GUINT_TO_POINTER(AT(Account, accounts, i).site)))
            verdicts[i] = VERDICT_INCONCLUSIVE;
}

void subject_judge(Subject *subject, const Marks *marks, bool wants_any_hint) {
    const ReportOptions *options = subject->options;
    Process *process = subject->process;
    stops_describe(subject->history, subject->image, marks);
    verdicts_clear(&subject->verdicts);
    SiteNames names = {stack_of, suppression_of, subject, options->harness ? is_harnesses : NULL};
    subject->verdicts = verdicts_on(
        subject->history, &(Question){process->name, options->domain,
                                      options->pid || options->from.kind, wants_any_hint, names});

    if (subject->verdicts.books.unexplained)
        describe_unexplained(subject->verdicts.books.unexplained, subject);

    if (options->wants_kept) find_kept(subject);
    find_wrappers(subject);
    FOR_EACH (Finding, finding, subject->verdicts.findings) {
        finding->blamed = namer_blame(subject->namer, finding->stack);
        finding->line = line_below(subject, finding);
    }
    blame_callers_of_allocators(subject);
    g_array_set_size(subject->hidden, 0);
    tally_suppressed(subject);
    explain_findings(subject);
    if (options->harness) excuse_harness(subject);
    doubt_turnover(subject);
    pass_doubts_to_sites(subject);
}
