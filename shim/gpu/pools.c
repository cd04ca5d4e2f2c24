#include "gpu/pools.h"

#include "base/config.h"
#include "base/sys.h"
#include "site/callers.h"

#include <string.h>

/* A pool calls the driver through a runtime library at most. */
enum { MOST_CALLERS = 48 };

struct Pool {
    uint64_t taken, returned; /* blocks */
};

/* A forked child has none of its parent's GPU objects. */
PER_PROCESS static Pool pools[FRAMEWORK_COUNT];
static bool is_heard[ROW_COUNT + 1];

static Pool *pool_in(const struct link_map *library) {
    for (int i = 0; i < FRAMEWORK_COUNT; i++)
        if (strstr(library->l_name, frameworks[i].library)) return &pools[i];
    return NULL;
}

Pool *pool_taking(void *frame) {
    if (!config.waits) return NULL;
    Callers callers = callers_of(frame);
    const struct link_map *library;
    Pool *pool = NULL;
    for (int left = MOST_CALLERS; !pool && left-- && (library = callers_next(&callers));)
        pool = pool_in(library);
    if (pool) FETCH_ADD(pool->taken, 1);
    return pool;
}

void pool_give_back(Pool *pool) {
    if (pool) FETCH_ADD(pool->returned, 1);
}

void pools_hear(enum domain_row domain) {
    if (!LOAD(is_heard[domain])) STORE(is_heard[domain], true);
}

uint16_t pools_hidden(void) {
    uint16_t hidden = 0;
    for (int i = 0; i < FRAMEWORK_COUNT; i++) {
        double returned = (double)LOAD(pools[i].returned), taken = (double)LOAD(pools[i].taken);
        if (returned < POOL_RETURNED_SHARE * taken && !LOAD(is_heard[frameworks[i].domain]))
            hidden |= 1 << i;
    }
    return hidden;
}
