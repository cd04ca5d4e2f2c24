#include "report/model/recorded.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "base/paths.h"
#include "replay/stops.h"
#include "report/holders/holders.h"
#include "report/model/internal.h"
#include "symbols/suppress.h"
#include "trace/notes.h"
#include "trace/snapshots.h"

enum { SITES_FOR_A_LINE = 16 }; /* those that gained most */

Recorded *recorded_new(Image *image, const ReportOptions *options, Process *process) {
    Recorded recorded = {image,
                         options,
                         .history = history_of(image),
                         .namer = namer_new(image),
                         .hidden = ARRAY_OF(Hidden),
                         .process = process};
    process->name.pid = image->header.pid;
    process->name.host = intern_text(image->header.host, -1);
    return g_memdup2(&recorded, sizeof recorded);
}

/* Only the main process has a chart in the text, and that keeps its sites. */
static void drop_charts(Recorded *recorded) {
    g_free(g_array_steal(recorded->process->chart_times, NULL));
    g_free(g_array_steal(recorded->process->resident_levels, NULL));
    FOR_EACH (Usage, usage, recorded->process->usages)
        g_free(g_array_steal(usage->level, NULL)), g_free(g_array_steal(usage->high, NULL));
}

void recorded_shrink(Recorded *recorded) {
    recorded_drop_sites(recorded);
    if (!recorded->options->charts_sites) drop_charts(recorded);
}

void recorded_drop_sites(Recorded *recorded) {
    history_drop_accounts(recorded->history);
    g_clear_pointer(&recorded->namer, namer_free);
    image_drop_definitions(recorded->image);
}

void recorded_restart(Recorded *recorded) {
    history_free(recorded->history);
    recorded->history = history_of(recorded->image);
    recorded->namer = namer_new(recorded->image);
}

void recorded_free(void *data) {
    Recorded *recorded = data;
    g_clear_pointer(&recorded->replay, replay_free);
    recorded_drop_sites(recorded);
    history_free(recorded->history);
    verdicts_clear(&recorded->verdicts);
    g_array_unref(recorded->hidden);
    g_free(recorded);
}

static const Stack *stack_of(void *context, const Account *account) {
    const Recorded *recorded = context;
    return namer_stack(recorded->namer, account->site, recorded->options->all_frames);
}

static guint suppression_of(void *context, const Account *account) {
    const Recorded *recorded = context;
    return suppressions_hide(recorded->options->suppressions, recorded->namer, account->site,
                             account->call);
}

static bool is_harnesses(void *context, const Account *account) {
    return harness_made(context, account->site);
}

/* The frames that many stacks share may end in an event loop, above all that a task runs. */
static const Frame *line_below(const Recorded *recorded, const Finding *finding) {
    if (!finding->rolled_up || own_line(finding->blamed)) return NULL;
    const Frame *library = NULL;
    for (guint i = 0; i < MIN(finding->sites->len, SITES_FOR_A_LINE); i++) {
        const Stack *stack = namer_stack(recorded->namer, AT(uint32_t, finding->sites, i), false);
        const Frame *own = own_line(stack);
        if (own && own->flags & IS_SCRIPT) return own;
        if (!library || !frame_package(library)) library = library_line(stack) ?: library;
    }
    return library;
}

/* A site that made only one object and its storage made a container in advance, and says nothing of
 * who fills it. */
static void find_keeping_lines(const Recorded *recorded) {
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    FOR_EACH (Finding, finding, recorded->verdicts.findings)
        if (finding->keeping_site)
            g_hash_table_insert(calls, GUINT_TO_POINTER(finding->keeping_site), NULL);
    FOR_EACH_VALUE (Account, account, recorded->history->accounts)
        if (account->now.allocations > 2 * BLOCK_UNIT &&
            g_hash_table_contains(calls, GUINT_TO_POINTER(account->site)))
            g_hash_table_insert(calls, GUINT_TO_POINTER(account->site), account);
    FOR_EACH (Finding, finding, recorded->verdicts.findings) {
        if (!g_hash_table_lookup(calls, GUINT_TO_POINTER(finding->keeping_site))) continue;
        const Frame *line = own_line(namer_stack(recorded->namer, finding->keeping_site, false));
        finding->keeping_line = line && line->flags & IS_SCRIPT ? line : NULL;
    }
}

/* Whether the root is a local variable of a function in the stack, which is not the user's. */
static bool is_librarys_local(const Hop *root, const Stack *stack) {
    TEXT_SCOPE;
    bool is_in_stack = false;
    for (int i = 0; root->via && i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        if (!frame->function || !strstr(root->via, text(" %s" PATH_LOCALS, frame->function)))
            continue;
        if (frame->flags & IS_USER) return false;
        is_in_stack = true;
    }
    return is_in_stack;
}

/* By what holds it most nearly, and by what adds to that. Without a snapshot, any code of the
 * user's in its stack might be what keeps it. */
static bool is_librarys(const Recorded *recorded, const Finding *finding) {
    if (finding->handles || domain_is_gpu_or_pool(finding->domain) || !finding->sites->len ||
        finding->lost_bytes > finding->growth.live / 2)
        return false;
    const Stack *stack = namer_stack(recorded->namer, AT(uint32_t, finding->sites, 0), false);
    if (!stack_has_users_code(stack) &&
        (!finding->keeping_site ||
         !stack_has_users_code(namer_stack(recorded->namer, finding->keeping_site, false))))
        return true;
    /* One snapshot alone cannot tell whether a container gains, but the trace can. */
    if (!finding->held_by->len ||
        (g_hash_table_contains(recorded->verdicts.gaining,
                               GUINT_TO_POINTER(finding->keeping_site)) &&
         stack_is_users(namer_stack(recorded->namer, finding->keeping_site, false))))
        return false;
    const Hop *nearest = &AT(Hop, finding->held_by, 0);
    /* A thinned trace lacks some holders. What holds those must tell. */
    while (!nearest->root && !nearest->site && trace_is_thinned(&recorded->image->header) &&
           nearest + 1 < &AT(Hop, finding->held_by, finding->held_by->len))
        nearest++;
    if (!nearest->root) return nearest->stack->depth && !stack_is_users(nearest->stack);
    return nearest->module ? namer_is_installed(recorded->namer, nearest->module)
                           : is_librarys_local(nearest, stack);
}

static void add_evidence(void *context, Verdicts *verdicts) {
    Recorded *recorded = context;
    const ReportOptions *options = recorded->options;
    recorded->verdicts = *verdicts;
    if (verdicts->resident_check.unexplained)
        describe_unexplained(verdicts->resident_check.unexplained, recorded);
    if (options->wants_kept) find_gains(recorded);
    find_wrappers(recorded);
    FOR_EACH (Finding, finding, verdicts->findings) {
        finding->blamed = namer_blame(recorded->namer, finding->stack);
        finding->line = line_below(recorded, finding);
    }
    blame_callers_of_allocators(recorded);
    if (recorded->holdings) {
        holdings_explain(recorded->holdings, verdicts->findings, verdicts->gaining);
        holdings_explain(recorded->holdings, verdicts->suppressed,
                         verdicts->gaining); /* garbage is no hidden growth */
        find_keeping_lines(recorded);
    }
    if (options->harness) skip_harness(recorded);
    doubt_turnover(recorded);
    FOR_EACH (Finding, finding, verdicts->findings)
        finding->evidence.is_librarys = is_librarys(recorded, finding);
    find_costs(recorded);
    advise_on_runtimes(recorded, verdicts);
    add_page_findings(recorded, verdicts);
    recorded->verdicts = *verdicts;
}

GHashTable *findings_by_site(const Recorded *recorded) {
    GHashTable *findings = g_hash_table_new(NULL, NULL);
    FOR_EACH (Finding, finding, recorded->verdicts.findings)
        FOR_EACH_VALUE (uint32_t, site, finding->sites)
            g_hash_table_insert(findings, GUINT_TO_POINTER(*site), finding);
    return findings;
}

static void note_lost(Recorded *recorded, const GArray *losses) {
    Lost *lost = &recorded->process->lost;
    g_clear_pointer(&lost->stacks, g_array_unref);
    *lost = losses ? holdings_lost(recorded->holdings, losses) : (Lost){0};
    g_autoptr(GHashTable) findings = findings_by_site(recorded);
    for (guint i = 0; lost->stacks && i < lost->stacks->len; i++) {
        LostStack *stack = &AT(LostStack, lost->stacks, i);
        stack->is_in_finding = g_hash_table_contains(findings, GUINT_TO_POINTER(stack->site));
        stack->stack = namer_blame(recorded->namer, stack->stack);
    }
}

void recorded_judge(Recorded *recorded, const Trace *trace, bool wants_any_hint) {
    const ReportOptions *options = recorded->options;
    Marks marks = trace_marks_for(trace, recorded->image);
    stops_describe(recorded->history, recorded->image, &marks);
    marks_clear(&marks);
    verdicts_clear(&recorded->verdicts);
    g_array_set_size(recorded->hidden, 0);
    recorded->holdings =
        holdings_new(snapshots_read(recorded->image), recorded->image, recorded->namer);
    g_autoptr(GArray) losses = recorded->holdings
                                   ? holdings_losses(recorded->holdings, options->domain,
                                                     options->suppressions, recorded->hidden)
                                   : NULL;
    SiteNames names = {stack_of, suppression_of, recorded, options->harness ? is_harnesses : NULL};
    recorded->verdicts =
        verdicts_on(recorded->history, &(Question){recorded->process->name, options->domain,
                                                   options->pid || options->from.kind,
                                                   wants_any_hint, names, losses, add_evidence});
    FOR_EACH_VALUE (Kept, kept, recorded->verdicts.kept)
        if (kept->stack) kept->stack = namer_blame(recorded->namer, kept->stack);
    tally_suppressed(recorded);
    note_lost(recorded, losses);
    describe_ending(recorded->process, recorded->image, trace);
    describe_shortage(recorded);
    describe_older(recorded);
    g_clear_pointer(&recorded->holdings, holdings_free);
}
