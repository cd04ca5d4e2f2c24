#include "process/process.h"

#include "base/format.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

const char *process_field(int pid, const char *field) {
    g_autofree char *status = NULL;
    g_file_get_contents(text("/proc/%d/status", pid), &status, NULL, NULL);
    const char *found = status ? strstr(text("\n%s", status), text("\n%s:\t", field)) : NULL;
    if (found) found = strchr(found, '\t') + 1;
    return found ? text("%.*s", (int)strcspn(found, "\n"), found) : "";
}

long process_status(int pid, const char *field) {
    return strtol(process_field(pid, field), NULL, 10);
}

uint64_t process_signals(int pid, const char *field) {
    return strtoull(process_field(pid, field), NULL, 16);
}

bool process_has_ended(int pid) { return strchr("ZX", *process_field(pid, "State")); }

int process_own_id(int pid) {
    const char *last = strrchr(process_field(pid, "NSpid"), '\t');
    return last ? (int)strtol(last, NULL, 10) : pid;
}

GArray *process_threads(int pid) {
    GArray *tids = ARRAY_OF(int);
    g_autoptr(GDir) tasks = g_dir_open(text("/proc/%d/task", pid), 0, NULL);
    for (const char *name; tasks && (name = g_dir_read_name(tasks));)
        APPEND(int, tids, (int)strtol(name, NULL, 10));
    return tids;
}

/* The line is "running"; or the number, any arguments, the stack pointer and the counter. */
SystemCall process_call(int pid, int tid) {
    SystemCall call = {.number = -1};
    g_autofree char *line = NULL;
    g_file_get_contents(text("/proc/%d/task/%d/syscall", pid, tid), &line, NULL, NULL);
    g_auto(GStrv) words = g_strsplit(line ? line : "", " ", 0);
    guint count = g_strv_length(words);
    if (count < 3) return call;
    call.number = strtol(words[0], NULL, 10);
    call.sp = strtoull(words[count - 2], NULL, 16);
    call.pc = strtoull(words[count - 1], NULL, 16);
    for (guint i = 0; i < G_N_ELEMENTS(call.arguments) && i + 3 < count; i++)
        call.arguments[i] = strtoull(words[i + 1], NULL, 16);
    return call;
}

GArray *process_tree(int pid) {
    GArray *tree = ARRAY_OF(int);
    g_array_append_val(tree, pid);
    for (guint i = 0; i < tree->len; i++) {
        TEXT_SCOPE;
        int parent = AT(int, tree, i);
        g_autoptr(GArray) threads = process_threads(parent);
        FOR_EACH_VALUE (int, thread, threads) {
            g_auto(GStrv) lines =
                read_lines(text("/proc/%d/task/%d/children", parent, *thread), NULL);
            for (char *at = lines ? *lines : NULL; at && *at;)
                APPEND(int, tree, (int)strtol(at, &at, 10));
        }
    }
    return tree;
}

double process_cpu_seconds(int pid) {
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}
