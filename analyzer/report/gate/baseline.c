#include "report/gate/baseline.h"

#include "base/domain_names.h"
#include "base/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BASELINE_VERSION = 2 };

#define NUMBER "([0-9]+(?:\\.[0-9]*)?(?:e[-+]?[0-9]+)?)"

/* The groups of a whole line, or NULL. Missing groups at the end are left out. */
static char **groups_of(const char *pattern, const char *line) {
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex_for(pattern), line, 0, &match) ? g_match_info_fetch_all(match)
                                                              : NULL;
}

/* All versions so far have the same lines. */
static void need_version(const char *place, const char *line) {
    g_auto(GStrv) groups = groups_of("^seep\\s+baseline\\s+([1-9][0-9]*)$", line);
    if (!groups)
        fail("%s: not a baseline, which starts with 'seep baseline %d'", place, BASELINE_VERSION);
    if (strtod(groups[1], NULL) > BASELINE_VERSION)
        fail("%s: baseline format %s is newer than this seep's %d: upgrade seep", place, groups[1],
             BASELINE_VERSION);
}

static void read_entry_line(const char *place, const char *line, GPtrArray *list) {
    g_auto(GStrv) frame = groups_of("^(at|below)\\s+(.+)$", line);
    if (frame && list->len) {
        Known *known = list->pdata[list->len - 1];
        known->spread |= g_ascii_tolower(*line) == 'b';
        g_ptr_array_add(known->names, (char *)g_intern_string(frame[2]));
        return;
    }
    g_auto(GStrv) entry =
        groups_of("^leak\\s+(.+?)\\s+" NUMBER "\\s*/\\s*s(?:\\s+" NUMBER "\\s*/\\s*iter)?$", line);
    if (!entry)
        fail("%s: expected 'leak DOMAIN N/s [N/iter]', or 'at FUNCTION' below one; not '%s'", place,
             shortened(line, 60));
    const char *domain = domain_as_recorded(entry[1]);
    if (!g_str_equal(domain, RESIDENT)) need_domain(place, domain);
    Known known = {domain,
                   g_ptr_array_new(),
                   false,
                   g_ascii_strtod(entry[2], NULL),
                   entry[3] ? g_ascii_strtod(entry[3], NULL) : NAN,
                   NULL};
    g_ptr_array_add(list, g_memdup2(&known, sizeof known));
}

GPtrArray *baseline_read(const char *path) {
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        fail("the baseline %s does not exist; --write-baseline makes one", path);
    g_auto(GStrv) lines = need_lines(path);
    GPtrArray *leaks = NULL;
    for (int i = 0; lines[i]; i++) {
        if (!*lines[i] || *lines[i] == '#') continue;
        TEXT_SCOPE;
        const char *place = text("%s:%d", path, i + 1);
        if (leaks) {
            read_entry_line(place, lines[i], leaks);
        } else {
            need_version(place, lines[i]);
            leaks = known_list();
        }
    }
    if (!leaks) need_version(text("%s:1", path), "");
    return leaks;
}

void baseline_write(const char *path, const GPtrArray *list) {
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_append_printf(out,
                           "seep baseline %d\n# Accepted growth, in bytes (or handles). New or "
                           "faster growth fails `seep check`.\n",
                           BASELINE_VERSION);
    FOR_EACH (Known, known, list) {
        g_string_append_printf(
            out, "\nleak %s %.7g/s%s\n", known->domain, known->per_second,
            isnan(known->per_iteration) ? "" : text(" %.7g/iter", known->per_iteration));
        for (guint i = 0; i < known->names->len; i++)
            g_string_append_printf(out, "    %s %s\n", !i && known->spread ? "below" : "at",
                                   (char *)known->names->pdata[i]);
    }
    write_output(path, out->str, out->len);
}
