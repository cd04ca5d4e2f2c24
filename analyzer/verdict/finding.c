#include "verdict/finding.h"

Finding *finding_new(Finding values) {
    if (!values.blamed) values.blamed = values.stack;
    values.sites = ARRAY_OF(uint32_t);
    values.shares = ARRAY_OF(Share);
    values.held_by = ARRAY_OF(Hop);
    return g_memdup2(&values, sizeof values);
}

Finding *finding_copy(const Finding *finding) {
    Finding *copy = finding_new(*finding);
    g_array_append_vals(copy->sites, finding->sites->data, finding->sites->len);
    g_array_append_vals(copy->shares, finding->shares->data, finding->shares->len);
    g_array_append_vals(copy->held_by, finding->held_by->data, finding->held_by->len);
    return copy;
}

const Frame *finding_line(const Finding *finding) {
    const Stack *stack = finding->blamed;
    int at = stack_user_frame(stack);
    for (int i = 0; at < 0 && i < stack->depth; i++)
        if (stack->frames[i]->flags & IS_SCRIPT && !(stack->frames[i]->flags & IS_PLUMBING)) at = i;
    return stack->depth ? stack->frames[at >= 0 ? at : MAX(stack_maker(stack), 0)] : NULL;
}

void finding_free(void *data) {
    Finding *finding = data;
    g_array_unref(finding->sites);
    g_array_unref(finding->shares);
    g_array_unref(finding->held_by);
    g_free(finding);
}

GPtrArray *finding_list(void) { return g_ptr_array_new_with_free_func(finding_free); }

int finding_order(const Finding *a, const Finding *b) {
    if (a->verdict != b->verdict) return COMPARE(b->verdict, a->verdict);
    if (a->is_material != b->is_material) return COMPARE(b->is_material, a->is_material);
    if (a->handles != b->handles) return COMPARE(a->handles, b->handles);
    return COMPARE(b->growth.per_second, a->growth.per_second);
}

const char *verdict_name(Verdict verdict) {
    return (const char *[]){"bounded", "inconclusive", "growing"}[verdict];
}
