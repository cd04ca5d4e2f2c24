/* PyTorch's caching allocator. The driver sees only who made the cache grow; the allocator tells
 * its profiler about every block, from another library, so that call can be intercepted. */
#include "gpu/gpu.h"
#include "gpu/loaded.h"
#include "gpu/pools.h"
#include "record/record.h"

enum { TORCH_CUDA = 1 };

typedef struct {
    int8_t type, index;
} TorchDevice;

/* The allocator holds its lock here, which orders a block's release and its reuse. */
static void record_change(void *block, int64_t change, TorchDevice device, void *frame) {
    if (device.type != TORCH_CUDA || !block) return;
    pools_hear(ROW_POOL_TORCH);
    int domain = record_domain(ROW_POOL_TORCH, "");
    if (change > 0) record_acquire(domain, device.index, (uintptr_t)block, change, frame);
    if (change < 0) record_release(domain, (uintptr_t)block);
}

/* c10::reportMemoryUsageToProfiler(void *block, int64_t change, TOTALS, c10::Device). The types of
 * the two totals are a part of its name. */
#define REPORT_USAGE(totals) TORCH_REPORTS "EPvl" totals "NS_6DeviceE"

#define DEFINE_REPORT(name, totals)                                                  \
    EXPORT void name(void *block, int64_t change, size_t allocated, size_t reserved, \
                     TorchDevice device) __asm__(REPORT_USAGE(totals));              \
    void name(void *block, int64_t change, size_t allocated, size_t reserved,        \
              TorchDevice device) {                                                  \
        record_change(block, change, device, HOOK_FRAME);                            \
        static void *cache;                                                          \
        __typeof__(name) *real = loaded_next(REPORT_USAGE(totals), &cache);          \
        if (real) real(block, change, allocated, reserved, device);                  \
    }

DEFINE_REPORT(torch_2_report_usage, "mm") /* size_t */
DEFINE_REPORT(torch_1_report_usage, "ll") /* int64_t */

/* c10::reportOutOfMemoryToProfiler(int64_t size, TOTALS, c10::Device). The allocator calls it once
 * emptying its cache has not helped. */
#define REPORT_FAILURE(totals) "_ZN3c1027reportOutOfMemoryToProfilerEl" totals "NS_6DeviceE"

#define DEFINE_FAILURE(name, totals)                                                 \
    EXPORT void name(int64_t size, size_t allocated, size_t reserved,                \
                     TorchDevice device) __asm__(REPORT_FAILURE(totals));            \
    void name(int64_t size, size_t allocated, size_t reserved, TorchDevice device) { \
        if (device.type == TORCH_CUDA)                                               \
            cuda_pool_failed(ROW_POOL_TORCH, device.index, size, HOOK_FRAME);        \
        static void *cache;                                                          \
        __typeof__(name) *real = loaded_next(REPORT_FAILURE(totals), &cache);        \
        if (real) real(size, allocated, reserved, device);                           \
    }

DEFINE_FAILURE(torch_2_report_failure, "mm")
DEFINE_FAILURE(torch_1_report_failure, "ll")
