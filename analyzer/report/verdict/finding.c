#include "report/verdict/finding.h"

#include <string.h>

Finding *finding_new(Finding values) {
    if (!values.blamed) values.blamed = values.stack;
    values.sites = ARRAY_OF(uint32_t);
    values.shares = ARRAY_OF(Share);
    values.held_by = ARRAY_OF(Hop);
    values.types = ARRAY_OF(TypeCount);
    return g_memdup2(&values, sizeof values);
}

Finding *finding_copy(const Finding *finding) {
    Finding *copy = finding_new(*finding);
    g_array_append_vals(copy->sites, finding->sites->data, finding->sites->len);
    g_array_append_vals(copy->shares, finding->shares->data, finding->shares->len);
    g_array_append_vals(copy->held_by, finding->held_by->data, finding->held_by->len);
    g_array_append_vals(copy->types, finding->types->data, finding->types->len);
    return copy;
}

void finding_take_holders(Finding *into, const Finding *from) {
    into->has_holders = true;
    if (into->page_cause)
        into->page_cause = from->page_cause, into->page_remedy = from->page_remedy;
    into->held_share = from->held_share, into->root_share = from->root_share;
    into->path = from->path, into->loss = from->loss;
    into->loss_head = from->loss_head, into->keeping_line = from->keeping_line;
    g_array_append_vals(into->held_by, from->held_by->data, from->held_by->len);
}

/* By custom, classes have capitals and the language's own types do not. */
static bool is_class(const TypeCount *type) {
    return g_ascii_isupper(type->name[strspn(type->name, "_")]);
}

/* The classes nearest to the root say most of what is kept. The other types follow by size. */
static int by_interest(const void *a, const void *b) {
    const TypeCount *first = a, *second = b;
    if (is_class(first) != is_class(second)) return COMPARE(is_class(second), is_class(first));
    return is_class(first) && first->depth != second->depth ? COMPARE(first->depth, second->depth)
                                                            : COMPARE(second->bytes, first->bytes);
}

void finding_add_types(Finding *into, const GArray *types) {
    FOR_EACH_VALUE (TypeCount, type, types) {
        TypeCount *sum = NULL;
        FOR_EACH_VALUE (TypeCount, known, into->types)
            if (known->name == type->name) sum = known;
        if (!sum) {
            g_array_append_vals(into->types, type, 1);
            continue;
        }
        sum->per_iteration += type->per_iteration, sum->per_second += type->per_second;
        sum->live += type->live, sum->bytes += type->bytes;
        sum->depth = MIN(sum->depth, type->depth);
    }
    g_array_sort(into->types, by_interest);
}

const Frame *own_line(const Stack *stack) {
    int user = stack_user_frame(stack);
    for (int i = 0; i < user; i++)
        if (stack->frames[i]->flags & IS_EVENT_LOOP) return NULL;
    return user < 0 ? NULL : stack->frames[user];
}

const Frame *library_line(const Stack *stack) {
    const Frame *standard = NULL;
    for (int i = 0; i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a stack has no null frame
        if ((frame->flags & (IS_SCRIPT | IS_PLUMBING | IS_USER)) != IS_SCRIPT) continue;
        if (frame_package(frame)) return frame;
        if (!standard) standard = frame;
    }
    return standard;
}

const Frame *stack_line(const Stack *stack) {
    const Frame *line = own_line(stack) ?: library_line(stack);
    return line || !stack->depth ? line : stack->frames[MAX(stack_maker(stack), 0)];
}

const Frame *finding_line(const Finding *finding) {
    return finding->line ?: stack_line(finding->blamed);
}

void finding_free(void *data) {
    Finding *finding = data;
    g_array_unref(finding->sites);
    g_array_unref(finding->shares);
    g_array_unref(finding->held_by);
    g_array_unref(finding->types);
    g_free(finding);
}

GPtrArray *finding_list(void) { return g_ptr_array_new_with_free_func(finding_free); }

int finding_order(const Finding *a, const Finding *b) {
    if (a->verdict != b->verdict) return COMPARE(b->verdict, a->verdict);
    if (a->is_material != b->is_material) return COMPARE(b->is_material, a->is_material);
    if (a->handles != b->handles) return COMPARE(a->handles, b->handles);
    /* Of the rises that do not count, pages are shown in full. */
    if (!a->is_material && !a->page_cause != !b->page_cause)
        return COMPARE(!a->page_cause, !b->page_cause);
    return COMPARE(b->growth.per_second, a->growth.per_second);
}

const char *verdict_name(Verdict verdict) {
    return (const char *[]){"bounded", "inconclusive", "growing"}[verdict];
}

const char *kind_name(Kind kind) {
    return (const char *[]){"slight",  "lost once",           "loaded", "bounded", "open",
                            "growing", "lost again and again"}[kind];
}
