/* CUDA's linear memory: plain, stream-ordered, virtual, imported, and that of graphs. */
#include "gpu/cuda.h"

#include "base/symbols.h"
#include "gpu/pools.h"
#include "record/failure.h"

#include <string.h>

/* Host and device share one address space, so one family holds every pointer. */
const Kind cuda_memory = {.domain = ROW_CUDA_DEVICE, .in_context = true};
const Kind cuda_managed = {.domain = ROW_CUDA_MANAGED, .family = &cuda_memory, .in_context = true};
const Kind cuda_pinned = {.domain = ROW_CUDA_PINNED, .family = &cuda_memory, .in_context = true};
const Kind cuda_imported = {
    .domain = ROW_CUDA_IMPORTED, .family = &cuda_memory, .in_context = true};
const Kind cuda_imported_pooled = {.domain = ROW_CUDA_IMPORTED, .family = &cuda_memory};
const Kind cuda_registered = {.domain = ROW_CUDA_REGISTERED, .in_context = true};
const Kind cuda_pool = {.domain = ROW_CUDA_POOL};

const Kind cuda_backing = {.domain = ROW_CUDA_DEVICE};
static const Kind host_backing = {.domain = ROW_CUDA_PINNED, .family = &cuda_backing};
const Kind cuda_imported_backing = {.domain = ROW_CUDA_IMPORTED_HANDLE, .family = &cuda_backing};
const Kind cuda_multicast = {.domain = ROW_CUDA_MULTICAST, .family = &cuda_backing};
const Kind cuda_mapping = {.domain = NOT_RECORDED};
const Kind cuda_address_range = {.domain = ROW_CUDA_ADDRESS_RANGE};

const Kind cuda_graph_memory = {.domain = ROW_CUDA_GRAPH_MEMORY};

/* A request for no bytes can succeed, with a null pointer. */
static void add_sized(const Call *call, Object object, size_t size) {
    object.size = size;
    if (object.key) object_add(object, call->frame);
}

/* A function of the driver that has been asked for memory; or NULL. */
static void *last_allocator;

/* Asking would make no context where there is none. */
static DeviceRoom room_of(const Call *call) {
    DeviceRoom room = {cuda_current_device(call)};
    if (!cuda_ask(call, "cuMemGetInfo_v2", (Word)&room.free, (Word)&room.total, 0))
        room.free = room.total = 0;
    return room;
}

void cuda_pool_failed(enum domain_row pool, int device, size_t size, void *frame) {
    Call call = {.real = LOAD(last_allocator)};
    DeviceRoom room = call.real && object_at(call.real) ? room_of(&call) : (DeviceRoom){-1};
    if (room.number != device && device >= 0) room = (DeviceRoom){device};
    record_device_failure(record_domain(pool, ""), room, size, frame);
}

static bool gets_memory(Call *call, Word result) {
    enum { OUT_OF_MEMORY = 2 };
    if (LOAD(last_allocator) != call->real) STORE(last_allocator, call->real);
    enum domain_row row = call->hook->kind->domain;
    if ((int)result == OUT_OF_MEMORY)
        record_device_failure(record_domain(row, ""),
                              row == ROW_CUDA_PINNED ? (DeviceRoom){-1} : room_of(call),
                              call->words[1], call->frame);
    return (int)result == 0;
}

/* The driver maps pinned and managed memory as any program would. */
static bool succeeds_with_backing(Call *call) {
    return gets_memory(call, call_forward_hiding_backing(call));
}

void cuda_allocate(Call *call) {
    if (succeeds_with_backing(call)) add_sized(call, cuda_returned(call), call->words[1]);
}

void cuda_allocate_pitched(Call *call) {
    const size_t *pitch = (const size_t *)call->words[1];
    if (call_succeeds(call) && pitch) add_sized(call, cuda_returned(call), *pitch * call->words[3]);
}

void cuda_register(Call *call) {
    if (call_succeeds(call)) add_sized(call, cuda_object(call, call->words[0]), call->words[1]);
}

/* ---- Stream-ordered memory, which outlives its context and its pool ---- */

static int device_of(const CudaPlacement *placement) {
    return placement->location == CUDA_ON_DEVICE ? placement->device : -1;
}

void cuda_create_pool(Call *call) {
    if (!call_succeeds(call)) return;
    const CudaPlacement *placement = (const CudaPlacement *)call->words[1];
    Object pool = cuda_returned(call);
    pool.device = device_of(placement);
    pool.yields = placement->type == CUDA_MANAGED ? &cuda_managed
                  : pool.device < 0               ? &cuda_pinned
                                                  : &cuda_memory;
    object_add(pool, call->frame);
}

static bool is_capturing(const Call *call, Word stream) {
    int status;
    if (!stream && strstr(call->hook->name, "_ptsz")) stream = CUDA_PER_THREAD_STREAM;
    return cuda_ask(call, "cuStreamIsCapturing", stream, (Word)&status, 0) && status;
}

/* A captured call only adds a node to a graph. */
static void add_ordered(const Call *call, Word stream, Object pool) {
    if (is_capturing(call, stream)) return;
    Object block = cuda_returned(call);
    block.owner = 0;
    int device;
    if (pool.yields) {
        block.kind = pool.yields;
        block.device = pool.device;
    } else if (block.key && cuda_ask(call, "cuPointerGetAttribute", (Word)&device,
                                     CUDA_POINTER_DEVICE, block.key)) {
        block.device =
            device < 0 ? -1 : device; /* the stream's, which need not be the current one */
    }
    add_sized(call, block, call->words[1]);
}

void cuda_allocate_async(Call *call) {
    if (gets_memory(call, call_forward(call))) add_ordered(call, call->words[2], (Object){0});
}

void cuda_allocate_pooled(Call *call) {
    if (succeeds_with_backing(call))
        add_ordered(call, call->words[3], object_find(&cuda_pool, call->words[2]));
}

/* ---- Virtual memory: backing lasts until its last handle and its last mapping are gone ---- */

void cuda_create_backing(Call *call) {
    if (!succeeds_with_backing(call)) return;
    Object backing = cuda_returned(call);
    backing.device = device_of((const CudaPlacement *)call->words[2]);
    if (backing.device < 0) backing.kind = &host_backing;
    add_sized(call, backing, call->words[1]);
}

void cuda_map(Call *call) {
    if (!call_succeeds(call)) return;
    Object mapping = {.kind = &cuda_mapping,
                      .key = call->words[0],
                      .held_kind = &cuda_backing,
                      .held_key = call->words[3]};
    add_sized(call, mapping, call->words[1]);
}

void cuda_unmap(Call *call) {
    if (!call_succeeds(call)) return;
    Word start = call->words[0], length = call->words[1];
    if (object_find(&cuda_mapping, start).size == length)
        object_end(&cuda_mapping, start, call->before);
    else
        objects_end_range(&cuda_mapping, start, length, call->before);
}

/* ---- Imported memory ---- */

/* Opening the same memory again gives the same pointer, and needs another close. */
void cuda_open_shared(Call *call) {
    if (!call_succeeds(call)) return;
    Object block = cuda_returned(call);
    Word base;
    cuda_ask(call, "cuMemGetAddressRange_v2", (Word)&base, (Word)&block.size, block.key);
    object_share(block, call->frame);
}

void cuda_map_external(Call *call) {
    if (call_succeeds(call))
        add_sized(call, cuda_returned(call), ((const CudaExternalBuffer *)call->words[2])->size);
}

/* ---- Graphs allocate when they run, so the driver's total stands as one block per device ---- */

static void measure_graphs(const Call *call, int device) {
    uint64_t size;
    if (!cuda_ask(call, "cuDeviceGetGraphMemAttribute", device, CUDA_GRAPH_MEMORY_RESERVED,
                  (Word)&size))
        return;
    Object total = {.kind = &cuda_graph_memory, .key = device + 1, .device = device};
    if (!size)
        object_end(total.kind, total.key, objects_now());
    else if (object_find(total.kind, total.key).size != size)
        add_sized(call, total, size);
}

void cuda_launch_graph(Call *call) {
    if (call_succeeds(call)) measure_graphs(call, cuda_current_device(call));
}

void cuda_trim_graphs(Call *call) {
    if (call_succeeds(call)) measure_graphs(call, (int)call->words[0]);
}
