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
    GArray *claims; /* Claim */
} Hearing;

/* A finding in one loop. Another loop may have a better one for the same accounts. */
typedef struct {
    Finding *finding;
    double gain;
    GPtrArray *accounts;  /* the first gained most */
    double resident_rate; /* the most resident bytes per second that it accounts for */
} Claim;

static size_t index_of(const Hearing *hearing, const Account *account) {
    return account - (Account *)hearing->history->accounts->data;
}

static uint8_t *verdict_of(const Hearing *hearing, const Account *account) {
    return &hearing->out->of_accounts->data[index_of(hearing, account)];
}

/* Asks which suppression hides it, once. Returns that one's number, or 0. */
static guint suppress(const Hearing *hearing, const Account *account) {
    const SiteNames *names = &hearing->question->names;
    guint *number = &AT(guint, hearing->out->suppressions, index_of(hearing, account));
    if (!*number) *number = names->suppression(names->context, account);
    if (*number) *verdict_of(hearing, account) = SUPPRESSED;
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
static bool is_untouched(const Hearing *hearing, const Group *group, const Account *first) {
    const Axis *axis = &hearing->axis;
    double rise = history_resident_at(hearing->history, axis->time[axis->last]).total -
                  history_resident_at(hearing->history, axis->time[axis->last / 2]).total;
    return first->call == CALL_MMAP_NORESERVE && rise < group->judgement.gain / 10;
}

static Finding *finding_of(const Hearing *hearing, const Group *group, const Curve *curve) {
    const Axis *axis = &hearing->axis;
    const Judgement *judgement = &group->judgement;
    const Account *first = group->accounts->pdata[0];
    Finding *finding =
        finding_in_loop(hearing->loop, axis, curve, judgement, hearing->question->process);
    if (!finding) return NULL;
    bool was_given_back = hearing->loop->kind == LOOP_MINOR &&
                          axis->span.end < axis->all_loops.end &&
                          curve->final_level < finding->growth.live - judgement->gain;
    if (is_untouched(hearing, group, first) || was_given_back) {
        finding_free(finding);
        return NULL;
    }
    finding->domain = hearing->history->domains[first->domain]->name;
    finding->suppression = AT(guint, hearing->out->suppressions, index_of(hearing, first));
    finding->python_arenas = first->call == CALL_PYTHON_ARENA;
    finding->device = first->device;
    finding->stack = finding->blamed = group->stack;
    finding->passes = hearing->passes.count, finding->pass_line = hearing->passes.line;
    finding->shared_frames = group->shared_frames;
    finding->rolled_up = group->rolled_up;
    if (axis->handles && first->now.allocations)
        finding->bytes_each =
            (double)first->now.allocated_bytes * BLOCK_UNIT / (double)first->now.allocations;

    double weight = judgement->gain / fmax(axis->level, 1);
    if (!axis->by_marks && !axis->too_short &&
        may_be_late_warm_up(hearing->work, axis->span, group->accounts, weight < SLIGHT_SHARE)) {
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
 * only the pages that are touched at once, and books.c sees to that. */
static bool explains_resident(const Claim *claim) {
    const Account *first = claim->accounts->pdata[0];
    return first->domain != DOMAIN_MMAP || claim->finding->python_arenas;
}

static void add_claim(const Hearing *hearing, const Group *group) {
    Curve curve;
    curve_of(&curve, &hearing->axis, group->accounts);
    Claim claim = {finding_of(hearing, group, &curve), group->judgement.gain};
    if (!claim.finding) return;
    claim.accounts = g_ptr_array_new();
    g_ptr_array_sort(group->members, members_by_gain);
    FOR_EACH (Member, member, group->members) {
        if (member->judgement.gain <= 0 && claim.accounts->len) continue;
        claim.finding->stacks++;
        g_ptr_array_extend(claim.accounts, member->accounts, NULL, NULL);
    }
    if (explains_resident(&claim)) claim.resident_rate = finding_bytes_per_second(claim.finding);
    g_array_append_val(hearing->claims, claim);

    const Line *line = judged_line(&curve, &group->judgement);
    GPtrArray *young = hearing->out->young;
    if (young->len && line->age && claim.finding->verdict == VERDICT_GROWING &&
        !claim.finding->suppression)
        FOR_EACH (Account, account, claim.accounts)
            young_add((Series **)&young->pdata[index_of(hearing, account)], hearing->history,
                      &hearing->axis, line, account);
}

static double level_at(const Account *account, int bucket) {
    int64_t level = 0;
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && (int)reader.point.index <= bucket;)
        level = reader.point.level;
    return (double)level;
}

/* Only once something grows, as it has to name sites. */
static void infer_passes(Hearing *hearing) {
    const Axis *axis = &hearing->axis;
    if (hearing->has_sought_passes || axis->by_marks || axis->too_short) return;
    hearing->has_sought_passes = true;
    hearing->passes = passes_of(hearing->work, &hearing->question->names, axis->span);
    if (hearing->passes.count) axis_add_passes(&hearing->axis, hearing->passes.by_bucket);
    g_clear_pointer(&hearing->passes.by_bucket, g_free);
}

static void hear_accounts(Hearing *hearing, const GPtrArray *moved) {
    g_autoptr(GPtrArray) members = members_of(&hearing->question->names, &hearing->axis, moved);
    g_autoptr(GPtrArray) groups = roll_up(&hearing->axis, members);
    if (groups->len) infer_passes(hearing);
    FOR_EACH (Group, group, groups) add_claim(hearing, group);
}

static GPtrArray *list_at(GPtrArray *lists, guint index) {
    if (index >= lists->len) g_ptr_array_set_size(lists, (int)index + 1);
    if (!lists->pdata[index]) lists->pdata[index] = g_ptr_array_new();
    return lists->pdata[index];
}

static void hear_domain(Hearing *hearing, int domain) {
    const SiteNames *names = &hearing->question->names;
    Axis *axis = &hearing->axis;
    axis->handles = hearing->history->domains[domain]->handles;
    axis->level = 0;
    /* Summed together, a harness's steady growth would pass for that of the user's few blocks. */
    g_autoptr(GPtrArray) users = g_ptr_array_new(), harnesses = g_ptr_array_new();
    /* Those of each suppression, by its number, to say how much it hides. */
    g_autoptr(GPtrArray) hidden = g_ptr_array_new();
    /* A buffer that moved needs all of its past, in whichever accounts that was. */
    g_autoptr(GHashTable) lineages = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (Account, account, hearing->history->accounts)
        if (account->domain == domain && account->lineage && has_moved(axis, account))
            g_hash_table_add(lineages, GUINT_TO_POINTER(account->lineage));
    FOR_EACH_VALUE (Account, account, hearing->history->accounts) {
        if (account->domain != domain) continue;
        axis->level += level_at(account, axis->span.end) / (axis->handles ? BLOCK_UNIT : 1);
        if (account->lineage ? !g_hash_table_contains(lineages, GUINT_TO_POINTER(account->lineage))
                             : !has_moved(axis, account))
            continue;
        guint suppression = suppress(hearing, account);
        if (suppression)
            g_ptr_array_add(list_at(hidden, suppression), account);
        else if (names->is_harnesses && names->is_harnesses(names->context, account))
            g_ptr_array_add(harnesses, account);
        else
            g_ptr_array_add(users, account);
    }
    hear_accounts(hearing, users);
    hear_accounts(hearing, harnesses);
    FOR_EACH (GPtrArray, accounts, hidden)
        if (accounts) hear_accounts(hearing, accounts), g_ptr_array_unref(accounts);
}

static int by_strength(const void *a, const void *b) {
    const Claim *first = a, *second = b;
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
static void settle_claims(const Hearing *hearing) {
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL),
                          places = g_hash_table_new(hash_place, is_same_place);
    g_array_sort(hearing->claims, by_strength);
    FOR_EACH_VALUE (Claim, claim, hearing->claims) {
        g_autoptr(GPtrArray) accounts = claim->accounts;
        Finding *finding = claim->finding;
        Finding *owner = g_hash_table_lookup(owners, accounts->pdata[0]) ?: g_hash_table_lookup(places, finding) ?: finding;
        FOR_EACH (Account, account, accounts) {
            if (g_hash_table_contains(owners, account)) continue;
            g_hash_table_insert(owners, account, owner);
            if (!finding->suppression) *verdict_of(hearing, account) = finding->verdict;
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
            g_ptr_array_add(hearing->out->suppressed, finding);
            continue;
        }
        if (finding->verdict == VERDICT_GROWING && !finding->handles)
            hearing->out->workload.gain += 2 * claim->gain;
        g_ptr_array_add(hearing->out->findings, finding);
    }
}

static double explained_within(const Hearing *hearing) {
    const Axis *axis = &hearing->axis;
    double rate = 0;
    FOR_EACH_VALUE (Claim, claim, hearing->claims)
        if (claim->finding->start < axis->time[axis->last] && claim->finding->end > axis->time[0])
            rate += claim->resident_rate;
    return rate;
}

static void hear_resident(const Hearing *hearing) {
    const Question *question = hearing->question;
    if (question->domain || hearing->axis.too_short) return;
    books_merge(&hearing->out->books, books_of(hearing->history, hearing->loop, &hearing->axis,
                                               explained_within(hearing), question->process));
}

static void hear_loops(Hearing *hearing, const Work *work, const Scope *scope) {
    hearing->work = work;
    FOR_EACH_VALUE (Loop, loop, scope->loops) {
        hearing->loop = loop;
        hearing->has_sought_passes = false, hearing->passes = (Passes){0};
        hearing->axis = axis_of(work, loop, scope->span);
        for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++)
            if (history_domain(hearing->history, domain, hearing->question->domain))
                hear_domain(hearing, domain);
        /* Calls that are only a heartbeat beside silent work are no clock for it. */
        if (loop->label || !spans_overlap(loop->span, scope->silent) ||
            !is_mostly_silent(work, loop->span))
            hear_resident(hearing);
        axis_clear(&hearing->axis);
    }
    if (scope->silent.end) {
        Loop silent = {scope->silent, .kind = LOOP_SILENT};
        hearing->loop = &silent;
        hearing->axis = axis_of(work, &silent, silent.span);
        hear_resident(hearing);
        hearing->loop = NULL;
        axis_clear(&hearing->axis);
    }
    settle_claims(hearing);
    const Finding *unexplained = hearing->out->books.unexplained;
    if (unexplained)
        hearing->out->workload.gain +=
            unexplained->growth.per_second * (unexplained->end - unexplained->start);
}

static void presume(const Hearing *hearing) {
    const Question *question = hearing->question;
    FOR_EACH_VALUE (Account, account, hearing->history->accounts) {
        *verdict_of(hearing, account) =
            hearing->out->workload.excuse ? VERDICT_INCONCLUSIVE : VERDICT_BOUNDED;
        if (account->now.live.blocks &&
            history_domain(hearing->history, account->domain, question->domain))
            suppress(hearing, account);
    }
}

static Unseen unseen_in(const History *history, const Stretch *loops) {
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
                    {EXCUSE_TOO_SHORT, .start = history->start, .end = history->end}};
    if (history->charts_sites) g_ptr_array_set_size(out.young, (int)count);
    g_autoptr(GArray) claims = ARRAY_OF(Claim);
    Hearing hearing = {history, question, &out, .claims = claims};
    if (history->buckets->len < 2) {
        out.stretches = ARRAY_OF(Stretch);
        presume(&hearing);
        return out;
    }
    Work work = work_of(history);
    Scope scope = scope_of(&work, &question->names, question->is_chosen);
    out.workload = scope.workload;
    out.workload.peak = (double)history->domains[DOMAIN_HEAP]->peak;
    out.stretches = scope.stretches;
    out.unseen = unseen_in(history, &scope.workload.loops);
    presume(&hearing);
    if (!out.workload.excuse || question->wants_any_hint) hear_loops(&hearing, &work, &scope);
    g_array_unref(scope.loops);
    work_clear(&work);
    return out;
}

void verdicts_clear(Verdicts *verdicts) {
    g_clear_pointer(&verdicts->findings, g_ptr_array_unref);
    g_clear_pointer(&verdicts->of_accounts, g_byte_array_unref);
    g_clear_pointer(&verdicts->suppressed, g_ptr_array_unref);
    g_clear_pointer(&verdicts->suppressions, g_array_unref);
    books_clear(&verdicts->books);
    g_clear_pointer(&verdicts->young, g_ptr_array_unref);
    g_clear_pointer(&verdicts->stretches, g_array_unref);
}
