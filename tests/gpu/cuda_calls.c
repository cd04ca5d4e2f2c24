/* Makes seeded random calls on the simulated driver.  Usage: cuda_calls ROUTE SEED THREADS
 *
 * After each round it prints the driver's ledger and sets a mark; at the end, a digest of every
 * status. One thread alone also releases stale and unknown handles, and resets devices. With
 * -DLINKED, calls bind to the driver directly. With -DHOST, this only runs the plug-in in argv[1].
 */
#define _GNU_SOURCE
#include "simulated_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <seep.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int run(char **arguments);

#ifdef HOST

int main(int count, char **arguments) {
    __typeof__(run) *entry = dlsym(dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL), "run");
    return entry(arguments + 1);
}

#else

enum { ROUNDS = 3, STEPS = 3000, SLOTS = 6, PAGE = 1 << 21, MAX_THREADS = 8 };

static const char *route;
static void *driver;
static bool alone;

static bool by(const char *name) { return strcmp(route, name) == 0; }

/* As the CUDA runtime does: the resolver is asked for itself, and that answer does the rest. */
static void *resolve(const char *name, int version, uint64_t flags) {
    void *found = NULL, *resolver = NULL;
    int status;
    __typeof__(cuGetProcAddress_v2) *first = dlsym(driver, "cuGetProcAddress_v2");
    first("", &found, 0, 0, &status);
    first("cuGetProcAddress", &resolver, by("resolver-11") ? 11030 : 12000, 0, &status);
    if (by("resolver-11"))
        ((__typeof__(cuGetProcAddress) *)resolver)(name, &found, version, flags);
    else
        ((__typeof__(cuGetProcAddress_v2) *)resolver)(name, &found, version, flags, &status);
    return found;
}

static void *look_up(const char *name, const char *suffix, const char *symbol, int version) {
    if (by("handle")) return dlsym(driver, symbol);
    if (by("default")) return dlsym(RTLD_DEFAULT, symbol);
    if (by("next")) return dlsym(RTLD_NEXT, symbol);
    if (by("program")) return dlsym(dlopen(NULL, RTLD_NOW), symbol);
    return resolve(name, version, strcmp(suffix, "_ptsz") == 0 ? 2 : 1);
}

static struct {
#define FIELD(name, suffix, version, parameters) int(*name##suffix) parameters;
    DRIVER_FUNCTIONS(FIELD)
} api;

static void find_functions(void) {
#ifdef LINKED
#define BIND(name, suffix, version, parameters) api.name##suffix = name##suffix;
    DRIVER_FUNCTIONS(BIND)
    if (by("linked")) return;
#endif
#define FIND(name, suffix, version, parameters) \
    api.name##suffix = look_up(#name, #suffix, #name #suffix, version);
    DRIVER_FUNCTIONS(FIND)
}

typedef struct {
    Handle linear[SLOTS], host[SLOTS], array[SLOTS], mipmap[SLOTS], stream[SLOTS], event[SLOTS];
    Handle module[SLOTS], texture[SLOTS];
} InContext;

typedef struct {
    unsigned seed;
    uint64_t digest;
    Handle addresses; /* a range that no other thread uses */
    InContext in;
    Handle context[SLOTS], green[SLOTS], pool[SLOTS], backing[SLOTS], library[SLOTS], graph[SLOTS];
    Handle launchable[SLOTS], user[SLOTS];
} Worker;

static int below(Worker *worker, int limit) { return rand_r(&worker->seed) % limit; }

/* Among threads, a stale handle could be another thread's new one. */
static Handle give_up(Handle *slot) {
    Handle handle = *slot;
    if (!alone) *slot = 0;
    return handle;
}

static int use_memory(Worker *worker, int slot) {
    Handle *block = &worker->in.linear[slot], *host = &worker->in.host[slot];
    Handle stream = below(worker, 2) ? worker->in.stream[slot] : 0;
    Handle address = worker->addresses + (Handle)slot * PAGE, opened;
    size_t size = below(worker, 20) ? 1 + below(worker, 100000) : (size_t)1 << 40, pitch;
    Properties place = {1, 0, below(worker, 4) ? ON_DEVICE : ON_HOST, below(worker, DEVICES)};
    switch (below(worker, 20)) {
    case 0: return api.cuMemAlloc_v2(block, size);
    case 1: return api.cuMemAllocPitch_v2(block, &pitch, size, 3, 4);
    case 2: return api.cuMemAllocManaged(block, size, 1);
    case 3: return api.cuMemAllocAsync(block, size, stream);
    case 4: return api.cuMemAllocAsync_ptsz(block, size, stream);
    case 5: return api.cuMemAllocFromPoolAsync(block, size, worker->pool[slot], stream);
    case 6: return api.cuMemFreeAsync(give_up(block), stream);
    case 7: return api.cuMemFreeAsync_ptsz(give_up(block), stream);
    case 8: return api.cuMemAllocHost_v2(host, size);
    case 9: return api.cuMemHostAlloc(host, size, 0);
    case 10: return api.cuMemFreeHost(give_up(host));
    case 11: return api.cuMemHostRegister_v2(address, size, 0);
    case 12: return api.cuMemHostUnregister(address);
    case 13: return api.cuMemPoolCreate(&worker->pool[slot], &place);
    case 14: return api.cuMemPoolDestroy(give_up(&worker->pool[slot]));
    case 15: return api.cuIpcOpenMemHandle_v2(&opened, (IpcHandle){{address, [7] = size}}, 1);
    case 16: return api.cuIpcCloseMemHandle(address);
    default: return api.cuMemFree_v2(give_up(block));
    }
}

static int use_backing_and_arrays(Worker *worker, int slot) {
    Handle *backing = &worker->backing[slot], *array = &worker->in.array[below(worker, SLOTS)];
    Handle address = worker->addresses + (Handle)below(worker, SLOTS) * PAGE;
    Properties place = {1, 0, below(worker, 4) ? ON_DEVICE : ON_HOST, below(worker, DEVICES)};
    Shape3D shape = {1 + below(worker, 99), below(worker, 50), below(worker, 9),
                     below(worker, 2) ? FORMAT_FLOAT : 1, 1 << below(worker, 3)};
    ArrayMapping tile = {.array = *array, .x = below(worker, 2), .backing = *backing};
    tile.operation = below(worker, 4) ? 1 : 2;
    switch (below(worker, 14)) {
    case 0: return api.cuMemCreate(backing, (size_t)PAGE * (1 + below(worker, 9)), &place, 0);
    case 1: return api.cuMemMap(address, PAGE, 0, *backing, 0);
    case 2: return api.cuMemUnmap(address, (size_t)PAGE * (1 + below(worker, 3)));
    case 3: return api.cuMemRetainAllocationHandle(backing, address);
    case 4:
        return api.cuArrayCreate_v2(array, &(Shape2D){shape.width, shape.height, shape.format, 2});
    case 5: return api.cuArray3DCreate_v2(array, &shape);
    case 6: shape.flags = ARRAY_SPARSE; return api.cuArray3DCreate_v2(array, &shape);
    case 7: return api.cuArrayDestroy(give_up(array));
    case 8:
        return api.cuMipmappedArrayCreate(&worker->in.mipmap[slot], &shape, 1 + below(worker, 9));
    case 9: return api.cuMipmappedArrayDestroy(give_up(&worker->in.mipmap[slot]));
    case 10 ... 11: return api.cuMemMapArrayAsync(&tile, 1, 0);
    default: return api.cuMemRelease(give_up(backing));
    }
}

static int use_handles(Worker *worker, int slot) {
    InContext *in = &worker->in;
    Handle captured = slot ? in->stream[slot] : 2;
    unsigned count = 1 + below(worker, 3);
    switch (below(worker, 18)) {
    case 0: return api.cuStreamCreate(&in->stream[slot], 0);
    case 1: return api.cuStreamDestroy_v2(give_up(&in->stream[slot]));
    case 2: return api.cuEventCreate(&in->event[slot], 0);
    case 3: return api.cuEventDestroy_v2(give_up(&in->event[slot]));
    case 4: return api.cuModuleLoadData(&in->module[slot], "");
    case 5: return api.cuModuleUnload(give_up(&in->module[slot]));
    case 6: return api.cuLibraryLoadData(&worker->library[slot], "", 0, 0, 0, 0, 0, 7);
    case 7: return api.cuLibraryUnload(give_up(&worker->library[slot]));
    case 8: return api.cuStreamBeginCapture_v2(captured, 0);
    case 9: return api.cuStreamEndCapture(captured, &worker->graph[slot]);
    case 10: return api.cuGraphDestroy(give_up(&worker->graph[slot]));
    case 11:
        return api.cuGraphInstantiateWithFlags(&worker->launchable[slot], worker->graph[slot], 0);
    case 12: return api.cuGraphExecDestroy(give_up(&worker->launchable[slot]));
    case 13: return api.cuUserObjectCreate(&worker->user[slot], 0, 0, count, 1);
    case 14: return api.cuUserObjectRetain(worker->user[slot], count);
    case 15: return api.cuUserObjectRelease(give_up(&worker->user[slot]), count);
    case 16: return api.cuTexObjectCreate(&in->texture[slot], 0, 0, 0);
    default: return api.cuTexObjectDestroy(give_up(&in->texture[slot]));
    }
}

static int use_devices(Worker *worker, int slot) {
    int device = below(worker, DEVICES);
    Handle *context = &worker->context[slot], primary;
    switch (below(worker, 24)) {
    case 0: return api.cuCtxCreate_v2(context, 0, device);
    case 1: return api.cuCtxCreate_v3(context, NULL, 0, 0, device);
    case 2: return api.cuCtxCreate_v4(context, NULL, 0, device);
    case 3 ... 6: return api.cuCtxDestroy_v2(*context);
    case 7: return api.cuCtxSetCurrent(*context);
    case 8 ... 10: return api.cuDevicePrimaryCtxRelease(device);
    case 11 ... 13: return api.cuDevicePrimaryCtxRelease_v2(device);
    case 14:
        return slot % 2 ? api.cuDevicePrimaryCtxReset(device)
                        : api.cuDevicePrimaryCtxReset_v2(device);
    case 15:
        return worker->green[device]
                   ? 0
                   : api.cuGreenCtxCreate(&worker->green[device], NULL, device, 0);
    case 16 ... 17: {
        Handle green = worker->green[device];
        worker->green[device] = 0;
        return api.cuGreenCtxDestroy(green);
    }
    case 18: return api.cuGraphLaunch(worker->launchable[slot], 0);
    case 19:
        return slot ? api.cuGraphLaunch(worker->launchable[0], 0)
                    : api.cuDeviceGraphMemTrim(device);
    default: return api.cuDevicePrimaryCtxRetain(&primary, device) | api.cuCtxSetCurrent(primary);
    }
}

static int replace_context(Worker *worker) {
    api.cuCtxDestroy_v2(give_up(worker->context));
    worker->in = (InContext){0};
    return api.cuCtxCreate_v2(worker->context, 0, below(worker, DEVICES));
}

static void *work(void *data) {
    Worker *worker = data;
    int status = replace_context(worker);
    for (int step = 0; step < STEPS; step++) {
        worker->digest = worker->digest * 31 + status;
        int slot = below(worker, SLOTS), choice = below(worker, 100);
        status = choice < 35         ? use_memory(worker, slot)
                 : choice < 65       ? use_backing_and_arrays(worker, slot)
                 : choice < 92       ? use_handles(worker, slot)
                 : alone             ? use_devices(worker, slot)
                 : below(worker, 20) ? 0
                                     : replace_context(worker);
    }
    return NULL;
}

int run(char **arguments) {
    static Worker workers[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    route = arguments[1];
    int seed = atoi(arguments[2]), count = atoi(arguments[3]);
    alone = count == 1;
    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    find_functions();
    for (int i = 0; i < count; i++)
        workers[i] = (Worker){.seed = seed + i, .addresses = (Handle)(i + 1) << 32};
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, work, &workers[i]);
        for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
        ((void (*)(void))dlsym(driver, "simulated_print_ledger"))();
        seep_mark("round");
    }
    printf("%llu\n", (unsigned long long)workers[0].digest);
    return 0;
}

int main(int count, char **arguments) { return run(arguments); }

#endif
