/* Inspections as one page, in which each holder opens level by level. It needs no script. */
#include "inspect/inspect.h"

#include "base/format.h"
#include "base/paths.h"
#include "report/output/keepers_text.h"

#include <math.h>
#include <string.h>

/* A level shows so many branches, and only those with this share of the heap or of its growth. */
enum { MOST_BRANCHES = 40, DEEPEST = 24, TYPE_ROWS = 30 };
#define LEAST_SHARE 0.0005

static const char head[] =
    "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
    "<meta name=\"viewport\" content=\"width=device-width\"><title>seep inspect</title><style>"
    ":root{color-scheme:light dark}body{font:14px/1.5 system-ui,sans-serif;max-width:72em;"
    "margin:2em auto;padding:0 1em}h1{font-size:20px;margin-top:1.5em}h2{font-size:16px}"
    "details>details,details>div{margin-left:1.4em}summary{cursor:pointer}div{padding-left:1.1em}"
    "summary,div{overflow-wrap:anywhere}b{display:inline-block;min-width:6.5em}"
    "meter{width:6em;margin-right:.8em}small{opacity:.7;margin-left:.8em}"
    ".doubt{border-left:4px solid #f3c14b;padding-left:.8em}</style>\n";

/* The nodes of one level that read the same, with all that hangs from them. */
typedef struct {
    const char *name;
    GArray *nodes; /* their indexes */
    double bytes, per_second, blocks;
} Branch;

typedef struct {
    GString *out;
    const Inspection *inspection;
    double *bytes, *rates;     /* for each node, with all that hangs from it */
    guint *first_child, *next; /* plus one */
    double all_rates;
} Page;

static const char *escaped(const char *raw) {
    g_autofree char *markup = g_markup_escape_text(printable(raw), -1);
    return text("%s", markup);
}

static const char *name_of(const HeldNode *node) {
    if (node->kind != HELD_SITE)
        return node->kind == HELD_LOST ? loss_name(node->loss) : node->name;
    const char *via = node->via ?: "", *type = *node->name ? node->name : "storage";
    if (g_str_has_prefix(via, PATH_JUMP)) via += strlen(PATH_JUMP);
    return g_intern_string(*via ? text("%s: %s", via, type) : type);
}

static void add_node(const Page *page, GArray *branches, GHashTable *by_name, guint index) {
    TEXT_SCOPE;
    const HeldNode *node = &AT(HeldNode, page->inspection->look->nodes, index);
    const char *name = name_of(node);
    if (!g_hash_table_contains(by_name, name)) {
        g_hash_table_insert(by_name, (char *)name, GUINT_TO_POINTER(branches->len));
        APPEND(Branch, branches, name, ARRAY_OF(guint));
    }
    Branch *branch = &AT(Branch, branches, GPOINTER_TO_UINT(g_hash_table_lookup(by_name, name)));
    g_array_append_val(branch->nodes, index);
    branch->bytes += page->bytes[index], branch->per_second += page->rates[index];
    branch->blocks += (double)node->blocks;
}

static int by_weight(const void *a, const void *b) {
    const Branch *first = a, *second = b;
    return COMPARE(fmax(second->per_second, 0), fmax(first->per_second, 0))
               ?: COMPARE(second->bytes, first->bytes);
}

static void clear_branch(void *branch) { g_array_unref(((Branch *)branch)->nodes); }

/* Of the nodes in `above`; or the roots, if that is NULL. */
static GArray *branches_below(const Page *page, const GArray *above) {
    const GArray *nodes = page->inspection->look->nodes;
    GArray *branches = ARRAY_OF(Branch);
    g_array_set_clear_func(branches, clear_branch);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; !above && i < nodes->len; i++)
        if (AT(HeldNode, nodes, i).kind != HELD_SITE) add_node(page, branches, by_name, i);
    for (guint i = 0; above && i < above->len; i++)
        for (guint at = page->first_child[AT(guint, above, i)]; at; at = page->next[at - 1])
            add_node(page, branches, by_name, at - 1);
    g_array_sort(branches, by_weight);
    return branches;
}

static void put_row(const Page *page, const char *name, double bytes, double rate, double blocks) {
    g_string_append_printf(
        page->out, "<meter value=\"%.3f\"></meter><b>%s</b>%s<code>%s</code>%s",
        bytes / fmax(page->inspection->look->heap, 1), format_bytes(bytes),
        page->inspection->gains ? text("<b>%s</b>", signed_rate(rate)) : "", escaped(name),
        blocks > 1 ? text("<small>× %s</small>", format_count(round(blocks))) : "");
}

// NOLINTNEXTLINE(misc-no-recursion): it ends at DEEPEST
static void put_branches(const Page *page, const GArray *branches, int depth) {
    guint shown = 0, rest = 0;
    double rest_bytes = 0, rest_rate = 0;
    FOR_EACH_VALUE (Branch, branch, branches) {
        TEXT_SCOPE;
        if ((branch->bytes <= LEAST_SHARE * page->inspection->look->heap &&
             branch->per_second <= LEAST_SHARE * page->all_rates) ||
            shown++ >= MOST_BRANCHES) {
            rest++, rest_bytes += branch->bytes, rest_rate += branch->per_second;
            continue;
        }
        g_autoptr(GArray) below = branches_below(page, branch->nodes);
        bool opens = below->len && depth < DEEPEST;
        g_string_append(page->out, opens ? "<details><summary>" : "<div>");
        put_row(page, branch->name, branch->bytes, branch->per_second, branch->blocks);
        if (opens) g_string_append(page->out, "</summary>\n"), put_branches(page, below, depth + 1);
        g_string_append(page->out, opens ? "</details>\n" : "</div>\n");
    }
    if (!rest) return;
    g_string_append(page->out, "<div>");
    put_row(page, text("%u smaller", rest), rest_bytes, rest_rate, 0);
    g_string_append(page->out, "</div>\n");
}

static void put_inspection(GString *out, const Inspection *inspection) {
    TEXT_SCOPE;
    const GArray *nodes = inspection->look->nodes;
    g_autofree double *bytes = g_new0(double, nodes->len + 1),
                      *rates = g_new0(double, nodes->len + 1);
    g_autofree guint *first = g_new0(guint, nodes->len + 1), *next = g_new0(guint, nodes->len + 1);
    Page page = {out, inspection, bytes, rates, first, next};
    for (guint i = nodes->len; i--;) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        bytes[i] += (double)node->bytes;
        rates[i] += inspection->gains ? AT(double, inspection->gains, i) : 0;
        if (node->kind != HELD_SITE) {
            page.all_rates += fmax(rates[i], 0);
            continue;
        }
        bytes[node->holder] += bytes[i], rates[node->holder] += rates[i];
        next[i] = first[node->holder], first[node->holder] = i + 1;
    }
    g_string_append_printf(out, "<h1>%s</h1>\n<p>%s</p>\n", escaped(inspection_title(inspection)),
                           escaped(inspection_sum(inspection)));
    FOR_EACH (char, doubt, inspection->look->doubts)
        g_string_append_printf(out, "<p class=\"doubt\">Less sure: %s.</p>\n", escaped(doubt));
    g_string_append(out, "<h2>Holders</h2>\n");
    g_autoptr(GArray) roots = branches_below(&page, NULL);
    put_branches(&page, roots, 0);
    g_string_append(out, "<h2>Types</h2>\n");
    for (guint i = 0; i < MIN(inspection->types->len, TYPE_ROWS); i++) {
        const TypeTotal *type = &AT(TypeTotal, inspection->types, i);
        g_string_append(out, "<div>");
        put_row(&page, type->name, type->bytes, type->per_second, type->blocks);
        g_string_append(out, "</div>\n");
    }
}

GString *inspections_page(const GPtrArray *inspections) {
    GString *out = g_string_new(head);
    FOR_EACH (Inspection, inspection, inspections) put_inspection(out, inspection);
    return g_string_append(out, "</html>\n");
}
