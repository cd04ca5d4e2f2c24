#include "output/tree.h"

#include "base/format.h"
#include "model/sites.h"

#include <math.h>

enum { SITES_PER_LINE = 100 };

typedef struct Node {
    const Frame *frame;
    double amount;
    int depth;
    bool shown;
    GPtrArray *callers;
} Node;

static Node *caller_node(Node *node, const Frame *frame, GPtrArray *all) {
    FOR_EACH (Node, caller, node->callers)
        if (caller->frame == frame) return caller;
    Node *caller =
        g_memdup2(&(Node){frame, 0, node->depth + 1, false, g_ptr_array_new()}, sizeof(Node));
    g_ptr_array_add(node->callers, caller);
    g_ptr_array_add(all, caller);
    return caller;
}

static void free_node(void *node) {
    g_ptr_array_unref(((Node *)node)->callers);
    g_free(node);
}

/* A caller always ranks below its callee, so the top of this order is a tree. */
static double rank(const Node *node) { return node->amount / (node->depth * node->depth); }

static int by_rank(const void *a, const void *b) {
    return COMPARE(rank(*(Node **)b), rank(*(Node **)a));
}

static void put_callers(Screen *screen, Node *node, double total,
                        bool handles) { // NOLINT(misc-no-recursion)
    g_ptr_array_sort(node->callers, by_rank);
    FOR_EACH (Node, caller, node->callers) {
        if (!caller->shown) continue;
        const Frame *frame = caller->frame;
        put(screen, PLAIN, "%9s %3.0f%%  %*s%s%s", format_amount(caller->amount, handles),
            100 * caller->amount / total, 2 * MAX(0, MIN(node->depth, 20) - 1), "",
            node->depth ? "└ " : "", shortened(brief_name(frame), screen->width / 2));
        put(screen, DIM, "  %s\n",
            frame->file                        ? frame_place(frame)
            : frame->function && frame->module ? module_name(frame->module)
                                               : "");
        put_callers(screen, caller, total, handles);
    }
}

/* An offset into a stripped library says nothing, and would part callers that belong together. */
static const Frame *as_shown(const Frame *frame) {
    if (frame->function || !frame->module || frame->flags & IS_USER) return frame;
    return frame_intern((Frame){.function = g_intern_string(module_name(frame->module))});
}

static double total_shown(const Process *process, int domain, bool at_peak) {
    const Replay *replay = process->replay;
    const Domain *known = replay->ledger->domains[domain];
    if (at_peak) return process_peak(process, domain);
    int64_t total = replay->moment ? 0 : domain_measure(known, known->live);
    for (guint i = 0; replay->moment && i < replay->moment->len; i++)
        if (AT(Account, replay->ledger->accounts, i).domain == domain)
            total += domain_measure(known, AT(Totals, replay->moment, i).live);
    return (double)total / (known->handles ? BLOCK_UNIT : 1);
}

void tree_put(Screen *screen, const Report *report, int domain, guint most_lines) {
    const Process *process = report->main;
    const Domain *known = process->replay->ledger->domains[domain];
    bool at_peak =
        report->options.at.kind == MOMENT_UNSET || report->options.at.kind == MOMENT_PEAK;
    double total = total_shown(process, domain, at_peak);
    double time = at_peak ? image_seconds(process->image, (double)known->peak_ticks)
                          : fmin(process->replay->moment_time, image_end(process->image));
    put(screen, BOLD, "%s in %s at %s%s:\n", format_amount(total, known->handles),
        process->image->domains[domain],
        at_peak                   ? "the peak, "
        : process->replay->moment ? ""
                                  : "the end, ",
        format_seconds(time));

    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_node), roots = g_ptr_array_new();
    g_autoptr(GPtrArray) sites =
        process_sites(report, process, (SiteQuery){domain, at_peak, most_lines * SITES_PER_LINE});
    Node root = {.callers = roots};
    FOR_EACH (Site, site, sites) {
        double amount = (double)(known->handles ? (at_peak ? site->peak_blocks : site->live_blocks)
                                 : at_peak      ? site->peak_bytes
                                                : site->live_bytes);
        Node *node = &root;
        for (int i = 0; amount > 0 && i < site->stack->depth; i++) {
            const Frame *frame = site->stack->frames[i];
            bool is_plumbing = frame->flags & IS_PLUMBING;
            if (!screen->whole_stacks) frame = as_shown(frame);
            if (!screen->whole_stacks && (is_plumbing || frame == node->frame)) continue;
            node = caller_node(node, frame, all);
            node->amount += amount;
        }
    }
    g_ptr_array_sort(all, by_rank);
    guint lines = 0;
    double covered = 0;
    FOR_EACH (Node, node, all) {
        node->shown = (!most_lines || lines < most_lines) && node->amount >= total / 1000;
        lines += node->shown;
        if (node->shown && node->depth == 1) covered += node->amount;
    }
    put_callers(screen, &root, total, known->handles);
    if (total - covered > total / 200)
        put(screen, DIM, "%9s %3.0f%%  elsewhere\n", format_amount(total - covered, known->handles),
            100 * (1 - covered / total));
}
