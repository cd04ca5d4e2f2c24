/* A leak of a runtime's objects, in that language's words. The terminal and the page both use
 * these. Each is NULL where there is nothing to say. */
#include "report/output/internal.h"

#include "base/format.h"
#include "report/output/labels.h"

#include <math.h>

/* Of the types that are shown, the last few are the largest of the rest. */
enum { MOST_TYPES = 8, LARGEST_TYPES = 3 };
/* A type with less than this share of the commonest one's objects, and under half an object in each
 * iteration, is chance. */
#define LEAST_TYPE_SHARE 0.1
/* A count is shown as a whole number if it is this near to one. */
#define ROUNDING 0.15

static double rate_of(const Finding *finding, const TypeCount *type) {
    if (finding->growth.kept > 0) return type->live;
    return isnan(type->per_iteration) ? type->per_second : type->per_iteration;
}

static const char *count_text(double count) {
    bool is_whole = count >= 10 || fabs(count - round(count)) <= ROUNDING * round(count);
    return is_whole ? format_count(round(count)) : text("%.2g", count);
}

/* "3 bytes" would read as a size. */
static const char *objects_text(const char *count, const char *type) {
    if (!g_str_equal(type, "bytes")) return text("%s %s", count, type);
    return text("%s bytes object%s", count, g_str_equal(count, "1") ? "" : "s");
}

static bool is_among_largest(const GPtrArray *types, guint index) {
    guint larger = 0;
    for (guint i = MOST_TYPES - LARGEST_TYPES; i < types->len; i++)
        larger += ((TypeCount *)types->pdata[i])->bytes > ((TypeCount *)types->pdata[index])->bytes;
    return larger < LARGEST_TYPES;
}

const char *types_sentence(const Finding *finding) {
    if (finding->page_cause) return NULL;
    double most = 0, others = 0;
    FOR_EACH_VALUE (TypeCount, type, finding->types) most = fmax(most, type->per_second);
    g_autoptr(GPtrArray) types = g_ptr_array_new(), parts = g_ptr_array_new();
    FOR_EACH_VALUE (TypeCount, type, finding->types)
        if (type->per_iteration >= 0.5 || type->per_second >= LEAST_TYPE_SHARE * most)
            g_ptr_array_add(types, type);
    if (!types->len) return NULL;
    for (guint i = 0; i < types->len; i++) {
        const TypeCount *type = types->pdata[i];
        if (i < MOST_TYPES - LARGEST_TYPES || is_among_largest(types, i))
            g_ptr_array_add(parts,
                            (char *)objects_text(count_text(rate_of(finding, type)), type->name));
        else
            others += rate_of(finding, type);
    }
    if (others > 0) g_ptr_array_add(parts, (char *)text("%s more", count_text(others)));
    if (finding->growth.kept > 0) return text("It is %s.", format_list(parts, "and"));
    return text("Each %s %s %s.",
                isnan(((TypeCount *)types->pdata[0])->per_iteration) ? "second" : "iteration",
                finding_is_garbage(finding) ? "leaves" : "keeps", format_list(parts, "and"));
}

/* The innermost function that is not the interpreter's; and if that is Python, the extension that
 * called it, which may have kept the result. */
static const char *maker_text(const Stack *stack) {
    int maker = stack_maker(stack);
    if (maker < 0) return "an unknown function";
    int end = maker + 1;
    const Frame *made = stack->frames[maker];
    while (end < stack->depth && made->module && stack->frames[end]->module == made->module) end++;
    const char *name = stack_summary(stack_intern(stack->frames + maker, end - maker));
    for (int i = end; made->flags & IS_SCRIPT && i < stack->depth; i++)
        if (!(stack->frames[i]->flags & (IS_SCRIPT | IS_PLUMBING)) && stack->frames[i]->module)
            return text("%s, called by %s", name,
                        stack_summary(stack_intern(stack->frames + i, 1)));
    return name;
}

const char *loss_sentence(const Finding *finding) {
    const char *type = finding->loss.type;
    switch (finding->loss.kind) {
    case LOSS_FORGOTTEN:
        return text("Nothing refers to the %s, so an extension forgot to release a reference. It "
                    "was made by %s.",
                    type, maker_text(finding->loss_head));
    case LOSS_HIDDEN:
        return text("It is in a cycle that the collector cannot see, as %s hides its references. "
                    "Break the cycle, or make one link weak.",
                    type);
    case LOSS_UNTRAVERSED:
        return text(
            "It is in a cycle through an extension's type, %s. Unless gc.collect() frees it, "
            "that type hides a reference from the collector. Break the cycle, or make one link "
            "weak.",
            type);
    case LOSS_UNCOLLECTED:
        return "It is in cycles, and the collector is off. Call gc.collect(), or break the cycles.";
    default: return NULL;
    }
}

const char *cycle_text(const Finding *finding) {
    return finding->loss.cycle && *finding->loss.cycle ? finding->loss.cycle : NULL;
}
