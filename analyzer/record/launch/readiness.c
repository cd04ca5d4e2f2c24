#include "record/launch/readiness.h"

#include "base/format.h"
#include "process/process.h"

#include <stdlib.h>
#include <unistd.h>

/* Between two looks, so many seconds apart, a quiet command uses at most this share of a processor.
 */
#define LOOK_EVERY 0.1
#define QUIET_SHARE 0.1
/* Seconds of quiet. One that listens on no socket may only be waiting for something else. */
#define QUIET_WHILE_LISTENING 0.3
#define QUIET_WITHOUT_SOCKET 4.0
/* One that never goes quiet has started up after so many seconds. */
#define LONGEST_WHILE_LISTENING 20.0
#define LONGEST_WITHOUT_SOCKET 60.0

/* Seconds that its threads have run, or have waited for a processor. */
static double demand_of(int pid) {
    double seconds = 0;
    g_autoptr(GArray) threads = process_threads(pid);
    FOR_EACH_VALUE (int, thread, threads) {
        g_auto(GStrv) lines = read_lines(text("/proc/%d/task/%d/schedstat", pid, *thread), NULL);
        char *at = lines ? *lines : NULL;
        for (int field = 0; at && field < 2; field++) seconds += strtod(at, &at) * 1e-9;
    }
    return seconds;
}

/* Adds the targets of the links in /proc that listening sockets have. */
static void add_listeners(GHashTable *listeners, int pid) {
    static const struct {
        const char *table, *pattern;
    } kinds[] = {{"tcp", "^(?:\\S+\\s+){3}0A(?:\\s+\\S+){5}\\s+(\\d+)"},
                 {"tcp6", "^(?:\\S+\\s+){3}0A(?:\\s+\\S+){5}\\s+(\\d+)"},
                 {"unix", "^(?:\\S+\\s+){3}00010000(?:\\s+\\S+){2}\\s+(\\d+)"}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_auto(GStrv) lines = read_lines(text("/proc/%d/net/%s", pid, kinds[i].table), NULL);
        for (char **line = lines; line && *line; line++) {
            g_autoptr(GMatchInfo) match = NULL;
            if (g_regex_match(regex_for(kinds[i].pattern), *line, 0, &match))
                g_hash_table_add(listeners,
                                 g_match_info_expand_references(match, "socket:[\\1]", NULL));
        }
    }
}

static bool listens(const GArray *tree) {
    g_autoptr(GHashTable) listeners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_listeners(listeners, AT(int, tree, 0));
    FOR_EACH_VALUE (int, pid, tree) {
        g_autoptr(GDir) listing = g_dir_open(text("/proc/%d/fd", *pid), 0, NULL);
        for (const char *name; listing && (name = g_dir_read_name(listing));) {
            g_autofree char *target = g_file_read_link(text("/proc/%d/fd/%s", *pid, name), NULL);
            if (target && g_hash_table_contains(listeners, target)) return true;
        }
    }
    return false;
}

bool readiness_is_reached(Readiness *readiness, int command) {
    TEXT_SCOPE;
    double now = seconds_now(), cpu = 0;
    if (now < readiness->last_look + LOOK_EVERY) return false;
    g_autoptr(GArray) tree = process_tree(command);
    FOR_EACH_VALUE (int, pid, tree) cpu += demand_of(*pid);
    if (!readiness->first_look) readiness->first_look = readiness->quiet_since = now;
    if (ABS(cpu - readiness->cpu) > QUIET_SHARE * (now - readiness->last_look))
        readiness->quiet_since = now;
    readiness->cpu = cpu, readiness->last_look = now;
    if (!readiness->listening_since && listens(tree))
        readiness->listening_since = readiness->quiet_since = now;
    double quiet = now - readiness->quiet_since;
    return readiness->listening_since
               ? quiet >= QUIET_WHILE_LISTENING ||
                     now >= readiness->listening_since + LONGEST_WHILE_LISTENING
               : quiet >= QUIET_WITHOUT_SOCKET ||
                     now >= readiness->first_look + LONGEST_WITHOUT_SOCKET;
}
