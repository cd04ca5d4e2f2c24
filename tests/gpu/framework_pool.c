/* A simulated framework, whose pool is in one of four states. Each function is one training step.
 */
#include <stddef.h>
#include <stdint.h>

enum { MIB = 1 << 20, CUDA_DEVICE_1 = 0x101 };

int cuMemAlloc_v2(uint64_t *block, size_t size), cuMemFree_v2(uint64_t block);
void report_usage(uint64_t block, int64_t change, size_t allocated, size_t reserved,
                  uint16_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

static uint64_t segment;

void step_with_pool_that_hides(void) {
    if (!segment && cuMemAlloc_v2(&segment, 4UL * MIB) != 0) segment = 0;
}

void step_with_pool_that_reports(void) {
    if (!segment) {
        step_with_pool_that_hides();
        report_usage(segment, MIB, 0, 0, CUDA_DEVICE_1);
    }
    report_usage(segment + MIB, MIB, 0, 0, CUDA_DEVICE_1);
    report_usage(segment + MIB, -MIB, 0, 0, CUDA_DEVICE_1);
}

void step_with_pool_that_leaks(void) {
    enum { BLOCK = 16 << 10 };
    static uint64_t used;
    step_with_pool_that_hides();
    report_usage(segment + used, BLOCK, 0, 0, CUDA_DEVICE_1);
    used += BLOCK;
}

void step_with_pool_that_is_off(void) {
    uint64_t block;
    step_with_pool_that_hides();
    if (cuMemAlloc_v2(&block, MIB) == 0) cuMemFree_v2(block);
}
