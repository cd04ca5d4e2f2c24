/* Leaks one buffer of a GPU in each pass, until it is killed. With -DOPENCL it uses OpenCL, and
 * else a CUDA driver that it links. */
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { SIZE = 4096 };

#ifdef OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static cl_context context;

static void start(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
}

static void step(int leaks) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, SIZE, NULL, NULL);
    if (!leaks) clReleaseMemObject(buffer);
}
#else
int cuInit(unsigned flags), cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuMemAlloc_v2(uint64_t *block, size_t size), cuMemFree_v2(uint64_t block);

static void start(void) {
    void *context;
    cuInit(0);
    cuCtxCreate_v2(&context, 0, 0);
}

static void step(int leaks) {
    uint64_t block;
    if (cuMemAlloc_v2(&block, SIZE) == 0 && !leaks) cuMemFree_v2(block);
}
#endif

int main(int count, char **arguments) {
    (void)arguments;
    start();
    puts("ready"), fflush(stdout);
    for (;; usleep(2000)) step(0), step(count > 1);
}
