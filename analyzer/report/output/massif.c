/* Valgrind's massif.out, for ms_print and massif-visualizer: a snapshot at each chart time, some
 * of them with a tree of allocating lines and their callers. */
#include "base/format.h"
#include "report/output/call_tree.h"
#include "report/output/export.h"

#include <inttypes.h>
#include <math.h>

enum { DETAIL_EVERY = 10, DETAILS = CHART_POINTS / DETAIL_EVERY, MOST_NODES = 5000 };
G_STATIC_ASSERT(CHART_POINTS % DETAIL_EVERY == 0); /* so that the end is detailed */

/* A reading's tree comes from one column of the sites' amounts. The first are for chart times. */
enum { NO_TREE = -1, PEAK_COLUMN = DETAILS, MOMENT_COLUMN, COLUMNS };

typedef struct {
    CallNode *outermost;
    double amounts[COLUMNS];
} Row;

/* What massif calls a snapshot. */
typedef struct {
    double time, total; /* `total` only without a tree */
    int column;
} Reading;

/* ms_print cuts every line at '#'. */
static void put_line(GString *out, const char *start, const char *words) {
    g_autofree char *safe = g_strdelimit(g_strdup(printable(words)), "#", '_');
    g_string_append_printf(out, "%s%s\n", start, safe);
}

static const char *label_of(const Frame *frame) {
    if (!frame) return "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.";
    return text("0x%" PRIX64 ": %s (%s)", frame->offset, frame->function ?: "???",
                frame->file ? frame_place(frame) : text("in %s", frame->module ?: "???"));
}

static void put_head(GString *out, int depth, guint children, double amount) {
    g_string_append_printf(out, "%*sn%u: %.0f ", depth, "", children, amount);
}

/* Callers of at most `cutoff` are summed into one line, so that children add up to their parent. */
static void put_node(GString *out, const CallNode *node, int depth, double cutoff, double total) {
    TEXT_SCOPE;
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    double own = node->amount, small = 0;
    guint small_count = 0;
    for (CallNode *caller = node->first_child; caller; caller = caller->next_sibling) {
        own -= caller->amount;
        if (caller->amount > cutoff)
            g_ptr_array_add(shown, caller);
        else if (caller->amount > 0)
            small += caller->amount, small_count++;
    }
    bool some_end_here = own > 0 && (own < node->amount || !depth);
    put_head(out, depth, shown->len + (small_count > 0) + some_end_here, node->amount);
    put_line(out, "", label_of(node->frame));
    g_ptr_array_sort(shown, call_nodes_by_amount);
    FOR_EACH (CallNode, caller, shown) put_node(out, caller, depth + 1, cutoff, total);
    if (some_end_here) {
        put_head(out, depth + 1, 0, own);
        g_string_append(out, "0x0: ??? (no further frames)\n");
    }
    if (small_count) {
        put_head(out, depth + 1, 0, small);
        g_string_append_printf(out, "in %u place%s, all below massif's threshold (%.2f%%)\n",
                               small_count, small_count == 1 ? "" : "s", 100 * cutoff / total);
    }
}

/* Fills the tree from a column. Returns the cutoff that leaves at most MOST_NODES. */
static double weigh(CallTree *tree, const GArray *rows, int column) {
    FOR_EACH (CallNode, node, tree->nodes) node->amount = 0;
    FOR_EACH_VALUE (Row, row, rows) row->outermost->amount += round(row->amounts[column]);
    call_tree_sum(tree);
    g_autoptr(GArray) amounts = ARRAY_OF(double);
    FOR_EACH (CallNode, node, tree->nodes)
        if (node->amount > 0) g_array_append_val(amounts, node->amount);
    if (amounts->len <= MOST_NODES) return 0;
    g_array_sort(amounts, compare_doubles);
    return AT(double, amounts, amounts->len - MOST_NODES - 1);
}

static GArray *rows_of(const Process *process, CallTree *tree) {
    GArray *rows = ARRAY_OF(Row);
    FOR_EACH (Site, site, process->sites) {
        double levels[CHART_POINTS] = {0};
        site_add_levels(site, site->chart, levels);
        Row row = {tree->root, {0}};
        for (int i = 0; i < DETAILS; i++) row.amounts[i] = levels[(i + 1) * DETAIL_EVERY - 1];
        row.amounts[PEAK_COLUMN] = (double)site_amount(site, true);
        row.amounts[MOMENT_COLUMN] = (double)site_amount(site, false);
        for (int i = 0; i < site->stack->depth; i++)
            row.outermost = call_tree_child(tree, row.outermost, site->stack->frames[i]);
        g_array_append_val(rows, row);
    }
    return rows;
}

static int by_time(const void *a, const void *b) {
    return COMPARE(((Reading *)a)->time, ((Reading *)b)->time);
}

static GArray *readings_of(const Process *process, const Usage *usage, double moment) {
    double end = AT(double, process->chart_times, CHART_POINTS - 1);
    GArray *readings = ARRAY_OF(Reading);
    APPEND(Reading, readings, process->start, 0, NO_TREE);
    APPEND(Reading, readings, fmin(usage->peak_time, end), 0, PEAK_COLUMN);
    if (moment > process->start && moment < end)
        APPEND(Reading, readings, moment, 0, MOMENT_COLUMN);
    for (int i = 0; i < CHART_POINTS; i++)
        APPEND(Reading, readings, AT(double, process->chart_times, i), AT(double, usage->level, i),
               (i + 1) % DETAIL_EVERY ? NO_TREE : i / DETAIL_EVERY);
    g_array_sort(readings, by_time); /* stable, so the end stays last */
    return readings;
}

void massif_write(GString *out, const Export *export) {
    const Process *process = export->processes->pdata[0];
    g_autofree char *command = g_strjoinv(" ", process->arguments);
    put_line(out, "desc: ",
             text("seep: %s of pid %d%s", export->domain, process->name.pid,
                  export->handles ? "; each byte stands for one handle" : ""));
    put_line(out, "cmd: ", command);
    g_string_append(out, "time_unit: ms\n");

    CallTree tree = call_tree_new();
    g_autoptr(GArray) rows = rows_of(process, &tree);
    g_autoptr(GArray) readings =
        readings_of(process, process_usage(process, export->domain), export->report->moment);
    int number = 0;
    FOR_EACH_VALUE (Reading, reading, readings) {
        bool has_tree = reading->column != NO_TREE;
        double cutoff = has_tree ? weigh(&tree, rows, reading->column) : 0;
        double total = has_tree ? tree.root->amount : reading->total;
        has_tree &= total > 0;
        g_string_append_printf(
            out,
            "#-----------\nsnapshot=%d\n#-----------\ntime=%.0f\n"
            "mem_heap_B=%.0f\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            number++, 1000 * (reading->time - process->start), total,
            !has_tree                        ? "empty"
            : reading->column == PEAK_COLUMN ? "peak"
                                             : "detailed");
        if (has_tree) put_node(out, tree.root, 0, cutoff, total);
    }
    call_tree_clear(&tree);
}
