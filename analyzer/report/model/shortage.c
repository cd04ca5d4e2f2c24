/* Says how a process ran out of memory, and who held it then. */
#include "report/model/internal.h"

#include "base/domain_names.h"

#include <math.h>
#include <signal.h>

/* A process has recovered from a failure if it then does so much work, and this share of all that
 * it did before. Reporting an error takes less. */
enum { RECOVERED_WORK = 200000 };
#define RECOVERED_SHARE 0.1
/* Or if it lives longer than it takes to end: so many seconds, and more for each resident byte. */
#define ENDING_SECONDS 0.25
#define ENDING_SECONDS_PER_BYTE 1e-8

typedef struct {
    const Image *image;
    int device;
    bool has_pool;
} Counting;

/* NULL for a block that the trace lacks. */
static const char *domain_at(const Image *image, uint32_t site, int *device) {
    const Definition *definition = image_definition(image, site, NOTE_SITE);
    *device = definition ? site_device(definition) : -1;
    return definition ? image->domains[site_domain(definition)] : NULL;
}

static double host_bytes(void *context, const HeldNode *node) {
    const char *domain = domain_at(((Counting *)context)->image, node->site, &(int){0});
    return !domain || !domain_is_gpu_or_pool(domain) ? (double)node->bytes : 0;
}

typedef enum { ELSEWHERE, IN_POOL, POOLS_RESERVE, OUTSIDE_POOL, DEVICE_PARTS } DevicePart;

static DevicePart part_of(const Counting *counting, uint32_t site) {
    int device;
    const char *domain = domain_at(counting->image, site, &device);
    if (!domain || device != counting->device || !domain_is_gpu_or_pool(domain) ||
        g_str_equal(domain, domain_rows[ROW_CUDA_PINNED].name))
        return ELSEWHERE;
    if (domain_is_pool(domain)) return IN_POOL;
    return counting->has_pool && is_pools_reserve(counting->image, site) ? POOLS_RESERVE
                                                                         : OUTSIDE_POOL;
}

static double device_bytes(void *counting, const HeldNode *node) {
    DevicePart part = part_of(counting, node->site);
    return part == IN_POOL || part == OUTSIDE_POOL ? (double)node->bytes : 0;
}

static void split_device(const Recorded *recorded, const Snapshot *snapshot, Shortage *shortage) {
    Counting counting = {recorded->image, shortage->device};
    double bytes[DEVICE_PARTS] = {0};
    FOR_EACH_VALUE (HeldNode, node, snapshot->nodes)
        counting.has_pool |= node->kind == HELD_SITE && part_of(&counting, node->site) == IN_POOL;
    FOR_EACH_VALUE (HeldNode, node, snapshot->nodes)
        if (node->kind == HELD_SITE) bytes[part_of(&counting, node->site)] += (double)node->bytes;
    shortage->keepers = holdings_keepers(
        recorded->holdings, snapshot, (KeeperQuery){.bytes = device_bytes, .context = &counting});
    DeviceSplit *split = &shortage->split;
    split->garbage = 0;
    FOR_EACH_VALUE (Keeper, keeper, shortage->keepers)
        if (keeper->has_no_root &&
            (keeper->loss == LOSS_GARBAGE || keeper->loss == LOSS_UNCOLLECTED))
            split->garbage += keeper->bytes;
    split->live = fmax(bytes[counting.has_pool ? IN_POOL : OUTSIDE_POOL] - split->garbage, 0);
    if (counting.has_pool) {
        split->pool_free = fmax(bytes[POOLS_RESERVE] - bytes[IN_POOL], 0);
        split->outside_pool = bytes[OUTSIDE_POOL];
    }
    for (guint i = 0; snapshot->gaps && i < snapshot->gaps->len; i++) {
        const Pin *gap = &AT(Pin, snapshot->gaps, i);
        if (part_of(&counting, gap->site) == POOLS_RESERVE &&
            (double)gap->bytes <= split->pool_free)
            split->largest_gap = fmax(split->largest_gap, (double)gap->bytes);
    }
    if (shortage->limit > 0 && !g_str_has_prefix(shortage->domain, "opencl.")) {
        split->free = (double)recorded->image->header.failure.free;
        split->others = fmax(shortage->limit - split->free - bytes[OUTSIDE_POOL] -
                                 fmax(bytes[POOLS_RESERVE], bytes[IN_POOL]),
                             0);
    }
}

static bool has_recovered(const Recorded *recorded, uint64_t ticks) {
    const Process *process = recorded->process;
    const TraceHeader *header = &recorded->image->header;
    FOR_EACH (Stream, stream, recorded->image->streams)
        if (stream && stream->last_mark > ticks) return true;
    bool ended_badly = process->ended == ENDED_SIGNAL || process->ended == ENDED_UNKNOWN ||
                       (process->ended == ENDED_EXIT && process->end_code);
    double before = (double)header->failure.work;
    double resident = 0;
    FOR_EACH_VALUE (ResidentPoint, point, recorded->history->resident)
        resident = fmax(resident, point->total);
    double lived = image_end(recorded->image) -
                   image_seconds(recorded->image,
                                 (double)(header->failure.resumed_ticks - header->start_ticks));
    return !ended_badly || lived > ENDING_SECONDS + ENDING_SECONDS_PER_BYTE * resident ||
           (double)header->snapshot.work - before > fmax(RECOVERED_WORK, RECOVERED_SHARE * before);
}

void describe_shortage(const Recorded *recorded) {
    const Image *image = recorded->image;
    const TraceFailure *failure = &image->header.failure;
    const Process *process = recorded->process;
    Shortage *shortage = &recorded->process->shortage;
    g_clear_pointer(&shortage->keepers, g_array_unref);
    *shortage = (Shortage){
        .device = -1, .stack = stack_intern(NULL, 0), .split = {NAN, NAN, NAN, NAN, NAN, NAN, NAN}};
    uint64_t ticks = image->last_ticks;
    if (process->out_of_memory || (image->header.near_limit && process->ended == ENDED_SIGNAL &&
                                   process->end_code == SIGKILL)) {
        shortage->domain = domain_rows[ROW_HEAP].name, shortage->is_fatal = true;
        shortage->limit = (double)image->header.near_limit;
    } else if (failure->count) {
        ticks = MIN(failure->ticks - image->header.start_ticks, ticks);
        shortage->domain =
            domain_at(image, failure->site, &shortage->device) ?: domain_rows[ROW_HEAP].name;
        shortage->is_fatal = !has_recovered(recorded, ticks);
        shortage->failures = (double)failure->count, shortage->limit = (double)failure->limit;
        shortage->requested = (double)failure->size;
        shortage->stack =
            namer_blame(recorded->namer, namer_stack(recorded->namer, failure->site, false));
    }
    shortage->time = image_seconds(image, (double)ticks);
    const Snapshot *snapshot =
        shortage->is_fatal && recorded->holdings ? holdings_near(recorded->holdings, ticks) : NULL;
    if (!snapshot) return;
    shortage->keepers_time = image_seconds(image, (double)snapshot->ticks);
    if (shortage->device >= 0) return split_device(recorded, snapshot, shortage);
    shortage->keepers =
        holdings_keepers(recorded->holdings, snapshot,
                         (KeeperQuery){.bytes = host_bytes, .context = &(Counting){image}});
}

/* ---- Before an attach ---- */

static double unrecorded_bytes(void *unused, const HeldNode *node) {
    return (void)unused, node->site ? 0 : (double)node->bytes;
}

/* Where a sample was recorded, the blocks that were left out look just as old. */
void describe_older(const Recorded *recorded) {
    Process *process = recorded->process;
    g_clear_pointer(&process->older, g_array_unref);
    const Snapshot *snapshot =
        process->was_attached && recorded->holdings && !recorded->image->header.sample_interval
            ? holdings_near(recorded->holdings, UINT64_MAX)
            : NULL;
    if (snapshot)
        process->older = holdings_keepers(recorded->holdings, snapshot,
                                          (KeeperQuery){.bytes = unrecorded_bytes});
}
