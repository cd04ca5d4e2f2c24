#include "model/subject.h"

#include "base/domain_names.h"
#include "holders/holders.h"
#include "model/unexplained.h"
#include "model/wrappers.h"
#include "replay/stops.h"
#include "symbols/suppress.h"
#include "trace/notes.h"
#include "trace/snapshots.h"

Subject *subject_new(Image *image, const ReportOptions *options, Process *process) {
    Subject subject = {image, options, .history = history_of(image), .namer = namer_new(image),
                       .process = process};
    process->name.pid = image->header.pid;
    process->name.host = intern_text(image->header.host, -1);
    return g_memdup2(&subject, sizeof subject);
}

void subject_drop_sites(Subject *subject) {
    history_drop_accounts(subject->history);
    g_clear_pointer(&subject->namer, namer_free);
    notes_drop_definitions(subject->image);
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
    g_free(subject);
}

static const Stack *stack_of(void *context, const Account *account) {
    const Subject *subject = context;
    return namer_stack(subject->namer, account->site, subject->options->all_frames);
}

static bool is_suppressed(void *context, const Account *account) {
    const Subject *subject = context;
    return suppressions_hide(subject->options->suppressions, subject->namer, account->site,
                             account->call);
}

void subject_judge(Subject *subject, const Marks *marks, bool wants_any_hint) {
    const ReportOptions *options = subject->options;
    Process *process = subject->process;
    stops_describe(subject->history, subject->image, marks);
    verdicts_clear(&subject->verdicts);
    subject->verdicts =
        verdicts_on(subject->history, &(Question){process->name,
                                                  options->domain,
                                                  options->pid || options->from.kind,
                                                  wants_any_hint,
                                                  {stack_of, is_suppressed, subject}});

    if (subject->verdicts.books.unexplained)
        describe_unexplained(subject->verdicts.books.unexplained, subject);

    find_wrappers(subject);
    FOR_EACH (Finding, finding, subject->verdicts.findings)
        finding->blamed = namer_blame(subject->namer, finding->stack);

    Holdings *holdings =
        holdings_new(snapshots_read(subject->image), subject->image, subject->namer);
    if (!holdings) return;
    FOR_EACH (Finding, finding, subject->verdicts.findings)
        if (!domain_is_os(finding->domain)) holdings_explain(holdings, finding);
    process->lost = holdings_lost(holdings, options->domain, options->suppressions);
    holdings_free(holdings);
}
