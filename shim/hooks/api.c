/* The functions of seep.h. */
#include "base/config.h"
#include "record/record.h"
#include "record/wish.h"
#include "trace/thread.h"

EXPORT void seep_mark(const char *label);
EXPORT void seep_pool_alloc(const char *pool, void *block, size_t size);
EXPORT void seep_pool_free(const char *pool, void *block);

/* The heap is at its plainest between two iterations, so marks 8, 32, 128 and so on wait for a
 * snapshot. */
static void await_snapshot_if_due(void) {
    PER_IMAGE static uint64_t marks;
    uint64_t count = __atomic_add_fetch(&marks, 1, __ATOMIC_RELAXED);
    bool due = count >= 8 && !(count & (count - 1)) && __builtin_ctzll(count) % 2;
    Thread *thread = due ? thread_enter() : NULL;
    if (!thread) return;
    if (!file_stopped()) wish_now();
    thread_leave(thread);
}

void seep_mark(const char *label) {
    record_mark(label);
    if (UNLIKELY(config.holders)) await_snapshot_if_due();
}

static int pool_domain(const char *pool, const void *block) {
    return block ? record_domain(ROW_POOL, pool && *pool ? pool : "default") : NO_DOMAIN;
}

void seep_pool_alloc(const char *pool, void *block, size_t size) {
    record_acquire(pool_domain(pool, block), -1, (uintptr_t)block, size, HOOK_FRAME);
    KEEP_FRAME();
}

void seep_pool_free(const char *pool, void *block) {
    record_release(pool_domain(pool, block), (uintptr_t)block);
}
