/* The pools of GPU frameworks, as the driver sees them: how much each has reserved, and whether one
 * hides its blocks. */
#include "report/model/internal.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "frameworks.h"

#include <math.h>
#include <string.h>

static int domain_number(const History *history, enum domain_row row) {
    const char *name = row < ROW_COUNT ? domain_rows[row].name : NULL;
    for (int number = 0; name && number < TRACE_MAX_DOMAINS; number++)
        if (history->domains[number] && g_strcmp0(history->domains[number]->name, name) == 0)
            return number;
    return -1;
}

/* The one that is nearest to the driver on a site's stack, or NULL. */
static const Framework *framework_at(const Image *image, uint32_t site) {
    const Definition *at = image_definition(image, site, NOTE_SITE);
    uint32_t id = at ? at->native : 0;
    for (int left = TRACE_MAX_DEPTH; left-- && (at = image_definition(image, id, NOTE_FRAMES));) {
        const ModuleNote *module = image_module(image, at->word >> 48);
        for (size_t i = 0; module && i < G_N_ELEMENTS(frameworks); i++)
            if (strstr(module->path, frameworks[i].library)) return &frameworks[i];
        id = at->link;
    }
    return NULL;
}

bool is_pools_reserve(const Image *image, uint32_t site) { return framework_at(image, site); }

/* The last bucket of the busiest loop; past all if there is none. */
static uint32_t last_bucket(const Recorded *recorded) {
    const Phase *busiest = NULL;
    FOR_EACH_VALUE (Phase, phase, recorded->verdicts.phases)
        if (phase_is_judged(phase) && (!busiest || phase->calls > busiest->calls)) busiest = phase;
    if (!busiest) return UINT32_MAX;
    const GArray *buckets = recorded->history->buckets;
    uint32_t last = 0;
    while (last + 1 < buckets->len && AT(Bucket, buckets, last + 1).end <= busiest->end) last++;
    return last;
}

static double level_in(const Account *account, uint32_t bucket) {
    if (bucket == UINT32_MAX) return (double)account->now.live.bytes;
    int64_t level = 0;
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && reader.point.index <= bucket;)
        level = reader.point.level;
    return (double)level;
}

static Reserve *reserve_on(GArray *reserves, const char *domain, int device) {
    FOR_EACH_VALUE (Reserve, reserve, reserves)
        if (reserve->domain == domain && reserve->device == device) return reserve;
    APPEND(Reserve, reserves, domain, device);
    return &AT(Reserve, reserves, reserves->len - 1);
}

/* `taken` has the Accounts of what the pool took from the driver. */
static void add_reserves(const Recorded *recorded, int pool, const GPtrArray *taken) {
    const History *history = recorded->history;
    const Domain *domain = history->domains[pool];
    GArray *reserves = recorded->process->reserves;
    uint32_t bucket = last_bucket(recorded);
    FOR_EACH (Account, account, taken) {
        reserve_on(reserves, domain->name, account->device)->reserved += level_in(account, bucket);
    }
    FOR_EACH_VALUE (Account, account, history->accounts)
        if (account->domain == pool && account->device >= 0)
            reserve_on(reserves, domain->name, account->device)->in_use +=
                level_in(account, bucket);
}

/* What is freed after the work, as at exit, says nothing. All that a pool had taken before an
 * attach counts as one block. */
static bool keeps_what_it_takes(const Recorded *recorded, size_t framework,
                                const GPtrArray *taken) {
    double all = recorded->image->header.hidden_pools >> framework & 1, kept = all;
    uint32_t bucket = last_bucket(recorded);
    FOR_EACH (Account, account, taken) {
        double allocated = (double)account->now.allocated_bytes;
        double blocks = (double)account->now.allocations;
        all += blocks, kept += allocated > 0 ? blocks * level_in(account, bucket) / allocated : 0;
    }
    return kept > (1 - POOL_RETURNED_SHARE) * all;
}

static const char *why_hidden(const Recorded *recorded, const Framework *framework) {
    bool may_be_late =
        recorded->image->header.flags & TRACE_ATTACHED && framework->domain < ROW_COUNT;
    return text("the pool of this version of %s hides its blocks%s, so a leak inside it is not "
                "seen; to turn the pool off, %s",
                framework->name, may_be_late ? ", or was loaded before seep" : "",
                framework->turn_off);
}

void describe_pools(const Recorded *recorded) {
    const History *history = recorded->history;
    Process *process = recorded->process;
    g_array_set_size(process->reserves, 0);
    process->hidden_pool = NULL;
    int device_memory = domain_number(history, ROW_CUDA_DEVICE);
    for (size_t i = 0; i < G_N_ELEMENTS(frameworks); i++) {
        const Framework *framework = &frameworks[i];
        g_autoptr(GPtrArray) taken = g_ptr_array_new();
        FOR_EACH_VALUE (Account, account, history->accounts)
            if (account->domain == device_memory &&
                framework_at(recorded->image, account->site) == framework)
                g_ptr_array_add(taken, account);
        int pool = domain_number(history, framework->domain);
        if (pool >= 0)
            add_reserves(recorded, pool, taken);
        else if (keeps_what_it_takes(recorded, i, taken))
            process->hidden_pool = g_intern_string(why_hidden(recorded, framework));
    }
}

const char *unrecorded_gpu(const Image *image) {
    static const struct {
        const char *name, *library;
    } interfaces[] = {
        {"ROCm", "/libamdhip64"}, {"Level Zero", "/libze_loader"}, {"Vulkan", "/libvulkan.so"}};
    const ModuleNote *module;
    for (unsigned number = 1; (module = image_module(image, number)); number++)
        for (size_t i = 0; i < G_N_ELEMENTS(interfaces); i++)
            if (strstr(module->path, interfaces[i].library))
                return text("the program uses %s, whose GPU memory seep does not record",
                            interfaces[i].name);
    return NULL;
}
