/* Keeps an OpenCL buffer in a host record in each iteration, and drops another buffer and an event.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <seep.h>
#include <stdlib.h>

#define SITE __attribute__((noinline)) static

typedef struct Tile {
    struct Tile *next;
    cl_mem pixels;
} Tile;

Tile *tiles;
static cl_context context;
static cl_mem volatile dropped;

SITE void add_tile(cl_mem pixels) {
    Tile *tile = malloc(sizeof *tile);
    *tile = (Tile){tiles, pixels};
    tiles = tile;
}

SITE void keep_buffer(void) {
    add_tile(clCreateBuffer(context, CL_MEM_READ_WRITE, 65536, NULL, NULL));
    __asm__ volatile("");
}

SITE void drop_buffer(void) {
    dropped = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    dropped = NULL;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    for (int i = 0; i < 40; i++) {
        keep_buffer();
        drop_buffer();
        clCreateUserEvent(context, NULL);
        seep_mark("tile");
    }
    return 0;
}
