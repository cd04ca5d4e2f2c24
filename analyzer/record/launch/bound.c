#include "record/launch/bound.h"

#include "allowance.h"
#include "base/format.h"
#include "kernel_files.h"
#include "record/compactor/compactor.h"
#include "words.h"

#include <inttypes.h>

/* In bytes: on a disk, and on tmpfs. */
enum { DEFAULT_BOUND = 1000000000, DEFAULT_BOUND_IN_MEMORY = 250000000 };
/* The rest of the allowance is for a compactor that falls behind. */
enum { ALLOWANCE_PARTS = 2 };

static uint64_t default_bound(const char *folder) {
    struct statfs disk = {0};
    statfs(folder, &disk);
    uint64_t allowance = allowance_on_disk(&disk, 0);
    if (!disk_is_memory(&disk)) return MIN(DEFAULT_BOUND, allowance / ALLOWANCE_PARTS);
    uint64_t in_memory = kernel_memory_limit(read_small_file) / ALLOWANCE_MEMORY_PARTS;
    return MIN(DEFAULT_BOUND_IN_MEMORY, MIN(allowance, in_memory) / ALLOWANCE_PARTS);
}

void bound_begin(const char *folder, const char *name, uint64_t chosen) {
    g_unsetenv("SEEP_DEFAULT_KEEP"); /* an outer seep's */
    if (!chosen && *skip_blanks(g_getenv("SEEP_MAX_SIZE") ?: "")) return;
    uint64_t bound = chosen ?: default_bound(folder);
    if (bound < TRACE_LEAST_BOUND) return; /* the shim stops at the allowance */
    const char *refusal = compactor_refusal(folder);
    if (refusal && chosen)
        fail("cannot keep a bound in %s: %s; record to a local disk", name, refusal);
    if (!chosen)
        g_setenv(refusal ? "SEEP_MAX_SIZE" : "SEEP_DEFAULT_KEEP", text("%" PRIu64, bound), true);
    if (!refusal) compactor_set_bound(folder, (TraceBound){.bound = bound, .is_default = !chosen});
}
