// A simulated caching allocator that tells PyTorch's profiler hook about its blocks, as
// libc10_cuda.so does. With -DC10 this is instead the library that defines the hook.
#include <cstdint>
#include <cstdio>
#include <seep.h>

#ifndef TOTAL
#define TOTAL size_t // int64_t in PyTorch 1
#endif

namespace c10 {
struct Device {
    int8_t type, index;
};
void reportMemoryUsageToProfiler(void *block, int64_t change, TOTAL allocated, TOTAL reserved,
                                 Device device);
} // namespace c10

#ifdef C10

void c10::reportMemoryUsageToProfiler(void *block, int64_t change, TOTAL allocated, TOTAL reserved,
                                      Device device) {
    printf("%p %ld %zu %zu %d %d\n", block, change, (size_t)allocated, (size_t)reserved,
           device.type, device.index);
}

#else

static void report(uintptr_t block, int64_t change, c10::Device device) {
    c10::reportMemoryUsageToProfiler((void *)block, change, 11, 22, device);
}

extern "C" __attribute__((noinline)) void keep_tensor(int step) {
    report(0x10000000 + 4096 * step, 4096, {1, 1});
    seep_mark("step");
}

extern "C" int run(char **) {
    for (int step = 0; step < 50; step++) {
        report(0x1000, 512, {1, 0});
        report(0x1000, -512, {1, 0});
        report(0x20000000 + 64 * step, 64, {0, -1}); // on the CPU, where malloc has counted it
        keep_tensor(step);
    }
    return 0;
}

#endif
