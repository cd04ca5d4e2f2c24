/* What the shim and the analyzer both learn from /proc and /sys. Uses no locale and no heap. */
#pragma once

#include "kernel_memory.h"
#include "trace_format.h"

#include <stdbool.h>

enum { KERNEL_TEXT = 4096 };

/* Reads the start of a small file as a string. Returns false if it cannot. */
typedef bool ReadFile(const char *path, char *text, size_t capacity);

/* Tells this process's CLOCK_MONOTONIC from that of another boot, machine or time namespace; 0 if
 * unknown. */
static inline uint64_t kernel_clock_id(ReadFile *read_file) {
    char boot[64] = "", offsets[128] = "";
    if (!read_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot)) return 0;
    read_file("/proc/self/timens_offsets", offsets, sizeof offsets);
    return XXH3_64bits_withSeed(offsets, strlen(offsets), XXH3_64bits(boot, strlen(boot))) | 1;
}

/* A file of a memory cgroup, in the two versions of those. */
typedef struct {
    const char *first, *second;
} CgroupFile;

/* Writes the path of a process's memory cgroup, given the text of its `cgroup` in /proc. Returns
 * the name that `file` has there, or NULL if it has no such cgroup. */
static inline const char *cgroup_find(const char *membership, CgroupFile file,
                                      char folder[static KERNEL_TEXT]) {
    const char *first = strstr(membership, ":memory:"), *second = strstr(membership, "0::/");
    if (!first && !second) return NULL;
    const char *path = strchr(first ?: second, '/') ?: "";
    size_t length = strcspn(path, "\n");
    if (length > KERNEL_TEXT / 2) return NULL;
    *(char *)mempcpy(stpcpy(folder, first ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup"), path,
                     length) = 0;
    return first ? file.first : file.second;
}

/* Reads `name` in the nearest cgroup that has it, from `folder` up, and leaves `folder` above that
 * one. A container has only the last levels of its path, at the top. */
static inline bool cgroup_read(ReadFile *read_file, char folder[static KERNEL_TEXT],
                               const char *name, char *text, size_t capacity) {
    bool is_read = false;
    while (!is_read && strlen(folder) >= strlen("/sys/fs/cgroup")) {
        char *end = folder + strlen(folder);
        stpcpy(stpcpy(end, "/"), name);
        is_read = read_file(folder, text, capacity);
        *end = 0;
        *strrchr(folder, '/') = 0;
    }
    return is_read;
}

/* The bytes that this process may use: the machine's, or the least limit of its cgroups. Not
 * thread-safe. */
static inline uint64_t kernel_memory_limit(ReadFile *read_file) {
    static char text[KERNEL_TEXT], folder[KERNEL_TEXT];
    uint64_t limit = read_file("/proc/meminfo", text, sizeof text) ? kernel_bytes(text, "MemTotal:")
                                                                   : UINT64_MAX;
    const char *name =
        read_file("/proc/self/cgroup", text, sizeof text)
            ? cgroup_find(text, (CgroupFile){"memory.limit_in_bytes", "memory.max"}, folder)
            : NULL;
    while (name && cgroup_read(read_file, folder, name, text, sizeof text)) {
        uint64_t bytes = kernel_number(text, ""); /* 0 for "max" */
        if (bytes && bytes < limit) limit = bytes;
    }
    return limit;
}
