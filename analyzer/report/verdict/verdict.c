#include "report/verdict/verdict.h"

#include "report/verdict/internal.h"
#include "report/verdict/passes.h"
#include "report/verdict/rollup.h"
#include "report/verdict/scope.h"

#include <math.h>

/* A doubt about this share of a domain's memory could change the answer. */
#define MATERIAL_SHARE 0.05
/* One about less than this share is not worth the reader's time. */
#define SLIGHT_SHARE 0.001
/* A process has few handles, so a doubt must be about this many as well. */
enum { MATERIAL_HANDLES = 4 };
/* A verdict needs eight steps in the second half. Twice as many samples give them nearly always. */
enum { SAMPLES_TO_SEE = 16 };

typedef struct {
    const History *history;
    const Question *question;
    Verdicts *out;
    const Work *work;
    const Loop *loop;
    Axis axis;
    bool has_sought_passes;
    Passes passes;
    GArray *candidates; /* Candidate */
} Context;

/* A finding in one loop. Another loop may have a better one for the same accounts. */
typedef struct {
    Finding *finding;
    double gain;
    GPtrArray *accounts;  /* the first gained most */
    double resident_rate; /* the most resident bytes per second that it accounts for */
} Candidate;

static size_t index_of(const Context *context, const Account *account) {
    return account - (Account *)context->history->accounts->data;
}

static uint8_t *verdict_of(const Context *context, const Account *account) {
    return &context->out->of_accounts->data[index_of(context, account)];
}

/* Asks which suppression hides it, once. Returns that one's number, or 0. */
static guint suppress(const Context *context, const Account *account) {
    const SiteNames *names = &context->question->names;
    guint *number = &AT(guint, context->out->suppressions, index_of(context, account));
    if (!*number) *number = names->suppression(names->context, account);
    if (*number) *verdict_of(context, account) = SUPPRESSED;
    return *number;
}

/* Whether it changed after the loop's first eighth. */
static bool has_moved(const Axis *axis, const Account *account) {
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && (int)reader.point.index <= axis->span.end;)
        if (axis->cell_of[reader.point.index] > axis->last / 8) return true;
    return false;
}

/* MAP_NORESERVE is how programs reserve address space that they may never touch. */
static bool is_untouched(const Context *context, const Group *group, const Account *first) {
    const Axis *axis = &context->axis;
    double rise = history_resident_at(context->history, axis->time[axis->last]).total -
                  history_resident_at(context->history, axis->time[axis->last / 2]).total;
    return first->call == CALL_MMAP_NORESERVE && rise < group->judgement.gain / 10;
}

static Finding *finding_of(const Context *context, const Group *group, const Curve *curve) {
    const Axis *axis = &context->axis;
    const Judgement *judgement = &group->judgement;
    const Account *first = group->accounts->pdata[0];
    Finding *finding =
        finding_in_loop(context->loop, axis, curve, judgement, context->question->process);
    if (!finding) return NULL;
    bool was_given_back = context->loop->kind == LOOP_MINOR &&
                          axis->span.end < axis->all_loops.end &&
                          curve->final_level < finding->growth.live - judgement->gain;
    if (is_untouched(context, group, first) || was_given_back) {
        finding_free(finding);
        return NULL;
    }
    finding->domain = context->history->domains[first->domain]->name;
    finding->suppression = AT(guint, context->out->suppressions, index_of(context, first));
    finding->python_arenas = first->call == CALL_PYTHON_ARENA;
    finding->device = first->device;
    finding->stack = finding->blamed = group->stack;
    finding->passes = context->passes.count, finding->pass_line = context->passes.line;
    finding->shared_frames = group->shared_frames;
    finding->rolled_up = group->rolled_up;
    if (axis->handles && first->now.allocations)
        finding->bytes_each =
            (double)first->now.allocated_bytes * BLOCK_UNIT / (double)first->now.allocations;

    double weight = judgement->gain / fmax(axis->level, 1);
    if (!axis->by_marks && !axis->too_short &&
        may_be_late_warm_up(context->work, axis->span, group->accounts, weight < SLIGHT_SHARE)) {
        finding->verdict = VERDICT_INCONCLUSIVE;
        finding->doubt = "it grew while new code still ran, as in a warm-up";
        finding->is_material = false;
    }
    finding->is_material |=
        weight >= MATERIAL_SHARE && (!axis->handles || judgement->gain >= MATERIAL_HANDLES);
    finding->is_slight = !finding->is_material && !axis->too_short && weight < SLIGHT_SHARE;
    return finding;
}

/* Mappings may be an allocator's reserves, which say little of what it keeps in them. They explain
 * only the pages that are touched at once, and resident_check.c sees to that. */
static bool explains_resident(const Candidate *candidate) {
    const Account *first = candidate->accounts->pdata[0];
    return first->domain != DOMAIN_MMAP || candidate->finding->python_arenas;
}

static void add_candidate(const Context *context, const Group *group) {
    Curve curve;
    curve_of(&curve, &context->axis, group->accounts);
    Candidate candidate = {finding_of(context, group, &curve), group->judgement.gain};
    if (!candidate.finding) return;
    candidate.accounts = g_ptr_array_new();
    g_ptr_array_sort(group->members, members_by_gain);
    FOR_EACH (Member, member, group->members) {
        if (member->judgement.gain <= 0 && candidate.accounts->len) continue;
        candidate.finding->stacks++;
        g_ptr_array_extend(candidate.accounts, member->accounts, NULL, NULL);
    }
    if (explains_resident(&candidate))
        candidate.resident_rate = finding_bytes_per_second(candidate.finding);
    g_array_append_val(context->candidates, candidate);

    const Line *line = judged_line(&curve, &group->judgement);
    GPtrArray *young = context->out->young;
    if (young->len && line->age && candidate.finding->verdict == VERDICT_GROWING &&
        !candidate.finding->suppression)
        FOR_EACH (Account, account, candidate.accounts)
            young_add((Series **)&young->pdata[index_of(context, account)], context->history,
                      &context->axis, line, account);
}

static double level_at(const Account *account, int bucket) {
    int64_t level = 0;
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && (int)reader.point.index <= bucket;)
        level = reader.point.level;
    return (double)level;
}

/* Only once something grows, as it has to name sites. */
static void infer_passes(Context *context) {
    const Axis *axis = &context->axis;
    if (context->has_sought_passes || axis->by_marks || axis->too_short) return;
    context->has_sought_passes = true;
    context->passes = passes_of(context->work, &context->question->names, axis->span);
    if (context->passes.count) axis_add_passes(&context->axis, context->passes.by_bucket);
    g_clear_pointer(&context->passes.by_bucket, g_free);
}

static void hear_accounts(Context *context, const GPtrArray *moved) {
    g_autoptr(GPtrArray) members = members_of(&context->question->names, &context->axis, moved);
    g_autoptr(GPtrArray) groups = roll_up(&context->axis, members);
    if (groups->len) infer_passes(context);
    FOR_EACH (Group, group, groups) add_candidate(context, group);
}

static GPtrArray *list_at(GPtrArray *lists, guint index) {
    if (index >= lists->len) g_ptr_array_set_size(lists, (int)index + 1);
    if (!lists->pdata[index]) lists->pdata[index] = g_ptr_array_new();
    return lists->pdata[index];
}

static void hear_domain(Context *context, int domain) {
    const SiteNames *names = &context->question->names;
    Axis *axis = &context->axis;
    axis->handles = context->history->domains[domain]->handles;
    axis->level = 0;
    /* Summed together, a harness's steady growth would pass for that of the user's few blocks. */
    g_autoptr(GPtrArray) users = g_ptr_array_new(), harnesses = g_ptr_array_new();
    /* Those of each suppression, by its number, to say how much it hides. */
    g_autoptr(GPtrArray) hidden = g_ptr_array_new();
    /* A buffer that moved needs all of its past, in whichever accounts that was. */
    g_autoptr(GHashTable) lineages = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (Account, account, context->history->accounts)
        if (account->domain == domain && account->lineage && has_moved(axis, account))
            g_hash_table_add(lineages, GUINT_TO_POINTER(account->lineage));
    FOR_EACH_VALUE (Account, account, context->history->accounts) {
        if (account->domain != domain) continue;
        axis->level += level_at(account, axis->span.end) / (axis->handles ? BLOCK_UNIT : 1);
        if (account->lineage ? !g_hash_table_contains(lineages, GUINT_TO_POINTER(account->lineage))
                             : !has_moved(axis, account))
            continue;
        guint suppression = suppress(context, account);
        if (suppression)
            g_ptr_array_add(list_at(hidden, suppression), account);
        else if (names->is_harnesses && names->is_harnesses(names->context, account))
            g_ptr_array_add(harnesses, account);
        else
            g_ptr_array_add(users, account);
    }
    hear_accounts(context, users);
    hear_accounts(context, harnesses);
    FOR_EACH (GPtrArray, accounts, hidden)
        if (accounts) hear_accounts(context, accounts), g_ptr_array_unref(accounts);
}

static int by_strength(const void *a, const void *b) {
    const Candidate *first = a, *second = b;
    return first->finding->verdict != second->finding->verdict
               ? COMPARE(second->finding->verdict, first->finding->verdict)
               : COMPARE(second->gain, first->gain);
}

static guint hash_place(const void *finding) { return g_direct_hash(((Finding *)finding)->stack); }

static gboolean is_same_place(const void *a, const void *b) {
    const Finding *first = a, *second = b;
    return first->stack == second->stack && first->domain == second->domain &&
           first->rolled_up == second->rolled_up && first->python_arenas == second->python_arenas &&
           first->suppression == second->suppression;
}

/* No site is in two findings: one that grows in several loops goes to the strongest. So does a
 * stack that reads the same, as when a compiler has made a copy of the code for each loop. */
static void settle_candidates(const Context *context) {
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL),
                          places = g_hash_table_new(hash_place, is_same_place);
    g_array_sort(context->candidates, by_strength);
    FOR_EACH_VALUE (Candidate, candidate, context->candidates) {
        g_autoptr(GPtrArray) accounts = candidate->accounts;
        Finding *finding = candidate->finding;
        Finding *owner = g_hash_table_lookup(owners, accounts->pdata[0]) ?: g_hash_table_lookup(places, finding) ?: finding;
        FOR_EACH (Account, account, accounts) {
            if (g_hash_table_contains(owners, account)) continue;
            g_hash_table_insert(owners, account, owner);
            if (!finding->suppression) *verdict_of(context, account) = finding->verdict;
            g_array_append_val(owner->sites, account->site);
            owner->allocations += (double)account->now.allocations / BLOCK_UNIT;
            if (account->device != owner->device) owner->device = -1;
        }
        if (owner != finding) {
            Share *share = &AT(Share, owner->shares, 0);
            share->start = owner->start = fmin(owner->start, finding->start);
            share->end = owner->end = fmax(owner->end, finding->end);
            finding_free(finding);
            continue;
        }
        g_hash_table_add(places, finding);
        if (finding->suppression) {
            g_ptr_array_add(context->out->suppressed, finding);
            continue;
        }
        if (finding->verdict == VERDICT_GROWING && !finding->handles)
            context->out->workload.gain += 2 * candidate->gain;
        g_ptr_array_add(context->out->findings, finding);
    }
}

static double explained_within(const Context *context) {
    const Axis *axis = &context->axis;
    double rate = 0;
    FOR_EACH_VALUE (Candidate, candidate, context->candidates)
        if (candidate->finding->start < axis->time[axis->last] &&
            candidate->finding->end > axis->time[0])
            rate += candidate->resident_rate;
    return rate;
}

static void hear_resident(const Context *context) {
    const Question *question = context->question;
    if (question->domain || context->axis.too_short) return;
    resident_check_merge(&context->out->resident_check,
                         resident_check_of(context->history, context->loop, &context->axis,
                                           explained_within(context), question->process));
}

static void hear_loops(Context *context, const Work *work, const Scope *scope) {
    context->work = work;
    FOR_EACH_VALUE (Loop, loop, scope->loops) {
        context->loop = loop;
        context->has_sought_passes = false, context->passes = (Passes){0};
        context->axis = axis_of(work, loop, scope->span);
        for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++)
            if (history_domain(context->history, domain, context->question->domain))
                hear_domain(context, domain);
        /* Calls that are only a heartbeat beside silent work are no clock for it. */
        if (loop->label || !spans_overlap(loop->span, scope->silent) ||
            !is_mostly_silent(work, loop->span))
            hear_resident(context);
        axis_clear(&context->axis);
    }
    if (scope->silent.end) {
        Loop silent = {scope->silent, .kind = LOOP_SILENT};
        context->loop = &silent;
        context->axis = axis_of(work, &silent, silent.span);
        hear_resident(context);
        context->loop = NULL;
        axis_clear(&context->axis);
    }
    settle_candidates(context);
    const Finding *unexplained = context->out->resident_check.unexplained;
    if (unexplained)
        context->out->workload.gain +=
            unexplained->growth.per_second * (unexplained->end - unexplained->start);
}

static void presume(const Context *context) {
    const Question *question = context->question;
    FOR_EACH_VALUE (Account, account, context->history->accounts) {
        *verdict_of(context, account) =
            context->out->workload.skip_reason ? VERDICT_INCONCLUSIVE : VERDICT_BOUNDED;
        if (account->now.live.blocks &&
            history_domain(context->history, account->domain, question->domain))
            suppress(context, account);
    }
}

static Unseen unseen_in(const History *history, const Phase *loops) {
    double bytes = SAMPLES_TO_SEE * (double)history->sample_interval;
    if (loops->end <= loops->start) return (Unseen){0};
    return (Unseen){bytes / (loops->end - loops->start), bytes / fmax(1, loops->iterations)};
}

Verdicts verdicts_on(const History *history, const Question *question) {
    guint count = history->accounts->len;
    Verdicts out = {finding_list(),
                    finding_list(),
                    g_byte_array_new_take(g_malloc0(count), count),
                    g_array_set_size(ARRAY_OF(guint), count),
                    g_ptr_array_new_with_free_func(g_free),
                    {SKIP_TOO_SHORT, .start = history->start, .end = history->end}};
    if (history->charts_sites) g_ptr_array_set_size(out.young, (int)count);
    g_autoptr(GArray) candidates = ARRAY_OF(Candidate);
    Context context = {history, question, &out, .candidates = candidates};
    if (history->buckets->len < 2) {
        out.phases = ARRAY_OF(Phase);
        presume(&context);
        return out;
    }
    Work work = work_of(history);
    Scope scope = scope_of(&work, &question->names, question->is_chosen);
    out.workload = scope.workload;
    out.workload.peak = (double)history->domains[DOMAIN_HEAP]->peak;
    out.phases = scope.phases;
    out.unseen = unseen_in(history, &scope.workload.loops);
    presume(&context);
    if (!out.workload.skip_reason || question->wants_any_hint) hear_loops(&context, &work, &scope);
    g_array_unref(scope.loops);
    work_clear(&work);
    return out;
}

void verdicts_clear(Verdicts *verdicts) {
    g_clear_pointer(&verdicts->findings, g_ptr_array_unref);
    g_clear_pointer(&verdicts->of_accounts, g_byte_array_unref);
    g_clear_pointer(&verdicts->suppressed, g_ptr_array_unref);
    g_clear_pointer(&verdicts->suppressions, g_array_unref);
    resident_check_clear(&verdicts->resident_check);
    g_clear_pointer(&verdicts->young, g_ptr_array_unref);
    g_clear_pointer(&verdicts->phases, g_array_unref);
}
