/* PyTorch's caching allocator. The driver sees only who made the cache grow; the allocator tells
 * its profiler about every block, from another library, so that call can be intercepted. */
#include "gpu/loaded.h"
#include "record/record.h"

/* c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device) */
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum { TORCH_CUDA = 1 };

typedef struct {
    int8_t type, index;
} TorchDevice;

EXPORT void torch_report_usage(void *block, int64_t change, size_t allocated, size_t reserved,
                               TorchDevice device) __asm__(REPORT_USAGE);

/* The allocator holds its lock here, which orders a block's release and its reuse. */
void torch_report_usage(void *block, int64_t change, size_t allocated, size_t reserved,
                        TorchDevice device) {
    int domain = device.type == TORCH_CUDA && block ? record_domain(ROW_POOL_TORCH, "") : NO_DOMAIN;
    if (change > 0) record_acquire(domain, device.index, (uintptr_t)block, change, HOOK_FRAME);
    if (change < 0) record_release(domain, (uintptr_t)block);

    static void *cache;
    __typeof__(torch_report_usage) *real = loaded_next(REPORT_USAGE, &cache);
    if (real) real(block, change, allocated, reserved, device);
}
