/* A frame loop that times each frame with two events, and forgets one of them and a scratch buffer.
 *
 *     nvcc -g -Iinclude examples/cuda_frames.cu -o frames && seep run -- ./frames */
#include <cstdio>
#include <cuda_runtime.h>
#include <seep.h>

const int PIXELS = 1 << 18, FRAMES = 200;

__global__ void shade(float *pixels, int frame) {
    pixels[blockIdx.x * blockDim.x + threadIdx.x] = frame;
}

static cudaError_t render(int frame) {
    float *scratch;
    if (cudaError_t error = cudaMalloc(&scratch, PIXELS * sizeof *scratch)) return error;
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    shade<<<PIXELS / 256, 256>>>(scratch, frame);
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    return cudaEventDestroy(start); /* and neither `end` nor `scratch` */
}

int main() {
    for (int frame = 0; frame < FRAMES; frame++) {
        if (cudaError_t error = render(frame)) {
            fprintf(stderr, "%s\n", cudaGetErrorString(error));
            return 1;
        }
        seep_mark("frame");
    }
    return 0;
}
