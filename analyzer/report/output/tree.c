/* The call tree of one domain at the peak, or at the report's `at` option: allocating lines first,
 * with their callers below them. */
#include "report/output/internal.h"

#include "base/format.h"
#include "report/output/call_tree.h"
#include "report/output/labels.h"

#include <math.h>

enum { SITES_PER_LINE = 100, DEEPEST_INDENT = 20 };

typedef struct {
    Screen *screen;
    const bool *shown; /* for each node, by its index */
    double total;
    bool handles;
} Printer;

/* A caller always ranks below its callee, so the top of this order is a tree. */
static double rank(const CallNode *node) { return node->amount / (node->depth * node->depth); }

static int by_rank(const void *a, const void *b) {
    const CallNode *first = *(CallNode **)a, *second = *(CallNode **)b;
    return rank(first) != rank(second) ? COMPARE(rank(second), rank(first))
                                       : COMPARE(first->index, second->index);
}

static void put_callers(const Printer *printer, const CallNode *node) { // NOLINT(misc-no-recursion)
    Screen *screen = printer->screen;
    g_autoptr(GPtrArray) callers = g_ptr_array_new();
    for (CallNode *caller = node->first_child; caller; caller = caller->next_sibling)
        if (printer->shown[caller->index]) g_ptr_array_add(callers, caller);
    g_ptr_array_sort(callers, by_rank);
    FOR_EACH (CallNode, caller, callers) {
        TEXT_SCOPE;
        const Frame *frame = caller->frame;
        put(screen, PLAIN, "%9s %3.0f%%  %*s%s%s", format_amount(caller->amount, printer->handles),
            100 * caller->amount / printer->total, 2 * MAX(0, MIN(node->depth, DEEPEST_INDENT) - 1),
            "", node->depth ? "└ " : "", shortened(brief_name(frame), screen->width / 2));
        put(screen, DIM, "  %s\n",
            frame->file                        ? frame_place(frame)
            : frame->function && frame->module ? module_name(frame->module)
                                               : "");
        put_callers(printer, caller);
    }
}

/* An offset into a stripped library says nothing, and would part callers that belong together. */
static const Frame *as_shown(const Frame *frame) {
    if (frame->function || !frame->module || frame->flags & IS_USER) return frame;
    return frame_intern((Frame){.function = g_intern_string(module_name(frame->module))});
}

static bool is_at_peak(const Report *report) {
    return report->at.kind == MOMENT_UNSET || report->at.kind == MOMENT_PEAK;
}

SiteQuery tree_sites(const Report *report, const Usage *usage, guint most_lines) {
    return (SiteQuery){usage->domain, is_at_peak(report), most_lines * SITES_PER_LINE};
}

static CallTree tree_of(const Report *report, bool whole_stacks) {
    CallTree tree = call_tree_new();
    FOR_EACH (Site, site, report->main->sites) {
        TEXT_SCOPE;
        double amount = (double)site_amount(site, is_at_peak(report));
        CallNode *node = tree.root;
        for (int i = 0; amount > 0 && i < site->stack->depth; i++) {
            const Frame *frame = site->stack->frames[i];
            bool is_plumbing = frame->flags & IS_PLUMBING;
            if (!whole_stacks) frame = as_shown(frame);
            if (!whole_stacks && (is_plumbing || frame == node->frame)) continue;
            node = call_tree_child(&tree, node, frame);
        }
        node->amount += amount;
    }
    call_tree_sum(&tree);
    return tree;
}

void tree_put(Screen *screen, const Report *report, const Usage *usage, guint most_lines) {
    bool at_peak = is_at_peak(report);
    double total = at_peak ? usage->peak : usage->live;
    put(screen, BOLD, "%s in %s at %s%s:\n", format_amount(total, usage->handles), usage->domain,
        at_peak                 ? "the peak, "
        : isinf(report->moment) ? "the end, "
                                : "",
        format_seconds(at_peak ? usage->peak_time : fmin(report->moment, report->main->end)));

    CallTree tree = tree_of(report, screen->whole_stacks);
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    FOR_EACH (CallNode, node, tree.nodes)
        if (node->depth && node->amount >= total / 1000) g_ptr_array_add(ranked, node);
    g_ptr_array_sort(ranked, by_rank);
    if (most_lines && ranked->len > most_lines) g_ptr_array_set_size(ranked, (int)most_lines);
    g_autofree bool *shown = g_new0(bool, tree.nodes->len);
    double covered = 0;
    FOR_EACH (CallNode, node, ranked) {
        shown[node->index] = true;
        if (node->depth == 1) covered += node->amount;
    }
    put_callers(&(Printer){screen, shown, total, usage->handles}, tree.root);
    if (total - covered > total / 200)
        put(screen, DIM, "%9s %3.0f%%  elsewhere\n", format_amount(total - covered, usage->handles),
            100 * (1 - covered / total));
    call_tree_clear(&tree);
}
