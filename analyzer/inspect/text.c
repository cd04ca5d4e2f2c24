/* Inspections for a terminal, and as JSON. */
#include "inspect/inspect.h"

#include "base/format.h"
#include "report/output/json.h"
#include "report/output/keepers_text.h"

#include <math.h>

enum { HOLDER_LINES = 8, TYPE_LINES = 6, BRIEF_HOLDER_LINES = 3, FULL_PROCESSES = 2 };
enum { MOST_JSON_ROWS = 100 };

const char *inspection_title(const Inspection *inspection) {
    const Look *look = inspection->look;
    return text("%s   pid %d%s%s", look->program, look->pid, look->is_core ? ", from its core" : "",
                inspection->seconds > 0
                    ? text(", looked at twice, %s apart", format_seconds(inspection->seconds))
                    : "");
}

const char *inspection_sum(const Inspection *inspection) {
    const Look *look = inspection->look;
    const struct {
        double bytes;
        const char *name;
    } parts[] = {{look->heap - look->lost, "in blocks that are held"},
                 {look->lost, "lost"},
                 {look->free_bytes, look->trim_bytes > look->free_bytes / 2
                                        ? text("free, of which malloc_trim(0) would give back %s",
                                               format_bytes(look->trim_bytes))
                                        : "free in the allocator"},
                 {look->static_data, "of static data"},
                 {look->unread, "that no allocator which seep knows has"},
                 {look->files, "of files and shared memory"}};
    g_autoptr(GPtrArray) said = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!i || parts[i].bytes > look->resident / 100)
            g_ptr_array_add(said,
                            (char *)text("%s %s", format_bytes(parts[i].bytes), parts[i].name));
    return text("%s %s. It has %s.%s", look->is_core ? "The core holds" : "Resident",
                format_bytes(look->resident), format_list(said, "and"),
                look->copied > look->resident / 100
                    ? text(" %s are copies of its parent's pages.", format_bytes(look->copied))
                    : "");
}

static void put_types(Screen *screen, const Inspection *inspection) {
    put(screen, BOLD, "Types\n");
    for (guint i = 0; i < MIN(inspection->types->len, TYPE_LINES); i++) {
        const TypeTotal *type = &AT(TypeTotal, inspection->types, i);
        put(screen, PLAIN, "  %s%9s  %s × %s\n",
            inspection->gains ? text("%12s  ", signed_rate(type->per_second)) : "",
            format_bytes(type->bytes), format_count(round(type->blocks)),
            shortened(type->name, screen->width / 2));
    }
}

static void put_inspection(Screen *screen, const Inspection *inspection, bool in_full) {
    TEXT_SCOPE;
    const Look *look = inspection->look;
    put(screen, BOLD, "%s\n", inspection_title(inspection));
    put_paragraph(screen, PLAIN, inspection_sum(inspection));
    if (look->unread > look->heap)
        put_paragraph(screen, YELLOW,
                      "Most of its memory is mapped directly, or in a heap that seep cannot walk, "
                      "so the holders below do not explain it. seep run or seep attach can show "
                      "what grows there.");
    FOR_EACH (char, doubt, look->doubts)
        put_paragraph(screen, YELLOW, text("Less sure: %s.", doubt));
    if (!inspection->keepers->len) return;
    put(screen, PLAIN, "\n");
    bool grows = AT(Keeper, inspection->keepers, 0).per_second > 0;
    if (inspection->gains && !grows)
        put(screen, PLAIN, "No holder gained between the two looks.\n");
    put(screen, BOLD, "Holders, by %s\n", grows ? "growth" : "size");
    put_keepers(screen, inspection->keepers, in_full ? HOLDER_LINES : BRIEF_HOLDER_LINES);
    if (in_full) put(screen, PLAIN, "\n"), put_types(screen, inspection);
}

void inspections_text(Screen *screen, const GPtrArray *inspections) {
    for (guint i = 0; i < inspections->len; i++) {
        if (i) put(screen, PLAIN, "\n");
        put_inspection(screen, inspections->pdata[i], i < FULL_PROCESSES);
    }
}

/* ---- JSON ---- */

static json_t *json_of_inspection(const Inspection *inspection) {
    const Look *look = inspection->look;
    json_t *doubts = json_array();
    FOR_EACH (char, doubt, look->doubts) json_array_append_new(doubts, json_string(doubt));
    return json_pack("{s:i, s:s, s:I, s:I, s:I, s:I, s:I, s:I, s:o, s:o, s:o}", "pid", look->pid,
                     "program", look->program, "resident_bytes", (json_int_t)look->resident,
                     "heap_bytes", (json_int_t)look->heap, "lost_bytes", (json_int_t)look->lost,
                     "unread_bytes", (json_int_t)look->unread, "free_bytes",
                     (json_int_t)look->free_bytes, "copied_bytes", (json_int_t)look->copied,
                     "doubts", doubts, "holders",
                     json_of_keepers(inspection->keepers, MOST_JSON_ROWS), "types",
                     json_of_type_totals(inspection->types, MOST_JSON_ROWS));
}

void inspections_json(FILE *out, const GPtrArray *inspections) {
    json_t *all = json_of_inspection(inspections->pdata[0]), *others = json_array();
    for (guint i = 1; i < inspections->len; i++)
        json_array_append_new(others, json_of_inspection(inspections->pdata[i]));
    json_object_update_new(all, json_pack("{s:i, s:o}", "schema", JSON_SCHEMA, "others", others));
    json_write(out, all);
    fputs("\n", out);
}
