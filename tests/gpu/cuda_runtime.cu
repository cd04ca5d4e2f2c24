/* Leaks known amounts through the real CUDA runtime, and prints each call's status. Without a GPU
 * every call fails, and has to fail in the same way under seep.  Usage: cuda_runtime [reset] */
#include <cstdio>
#include <cuda_runtime.h>

#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

const size_t MIB = 1 << 20;

static void *plain, *ordered;

__global__ void fill(char *bytes) { bytes[threadIdx.x] = 1; }

static __noinline__ void leak_plain() {
    char *kept = nullptr, *freed = nullptr;
    SHOW(cudaMalloc(&kept, 64 * MIB));
    SHOW(cudaMalloc(&freed, 8 * MIB));
    plain = kept;
    fill<<<1, 32>>>(kept);
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaFree(freed));
    SHOW(cudaMalloc(&freed, MIB << 30));
    cudaGetLastError();
}

static __noinline__ void leak_pitched() {
    void *block;
    size_t pitch = 0;
    SHOW(cudaMallocPitch(&block, &pitch, 1000, 100));
    printf("pitched bytes: %zu\n", pitch * 100);
}

static __noinline__ void leak_others() {
    void *block;
    cudaEvent_t event;
    SHOW(cudaMallocManaged(&block, 3 * MIB));
    SHOW(cudaMallocHost(&block, 5 * MIB));
    SHOW(cudaEventCreate(&event));
}

static __noinline__ void leak_async() {
    SHOW(cudaMallocAsync(&ordered, 256 * MIB, 0));
    SHOW(cudaStreamSynchronize(0));
}

static __noinline__ void capture() {
    void *block = nullptr;
    cudaGraph_t graph = nullptr;
    SHOW(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    SHOW(cudaMallocAsync(&block, 7 * MIB, cudaStreamPerThread));
    SHOW(cudaFreeAsync(block, cudaStreamPerThread));
    SHOW(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    cudaGraphExec_t launchable = nullptr;
    SHOW(cudaGraphInstantiate(&launchable, graph));
    SHOW(cudaGraphLaunch(launchable, cudaStreamPerThread));
    SHOW(cudaDeviceSynchronize());
}

/* The device's free memory would tell too, but other programs change that. */
static bool is_on_device(void *block) {
    cudaPointerAttributes attributes = {};
    return cudaPointerGetAttributes(&attributes, block) == cudaSuccess &&
           attributes.type == cudaMemoryTypeDevice;
}

int main(int count, char **) {
    SHOW(cudaFree(nullptr));
    leak_plain();
    leak_pitched();
    leak_others();
    leak_async();
    if (count == 1) {
        capture();
    } else {
        SHOW(cudaDeviceReset());
        printf("plain block lives: %d\n", is_on_device(plain));
        printf("ordered block lives: %d\n", is_on_device(ordered));
    }
    return 0;
}
