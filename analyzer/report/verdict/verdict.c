#include "report/verdict/verdict.h"

#include "base/domain_names.h"
#include "report/verdict/internal.h"
#include "report/verdict/kinds.h"
#include "report/verdict/passes.h"
#include "report/verdict/phases.h"
#include "report/verdict/roles.h"
#include "report/verdict/rollup.h"

#include <math.h>

/* A verdict needs eight steps in the second half. Twice as many samples give them nearly always. */
enum { SAMPLES_TO_SEE = 16 };
enum { ONCE_OR_TWICE = 2 };

typedef struct {
    const History *history;
    const Question *question;
    Verdicts *out;
    const Work *work;
    Roles roles;
    GArray *loads;      /* the Spans of start-up and of loading */
    const Parts *parts; /* of the steady phase that is being heard, or NULL */
    const Phase *part;  /* the one of them that is being heard, or NULL for the whole */
    GHashTable *missed; /* while the life is heard by time: the accounts to hear */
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

/* Asks which suppression hides it, once. Returns that one's number, or 0. */
static guint suppress(const Context *context, const Account *account) {
    const SiteNames *names = &context->question->names;
    guint *number = &AT(guint, context->out->suppressions, index_of(context, account));
    if (!*number) *number = names->suppression(names->context, account);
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
    Finding *finding = finding_on_axis(axis, curve, judgement, context->question->process);
    if (!finding) return NULL;
    bool was_given_back = axis->phase->is_minor && axis->span.end < axis->all_loops.end &&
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
    return finding;
}

/* Mappings may be an allocator's reserves, which say little of what it keeps in them. They explain
 * only the pages that are touched at once, and resident_check.c sees to that. */
static bool explains_resident(const Candidate *candidate) {
    const Account *first = candidate->accounts->pdata[0];
    return first->domain != DOMAIN_MMAP || candidate->finding->python_arenas;
}

static bool is_new_code(const Context *context, const GPtrArray *accounts) {
    const Phase *phase = context->axis.phase;
    double once = 0, again = 0;
    FOR_EACH (Account, account, accounts) {
        Climb climb = climb_of(account, phase->span);
        *(climb.steps <= ONCE_OR_TWICE ? &once : &again) += climb.gain;
    }
    return once > again && !phase->label && meets_new_code(context->work, phase->span);
}

/* Whether all of a group's sites are called regularly, and in one and the same part. */
static bool is_one_parts(const Context *context, const Group *group) {
    if (!context->parts) return false;
    const Phase *part = part_of(context->parts, index_of(context, group->accounts->pdata[0]));
    double regular = 0;
    FOR_EACH (Account, account, group->accounts) {
        if (part_of(context->parts, index_of(context, account)) != part) return false;
        regular += is_regular_in_part(context->parts, index_of(context, account));
    }
    return part && regular > 0;
}

static bool counts_here(const Context *context, const Group *group) {
    const Phase *phase = context->axis.phase;
    bool is_growing = group->judgement.verdict == VERDICT_GROWING;
    if (is_handed_over(context->work, phase, group->accounts->pdata[0]) ||
        phase->kind == PHASE_NO_LOOP)
        return is_growing;
    return context->part ? is_growing || is_one_parts(context, group)
                         : !is_one_parts(context, group);
}

/* Each of its members may be too uneven to show a gain of its own. */
static bool shows_only_in_sum(const Group *group) {
    double gain = 0;
    FOR_EACH (Member, member, group->members) gain += fmax(member->judgement.gain, 0);
    return gain < group->judgement.gain / 2;
}

static void add_candidate(const Context *context, const Group *group) {
    if (!counts_here(context, group)) return;
    Curve curve;
    curve_of(&curve, &context->axis, group->accounts);
    Candidate candidate = {finding_of(context, group, &curve), group->judgement.gain};
    if (!candidate.finding) return;
    candidate.accounts = g_ptr_array_new();
    g_ptr_array_sort(group->members, members_by_gain);
    bool counts_uneven = shows_only_in_sum(group);
    FOR_EACH (Member, member, group->members) {
        /* One whose old blocks never change has only the blocks of the pass that is under way. */
        bool has_part = member->judgement.gain > 0 || (counts_uneven && member->judgement.fall > 0);
        if (!has_part && candidate.accounts->len && !group->is_whole) continue;
        candidate.finding->stacks++;
        g_ptr_array_extend(candidate.accounts, member->accounts, NULL, NULL);
    }
    candidate.finding->evidence.is_new_code =
        group->judgement.filling <= 0 && is_new_code(context, candidate.accounts);
    if (explains_resident(&candidate))
        candidate.resident_rate = finding_bytes_per_second(candidate.finding);
    g_array_append_val(context->candidates, candidate);

    const Line *line = judged_line(&curve, &group->judgement);
    GPtrArray *young = context->out->young;
    if (young->len && line->age && group->judgement.verdict == VERDICT_GROWING &&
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

static void hear_accounts(Context *context, GPtrArray *moved) {
    if (context->axis.phase->goes_on_until > 0 && moved->len)
        keep_what_stops_with(context->work, &context->question->names, context->axis.phase, moved);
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

/* A part has only its own accounts. The whole has all but those that were loaded, as a leak may
 * pass from part to part. */
static bool is_heard(const Context *context, const Account *account) {
    if (context->missed) return g_hash_table_contains(context->missed, account);
    const Phase *part = context->parts ? part_of(context->parts, index_of(context, account)) : NULL;
    return context->part ? part == context->part : !part || part->kind != PHASE_LOADING;
}

static bool enlarges_old_buffers(const Account *account, Span span) {
    for (guint i = 0; account->deaths && i < account->deaths->len; i++) {
        const Death *death = &AT(Death, account->deaths, i);
        if (death->level < 0 && death->died - death->born >= MINOR_SHARE * (span.end - span.start))
            return true;
    }
    return false;
}

static void note_rise(const Context *context, const Account *account) {
    Span span = context->axis.span;
    if (climb_of(account, span).gain <= 0) return;
    void *site = GUINT_TO_POINTER(account->site);
    guint rise = GPOINTER_TO_UINT(g_hash_table_lookup(context->out->gaining, site)) | GAINS;
    if (climb_of(account, second_half(context->work, span)).gain > 0) rise |= GAINS_LATE;
    if (enlarges_old_buffers(account, span)) rise |= GAINS_IN_OLD_BUFFERS;
    g_hash_table_insert(context->out->gaining, site, GUINT_TO_POINTER(rise));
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
        if (!is_heard(context, account)) continue;
        note_rise(context, account);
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
    return COMPARE(finding_strength(second->finding), finding_strength(first->finding))
               ?: COMPARE(second->gain, first->gain);
}

static guint hash_place(const void *finding) { return g_direct_hash(((Finding *)finding)->stack); }

static gboolean is_same_place(const void *a, const void *b) {
    const Finding *first = a, *second = b;
    return first->stack == second->stack && first->domain == second->domain &&
           first->rolled_up == second->rolled_up && first->python_arenas == second->python_arenas &&
           first->suppression == second->suppression;
}

static void absorb(Finding *owner, const Finding *weaker) {
    owner->evidence.lost = MAX(owner->evidence.lost, weaker->evidence.lost);
    if (weaker->evidence.trend != owner->evidence.trend) return;
    Share *share = &AT(Share, owner->shares, 0);
    share->start = owner->start = fmin(owner->start, weaker->start);
    share->end = owner->end = fmax(owner->end, weaker->end);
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
            g_array_append_val(owner->sites, account->site);
            owner->allocations += (double)account->now.allocations / BLOCK_UNIT;
            if (account->device != owner->device) owner->device = -1;
        }
        if (owner != finding) {
            absorb(owner, finding);
            finding_free(finding);
            continue;
        }
        g_hash_table_add(places, finding);
        g_ptr_array_add(finding->suppression ? context->out->suppressed : context->out->findings,
                        finding);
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

static ResidentCheck check_resident(const Context *context) {
    return resident_check_of(context->history, &context->axis, explained_within(context),
                             context->question->process);
}

static void hear_resident(Context *context) {
    const char *domain = context->question->domain;
    if ((domain && !domain_is_of_pages(domain)) || context->axis.too_short) return;
    ResidentCheck check = check_resident(context);
    if ((check.unexplained || check.copied || check.fragments) && !context->has_sought_passes) {
        infer_passes(context);
        resident_check_clear(&check), check = check_resident(context);
    }
    Finding *found[] = {check.unexplained, check.copied, check.fragments};
    for (size_t i = 0; i < G_N_ELEMENTS(found); i++)
        if (found[i])
            found[i]->passes = context->passes.count, found[i]->pass_line = context->passes.line;
    resident_check_merge(&context->out->resident_check, check);
}

/* With a domain chosen, only that one stays. */
static void hear_standing_pages(const Context *context) {
    const Workload *workload = &context->out->workload;
    const char *domain = context->question->domain;
    ResidentCheck *check = &context->out->resident_check;
    Phase life = {PHASE_NO_LOOP, .start = workload->start, .end = workload->end};
    resident_check_standing(check, context->history,
                            workload->skip_reason ? &life : &workload->loops,
                            context->question->process);
    Finding **found[] = {&check->total, &check->unexplained, &check->copied, &check->fragments};
    for (size_t i = 0; i < G_N_ELEMENTS(found); i++)
        if (*found[i] && !domain_matches(domain, (*found[i])->domain))
            g_clear_pointer(found[i], finding_free);
}

static void begin_phase(Context *context, const Phase *phase) {
    axis_clear(&context->axis);
    context->has_sought_passes = false, context->passes = (Passes){0};
    context->axis = axis_of(context->work, phase, context->roles.span);
}

static void hear_phase(Context *context, const Phase *phase) {
    begin_phase(context, phase);
    for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++)
        if (history_domain(context->history, domain, context->question->domain))
            hear_domain(context, domain);
}

static void hear_steady_phase(Context *context, const Phase *phase) {
    Parts parts = parts_of(context->work, &context->question->names, phase);
    context->parts = &parts;
    FOR_EACH_VALUE (Phase, part, parts.phases)
        if (part->kind == PHASE_LOADING)
            g_array_append_val(context->loads, part->span);
        else
            hear_phase(context, context->part = part);
    context->part = NULL;
    hear_phase(context, phase);
    context->parts = NULL;
    parts_clear(&parts);
    /* Calls that are only a heartbeat beside silent work are no clock for it. */
    if (phase->label || !spans_overlap(phase->span, context->roles.silent) ||
        !is_mostly_silent(context->work, phase->span))
        hear_resident(context);
}

static void hear_phases(Context *context) {
    const Roles *roles = &context->roles;
    FOR_EACH_VALUE (Phase, phase, roles->phases)
        if (phase_is_judged(phase))
            hear_steady_phase(context, phase);
        else if (phase->kind <= PHASE_START_UP)
            g_array_append_val(context->loads, phase->span);
        else if (phase->kind == PHASE_TOO_SHORT
                     ? context->question->wants_any_hint
                     : phase->calls >= LEAST_CALLS &&
                           !is_minor_beside(phase_seconds(phase), roles->workload.steady_seconds))
            hear_phase(context, phase);
    if (!roles->silent.end) return;
    Phase silent = silent_phase(context->work, roles->silent);
    begin_phase(context, &silent);
    hear_resident(context);
}

static GHashTable *growing_accounts(const Context *context) {
    GHashTable *accounts = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (Candidate, candidate, context->candidates) {
        const Evidence *evidence = &candidate->finding->evidence;
        if (evidence->trend == VERDICT_GROWING && evidence->phase.kind == PHASE_MAIN)
            FOR_EACH (Account, account, candidate->accounts) g_hash_table_add(accounts, account);
    }
    return accounts;
}

/* For what grows by time, and was not found to in any phase. */
static void hear_life(Context *context) {
    Phase life = life_by_time(context->work, &context->roles.workload);
    if (!life.span.end) return;
    g_autoptr(GHashTable) found = growing_accounts(context), missed = g_hash_table_new(NULL, NULL);
    begin_phase(context, &life);
    FOR_EACH_VALUE (Account, account, context->history->accounts) {
        const Domain *domain =
            history_domain(context->history, account->domain, context->question->domain);
        if (!domain || g_hash_table_contains(found, account)) continue;
        context->axis.handles = domain->handles;
        Span rise = rise_by_time(context->work, &context->question->names, &context->axis, account);
        if (!rise.end) continue;
        g_hash_table_add(missed, account);
        roles_take_in(&context->roles, context->work, rise);
    }
    context->missed = missed;
    if (g_hash_table_size(missed)) hear_phase(context, &life);
    context->missed = NULL;
}

/* No curve needs to be judged: the rate is that from the first of its steps to the last. */
static void hear_losing(Context *context, const Losing *losing) {
    const SiteNames *names = &context->question->names;
    const Account *head = losing->accounts->pdata[0];
    const Domain *domain =
        history_domain(context->history, head->domain, context->question->domain);
    if (!domain || suppress(context, head)) return;
    begin_phase(context, &losing->phase);
    context->axis.handles = domain->handles;
    Curve curve;
    curve_of(&curve, &context->axis, losing->accounts);
    const Stack *stack = names->stack(names->context, head);
    Group group = {
        stack, stack->depth, .accounts = losing->accounts,
        .judgement = {losing->when == LOST_IN_WORK ? VERDICT_GROWING : VERDICT_INCONCLUSIVE,
                      .is_steady = true, .by_all = true, .last = curve.all.last,
                      .gain = (curve.all.level[curve.all.last] - curve.all.level[0]) / 2}};
    Finding *finding = finding_of(context, &group, &curve);
    if (!finding) return;
    finding->evidence.lost = losing->when, finding->stacks = 1;
    APPEND(Candidate, context->candidates, finding, group.judgement.gain,
           g_ptr_array_ref(losing->accounts));
}

static void hear_losses(Context *context) {
    const Question *question = context->question;
    g_autoptr(GArray) losings =
        losings_of(context->work, &question->names, context->roles.phases, question->losses);
    FOR_EACH_VALUE (Losing, losing, losings) hear_losing(context, losing);
    if (question->wants_suspects)
        list_suspects(context->out->suspects, context->work, &question->names,
                      context->roles.phases);
}

static void suppress_what_is_live(const Context *context) {
    FOR_EACH_VALUE (Account, account, context->history->accounts)
        if (account->now.live.blocks &&
            history_domain(context->history, account->domain, context->question->domain))
            suppress(context, account);
}

static double size_at(const History *history, double time) {
    ResidentPoint point = history_resident_at(history, time);
    return fmax(point.charged, point.heap);
}

static void weigh(Workload *workload, const History *history) {
    double settled = workload->skip_reason ? workload->end : workload->loops.end;
    workload->resident = size_at(history, settled);
    workload->files = history_resident_at(history, settled).files;
    ResidentPoint half = history_resident_at(history, (workload->start + workload->end) / 2),
                  end = history_resident_at(history, workload->end);
    workload->late_gain = fmax(end.charged - half.charged, end.heap - half.heap);
}

static Unseen unseen_in(const History *history, const Phase *loops) {
    double bytes = SAMPLES_TO_SEE * (double)history->sample_interval;
    if (loops->end <= loops->start) return (Unseen){0};
    return (Unseen){bytes / (loops->end - loops->start), bytes / fmax(1, loops->iterations)};
}

static void hear_all(Context *context) {
    Verdicts *out = context->out;
    const Question *question = context->question;
    context->roles = roles_of(context->work, &question->names, question->is_chosen);
    hear_phases(context);
    hear_life(context);
    out->workload = context->roles.workload;
    weigh(&out->workload, context->history);
    out->unseen = unseen_in(context->history, &out->workload.loops);
    hear_standing_pages(context);
    hear_losses(context);
    axis_clear(&context->axis);
    settle_candidates(context);
    if (!out->workload.skip_reason)
        g_array_append_vals(out->phases, context->roles.phases->data, context->roles.phases->len);
    g_array_unref(context->roles.phases);
}

Verdicts verdicts_on(const History *history, const Question *question) {
    guint count = history->accounts->len;
    Verdicts out = {finding_list(),
                    finding_list(),
                    ARRAY_OF(Kept),
                    g_array_set_size(ARRAY_OF(guint), count),
                    g_ptr_array_new_with_free_func(g_free),
                    {SKIP_TOO_SHORT, .start = history->start, .end = history->end},
                    ARRAY_OF(Phase),
                    .suspects = ARRAY_OF(Period),
                    .gaining = g_hash_table_new(NULL, NULL)};
    if (history->charts_sites) g_ptr_array_set_size(out.young, (int)count);
    g_autoptr(GArray) candidates = ARRAY_OF(Candidate), loads = ARRAY_OF(Span);
    Work work = {0};
    Context context = {history, question, &out, &work, .loads = loads, .candidates = candidates};
    suppress_what_is_live(&context);
    if (history->buckets->len >= 2) work = work_of(history), hear_all(&context);
    if (question->add_evidence) question->add_evidence(question->names.context, &out);
    g_clear_pointer(&out.gaining, g_hash_table_unref);
    if (work.history) list_kept(&out, &work, question, loads);
    work_clear(&work);
    kinds_settle(&out);
    return out;
}

void verdicts_clear(Verdicts *verdicts) {
    g_clear_pointer(&verdicts->findings, g_ptr_array_unref);
    g_clear_pointer(&verdicts->kept, g_array_unref);
    g_clear_pointer(&verdicts->suspects, g_array_unref);
    g_clear_pointer(&verdicts->suppressed, g_ptr_array_unref);
    g_clear_pointer(&verdicts->suppressions, g_array_unref);
    resident_check_clear(&verdicts->resident_check);
    g_clear_pointer(&verdicts->young, g_ptr_array_unref);
    g_clear_pointer(&verdicts->phases, g_array_unref);
}
