/* Says who held memory at one moment, whether or not it grows. */
#include "report/holders/internal.h"

const Snapshot *holdings_near(const Holdings *holdings, uint64_t ticks) {
    const Snapshot *best = NULL;
    FOR_EACH_VALUE (Snapshot, snapshot, holdings->snapshots)
        if (!best || (best->ticks < ticks && !snapshot->at_exit)) best = snapshot;
    return best;
}

typedef struct {
    Namer *namer;
    KeeperQuery callers;
} Asking;

static const char *root_name(void *asking, const HeldNode *root) {
    return paths_root_name(((Asking *)asking)->namer, root);
}

static double bytes_of(void *context, const HeldNode *node) {
    const KeeperQuery *query = &((Asking *)context)->callers;
    return query->bytes(query->context, node);
}

GArray *holdings_keepers(const Holdings *holdings, const Snapshot *snapshot, KeeperQuery query) {
    Asking asking = {holdings->namer, query};
    return keepers_of(snapshot->nodes, (KeeperQuery){root_name, bytes_of, &asking});
}
