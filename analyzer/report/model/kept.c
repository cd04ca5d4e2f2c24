/* Gathers what passes, and what is lost, from all processes. */
#include "report/model/internal.h"

/* One process's part in a row. */
typedef struct {
    Kept kept;
    const Process *process;
} Part;

static void add_part(GArray *parts, const Process *process, Kept kept) {
    if (!kept.line && kept.stack) kept.line = stack_line(kept.stack);
    kept.process = process->name.number;
    if (kept.bytes > 0) APPEND(Part, parts, kept, process);
}

static void add_process(GArray *parts, const Report *report, const Recorded *recorded) {
    const Process *process = recorded->process;
    for (guint i = 0; process->lost.stacks && i < process->lost.stacks->len; i++) {
        const LostStack *lost = &AT(LostStack, process->lost.stacks, i);
        if (!lost->is_in_finding)
            add_part(parts, process,
                     (Kept){KIND_LOST_ONCE, lost->domain, lost->stack,
                            .bytes = lost->bytes + lost->indirect_bytes});
    }
    if (!report->judged || process == report->unjudged) return;
    FOR_EACH_VALUE (Kept, kept, recorded->verdicts.kept) add_part(parts, process, *kept);
    FOR_EACH (Finding, finding, recorded->verdicts.findings)
        if (finding->kind < KIND_OPEN && !finding->handles)
            add_part(parts, process,
                     (Kept){finding->kind, finding->domain, finding->blamed, finding_line(finding),
                            finding->growth.live, finding->longer_by, finding->growth.estimated});
    const Finding *filling = recorded->verdicts.resident_check.unexplained;
    if (!filling || filling->kind != KIND_BOUNDED) return;
    const Frame *place =
        frame_intern((Frame){g_intern_static_string("a shared mapping from before the fork")});
    add_part(parts, process,
             (Kept){KIND_BOUNDED, filling->domain, stack_intern(&place, 1),
                    .bytes = filling->mappings->resident});
}

static int by_bytes(const void *a, const void *b) {
    return COMPARE(((const Kept *)b)->bytes, ((const Kept *)a)->bytes);
}

static guint hash_row(const void *part) { return g_direct_hash(((const Kept *)part)->line); }

static gboolean is_same_row(const void *a, const void *b) {
    const Kept *first = a, *second = b;
    return first->line == second->line && first->kind == second->kind &&
           first->domain == second->domain;
}

/* Processes that ran side by side add up. One that replaced another does not. */
static bool was_beside(const Process *process, const Process *other) {
    double moment = (other->start + other->end) / 2;
    return process->start <= moment && moment <= process->end;
}

static void sum_kept(Report *report, GArray *parts) {
    g_array_sort(parts, by_bytes);
    g_autoptr(GHashTable) rows = g_hash_table_new(hash_row, is_same_row);
    FOR_EACH_VALUE (Part, part, parts) {
        Part *row = g_hash_table_lookup(rows, part);
        if (!row) {
            g_hash_table_add(rows, part);
        } else if (was_beside(part->process, row->process)) {
            row->kept.bytes += part->kept.bytes, row->kept.estimated += part->kept.estimated;
            row->kept.longer_by = MAX(row->kept.longer_by, part->kept.longer_by);
        }
    }
    FOR_EACH_VALUE (Part, part, parts)
        if (g_hash_table_lookup(rows, part) == part) g_array_append_val(report->kept, part->kept);
    g_array_sort(report->kept, by_bytes);
}

static int by_lost_bytes(const void *a, const void *b) {
    const LostStack *first = a, *second = b;
    return COMPARE(second->bytes + second->indirect_bytes, first->bytes + first->indirect_bytes);
}

static void sum_lost(Report *report) {
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* plus one, by stack */
    FOR_EACH (Process, process, report->processes)
        for (guint i = 0; process->lost.stacks && i < process->lost.stacks->len; i++) {
            const LostStack *lost = &AT(LostStack, process->lost.stacks, i);
            guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, lost->stack));
            if (!place) {
                g_array_append_vals(report->lost, lost, 1);
                g_hash_table_insert(places, (void *)lost->stack,
                                    GUINT_TO_POINTER(report->lost->len));
                continue;
            }
            LostStack *sum = &AT(LostStack, report->lost, place - 1);
            sum->bytes += lost->bytes, sum->blocks += lost->blocks,
                sum->indirect_bytes += lost->indirect_bytes;
            sum->is_in_finding |= lost->is_in_finding;
        }
    g_array_sort(report->lost, by_lost_bytes);
}

void gather_kept(Report *report, const GPtrArray *all_recorded) {
    g_array_set_size(report->kept, 0);
    g_array_set_size(report->lost, 0);
    g_autoptr(GArray) parts = ARRAY_OF(Part);
    FOR_EACH (Recorded, recorded, all_recorded) add_process(parts, report, recorded);
    sum_kept(report, parts);
    sum_lost(report);
}
