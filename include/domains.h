/* Every domain that seep knows. A domain is a kind of resource that is counted on its own.
 *
 * The shim takes a domain's name and unit from here, and the analyzer all else that differs from
 * one domain to the next. A trace stores names, never the numbers of these rows. */
#pragma once

#include <stddef.h>
#include <string.h>

enum domain_unit { UNIT_BYTES, UNIT_HANDLES };

/* What the key of a block is: the number by which the trace matches its release to its acquire. */
enum domain_key {
    KEY_HOST_MEMORY,   /* the address of bytes that belong to no other block */
    KEY_POOL_BLOCK,    /* the address of bytes within what a pool took, on the host or a device */
    KEY_GPU_MEMORY,    /* a GPU object's record, which holds the address of the object's bytes */
    KEY_GPU_HANDLE,    /* a GPU object's record, which holds a number that only names the object */
    KEY_KERNEL_OBJECT, /* the number or address of what the kernel keeps, with or without a pointer
                        */
};

/* A GPU object's record belongs to the shim. What the program has is this far into it. */
enum { GPU_RECORD_KEY_OFFSET = 16 };

/* Each row is X(ID, name, unit, key, cache_of). `cache_of` names the family of pools whose
 * cache the domain may be, or is NULL. A name that ends in a dot is a family: it stands for each
 * name that begins so and has no row of its own. */
// clang-format off
#define DOMAIN_TABLE(X)                                                                          \
    X(HEAP,                    "heap",                    BYTES,   HOST_MEMORY, NULL)            \
    X(MMAP,                    "mmap",                    BYTES,   HOST_MEMORY, NULL)            \
    X(COPIED,                  "copied",                  BYTES,   HOST_MEMORY, NULL)            \
    X(FRAGMENTS,               "fragments",               BYTES,   HOST_MEMORY, NULL)            \
    X(CUDA,                    "cuda.",                   BYTES,   GPU_MEMORY,  NULL)            \
    X(CUDA_DEVICE,             "cuda.device",             BYTES,   GPU_MEMORY,  "pool")          \
    X(CUDA_MANAGED,            "cuda.managed",            BYTES,   GPU_MEMORY,  NULL)            \
    X(CUDA_PINNED,             "cuda.pinned",             BYTES,   GPU_MEMORY,  NULL)            \
    X(CUDA_REGISTERED,         "cuda.registered",         BYTES,   GPU_MEMORY,  NULL)            \
    X(CUDA_IMPORTED,           "cuda.imported",           BYTES,   GPU_MEMORY,  NULL)            \
    X(CUDA_GRAPH_MEMORY,       "cuda.graph_memory",       BYTES,   GPU_MEMORY,  NULL)            \
    X(CUDA_ADDRESS_RANGE,      "cuda.address_range",      HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_CONTEXT,            "cuda.context",            HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_EVENT,              "cuda.event",              HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_EXTERNAL_MEMORY,    "cuda.external_memory",    HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_EXTERNAL_SEMAPHORE, "cuda.external_semaphore", HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_GRAPH,              "cuda.graph",              HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_GRAPH_EXEC,         "cuda.graph_exec",         HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_GRAPHICS_RESOURCE,  "cuda.graphics_resource",  HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_GREEN_CONTEXT,      "cuda.green_context",      HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_IMPORTED_HANDLE,    "cuda.imported_handle",    HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_LIBRARY,            "cuda.library",            HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_LINK,               "cuda.link",               HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_MODULE,             "cuda.module",             HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_MULTICAST,          "cuda.multicast",          HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_POOL,               "cuda.pool",               HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_STREAM,             "cuda.stream",             HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_SURFACE,            "cuda.surface",            HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_TEXTURE,            "cuda.texture",            HANDLES, GPU_HANDLE,  NULL)            \
    X(CUDA_USER_OBJECT,        "cuda.user_object",        HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL,                  "opencl.",                 HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_MEMORY,           "opencl.memory",           BYTES,   GPU_HANDLE,  NULL)            \
    X(OPENCL_BORROWED,         "opencl.borrowed",         BYTES,   GPU_HANDLE,  NULL)            \
    X(OPENCL_SVM,              "opencl.svm",              BYTES,   GPU_MEMORY,  NULL)            \
    X(OPENCL_ACCELERATOR,      "opencl.accelerator",      HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_COMMAND_BUFFER,   "opencl.command_buffer",   HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_CONTEXT,          "opencl.context",          HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_EVENT,            "opencl.event",            HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_KERNEL,           "opencl.kernel",           HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_PROGRAM,          "opencl.program",          HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_QUEUE,            "opencl.queue",            HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_SAMPLER,          "opencl.sampler",          HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_SEMAPHORE,        "opencl.semaphore",        HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_SUB_DEVICE,       "opencl.sub_device",       HANDLES, GPU_HANDLE,  NULL)            \
    X(OPENCL_VIEW,             "opencl.view",             HANDLES, GPU_HANDLE,  NULL)            \
    X(OS,                      "os.",                     HANDLES, KERNEL_OBJECT, NULL)          \
    X(OS_DESCRIPTOR,           "os.descriptor",           HANDLES, KERNEL_OBJECT, NULL)          \
    X(OS_THREAD,               "os.thread",               HANDLES, KERNEL_OBJECT, NULL)          \
    X(OS_SHARED,               "os.shared",               BYTES,   KERNEL_OBJECT, NULL)          \
    X(POOL,                    "pool.",                   BYTES,   POOL_BLOCK,  NULL)            \
    X(POOL_CUPY,               "pool.cupy",               BYTES,   POOL_BLOCK,  NULL)            \
    X(POOL_JAX,                "pool.jax",                BYTES,   GPU_HANDLE,  NULL)            \
    X(POOL_TORCH,              "pool.torch",              BYTES,   POOL_BLOCK,  NULL)
// clang-format on

typedef struct {
    const char *name;
    enum domain_unit unit;
    enum domain_key key;
    const char *cache_of;
} DomainRow;

#define DOMAIN_ROW_ID(id, ...) ROW_##id,
enum domain_row { DOMAIN_TABLE(DOMAIN_ROW_ID) ROW_COUNT };

#define DOMAIN_ROW(id, name, unit, key, cache_of) {name, UNIT_##unit, KEY_##key, cache_of},
static const DomainRow domain_rows[ROW_COUNT] = {DOMAIN_TABLE(DOMAIN_ROW)};

static inline int domain_row_is_family(const DomainRow *row) {
    return row->name[strlen(row->name) - 1] == '.';
}

static inline int domain_row_is_gpu_or_pool(const DomainRow *row) {
    return row->key != KEY_HOST_MEMORY && row->key != KEY_KERNEL_OBJECT;
}

/* The row of the domain called `name`, or else that of its family, or else NULL. */
static inline const DomainRow *domain_row_for(const char *name) {
    const DomainRow *family = NULL;
    for (const DomainRow *row = domain_rows; row < domain_rows + ROW_COUNT; row++) {
        if (strcmp(name, row->name) == 0) return row;
        if (domain_row_is_family(row) && strncmp(name, row->name, strlen(row->name)) == 0)
            family = row;
    }
    return family;
}
