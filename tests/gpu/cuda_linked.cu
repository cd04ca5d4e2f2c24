/* Leaks known amounts through -lcuda: 5 MiB plainly, and 64 MiB that only a mapping keeps. */
#include <cstdio>
#include <cuda.h>

#define CHECK(call) \
    if (int status = (call)) return printf("%s: %d\n", #call, status), 1

int main() {
    const size_t size = 64 << 20;
    CUcontext context;
    CUdeviceptr plain, range;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc(&plain, 5 << 20));

    CUmemAllocationProp on_device = {CU_MEM_ALLOCATION_TYPE_PINNED};
    on_device.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CHECK(cuMemAddressReserve(&range, 2 * size, 0, 0, 0));
    for (int half = 0; half < 2; half++) {
        CUmemGenericAllocationHandle backing;
        CHECK(cuMemCreate(&backing, size, &on_device, 0));
        CHECK(cuMemMap(range + half * size, size, 0, backing, 0));
        CHECK(cuMemRelease(backing));
    }
    CHECK(cuMemUnmap(range, size));
    return 0;
}
