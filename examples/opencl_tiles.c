/* A loop that releases each frame's buffer, and leaks it all the same: a sub-buffer that was never
 * released keeps its parent. The upload's event is forgotten too. A CPU device such as PoCL will
 * do.
 *
 *     cc -g -Iinclude examples/opencl_tiles.c -lOpenCL -o tiles && seep run -- ./tiles */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <seep.h>
#include <stdio.h>

enum { FRAME_SIZE = 1 << 20, TILE_SIZE = 4096, FRAMES = 100 };

static void upload_tile(cl_command_queue queue, cl_mem frame) {
    static const char pixels[TILE_SIZE];
    cl_buffer_region region = {0, TILE_SIZE};
    cl_mem tile = clCreateSubBuffer(frame, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    cl_event done;
    clEnqueueWriteBuffer(queue, tile, CL_FALSE, 0, TILE_SIZE, pixels, 0, NULL, &done);
    clWaitForEvents(1, &done);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
        fputs("no OpenCL device\n", stderr);
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int number = 0; number < FRAMES; number++) {
        cl_mem frame = clCreateBuffer(context, CL_MEM_READ_WRITE, FRAME_SIZE, NULL, NULL);
        upload_tile(queue, frame);
        clReleaseMemObject(frame);
        seep_mark("frame");
    }
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
