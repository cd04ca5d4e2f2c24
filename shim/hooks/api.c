/* The functions of seep.h. */
#include "record/record.h"

EXPORT void seep_mark(const char *label);
EXPORT void seep_pool_alloc(const char *pool, void *block, size_t size);
EXPORT void seep_pool_free(const char *pool, void *block);

void seep_mark(const char *label) { record_mark(label); }

static int pool_domain(const char *pool, const void *block) {
    return block ? record_domain("pool.", pool && *pool ? pool : "default") : -1;
}

void seep_pool_alloc(const char *pool, void *block, size_t size) {
    int domain = pool_domain(pool, block);
    if (domain >= 0)
        record_acquire(ORIGIN(domain, CALL_OTHER, -1), (uintptr_t)block, size, HOOK_FRAME);
}

void seep_pool_free(const char *pool, void *block) {
    int domain = pool_domain(pool, block);
    if (domain >= 0) record_release(domain, (uintptr_t)block);
}
