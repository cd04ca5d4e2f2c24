/* libdw's own search needs .debug_aranges, which clang leaves out, and walks a whole unit for each
 * address. So units and their functions are indexed here, each unit when it is first needed. */
#include "symbols/dwarf.h"

#include "base/format.h"

#include <dwarf.h>

typedef struct {
    uint64_t start, end;
    Dwarf_Die die;
    Dwarf_Die entries; /* of a unit: itself, or its part in a .dwo file */
} Span;

struct DebugInfo {
    uint64_t bias;
    GArray *units;
    GHashTable *functions; /* a unit's address to its Spans */
};

static int add_spans(Dwarf_Die *die, void *spans) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start) APPEND(Span, spans, start, end, *die); /* the linker moves discarded code to 0 */
    return DWARF_CB_OK;
}

static int by_start(const void *a, const void *b) {
    return COMPARE(((Span *)a)->start, ((Span *)b)->start);
}

static Span *span_at(const GArray *spans, uint64_t address) {
    size_t low = 0, high = spans->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (AT(Span, spans, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < AT(Span, spans, low - 1).end ? &AT(Span, spans, low - 1) : NULL;
}

Dwarf_Die *unit_with_entries(Dwarf_Die *unit, Dwarf_Die *split) {
    return split->addr && dwarf_tag(split) == DW_TAG_compile_unit ? split : unit;
}

DebugInfo *debug_info_open(Dwfl_Module *module) {
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    if (!dwarf) return NULL;
    DebugInfo *info = g_new(DebugInfo, 1);
    *info = (DebugInfo){bias, ARRAY_OF(Span), g_hash_table_new(NULL, NULL)};
    Dwarf_Die die, split;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, &split) == 0;) {
        guint first = info->units->len;
        add_spans(&die, info->units);
        for (guint i = first; i < info->units->len; i++)
            AT(Span, info->units, i).entries = *unit_with_entries(&die, &split);
    }
    g_array_sort(info->units, by_start);
    return info;
}

static Span *function_at(DebugInfo *info, Dwarf_Die *unit, uint64_t address) {
    GArray *functions = g_hash_table_lookup(info->functions, unit->addr);
    if (!functions) {
        functions = ARRAY_OF(Span);
        dwarf_getfuncs(unit, add_spans, functions, 0);
        g_array_sort(functions, by_start);
        g_hash_table_insert(info->functions, unit->addr, functions);
    }
    return span_at(functions, address);
}

/* Moves `die` to its child that holds the address. */
static bool descend(Dwarf_Die *die, uint64_t address) {
    Dwarf_Die child;
    for (int more = dwarf_child(die, &child); more == 0; more = dwarf_siblingof(&child, &child))
        if (dwarf_haspc(&child, address) > 0) {
            *die = child;
            return true;
        }
    return false;
}

static const char *name_of(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    const char *mangled =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return mangled && (g_str_has_prefix(mangled, "_Z") || g_str_has_prefix(mangled, "_R"))
               ? mangled
               : dwarf_diename(die);
}

static const char *whole_path(Dwarf_Die *unit, const char *file) {
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (!file || *file == '/' || !folder || *folder != '/') return file;
    g_autofree char *path = g_canonicalize_filename(file, folder);
    return g_intern_string(path);
}

static void place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined, Scope *caller) {
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        caller->file = whole_path(unit, dwarf_filesrc(files, file, NULL, NULL));
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0)
        caller->line = (int)line;
}

int debug_info_scopes(DebugInfo *info, uint64_t address, Scope scopes[static MAX_SCOPES]) {
    address -= info->bias;
    Span *unit = span_at(info->units, address);
    if (!unit) return 1;
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    if (line && dwarf_lineno(line, &scopes[0].line) == 0)
        scopes[0].file = whole_path(&unit->die, dwarf_linesrc(line, NULL, NULL));
    const Span *function = function_at(info, &unit->entries, address);
    if (!function) return 1;

    Dwarf_Die chain[MAX_SCOPES] = {function->die}, die = function->die;
    int count = 1;
    while (descend(&die, address))
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine && count < MAX_SCOPES)
            chain[count++] = die;
    for (int i = 0; i < count; i++) {
        scopes[i].name = name_of(&chain[count - 1 - i]);
        if (i + 1 < count) place_of_call(&unit->die, &chain[count - 1 - i], &scopes[i + 1]);
    }
    return count;
}
