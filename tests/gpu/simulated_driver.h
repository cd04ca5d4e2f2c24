/* The functions of the simulated libcuda.so.1, as F(bare name, suffix, version, parameters). */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uint64_t Handle;

typedef struct {
    uint64_t words[8];
} IpcHandle;

typedef struct {
    int type, handle_types, location, device;
    char rest[72];
} Properties;

typedef struct {
    size_t width, height;
    unsigned format, channels;
} Shape2D;

typedef struct {
    size_t width, height, depth;
    unsigned format, channels, flags;
} Shape3D;

typedef struct {
    int array_type;
    Handle array;
    uint64_t part_type;
    unsigned level, layer, x, y, z, width, height, depth;
    int operation, handle_type;
    Handle backing;
    uint64_t rest[3];
} ArrayMapping;

enum { DEVICES = 2, ON_DEVICE = 1, ON_HOST = 3, FORMAT_FLOAT = 0x20, ARRAY_SPARSE = 0x40 };

#define STREAMED(F, name, version, parameters) \
    F(name, , version, parameters) F(name, _ptsz, version, parameters)

// clang-format off
#define DRIVER_FUNCTIONS(F) \
    F(cuInit, , 2000, (unsigned flags)) \
    F(cuDriverGetVersion, , 2020, (int *version)) \
    F(cuGetProcAddress, , 11030, (const char *name, void **out, int version, uint64_t flags)) \
    F(cuGetProcAddress, _v2, 12000, (const char *name, void **out, int version, uint64_t flags, int *status)) \
    F(cuCtxCreate, _v2, 3020, (Handle *out, unsigned flags, int device)) \
    F(cuCtxCreate, _v3, 11040, (Handle *out, void *list, int count, unsigned flags, int device)) \
    F(cuCtxCreate, _v4, 12050, (Handle *out, void *options, unsigned flags, int device)) \
    F(cuCtxDestroy, _v2, 4000, (Handle context)) \
    F(cuCtxSetCurrent, , 4000, (Handle context)) \
    F(cuCtxGetCurrent, , 4000, (Handle *out)) \
    F(cuCtxGetDevice, , 2000, (int *out)) \
    F(cuDevicePrimaryCtxRetain, , 7000, (Handle *out, int device)) \
    F(cuDevicePrimaryCtxRelease, , 7000, (int device)) \
    F(cuDevicePrimaryCtxRelease, _v2, 11000, (int device)) \
    F(cuDevicePrimaryCtxReset, , 7000, (int device)) \
    F(cuDevicePrimaryCtxReset, _v2, 11000, (int device)) \
    F(cuDevicePrimaryCtxGetState, , 7000, (int device, unsigned *flags, int *active)) \
    F(cuGreenCtxCreate, , 12040, (Handle *out, void *resources, int device, unsigned flags)) \
    F(cuGreenCtxDestroy, , 12040, (Handle green)) \
    F(cuMemAlloc, , 2000, (unsigned *out, unsigned size)) \
    F(cuMemAlloc, _v2, 3020, (Handle *out, size_t size)) \
    F(cuMemAllocPitch, _v2, 3020, (Handle *out, size_t *pitch, size_t width, size_t height, unsigned element)) \
    F(cuMemAllocManaged, , 6000, (Handle *out, size_t size, unsigned flags)) \
    F(cuMemAllocManaged, _future, 14000, (size_t size, Handle *out)) \
    F(cuMemFree, _v2, 3020, (Handle block)) \
    F(cuMemAllocHost, _v2, 3020, (Handle *out, size_t size)) \
    F(cuMemHostAlloc, , 2020, (Handle *out, size_t size, unsigned flags)) \
    F(cuMemFreeHost, , 2000, (Handle block)) \
    F(cuMemHostRegister, _v2, 6050, (Handle block, size_t size, unsigned flags)) \
    F(cuMemHostUnregister, , 4000, (Handle block)) \
    F(cuMemGetAddressRange, _v2, 3020, (Handle *base, size_t *size, Handle block)) \
    STREAMED(F, cuMemAllocAsync, 11020, (Handle *out, size_t size, Handle stream)) \
    STREAMED(F, cuMemFreeAsync, 11020, (Handle block, Handle stream)) \
    F(cuMemAllocFromPoolAsync, , 11020, (Handle *out, size_t size, Handle pool, Handle stream)) \
    F(cuMemPoolCreate, , 11020, (Handle *out, const Properties *properties)) \
    F(cuMemPoolDestroy, , 11020, (Handle pool)) \
    F(cuMemCreate, , 10020, (Handle *out, size_t size, const Properties *properties, uint64_t flags)) \
    F(cuMemRetainAllocationHandle, , 11000, (Handle *out, Handle address)) \
    F(cuMemRelease, , 10020, (Handle backing)) \
    F(cuMemMap, , 10020, (Handle address, size_t size, size_t offset, Handle backing, uint64_t flags)) \
    F(cuMemUnmap, , 10020, (Handle address, size_t size)) \
    F(cuMemMapArrayAsync, , 11010, (ArrayMapping *list, unsigned count, Handle stream)) \
    F(cuArrayCreate, _v2, 3020, (Handle *out, const Shape2D *shape)) \
    F(cuArray3DCreate, _v2, 3020, (Handle *out, const Shape3D *shape)) \
    F(cuArrayDestroy, , 2000, (Handle array)) \
    F(cuMipmappedArrayCreate, , 5000, (Handle *out, const Shape3D *shape, unsigned levels)) \
    F(cuMipmappedArrayDestroy, , 5000, (Handle array)) \
    F(cuIpcOpenMemHandle, _v2, 11000, (Handle *out, IpcHandle name, unsigned flags)) \
    F(cuIpcCloseMemHandle, , 4010, (Handle block)) \
    F(cuStreamCreate, , 2000, (Handle *out, unsigned flags)) \
    F(cuStreamDestroy, _v2, 4000, (Handle stream)) \
    F(cuStreamBeginCapture, _v2, 10010, (Handle stream, int mode)) \
    F(cuStreamIsCapturing, , 10000, (Handle stream, int *status)) \
    F(cuStreamEndCapture, , 10000, (Handle stream, Handle *out)) \
    F(cuEventCreate, , 2000, (Handle *out, unsigned flags)) \
    F(cuEventDestroy, _v2, 4000, (Handle event)) \
    F(cuModuleLoadData, , 2000, (Handle *out, const void *image)) \
    F(cuModuleUnload, , 2000, (Handle module)) \
    F(cuLibraryLoadData, , 12000, (Handle *out, const void *code, void *a, void *b, unsigned c, void *d, void *e, unsigned options)) \
    F(cuLibraryUnload, , 12000, (Handle library)) \
    F(cuGraphDestroy, , 10000, (Handle graph)) \
    F(cuGraphInstantiateWithFlags, , 11040, (Handle *out, Handle graph, uint64_t flags)) \
    F(cuGraphExecDestroy, , 10000, (Handle launchable)) \
    F(cuGraphLaunch, , 10000, (Handle launchable, Handle stream)) \
    F(cuDeviceGraphMemTrim, , 11040, (int device)) \
    F(cuDeviceGetGraphMemAttribute, , 11040, (int device, int attribute, uint64_t *out)) \
    F(cuUserObjectCreate, , 11030, (Handle *out, void *data, void *destroy, unsigned count, unsigned flags)) \
    F(cuUserObjectRetain, , 11030, (Handle object, unsigned count)) \
    F(cuUserObjectRelease, , 11030, (Handle object, unsigned count)) \
    F(cuTexObjectCreate, , 5000, (Handle *out, void *resource, void *texture, void *view)) \
    F(cuTexObjectDestroy, , 5000, (Handle texture))
// clang-format on

#define DECLARE(name, suffix, version, parameters) int name##suffix parameters;
DRIVER_FUNCTIONS(DECLARE)

/* Prints what is live as one line of JSON: a list of [domain, device, bytes]. */
void simulated_print_ledger(void);
