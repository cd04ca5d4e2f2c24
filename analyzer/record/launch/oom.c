#include "record/launch/oom.h"

#include "base/format.h"
#include "kernel_files.h"
#include "process/process.h"

#include <signal.h>

/* Version 2 has a second file, which also counts the cgroups below. Linux before 5.2 has only that.
 */
static bool count_kills(const char *membership, uint64_t *kills) {
    static const CgroupFile files[] = {{"memory.oom_control", "memory.events.local"},
                                       {NULL, "memory.events"}};
    char folder[KERNEL_TEXT], events[KERNEL_TEXT];
    for (size_t i = 0; membership && i < G_N_ELEMENTS(files); i++) {
        const char *name = cgroup_find(membership, files[i], folder);
        if (name && cgroup_read(read_small_file, folder, name, events, sizeof events))
            return *kills = kernel_number(events, "\noom_kill "), true;
    }
    return false;
}

/* A large process takes seconds to die. */
static bool is_dying(int pid) {
    return process_signals(pid, "ShdPnd") >> (SIGKILL - 1) & 1 || process_has_ended(pid);
}

void oom_look(OomWatch *watch) {
    TEXT_SCOPE;
    OomCount now = {0};
    g_file_get_contents(text("/proc/%d/cgroup", watch->pid), &now.cgroup, NULL, NULL);
    if (!count_kills(now.cgroup, &now.kills) || is_dying(watch->pid)) return g_free(now.cgroup);
    g_free(watch->earlier.cgroup);
    watch->earlier = watch->last, watch->last = now;
}

bool oom_finish(OomWatch *watch) {
    OomCount before =
        g_strcmp0(watch->earlier.cgroup, watch->last.cgroup) ? watch->last : watch->earlier;
    uint64_t kills = 0;
    bool has_risen = count_kills(before.cgroup, &kills) && kills > before.kills;
    g_free(watch->earlier.cgroup), g_free(watch->last.cgroup);
    return has_risen;
}
