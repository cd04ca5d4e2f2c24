/* One steady leak can pass from stack to stack, as when a JIT recompiles its caller, or when one
 * test after another calls the same function. Each stack alone then looks like a warm-up. */
#include "report/verdict/internal.h"

enum { LEAST_RISES = 3, RATE_FACTOR = 4, FRAMES_WITHOUT_USER = 3 };

/* A member that rose over part of the loop, and kept what it gained. */
typedef struct {
    Member *member;
    double rate;
    bool at_end;
} Leg;

static bool is_leg(const Axis *axis, Member *member, Leg *leg) {
    Curve curve;
    curve_of(&curve, axis, member->accounts);
    const double *level = curve.old.level;
    int cells = curve.old.last + 1, first = 0, last = 0, rises = 0;
    for (int i = 1; i < cells; i++) {
        if (level[i] <= level[i - 1]) continue;
        if (!rises++) first = i - 1;
        last = i;
    }
    double gain = level[cells - 1] - level[first];
    if (rises < LEAST_RISES || last - first > cells * 3 / 4 || gain <= 4 * member->judgement.fall)
        return false;
    *leg = (Leg){member, gain / (axis->x[last] - axis->x[first]), last >= cells - 1 - cells / 10};
    return true;
}

/* The frames up to the user's first function, or up to generated code. An installed program's first
 * function says as little as a library's: it is mostly a wrapper around malloc. */
static const Stack *place_of(const Stack *stack) {
    for (int i = 0; i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        if (i && !frame->module && !(frame->flags & IS_PYTHON))
            return stack_intern(stack->frames, i);
        if ((frame->flags & (IS_USER | IS_INSTALLED | IS_INLINED)) == IS_USER)
            return stack_intern(stack->frames, i + 1);
    }
    return stack_intern(stack->frames, MIN(stack->depth, FRAMES_WITHOUT_USER));
}

/* The fastest leg that still runs, and those that ran before it at a like pace. NULL unless their
 * sum grows. */
static GPtrArray *moving_leak_among(const Axis *axis, const GArray *legs) {
    const Leg *last = NULL;
    FOR_EACH_VALUE (Leg, leg, legs)
        if (leg->at_end && (!last || leg->rate > last->rate)) last = leg;
    if (!last) return NULL;
    g_autoptr(GPtrArray) moving_leak = g_ptr_array_new();
    g_ptr_array_add(moving_leak, last->member);
    FOR_EACH_VALUE (Leg, leg, legs)
        if (!leg->at_end && leg->rate < RATE_FACTOR * last->rate &&
            last->rate < RATE_FACTOR * leg->rate)
            g_ptr_array_add(moving_leak, leg->member);
    g_autoptr(GPtrArray) accounts = g_ptr_array_new();
    FOR_EACH (Member, member, moving_leak)
        g_ptr_array_extend(accounts, member->accounts, NULL, NULL);
    bool grows = moving_leak->len > 1 && judge_accounts(axis, accounts).verdict == VERDICT_GROWING;
    return grows ? g_steal_pointer(&moving_leak) : NULL;
}

GPtrArray *find_moving_leaks(const Axis *axis, const GPtrArray *members) {
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) legs_at = g_hash_table_new(NULL, NULL);
    FOR_EACH (Member, member, members) {
        Leg leg;
        if (member->taken || !is_leg(axis, member, &leg)) continue;
        const Stack *place = place_of(member->stack);
        GArray *legs = g_hash_table_lookup(legs_at, place);
        if (!legs) {
            g_hash_table_insert(legs_at, (void *)place, legs = ARRAY_OF(Leg));
            g_ptr_array_add(places, legs);
        }
        g_array_append_val(legs, leg);
    }
    GPtrArray *moving_leaks = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (GArray, legs, places) {
        GPtrArray *moving_leak = moving_leak_among(axis, legs);
        if (moving_leak) g_ptr_array_add(moving_leaks, moving_leak);
    }
    return moving_leaks;
}
