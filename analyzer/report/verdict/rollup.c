/* Walks the tree of callers from the root. Growth that a few sites explain is theirs, and each is a
 * leak of its own. Growth spread over many belongs to the deepest caller that holds nearly all. */
#include "report/verdict/rollup.h"

#include "report/verdict/internal.h"

#include <math.h>
#include <stdlib.h>

/* How many sites make growth "spread". The user's own lines are kept apart much longer. */
enum { SPREAD_IN_LIBRARY = 4, SPREAD_IN_USER_CODE = 24, STRONG_STEPS = 8, SHARED_CAUSE_FRAMES = 3 };

typedef struct {
    const Axis *axis;
    GPtrArray *groups;
} Roll;

/* Members that share the first `level` steps from the root. Each frame is two steps, its function
 * and then its line, so that a leak spread over one function's lines still names the function. */
typedef struct {
    Member **members;
    guint count;
    int level;
} Node;

typedef struct {
    Judgement judgement;
    double gain;
    guint needed; /* how many members make up nine tenths of the gain */
    guint falling;
} Sum;

static const Frame *frame_at(const Member *member, int level) {
    int index = member->stack->depth - 1 - level / 2;
    return index < 0 ? NULL : member->stack->frames[index];
}

static uintptr_t step_at(const Member *member, int level) {
    const Frame *frame = frame_at(member, level);
    return frame && frame->function && level % 2 == 0 ? (uintptr_t)frame->function
                                                      : (uintptr_t)frame;
}

static int by_path(const void *a, const void *b, void *ranks) {
    const Member *first = *(Member **)a, *second = *(Member **)b;
    for (int level = 0;; level++) {
        void *one = (void *)step_at(first, level), *other = (void *)step_at(second, level);
        if (one != other || !one)
            return COMPARE(g_hash_table_lookup(ranks, one), g_hash_table_lookup(ranks, other));
    }
}

/* Steps rank by where they first appear, so that ties come out the same in every run. */
static void sort_by_path(GPtrArray *members) {
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    FOR_EACH (Member, member, members)
        for (int level = 2 * member->stack->depth; level--;) {
            void *step = (void *)step_at(member, level);
            if (!g_hash_table_contains(ranks, step))
                g_hash_table_insert(ranks, step, GUINT_TO_POINTER(g_hash_table_size(ranks) + 1));
        }
    g_ptr_array_sort_with_data(members, by_path, ranks);
}

/* The child of `node` that starts at member `first`. */
static Node child_at(Node node, guint first) {
    guint end = first + 1;
    while (end < node.count &&
           step_at(node.members[end], node.level) == step_at(node.members[first], node.level))
        end++;
    return (Node){node.members + first, end - first, node.level + 1};
}

static double swing(const Member *member) {
    return fmax(member->judgement.gain, member->judgement.fall);
}
static bool counts(const Member *member) { return !member->taken && !member->left_out; }

static int by_swing(const void *a, const void *b) {
    return COMPARE(swing(*(Member **)b), swing(*(Member **)a));
}
int members_by_gain(const void *a, const void *b) {
    return COMPARE((*(Member **)b)->judgement.gain, (*(Member **)a)->judgement.gain);
}

/* Sums the members that are still free, falling ones too: picking only those that rose would turn
 * any churning cache into a leak. Leaves out bounded ones large enough to drown the rest. */
static Sum sum_without_drowning(const Roll *roll, Node node, bool by_all) {
    Sum sum = {0};
    g_autoptr(GPtrArray) loose = g_ptr_array_new(), accounts = g_ptr_array_new();
    for (guint i = 0; i < node.count; i++) {
        node.members[i]->left_out = false;
        if (node.members[i]->taken) continue;
        g_ptr_array_add(loose, node.members[i]);
        sum.gain += node.members[i]->judgement.gain;
    }
    g_ptr_array_sort(loose, by_swing);
    FOR_EACH (Member, member, loose) {
        member->left_out = member->judgement.verdict != VERDICT_GROWING &&
                           fmax(swing(member), by_all * member->judgement.whole_fall) >
                               (sum.gain - member->judgement.gain) / 4;
        if (member->left_out)
            sum.gain -= member->judgement.gain;
        else
            g_ptr_array_extend(accounts, member->accounts, NULL, NULL);
        sum.falling += member->judgement.fall > member->judgement.gain;
    }
    g_ptr_array_sort(loose, members_by_gain);
    double covered = 0;
    FOR_EACH (Member, member, loose)
        if (counts(member) && covered < 0.9 * sum.gain)
            covered += member->judgement.gain, sum.needed++;
    sum.judgement = judge_accounts(roll->axis, accounts);
    return sum;
}

/* Where young blocks make the sum grow, their swings count too: one member's sawtooth can smooth
 * the few steps of the others into a ramp. */
static Sum sum_of(const Roll *roll, Node node) {
    Sum sum = sum_without_drowning(roll, node, false);
    return sum.judgement.by_all ? sum_without_drowning(roll, node, true) : sum;
}

static double gain_of(Node node) {
    double gain = 0;
    for (guint i = 0; i < node.count; i++)
        gain += counts(node.members[i]) ? node.members[i]->judgement.gain : 0;
    return gain;
}

static Group *new_group(Roll *roll, const Stack *stack) {
    Group *group = g_new0(Group, 1);
    group->stack = stack;
    group->shared_frames = stack->depth;
    group->members = g_ptr_array_new();
    group->accounts = g_ptr_array_new();
    g_ptr_array_add(roll->groups, group);
    return group;
}

static void take(Group *group, Member *member) {
    member->taken = true;
    g_ptr_array_add(group->members, member);
    g_ptr_array_extend(group->accounts, member->accounts, NULL, NULL);
}

static void group_alone(Roll *roll, Member *member) {
    Group *group = new_group(roll, member->stack);
    take(group, member);
    group->judgement = member->judgement;
}

static void group_under(Roll *roll, Node node, const Sum *sum) {
    const Stack *any = node.members[node.count - 1]->stack;
    int depth = (node.level + 1) / 2;
    g_autofree const Frame **frames =
        g_memdup2(&any->frames[any->depth - depth], depth * sizeof(Frame *));
    if (node.level % 2) {
        Frame function = *frames[0];
        function.line = 0, function.offset = 0;
        frames[0] = frame_intern(function);
    }
    Group *group = new_group(roll, stack_intern(frames, depth));
    for (guint i = 0; i < node.count; i++)
        if (counts(node.members[i])) take(group, node.members[i]);
    group->rolled_up = true;
    group->judgement = sum->judgement;
}

static bool parts_in_user_code(Node node) {
    double inside = 0;
    for (guint i = 0; i < node.count; i++)
        if (counts(node.members[i]) && 2 * node.members[i]->user_depth > node.level)
            inside += node.members[i]->judgement.gain;
    return inside > gain_of(node) / 2;
}

/* How many frames on the way to `node` have all of `wanted` and none of `unwanted`. */
static int frames_above(Node node, unsigned wanted, unsigned unwanted) {
    int count = 0;
    for (int level = 0; level < node.level; level += 2) {
        unsigned flags = frame_at(node.members[node.count - 1], level)->flags;
        count += (flags & wanted) == wanted && !(flags & unwanted);
    }
    return count;
}

static GHashTable *functions_below(Node node) {
    GHashTable *functions = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < node.count; i++)
        for (int level = (node.level + 1) & ~1;
             counts(node.members[i]) && frame_at(node.members[i], level); level += 2)
            g_hash_table_add(functions, (void *)step_at(node.members[i], level));
    return functions;
}

/* Two branches of one recursive or table-driven routine run mostly the same functions. */
static bool same_machinery(Node a, Node b) {
    g_autoptr(GHashTable) first = functions_below(a), second = functions_below(b);
    g_autoptr(GList) functions = g_hash_table_get_keys(first);
    guint shared = 0;
    for (GList *function = functions; function; function = function->next)
        shared += g_hash_table_contains(second, function->data);
    return shared && 3 * shared >= g_hash_table_size(first) + g_hash_table_size(second) - shared;
}

static void two_largest(Node node, Node largest[2]) {
    largest[0] = largest[1] = (Node){0};
    double gains[2] = {-1, -1};
    for (guint first = 0; first < node.count;) {
        Node child = child_at(node, first);
        double gain = gain_of(child);
        if (gain > gains[0])
            largest[1] = largest[0], gains[1] = gains[0], largest[0] = child, gains[0] = gain;
        else if (gain > gains[1])
            largest[1] = child, gains[1] = gain;
        first += child.count;
    }
}

static bool any_grows(Node node) {
    for (guint i = 0; i < node.count; i++)
        if (node.members[i]->judgement.verdict == VERDICT_GROWING) return true;
    return false;
}

static guint count_taken(Node node) {
    guint taken = 0;
    for (guint i = 0; i < node.count; i++) taken += node.members[i]->taken;
    return taken;
}

static bool is_one_leak(Node node, const Sum *sum, const Node largest[2]) {
    if (!parts_in_user_code(node)) return frames_above(node, 0, IS_PLUMBING) > 0;
    if (sum->needed <= SPREAD_IN_USER_CODE || frames_above(node, IS_USER, 0) < 2) return false;
    return gain_of(largest[0]) < sum->gain / 8 || same_machinery(largest[0], largest[1]);
}

/* `whole` is the gain where the descent along one dominant branch began, or 0. Among many sites
 * that churn, some rise by chance: `wary` then asks for more steps. */
static void explain(Roll *roll, Node node, double whole, bool wary) { // NOLINT(misc-no-recursion)
    if (node.count == 1) {
        const Judgement *alone = &node.members[0]->judgement;
        int enough = MIN(STRONG_STEPS, roll->axis->last / 2 - 1);
        if (alone->verdict == VERDICT_GROWING &&
            (!wary || alone->filling > 0 ||
             (alone->steps >= enough && alone->gain > 4 * alone->fall)))
            group_alone(roll, node.members[0]);
        return;
    }
    if (node.count <= SPREAD_IN_LIBRARY && !any_grows(node)) return;
    while (child_at(node, 0).count == node.count) node.level++;
    Sum sum = sum_of(roll, node);
    guint taken_before = count_taken(node);
    bool grows = sum.judgement.verdict == VERDICT_GROWING;
    Node largest[2];
    two_largest(node, largest);
    if (whole <= 0 || parts_in_user_code(node)) whole = sum.gain;
    bool spread = grows && sum.needed > SPREAD_IN_LIBRARY,
         descends = gain_of(largest[0]) >= 0.9 * whole;

    if (spread && !descends && is_one_leak(node, &sum, largest)) {
        for (guint i = 0; i < node.count; i++) {
            Member *member = node.members[i];
            if (member->judgement.verdict == VERDICT_GROWING &&
                member->judgement.gain > sum.gain / 3)
                group_alone(roll, member);
        }
        sum = sum_of(roll, node);
        if (sum.judgement.verdict == VERDICT_GROWING) {
            group_under(roll, node, &sum);
            return;
        }
    }
    wary = !grows && (wary || sum.falling > SPREAD_IN_USER_CODE);
    for (guint first = 0; first < node.count;) {
        Node child = child_at(node, first);
        first += child.count;
        if (child.count == 1 && child.members[0]->taken) continue;
        explain(roll, child, spread && descends && child.members == largest[0].members ? whole : 0,
                wary);
    }
    /* What is left may be many sites that each grew once. */
    bool is_settled = !grows && count_taken(node) == taken_before;
    if (wary || is_settled || node.count <= SPREAD_IN_LIBRARY ||
        !frames_above(node, 0, IS_PLUMBING))
        return;
    sum = sum_of(roll, node);
    if (sum.judgement.verdict == VERDICT_GROWING && sum.needed > SPREAD_IN_LIBRARY)
        group_under(roll, node, &sum);
}

int shared_inner_frames(const Stack *a, const Stack *b) {
    int shared = 0;
    while (shared < MIN(a->depth, b->depth) && a->frames[shared] == b->frames[shared]) shared++;
    return shared;
}

/* The frames that have all of `flags`, each once, so that the depth of a recursion does not show.
 */
static const Stack *distinct_frames(const Stack *stack, unsigned flags) {
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    for (int i = 0; i < stack->depth; i++)
        if ((stack->frames[i]->flags & flags) == flags &&
            !g_ptr_array_find(frames, stack->frames[i], NULL))
            g_ptr_array_add(frames, (void *)stack->frames[i]);
    return stack_intern((const Frame *const *)frames->pdata, (int)frames->len);
}

bool same_cause(const Stack *a, const Stack *b) {
    int shared = shared_inner_frames(a, b), telling = 0;
    if (!shared) return a == b;
    const Stack *user_a = distinct_frames(a, IS_USER), *user_b = distinct_frames(b, IS_USER);
    if (user_a == user_b && (user_a->depth || distinct_frames(a, 0) == distinct_frames(b, 0)))
        return true;
    /* A library may do the same work on the caller's thread and on threads of its own. */
    for (int i = 0; i < shared; i++) telling += !(a->frames[i]->flags & (IS_PLUMBING | IS_INLINED));
    return telling >= SHARED_CAUSE_FRAMES && (!user_a->depth || !user_b->depth);
}

static void absorb(const Roll *roll, Group *into, Group *from) {
    into->shared_frames = MIN(MIN(into->shared_frames, from->shared_frames),
                              shared_inner_frames(into->stack, from->stack));
    if (stack_user_frame(into->stack) < 0 && stack_user_frame(from->stack) >= 0)
        into->stack = from->stack;
    FOR_EACH (Member, member, from->members) take(into, member);
    Judgement together = judge_accounts(roll->axis, into->accounts);
    if (together.verdict >= into->judgement.verdict)
        into->judgement = together;
    else
        into->judgement.gain += from->judgement.gain;
    g_ptr_array_set_size(from->members, 0);
}

static int by_importance(const void *a, const void *b) {
    const Judgement *first = &(*(Group **)a)->judgement, *second = &(*(Group **)b)->judgement;
    return first->verdict != second->verdict ? COMPARE(second->verdict, first->verdict)
                                             : COMPARE(second->gain, first->gain);
}

static void join_same_causes(Roll *roll) {
    g_ptr_array_sort(roll->groups, by_importance);
    g_autoptr(GHashTable) by_innermost =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (Group, group, roll->groups) {
        if (group->rolled_up || !group->stack->depth) continue;
        GPtrArray *alike = g_hash_table_lookup(by_innermost, group->stack->frames[0]);
        if (!alike)
            g_hash_table_insert(by_innermost, (void *)group->stack->frames[0],
                                alike = g_ptr_array_new());
        FOR_EACH (Group, earlier, alike)
            if (group->members->len && same_cause(earlier->stack, group->stack))
                absorb(roll, earlier, group);
        if (group->members->len && alike->len < 4 * SPREAD_IN_USER_CODE)
            g_ptr_array_add(alike, group);
    }
    for (guint i = roll->groups->len; i--;)
        if (!((Group *)roll->groups->pdata[i])->members->len)
            g_ptr_array_remove_index_fast(roll->groups, i);
}

/* Which Python line happens to fill the last of pymalloc's arenas is chance, so they are one group.
 */
static void group_arenas(Roll *roll, GPtrArray *members) {
    g_ptr_array_sort(members, members_by_gain);
    Group *group = NULL;
    FOR_EACH (Member, member, members) {
        if (((Account *)member->accounts->pdata[0])->call != CALL_PYTHON_ARENA) continue;
        if (!group) group = new_group(roll, member->stack);
        group->shared_frames =
            MIN(group->shared_frames, shared_inner_frames(group->stack, member->stack));
        take(group, member);
    }
    if (group) group->judgement = judge_accounts(roll->axis, group->accounts);
    if (group && group->judgement.verdict == VERDICT_BOUNDED)
        g_ptr_array_remove(roll->groups, group);
}

/* The first gives the stack. */
static void group_all(Roll *roll, const GPtrArray *members) {
    Group *group = new_group(roll, ((Member *)members->pdata[0])->stack);
    group->is_whole = true;
    FOR_EACH (Member, member, members) {
        group->shared_frames =
            MIN(group->shared_frames, shared_inner_frames(group->stack, member->stack));
        take(group, member);
    }
    group->judgement = judge_accounts(roll->axis, group->accounts);
}

static void group_moving_leaks(Roll *roll, const GPtrArray *members) {
    g_autoptr(GPtrArray) moving_leaks = find_moving_leaks(roll->axis, members);
    FOR_EACH (GPtrArray, moving_leak, moving_leaks) group_all(roll, moving_leak);
}

/* An arena takes a new block wherever in its library the last one runs out. So its steps are shared
 * out among stacks that have the same innermost frame, and the same calls of the user's. */
static void group_doubling(Roll *roll, const GPtrArray *members) {
    g_autoptr(GHashTable) alike =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) lists = g_ptr_array_new();
    FOR_EACH (Member, member, members) {
        if (member->taken || !member->stack->depth || member->judgement.steps >= STRONG_STEPS)
            continue;
        void *key = (void *)((uintptr_t)member->stack->frames[0] * 31 +
                             (uintptr_t)distinct_frames(member->stack, IS_USER));
        GPtrArray *list = g_hash_table_lookup(alike, key);
        if (!list)
            g_hash_table_insert(alike, key, list = g_ptr_array_new()), g_ptr_array_add(lists, list);
        g_ptr_array_add(list, member);
    }
    FOR_EACH (GPtrArray, list, lists) {
        if (list->len < 2) continue;
        g_autoptr(GPtrArray) accounts = g_ptr_array_new();
        FOR_EACH (Member, member, list) g_ptr_array_extend(accounts, member->accounts, NULL, NULL);
        if (judge_accounts(roll->axis, accounts).filling > 0) group_all(roll, list);
    }
}

static void free_group(void *group) {
    g_ptr_array_unref(((Group *)group)->members);
    g_ptr_array_unref(((Group *)group)->accounts);
    g_free(group);
}

GPtrArray *roll_up(const Axis *axis, GPtrArray *members) {
    Roll roll = {axis, g_ptr_array_new_with_free_func(free_group)};
    group_arenas(&roll, members);
    group_moving_leaks(&roll, members);
    group_doubling(&roll, members);
    g_autoptr(GPtrArray) loose = g_ptr_array_new();
    FOR_EACH (Member, member, members) {
        int user = stack_user_frame(member->stack);
        member->user_depth = user < 0 ? 0 : member->stack->depth - user;
        if (!member->taken) g_ptr_array_add(loose, member);
    }
    sort_by_path(loose);
    if (loose->len) explain(&roll, (Node){(Member **)loose->pdata, loose->len, 0}, 0, false);
    FOR_EACH (Member, member, loose)
        if (!member->taken && member->judgement.verdict == VERDICT_INCONCLUSIVE &&
            (!axis->too_short || member->judgement.steps > 1 || axis->last < 4))
            group_alone(&roll, member);
    join_same_causes(&roll);
    return roll.groups;
}
