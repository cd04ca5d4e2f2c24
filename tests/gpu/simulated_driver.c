/* A simulated libcuda.so.1, with the lifetimes that cuda.h documents and a ledger of its own. It
 * hands out numbers, not device memory, and gives a freed one to the very next caller. */
#include "simulated_driver.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, NOT_FOUND = 500 };
enum { CAPACITY = 4096, PER_THREAD_STREAM = 2 };
#define FIRST_HANDLE UINT64_C(0x500000000000)
#define LARGEST (UINT64_C(1) << 30)

typedef enum {
    UNUSED,
    LINEAR,
    HOST,
    REGISTERED,
    SHARED,
    POOL,
    BACKING,
    MAPPING,
    TILE,
    ARRAY,
    MIPMAP,
    CONTEXT,
    GREEN,
    STREAM,
    EVENT,
    MODULE,
    LIBRARY,
    GRAPH,
    LAUNCHABLE,
    USER_OBJECT,
    TEXTURE
} Type;

typedef struct Entry {
    Type type;
    const char *domain; /* NULL: not in the ledger */
    Handle handle, context, parent;
    size_t size;
    int device, references, mappings;
    struct Entry *backing;
    bool capturing;
} Entry;

static Entry entries[CAPACITY], *entries_end = entries;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread Handle current;
static __thread bool own_stream_captures;

static struct {
    int retained, greens;
    bool active;
    size_t graph_memory;
} devices[DEVICES];

#define EACH(entry) for (Entry *entry = entries; entry < entries_end; entry++)
#define REQUIRE(condition) \
    if (!(condition)) return INVALID_VALUE

/* Yielding lets another thread take a freed number before the caller has noted the release. */
static void unlock(const int *unused) {
    pthread_mutex_unlock(&lock);
    sched_yield();
}

#define LOCKED const int locked __attribute__((cleanup(unlock), unused)) = pthread_mutex_lock(&lock)

/* ---- The ledger ---- */

static Entry *find(Type type, Handle handle) {
    EACH(entry) if (entry->type == type && entry->handle == handle) return entry;
    return NULL;
}

static Handle primary(int device) { return FIRST_HANDLE - 4096 * (Handle)(device + 1); }

static int current_device(void) {
    for (int device = 0; device < DEVICES; device++)
        if (current == primary(device)) return devices[device].active ? device : -1;
    const Entry *context = find(CONTEXT, current);
    return context ? context->device : -1;
}

/* A test may give the devices a size, of which other processes then have an eighth. */
static size_t device_bytes(void) {
    const char *typed = getenv("SIMULATED_DEVICE_BYTES");
    return typed ? strtoull(typed, NULL, 10) : SIZE_MAX / 2;
}

static size_t free_bytes(int device) {
    size_t left = device_bytes() - device_bytes() / 8;
    EACH(entry) left -= entry->type == LINEAR && entry->device == device ? entry->size : 0;
    return left;
}

int cuMemGetInfo_v2(size_t *left, size_t *total);
int cuMemGetInfo_v2(size_t *left, size_t *total) {
    LOCKED;
    if (current_device() < 0) return INVALID_CONTEXT;
    *left = free_bytes(current_device()), *total = device_bytes();
    return 0;
}

static int add(Handle *out, Entry made) {
    if (made.type == LINEAR && made.size > free_bytes(made.device)) return OUT_OF_MEMORY;
    Entry *entry = entries;
    while (entry < entries_end && entry->type) entry++;
    if (entry == entries + CAPACITY || made.size > LARGEST) return OUT_OF_MEMORY;
    if (entry == entries_end) entries_end++;
    *entry = made;
    if (!entry->handle) entry->handle = FIRST_HANDLE + (entry - entries) * LARGEST;
    if (!entry->references) entry->references = 1;
    if (entry->backing) entry->backing->mappings++;
    if (out) *out = entry->handle;
    return 0;
}

static int add_here(Handle *out, Entry made, bool ends_with_context) {
    if ((made.device = current_device()) < 0) return INVALID_CONTEXT;
    made.context = ends_with_context ? current : 0;
    return add(out, made);
}

static void remove_entry(Entry *entry) {
    Entry gone = *entry;
    *entry = (Entry){0};
    if (gone.backing && !--gone.backing->mappings && !gone.backing->references)
        *gone.backing = (Entry){0};
    if (gone.type == ARRAY) EACH(tile) if (tile->parent == gone.handle) remove_entry(tile);
}

static void empty_context(Handle context) {
    EACH(entry) if (entry->context == context) remove_entry(entry);
}

static int make(Handle *out, Type type, const char *domain, size_t size, bool ends_with_context) {
    LOCKED;
    return add_here(out, (Entry){type, domain, .size = size}, ends_with_context);
}

static int release(Type type, Handle handle, int count) {
    LOCKED;
    Entry *entry = find(type, handle);
    REQUIRE(entry && entry->references >= count);
    if (!(entry->references -= count) && !entry->mappings) remove_entry(entry);
    return 0;
}

void simulated_print_ledger(void) {
    LOCKED;
    printf("[");
    EACH(entry)
    if (entry->domain) printf("[\"%s\",%d,%zu],", entry->domain, entry->device, entry->size);
    for (int i = 0; i < DEVICES; i++) {
        if (devices[i].retained) printf("[\"cuda.context\",%d,0],", i);
        if (devices[i].graph_memory)
            printf("[\"cuda.graph_memory\",%d,%zu],", i, devices[i].graph_memory);
    }
    printf("null]\n");
}

/* ---- Finding functions ---- */

int cuInit(unsigned flags) { return 0; }

int cuDriverGetVersion(int *version) {
    *version = 13000;
    return 0;
}

int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *status) {
#define ROW(name, suffix, version, parameters) {#name, #suffix, version, name##suffix},
    static const struct {
        const char *name, *suffix;
        int version;
        void *function;
    } rows[] = {DRIVER_FUNCTIONS(ROW)};
    REQUIRE(name && out);
    *out = NULL;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (strcmp(rows[i].name, name) == 0 && rows[i].version <= version &&
            (flags == 2 || strcmp(rows[i].suffix, "_ptsz") != 0))
            *out = rows[i].function;
    if (status) *status = !*out;
    return 0;
}

int cuGetProcAddress(const char *name, void **out, int version, uint64_t flags) {
    int error = cuGetProcAddress_v2(name, out, version, flags, NULL);
    return error || *out ? error : NOT_FOUND;
}

/* ---- Contexts ---- */

int cuCtxCreate_v2(Handle *out, unsigned flags, int device) {
    LOCKED;
    REQUIRE(device < DEVICES);
    int error = add(out, (Entry){CONTEXT, "cuda.context", .device = device});
    if (!error) current = *out;
    return error;
}

int cuCtxCreate_v3(Handle *out, void *list, int count, unsigned flags, int device) {
    return cuCtxCreate_v2(out, flags, device);
}

int cuCtxCreate_v4(Handle *out, void *options, unsigned flags, int device) {
    return cuCtxCreate_v2(out, flags, device);
}

int cuCtxDestroy_v2(Handle context) {
    LOCKED;
    Entry *entry = find(CONTEXT, context);
    if (!entry) return INVALID_CONTEXT;
    empty_context(context);
    remove_entry(entry);
    if (current == context) current = 0;
    return 0;
}

int cuCtxSetCurrent(Handle context) {
    current = context;
    return 0;
}

int cuCtxGetCurrent(Handle *out) {
    *out = current;
    return 0;
}

int cuCtxGetDevice(int *out) {
    LOCKED;
    return (*out = current_device()) < 0 ? INVALID_CONTEXT : 0;
}

int cuDevicePrimaryCtxRetain(Handle *out, int device) {
    LOCKED;
    devices[device].retained++;
    devices[device].active = true;
    *out = primary(device);
    return 0;
}

static int deactivate(int device) {
    devices[device].active = false;
    empty_context(primary(device));
    return 0;
}

static int deactivate_if_unused(int device) {
    return devices[device].retained || devices[device].greens ? 0 : deactivate(device);
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    LOCKED;
    if (!devices[device].retained) return INVALID_CONTEXT;
    devices[device].retained--;
    return deactivate_if_unused(device);
}

int cuDevicePrimaryCtxReset_v2(int device) {
    LOCKED;
    return deactivate(device);
}

int cuDevicePrimaryCtxRelease(int device) { return cuDevicePrimaryCtxRelease_v2(device); }
int cuDevicePrimaryCtxReset(int device) { return cuDevicePrimaryCtxReset_v2(device); }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    LOCKED;
    *active = devices[device].active;
    return 0;
}

int cuGreenCtxCreate(Handle *out, void *resources, int device, unsigned flags) {
    LOCKED;
    devices[device].greens++;
    devices[device].active = true;
    return add(out, (Entry){GREEN, "cuda.green_context", .device = device});
}

int cuGreenCtxDestroy(Handle green) {
    LOCKED;
    Entry *entry = find(GREEN, green);
    REQUIRE(entry);
    int device = entry->device;
    remove_entry(entry);
    devices[device].greens--;
    return deactivate_if_unused(device);
}

/* ---- Linear memory ---- */

int cuMemAlloc(unsigned *out, unsigned size) {
    *out = 4096;
    return 0;
}

int cuMemAlloc_v2(Handle *out, size_t size) { return make(out, LINEAR, "cuda.device", size, true); }

int cuMemAllocPitch_v2(Handle *out, size_t *pitch, size_t width, size_t height, unsigned element) {
    *pitch = (width + 511) / 512 * 512;
    return cuMemAlloc_v2(out, *pitch * height);
}

int cuMemAllocManaged(Handle *out, size_t size, unsigned flags) {
    return make(out, LINEAR, "cuda.managed", size, true);
}

int cuMemAllocManaged_future(size_t size, Handle *out) { return cuMemAllocManaged(out, size, 1); }
int cuMemFree_v2(Handle block) { return block ? release(LINEAR, block, 1) : 0; }
int cuMemAllocHost_v2(Handle *out, size_t size) {
    int status = make(out, HOST, "cuda.pinned", size, true);
    if (status) return status;
    /* As the real driver does, it maps this with mmap. The next block at that number maps over it.
     */
    (void)mmap((void *)*out, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0);
    return 0;
}
int cuMemHostAlloc(Handle *out, size_t size, unsigned flags) {
    return cuMemAllocHost_v2(out, size);
}
int cuMemFreeHost(Handle block) { return release(HOST, block, 1); }

int cuMemHostRegister_v2(Handle block, size_t size, unsigned flags) {
    LOCKED;
    REQUIRE(!find(REGISTERED, block));
    return add_here(NULL, (Entry){REGISTERED, "cuda.registered", block, .size = size}, true);
}

int cuMemHostUnregister(Handle block) { return release(REGISTERED, block, 1); }

/* The name's first word tells blocks apart, and its last is the size. */
int cuIpcOpenMemHandle_v2(Handle *out, IpcHandle name, unsigned flags) {
    LOCKED;
    REQUIRE(flags == 1);
    Entry *open = find(SHARED, *out = name.words[0]);
    if (!open)
        return add_here(out, (Entry){SHARED, "cuda.imported", *out, .size = name.words[7]}, true);
    open->references++;
    return 0;
}

int cuIpcCloseMemHandle(Handle block) { return release(SHARED, block, 1); }

int cuMemGetAddressRange_v2(Handle *base, size_t *size, Handle block) {
    LOCKED;
    const Entry *entry = find(SHARED, block);
    REQUIRE(entry);
    *base = block;
    *size = entry->size;
    return 0;
}

/* ---- Streams, graphs and stream-ordered memory ---- */

static bool *capture_flag(Handle stream) {
    Entry *entry = find(STREAM, stream);
    return stream == PER_THREAD_STREAM ? &own_stream_captures : entry ? &entry->capturing : NULL;
}

int cuStreamCreate(Handle *out, unsigned flags) {
    return make(out, STREAM, "cuda.stream", 0, true);
}
int cuStreamDestroy_v2(Handle stream) { return release(STREAM, stream, 1); }

int cuStreamBeginCapture_v2(Handle stream, int mode) {
    LOCKED;
    bool *flag = capture_flag(stream);
    REQUIRE(flag && !*flag);
    *flag = true;
    return 0;
}

int cuStreamIsCapturing(Handle stream, int *status) {
    LOCKED;
    const bool *flag = capture_flag(stream);
    *status = flag && *flag;
    return 0;
}

int cuStreamEndCapture(Handle stream, Handle *out) {
    LOCKED;
    bool *flag = capture_flag(stream);
    REQUIRE(flag && *flag);
    *flag = false;
    return add_here(out, (Entry){GRAPH, "cuda.graph"}, false);
}

int cuGraphDestroy(Handle graph) { return release(GRAPH, graph, 1); }

int cuGraphInstantiateWithFlags(Handle *out, Handle graph, uint64_t flags) {
    return make(out, LAUNCHABLE, "cuda.graph_exec", 0, false);
}

int cuGraphExecDestroy(Handle launchable) { return release(LAUNCHABLE, launchable, 1); }

int cuGraphLaunch(Handle launchable, Handle stream) {
    LOCKED;
    int device = current_device();
    REQUIRE(device >= 0 && find(LAUNCHABLE, launchable));
    devices[device].graph_memory += 1 << 20;
    return 0;
}

int cuDeviceGraphMemTrim(int device) {
    LOCKED;
    devices[device].graph_memory = 0;
    return 0;
}

int cuDeviceGetGraphMemAttribute(int device, int attribute, uint64_t *out) {
    LOCKED;
    *out = devices[device].graph_memory;
    return 0;
}

static int allocate_ordered(Handle *out, Entry block, Handle stream) {
    const bool *flag = capture_flag(stream);
    if (current_device() < 0) return INVALID_CONTEXT;
    if (!flag || !*flag) return add(out, block);
    *out = FIRST_HANDLE / 2; /* a graph's address, with nothing behind it yet */
    return 0;
}

int cuMemAllocAsync(Handle *out, size_t size, Handle stream) {
    LOCKED;
    return allocate_ordered(
        out, (Entry){LINEAR, "cuda.device", .size = size, .device = current_device()}, stream);
}

int cuMemAllocAsync_ptsz(Handle *out, size_t size, Handle stream) {
    return cuMemAllocAsync(out, size, stream ? stream : PER_THREAD_STREAM);
}

int cuMemFreeAsync(Handle block, Handle stream) { return cuMemFree_v2(block); }
int cuMemFreeAsync_ptsz(Handle block, Handle stream) { return cuMemFree_v2(block); }

static Entry placed(Type type, size_t size, int device) {
    return (Entry){type, device < 0 ? "cuda.pinned" : "cuda.device", .size = size,
                   .device = device};
}

static int device_in(const Properties *properties) {
    return properties->location == ON_DEVICE ? properties->device : -1;
}

int cuMemPoolCreate(Handle *out, const Properties *properties) {
    LOCKED;
    return add(out, (Entry){POOL, "cuda.pool", .device = device_in(properties)});
}

int cuMemPoolDestroy(Handle pool) { return release(POOL, pool, 1); }

int cuMemAllocFromPoolAsync(Handle *out, size_t size, Handle pool, Handle stream) {
    LOCKED;
    const Entry *source = find(POOL, pool);
    REQUIRE(source);
    return allocate_ordered(out, placed(LINEAR, size, source->device), stream);
}

/* ---- Virtual memory ---- */

int cuMemCreate(Handle *out, size_t size, const Properties *properties, uint64_t flags) {
    LOCKED;
    return add(out, placed(BACKING, size, device_in(properties)));
}

int cuMemRelease(Handle backing) { return release(BACKING, backing, 1); }

int cuMemRetainAllocationHandle(Handle *out, Handle address) {
    LOCKED;
    const Entry *mapping = find(MAPPING, address);
    REQUIRE(mapping);
    mapping->backing->references++;
    *out = mapping->backing->handle;
    return 0;
}

int cuMemMap(Handle address, size_t size, size_t offset, Handle backing, uint64_t flags) {
    LOCKED;
    Entry *source = find(BACKING, backing);
    REQUIRE(source && source->references && !find(MAPPING, address));
    return add(NULL, (Entry){MAPPING, .handle = address, .backing = source});
}

int cuMemUnmap(Handle address, size_t size) {
    LOCKED;
    EACH(entry) if (entry->type == MAPPING && entry->handle - address < size) remove_entry(entry);
    return 0;
}

int cuMemMapArrayAsync(ArrayMapping *list, unsigned count, Handle stream) {
    LOCKED;
    Entry *source = find(BACKING, list->backing), *old = find(TILE, list->array + list->x);
    REQUIRE(count == 1 && find(ARRAY, list->array) && !find(ARRAY, list->array)->size);
    REQUIRE(list->operation != 1 || (source && source->references));
    if (old) remove_entry(old);
    Entry tile = {TILE, .handle = list->array + list->x, .parent = list->array, .backing = source};
    return list->operation == 1 ? add(NULL, tile) : 0;
}

/* ---- Arrays, of floats or of bytes ---- */

static size_t volume(Shape3D shape) {
    return shape.width * (shape.height ? shape.height : 1) * (shape.depth ? shape.depth : 1) *
           shape.channels * (shape.format == FORMAT_FLOAT ? 4 : 1);
}

int cuArray3DCreate_v2(Handle *out, const Shape3D *shape) {
    return make(out, ARRAY, "cuda.device", shape->flags & ARRAY_SPARSE ? 0 : volume(*shape), true);
}

int cuArrayCreate_v2(Handle *out, const Shape2D *shape) {
    return cuArray3DCreate_v2(
        out, &(Shape3D){shape->width, shape->height, 0, shape->format, shape->channels});
}

int cuMipmappedArrayCreate(Handle *out, const Shape3D *shape, unsigned levels) {
    size_t size = 0;
    for (Shape3D level = *shape; levels-- && (level.width || level.height || level.depth);) {
        Shape3D whole = level;
        if (!whole.width) whole.width = 1;
        size += volume(whole);
        level.width /= 2, level.height /= 2, level.depth /= 2;
    }
    return make(out, MIPMAP, "cuda.device", size, true);
}

int cuArrayDestroy(Handle array) { return release(ARRAY, array, 1); }
int cuMipmappedArrayDestroy(Handle array) { return release(MIPMAP, array, 1); }

/* ---- Other handles ---- */

int cuEventCreate(Handle *out, unsigned flags) { return make(out, EVENT, "cuda.event", 0, true); }
int cuEventDestroy_v2(Handle event) { return release(EVENT, event, 1); }
int cuModuleLoadData(Handle *out, const void *image) {
    return make(out, MODULE, "cuda.module", 0, true);
}
int cuModuleUnload(Handle module) { return release(MODULE, module, 1); }

/* Checks the last argument, which comes on the stack. */
int cuLibraryLoadData(Handle *out, const void *code, void *a, void *b, unsigned c, void *d, void *e,
                      unsigned options) {
    REQUIRE(options == 7);
    return make(out, LIBRARY, "cuda.library", 0, false);
}

int cuLibraryUnload(Handle library) { return release(LIBRARY, library, 1); }

int cuUserObjectCreate(Handle *out, void *data, void *destroy, unsigned count, unsigned flags) {
    LOCKED;
    return add_here(out, (Entry){USER_OBJECT, "cuda.user_object", .references = (int)count}, false);
}

int cuUserObjectRetain(Handle object, unsigned count) {
    LOCKED;
    Entry *entry = find(USER_OBJECT, object);
    REQUIRE(entry);
    entry->references += (int)count;
    return 0;
}

int cuUserObjectRelease(Handle object, unsigned count) {
    return release(USER_OBJECT, object, (int)count);
}

/* Each context numbers its textures from 1. */
int cuTexObjectCreate(Handle *out, void *resource, void *texture, void *view) {
    LOCKED;
    for (*out = 1; find(TEXTURE, current + *out);) ++*out;
    return add_here(NULL, (Entry){TEXTURE, "cuda.texture", current + *out}, true);
}

int cuTexObjectDestroy(Handle texture) { return release(TEXTURE, current + texture, 1); }
