#include "process/headroom.h"

#include "base/format.h"
#include "kernel_files.h"

/* 0 for "max", and if there is no such file. */
static uint64_t number_in(const char *folder, const char *name) {
    char value[32];
    return read_small_file(text("%s/%s", folder, name), value, sizeof value)
               ? kernel_number(value, "")
               : 0;
}

static uint64_t bytes_of_files(const char *folder) {
    char figures[KERNEL_TEXT];
    if (!read_small_file(text("%s/memory.stat", folder), figures, sizeof figures)) return 0;
    /* In version 1, only the totals count the cgroups below. */
    const char *prefix = strstr(figures, "\ntotal_") ? "\ntotal_" : "\n";
    return kernel_number(figures, text("%sactive_file ", prefix)) +
           kernel_number(figures, text("%sinactive_file ", prefix));
}

/* Past memory.high the kernel stalls the program. */
static void lower_to_cgroup(Headroom *least, const char *folder, const char *limit_name) {
    uint64_t limit = MIN(number_in(folder, limit_name) ?: UINT64_MAX,
                         number_in(folder, "memory.high") ?: UINT64_MAX);
    if (limit > INT64_MAX / 2) return;
    uint64_t used =
        number_in(folder, "memory.current") ?: number_in(folder, "memory.usage_in_bytes");
    used -= MIN(used, bytes_of_files(folder));
    uint64_t free = limit - MIN(limit, used);
    if (free < least->free) *least = (Headroom){free, limit};
}

Headroom headroom_in(const char *cgroups) {
    TEXT_SCOPE;
    char machine[KERNEL_TEXT] = "", folder[KERNEL_TEXT];
    read_small_file("/proc/meminfo", machine, sizeof machine);
    Headroom least = {kernel_bytes(machine, "MemAvailable:") ?: UINT64_MAX,
                      kernel_bytes(machine, "MemTotal:")};
    const char *limit_name =
        cgroup_find(cgroups, (CgroupFile){"memory.limit_in_bytes", "memory.max"}, folder);
    for (; limit_name && strlen(folder) >= strlen("/sys/fs/cgroup"); *strrchr(folder, '/') = 0)
        lower_to_cgroup(&least, folder, limit_name);
    return least;
}
