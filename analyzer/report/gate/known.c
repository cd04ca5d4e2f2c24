#include "report/gate/known.h"

#include "base/format.h"

#include <math.h>
#include <string.h>

/* A rate per second also moves with the machine and its load. */
#define SAME_PER_ITERATION 1.2
#define SAME_PER_SECOND 1.75

enum { TELLING_NAMES = 3 };

static void free_known(void *known) {
    g_ptr_array_unref(((Known *)known)->names);
    g_free(known);
}

GPtrArray *known_list(void) { return g_ptr_array_new_with_free_func(free_known); }

static const char *stable_name(const Frame *frame) {
    if (frame->flags & IS_PYTHON) return text("%s (%s)", frame->function, base_name(frame->file));
    if (frame->function) return short_function(frame->function);
    if (!frame->module) return "[generated code]";
    const char *name = base_name(frame->module);
    return text("[%.*s]", (int)strcspn(name, "."), name);
}

static void add_known(GPtrArray *list, const Finding *finding, const char *only_name) {
    TEXT_SCOPE;
    Known known = {g_intern_string(printable(finding->domain)),
                   g_ptr_array_new(),
                   finding->rolled_up,
                   finding->growth.per_second,
                   finding->growth.per_iteration,
                   finding};
    if (only_name) g_ptr_array_add(known.names, (char *)g_intern_string(only_name));
    for (int i = 0; i < finding->stack->depth && !only_name; i++) {
        const Frame *frame = finding->stack->frames[i];
        g_autofree char *plain = g_strstrip(g_strdup(printable(stable_name(frame))));
        const char *name = g_intern_string(*plain ? plain : "?");
        if (!(frame->flags & IS_PLUMBING) && !g_ptr_array_find(known.names, name, NULL))
            g_ptr_array_add(known.names, (char *)name);
    }
    g_ptr_array_add(list, g_memdup2(&known, sizeof known));
}

GPtrArray *known_from(const Report *report) {
    GPtrArray *list = known_list();
    if (report->unexplained) add_known(list, report->unexplained, "[unexplained]");
    FOR_EACH (Finding, finding, report->findings)
        add_known(list, finding, finding->python_arenas ? "[Python arenas]" : NULL);
    return list;
}

static bool per_iteration(const Known *before, const Known *after) {
    return !isnan(before->per_iteration) && !isnan(after->per_iteration);
}

double known_ratio(const Known *before, const Known *after) {
    return per_iteration(before, after) ? after->per_iteration / before->per_iteration
                                        : after->per_second / before->per_second;
}

/* 2 for the same path; 1 for the same allocation under changed outer callers, or for a spread leak
 * that was rolled up to another depth; else 0. */
static int likeness(const Known *a, const Known *b) {
    guint count_a = a->names->len, count_b = b->names->len, shorter = MIN(count_a, count_b),
          inner = 0, outer = 0;
    if (a->domain != b->domain) return 0;
    while (inner < shorter && a->names->pdata[inner] == b->names->pdata[inner]) inner++;
    while (outer < shorter &&
           a->names->pdata[count_a - 1 - outer] == b->names->pdata[count_b - 1 - outer])
        outer++;
    if (inner == count_a && inner == count_b) return 2;
    if (outer == shorter && shorter > 1 && (count_a < count_b ? a : b)->spread) return 1;
    /* A caller was added or removed, and nothing else differs. */
    return inner >= MIN(TELLING_NAMES, MAX(shorter, 2) - 1) && inner + outer >= shorter &&
           count_a != count_b;
}

static ChangeKind kind_of(const Known *before, const Known *after) {
    double ratio = known_ratio(before, after),
           allowed = per_iteration(before, after) ? SAME_PER_ITERATION : SAME_PER_SECOND;
    allowed += after->finding->growth.error + (before->finding ? before->finding->growth.error : 0);
    return ratio > allowed ? CHANGE_FASTER : ratio < 1 / allowed ? CHANGE_SLOWER : CHANGE_SAME;
}

typedef struct {
    guint before, after;
    int likeness;
    double distance;
} Candidate;

/* Two leaks in one function have the same names, so the nearer rate decides between them. */
static int by_fit(const void *a, const void *b) {
    const Candidate *first = a, *second = b;
    return first->likeness != second->likeness ? COMPARE(second->likeness, first->likeness)
                                               : COMPARE(first->distance, second->distance);
}

static int by_kind(const void *a, const void *b) {
    return COMPARE(((Change *)a)->kind, ((Change *)b)->kind);
}

GArray *known_compare(const GPtrArray *before, const GPtrArray *after) {
    g_autoptr(GArray) candidates = ARRAY_OF(Candidate);
    for (guint i = 0; i < before->len; i++)
        for (guint j = 0; j < after->len; j++) {
            int alike = likeness(before->pdata[i], after->pdata[j]);
            if (alike)
                APPEND(Candidate, candidates, i, j, alike,
                       fabs(log(known_ratio(before->pdata[i], after->pdata[j]))));
        }
    g_array_sort(candidates, by_fit);
    g_autofree const Known **partners = g_new0(const Known *, after->len + 1);
    g_autofree bool *paired = g_new0(bool, before->len + 1);
    FOR_EACH_VALUE (Candidate, candidate, candidates) {
        if (paired[candidate->before] || partners[candidate->after]) continue;
        paired[candidate->before] = true;
        partners[candidate->after] = before->pdata[candidate->before];
    }
    GArray *changes = ARRAY_OF(Change);
    for (guint j = 0; j < after->len; j++)
        APPEND(Change, changes, partners[j] ? kind_of(partners[j], after->pdata[j]) : CHANGE_NEW,
               partners[j], after->pdata[j]);
    for (guint i = 0; i < before->len; i++)
        if (!paired[i]) APPEND(Change, changes, CHANGE_STOPPED, before->pdata[i], NULL);
    g_array_sort(changes, by_kind);
    return changes;
}
