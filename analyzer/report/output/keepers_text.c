#include "report/output/keepers_text.h"

#include "base/format.h"
#include "report/output/json.h"

#include <math.h>

/* A keeper or a type with less than this share of the first one's is not worth showing. */
#define KEEPER_SHARE 0.002
#define TYPE_SHARE 0.01
enum { MOST_TYPES = 3, MOST_JSON_TYPES = 10 };

const char *signed_rate(double bytes_per_second) {
    return fabs(bytes_per_second) < 1 ? "level"
                                      : text("%c%s/s", bytes_per_second < 0 ? '-' : '+',
                                             format_bytes(fabs(bytes_per_second)));
}

static const char *types_text(const Keeper *keeper) {
    g_autoptr(GString) all = g_string_new(NULL);
    for (guint i = 0; i < MIN(keeper->types->len, MOST_TYPES); i++) {
        const TypeTotal *type = &AT(TypeTotal, keeper->types, i);
        if (type->blocks >= 1 &&
            (type->bytes >= TYPE_SHARE * keeper->bytes || type->per_second > 0))
            g_string_append_printf(all, "%s%s × %s", all->len ? ", " : "",
                                   format_count(round(type->blocks)), type->name);
    }
    return text("%s", all->str);
}

void put_keepers(Screen *screen, const GArray *keepers, guint most) {
    double largest = 0, fastest = keepers->len ? AT(Keeper, keepers, 0).per_second : 0, rest = 0;
    FOR_EACH_VALUE (Keeper, keeper, keepers) largest = fmax(largest, keeper->bytes);
    guint shown = 0, others = 0;
    FOR_EACH_VALUE (Keeper, keeper, keepers) {
        TEXT_SCOPE;
        bool grows = fastest > 0 && keeper->per_second > KEEPER_SHARE * fastest;
        if ((!grows && keeper->bytes < KEEPER_SHARE * largest) || shown++ >= most) {
            others++, rest += keeper->bytes;
            continue;
        }
        const char *rate = isnan(fastest) ? "" : text("%12s  ", signed_rate(keeper->per_second)),
                   *types = types_text(keeper);
        int indent = (int)strlen(rate) + 13;
        put(screen, grows ? RED : PLAIN, "  %s", rate);
        put(screen, PLAIN, "%9s  ", format_bytes(keeper->bytes));
        put(screen, BOLD, "%s\n", keeper->path);
        if (*types)
            put(screen, DIM, "%*s%s\n", indent, "",
                shortened(types, MAX(screen->width - indent, 20)));
    }
    if (others)
        put(screen, DIM, "  %*s  in %s\n", isnan(fastest) ? 9 : 23, format_bytes(rest),
            format_plural(others, "other holder"));
}

json_t *json_of_type_totals(const GArray *types, guint most) {
    json_t *all = json_array();
    for (guint i = 0; i < MIN(types->len, most); i++) {
        const TypeTotal *type = &AT(TypeTotal, types, i);
        json_array_append_new(all, json_pack("{s:s, s:I, s:I, s:o}", "name", type->name, "blocks",
                                             llround(type->blocks), "bytes", llround(type->bytes),
                                             "bytes_per_second", json_of_number(type->per_second)));
    }
    return all;
}

json_t *json_of_keepers(const GArray *keepers, guint most) {
    json_t *all = json_array();
    for (guint i = 0; i < MIN(keepers->len, most); i++) {
        const Keeper *keeper = &AT(Keeper, keepers, i);
        json_array_append_new(all, json_pack("{s:s, s:I, s:I, s:o, s:o}", "path", keeper->path,
                                             "bytes", llround(keeper->bytes), "blocks",
                                             llround(keeper->blocks), "bytes_per_second",
                                             json_of_number(keeper->per_second), "types",
                                             json_of_type_totals(keeper->types, MOST_JSON_TYPES)));
    }
    return all;
}
