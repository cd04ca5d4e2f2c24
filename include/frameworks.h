/* The frameworks that take large blocks from a GPU's driver, and hand out small ones from a *pool*.
 * A trace names them by their numbers, so a new one goes at the end. */
#pragma once

#include "domains.h"

/* A pool is off if the driver gets back this share of the blocks that its framework takes. */
#define POOL_RETURNED_SHARE 0.5

enum framework {
    FRAMEWORK_TORCH,
    FRAMEWORK_CUPY,
    FRAMEWORK_JAX,
    FRAMEWORK_TENSORFLOW,
    FRAMEWORK_COUNT
};

typedef struct {
    const char *name;
    enum domain_row domain; /* of its blocks; ROW_COUNT if the shim has no way to them */
    const char *library;    /* a part of the path of the one that asks the driver for memory */
    const char *turn_off;
} Framework;

static const Framework frameworks[FRAMEWORK_COUNT] = {
    [FRAMEWORK_TORCH] = {"PyTorch", ROW_POOL_TORCH, "/libc10_cuda.so",
                         "set PYTORCH_NO_CUDA_MEMORY_CACHING=1"},
    [FRAMEWORK_CUPY] = {"CuPy", ROW_POOL_CUPY, "/cupy/cuda/memory.",
                        "call cupy.cuda.set_allocator(None)"},
    [FRAMEWORK_JAX] = {"JAX", ROW_POOL_JAX, "/xla_cuda_plugin.so",
                       "set XLA_PYTHON_CLIENT_ALLOCATOR=platform"},
    [FRAMEWORK_TENSORFLOW] = {"TensorFlow", ROW_COUNT, "/libtensorflow_framework.so",
                              "set TF_GPU_ALLOCATOR=cuda_malloc_async"},
};
