/* The parts of CUDA's binary interface that the hooks read. A test compares them with cuda.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CUDA_KNOWN_VERSION = 13000, /* the newest that cuda.def describes */
    CUDA_NO_DEVICE = 100,
    CUDA_WANTS_PER_THREAD = 2, /* a flag of cuGetProcAddress */
    CUDA_PER_THREAD_STREAM = 2,
    CUDA_POINTER_DEVICE = 9,
    CUDA_GRAPH_MEMORY_RESERVED = 2,
    CUDA_MOVES_REFERENCES = 1,
    CUDA_ON_DEVICE = 1,
    CUDA_MANAGED = 2,
    CUDA_LAYERED = 0x01,
    CUDA_CUBEMAP = 0x04,
    CUDA_SPARSE = 0x40,
    CUDA_DEFERRED = 0x80,
    CUDA_MAP = 1,
    CUDA_MIP_TAIL = 1,
};

/* How the properties of an allocation and of a pool both begin. */
typedef struct {
    int type, handle_types, location, device;
} CudaPlacement;

typedef struct {
    size_t width, height;
    unsigned format, channels;
} CudaFlatShape;

typedef struct {
    size_t width, height, depth;
    unsigned format, channels, flags;
} CudaShape;

typedef struct {
    uint64_t offset, size;
} CudaExternalBuffer;

typedef struct {
    int array_type;
    uintptr_t array;
    int part_type;
    union {
        struct {
            unsigned level, layer, x, y, z, width, height, depth;
        } tiles;
        struct {
            unsigned layer;
            uint64_t offset, size;
        } tail;
    };
    int operation, handle_type;
    uint64_t handle, offset;
    unsigned devices, flags, reserved[2];
} CudaArrayMapping;
