/* A process's memory as the kernel counts it. The shim reads this from inside, and `seep run` from
 * outside. Uses no locale and no heap. */
#pragma once

#include <stdint.h>
#include <string.h>

/* In bytes; all 0 if unknown. */
typedef struct {
    uint64_t total;
    uint64_t files;  /* of the total: mapped files, and shared memory */
    uint64_t shared; /* of those: memfd, tmpfs, System V and shared anonymous memory */
    uint64_t swapped;
    uint64_t peak; /* of the total */
} KernelMemory;

/* The number on a line of "NAME:  123", or 0. `name` has the line end before it, and its colon. */
static inline uint64_t kernel_number(const char *text, const char *name) {
    const char *digit = strstr(text, name);
    uint64_t value = 0;
    if (!digit) return 0;
    for (digit += strlen(name); *digit == ' ' || *digit == '\t';) digit++;
    for (; *digit >= '0' && *digit <= '9'; digit++) value = value * 10 + (uint64_t)(*digit - '0');
    return value;
}

static inline uint64_t kernel_bytes(const char *text, const char *name) {
    return kernel_number(text, name) * 1024;
}

/* `status` is the text of /proc/PID/status. */
static inline KernelMemory kernel_memory(const char *status) {
    uint64_t total = kernel_bytes(status, "\nVmRSS:"),
             anonymous = kernel_bytes(status, "\nRssAnon:");
    return (KernelMemory){total, total > anonymous ? total - anonymous : 0,
                          kernel_bytes(status, "\nRssShmem:"), kernel_bytes(status, "\nVmSwap:"),
                          kernel_bytes(status, "\nVmHWM:")};
}

/* What the kernel cannot get back by dropping pages of files, and so what an OOM kill is about. */
static inline uint64_t kernel_charged(const KernelMemory *memory) {
    return (memory->total > memory->files ? memory->total - memory->files : 0) + memory->shared +
           memory->swapped;
}
