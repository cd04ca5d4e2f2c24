/* OpenCL's objects. A handle lasts while the program has a reference to it; the driver's own count
 * would include its internal ones. Memory lasts until the driver says that it is gone. */
#include "gpu/opencl.h"

#include "record/failure.h"
#include "trace/thread.h"

#include <string.h>

enum { MAX_DEVICES = 64 };

/* Objects are all pointers, so one family holds them, and an argument is found without its type. */
#define HANDLE(row) \
    { .domain = row, .family = &opencl_memory }

const Kind opencl_memory = {.domain = ROW_OPENCL_MEMORY};
const Kind opencl_borrowed = {.domain = ROW_OPENCL_BORROWED, .family = &opencl_memory};
const Kind opencl_svm = {.domain = ROW_OPENCL_SVM};
static const Kind view = HANDLE(ROW_OPENCL_VIEW);
const Kind opencl_context = HANDLE(ROW_OPENCL_CONTEXT);
const Kind opencl_queue = HANDLE(ROW_OPENCL_QUEUE);
const Kind opencl_program = HANDLE(ROW_OPENCL_PROGRAM);
const Kind opencl_kernel = HANDLE(ROW_OPENCL_KERNEL);
const Kind opencl_sampler = HANDLE(ROW_OPENCL_SAMPLER);
const Kind opencl_sub_device = HANDLE(ROW_OPENCL_SUB_DEVICE);
const Kind opencl_command_buffer = HANDLE(ROW_OPENCL_COMMAND_BUFFER);
const Kind opencl_semaphore = HANDLE(ROW_OPENCL_SEMAPHORE);
const Kind opencl_accelerator = HANDLE(ROW_OPENCL_ACCELERATOR);
const Kind opencl_event = HANDLE(ROW_OPENCL_EVENT);

/* ---- Questions to the driver ---- */

static void *below(const Call *call, int slot) {
    return ((const Dispatch *)call->context)->slots[slot];
}

/* One of the clGet...Info functions. Returns the number of words that it wrote. */
static size_t ask_list(const Call *call, int slot, Word object, unsigned what, Word *out,
                       size_t capacity) {
    int (*get_info)(Word, unsigned, size_t, void *, size_t *) = below(call, slot);
    size_t size = 0;
    if (!get_info || !object || get_info(object, what, capacity * sizeof *out, out, &size) != 0)
        return 0;
    return size / sizeof *out;
}

/* The same for one word; 0 if there is no answer. */
static Word ask(const Call *call, int slot, Word object, unsigned what) {
    Word value = 0;
    return ask_list(call, slot, object, what, &value, 1) ? value : 0;
}

/* The place of a device, or of the one that it was cut from, among those of its platform. */
static int device_number(const Call *call, Word device) {
    for (Word parent;
         (parent = ask(call, SLOT_clGetDeviceInfo, device, OPENCL_DEVICE_PARENT_DEVICE));)
        device = parent;
    int (*list)(Word, uint64_t, unsigned, Word *, unsigned *) = below(call, SLOT_clGetDeviceIDs);
    Word platform = ask(call, SLOT_clGetDeviceInfo, device, OPENCL_DEVICE_PLATFORM);
    Word devices[MAX_DEVICES];
    unsigned count = 0;
    if (!list || !platform || list(platform, OPENCL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count))
        return -1;
    for (unsigned i = 0; i < count && i < MAX_DEVICES; i++)
        if (devices[i] == device) return (int)i;
    return -1;
}

/* Contexts and queues are asked for their devices. The rest take after the first argument. */
static Object describe(const Call *call, const Kind *kind, Word key) {
    Object source = object_find(&opencl_memory, call->words[0]);
    Object object = {.kind = kind, .key = key, .device = source.device, .on_cpu = source.on_cpu};
    Word devices[MAX_DEVICES];
    size_t count = 0;
    if (kind == &opencl_context)
        count = ask_list(call, SLOT_clGetContextInfo, key, OPENCL_CONTEXT_DEVICES, devices,
                         MAX_DEVICES);
    if (kind == &opencl_queue)
        count = ask_list(call, SLOT_clGetCommandQueueInfo, key, OPENCL_QUEUE_DEVICE, devices, 1);
    if (count == 1) object.device = device_number(call, devices[0]);
    for (size_t i = 0; i < count; i++)
        if (ask(call, SLOT_clGetDeviceInfo, devices[i], OPENCL_DEVICE_TYPE) &
            OPENCL_DEVICE_TYPE_CPU)
            object.on_cpu = true;
    return object;
}

/* A CPU device takes a buffer's memory from the heap, when it is made or when a command first uses
 * it. */
static Word forward_hiding_backing(Call *call) {
    return object_find(&opencl_memory, call->words[0]).on_cpu ? call_forward_hiding_backing(call)
                                                              : call_forward(call);
}

/* ---- Handles ---- */

static void add(const Call *call, Word handle) {
    if (handle) object_add(describe(call, call->hook->kind, handle), call->frame);
}

void opencl_create(Call *call) { add(call, call_forward(call)); }

/* The subject is a list to fill, followed by where its length goes. Either may be NULL. */
void opencl_create_many(Call *call) {
    unsigned own_count = 0;
    if (call_subject(call, 0) && !call_subject(call, 1))
        call->words[call->hook->at + 1] = (Word)&own_count;
    const Word *handles = (const Word *)call_subject(call, 0);
    const unsigned *count = (const unsigned *)call_subject(call, 1);
    if (!call_succeeds(call) || !handles) return;
    for (unsigned i = 0; i < *count && i < (unsigned)call_subject(call, -1); i++)
        add(call, handles[i]);
}

/* A program can get back what it had let go of, such as a context from one of its queues. */
void opencl_retain(Call *call) {
    if (call_succeeds(call) && !object_retain(call->hook->kind, call->words[0], 1))
        object_share(describe(call, call->hook->kind, call->words[0]), call->frame);
}

void opencl_retain_known(Call *call) {
    if (call_succeeds(call)) object_retain(call->hook->kind, call->words[0], 1);
}

void opencl_release(Call *call) {
    if (call_succeeds(call)) object_release(call->hook->kind, call->words[0], 1, call->before);
}

/* ---- Memory ---- */

/* Runs on any thread, and may not call OpenCL. */
static void memory_destroyed(Word memory, void *unused) {
    (void)unused;
    object_end(&opencl_memory, memory, objects_now());
}

static bool watch_destruction(const Call *call, Word memory) {
    int (*set_callback)(Word, __typeof__(memory_destroyed) *, void *) =
        below(call, SLOT_clSetMemObjectDestructorCallback);
    Thread *paused = thread_pause(); /* the driver's note of the callback is not the program's */
    bool watched = set_callback && set_callback(memory, memory_destroyed, NULL) == 0;
    thread_resume(paused);
    return watched;
}

/* The first argument is a context or a queue. */
static void note_failure(const Call *call, int status, size_t size) {
    /* CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY and CL_INVALID_BUFFER_SIZE, which a
     * request beyond the device's largest gets. */
    enum { NO_DEVICE_MEMORY = -4, NO_HOST_MEMORY = -6, TOO_LARGE = -61, GLOBAL_MEM_SIZE = 0x101f };
    if (status != NO_DEVICE_MEMORY && status != NO_HOST_MEMORY && (status != TOO_LARGE || !size))
        return;
    Object source = object_find(&opencl_memory, call->words[0]);
    Word device = source.kind == &opencl_queue
                      ? ask(call, SLOT_clGetCommandQueueInfo, source.key, OPENCL_QUEUE_DEVICE)
                      : ask(call, SLOT_clGetContextInfo, call->words[0], OPENCL_CONTEXT_DEVICES);
    record_device_failure(record_domain(ROW_OPENCL_MEMORY, ""),
                          (DeviceRoom){source.device, .total = ask(call, SLOT_clGetDeviceInfo,
                                                                   device, GLOBAL_MEM_SIZE)},
                          size, call->frame);
}

/* Each has its status last. A buffer has its size before its host pointer. */
void opencl_create_memory(Call *call) {
    int own_status = 0, last = call->hook->arity - 1;
    if (!call->words[last]) call->words[last] = (Word)&own_status;
    Word handle = forward_hiding_backing(call);
    if (!handle)
        note_failure(call, *(int *)call->words[last],
                     strstr(call->hook->name, "CreateBuffer") ? call->words[last - 2] : 0);
    if (!handle) return;
    Object memory = describe(call, call->hook->kind, handle);
    memory.size = ask(call, SLOT_clGetMemObjectInfo, handle, OPENCL_MEM_SIZE);
    if (ask(call, SLOT_clGetMemObjectInfo, handle, OPENCL_MEM_ASSOCIATED_MEMOBJECT))
        memory.kind = &view;
    else if (ask(call, SLOT_clGetMemObjectInfo, handle, OPENCL_MEM_FLAGS) & OPENCL_MEM_USE_HOST_PTR)
        memory.kind = &opencl_borrowed;
    /* Sub-buffers and waiting commands keep memory after the program's last release. */
    memory.extra_references = watch_destruction(call, handle);
    object_add(memory, call->frame);
}

void opencl_allocate(Call *call) {
    Word pointer = forward_hiding_backing(call);
    if (!pointer) return;
    Object block = describe(call, &opencl_svm, pointer);
    block.size = call_subject(call, 0);
    object_add(block, call->frame);
}

void opencl_free(Call *call) {
    call_forward(call);
    object_end(&opencl_svm, call_subject(call, 0), call->before);
}

void opencl_free_checked(Call *call) {
    if (call_succeeds(call)) object_end(&opencl_svm, call_subject(call, 0), call->before);
}

/* ---- Commands ---- */

static void add_event(const Call *call) {
    const Word *event = (const Word *)call_subject(call, 0);
    if (event) add(call, *event);
}

void opencl_enqueue(Call *call) {
    /* Most drivers take a buffer's memory only when a command first uses it. */
    if ((int)forward_hiding_backing(call) == 0)
        add_event(call);
    else
        note_failure(call, (int)call->result, 0);
}

void opencl_enqueue_map(Call *call) {
    if (forward_hiding_backing(call)) add_event(call);
}

/* Given a callback, the command frees nothing: the callback does. */
void opencl_enqueue_free(Call *call) {
    if (!call_succeeds(call)) return;
    const Word *pointers = (const Word *)call->words[2];
    for (unsigned i = 0; pointers && !call->words[3] && i < (unsigned)call->words[1]; i++)
        object_end(&opencl_svm, pointers[i], call->before);
    add_event(call);
}
