/* Makes seeded random OpenCL calls from several threads, and prints what its own model says is
 * live, as JSON: a list of [domain, bytes].  Usage: opencl_calls SEED THREADS */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 1500, SLOTS = 400, MAX_THREADS = 8, LEAST = 4096 };

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

typedef enum { NONE, BUFFER, IMAGE, BORROWED, VIEW, SVM, EVENT, QUEUE, KERNEL, SAMPLER } Type;

static const char *const domains[] = {NULL,  "memory", "memory", "borrowed", "view",
                                      "svm", "event",  "queue",  "kernel",   "sampler"};

typedef struct Thing {
    Type type;
    void *handle;
    size_t size;
    int references, views;
    struct Thing *parent;
    bool busy; /* a thread is calling OpenCL with it */
} Thing;

static Thing things[SLOTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cl_device_id device;
static cl_context context;
static cl_program program;
static _Alignas(4096) char host_memory[4 * LEAST];

/* Any thread can take any slot, so objects are often released by another than their maker. */
static Thing *take(unsigned *seed) {
    pthread_mutex_lock(&lock);
    Thing *thing;
    do thing = &things[rand_r(seed) % SLOTS];
    while (thing->busy || (thing->type && !thing->references));
    thing->busy = true;
    pthread_mutex_unlock(&lock);
    return thing;
}

static void put_back(Thing *thing) {
    pthread_mutex_lock(&lock);
    thing->busy = false;
    if (thing->type && !thing->references && !thing->views) {
        Thing *parent = thing->parent;
        *thing = (Thing){0};
        if (parent && !--parent->views && !parent->references && !parent->busy)
            *parent = (Thing){0};
    }
    pthread_mutex_unlock(&lock);
}

static void fill(Thing *thing, Type type, void *handle, size_t size) {
    CHECK(handle);
    thing->type = type, thing->handle = handle, thing->size = size, thing->references = 1;
}

static void create(Thing *thing, unsigned *seed) {
    size_t size = LEAST + 4 * (rand_r(seed) % 2000), width = 1 + rand_r(seed) % 40;
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, width, 7};
    cl_kernel kernel = NULL;
    cl_int error = 0;
    switch (rand_r(seed) % 10) {
    case 0:
        return fill(thing, BUFFER,
                    clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, host_memory, NULL), size);
    case 1:
        return fill(thing, BORROWED,
                    clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, host_memory, NULL), size);
    case 2:
        return fill(thing, IMAGE, clCreateImage(context, 0, &format, &shape, NULL, NULL),
                    width * 7 * 16);
    case 3: return fill(thing, SVM, clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0), size);
    case 4: return fill(thing, QUEUE, clCreateCommandQueue(context, device, 0, NULL), 0);
    case 5:
        clCreateKernelsInProgram(program, 1, &kernel, NULL);
        return fill(thing, KERNEL, kernel, 0);
    case 6:
        return fill(thing, SAMPLER,
                    clCreateSampler(context, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL), 0);
    case 7:
        return CHECK(!clCreateBuffer(context, 0, 0, NULL, &error) &&
                     error == CL_INVALID_BUFFER_SIZE);
    default: return fill(thing, BUFFER, clCreateBuffer(context, 0, size, NULL, NULL), size);
    }
}

static void retain(Thing *thing) {
    switch (thing->type) {
    case SVM: return;
    case EVENT: CHECK(!clRetainEvent(thing->handle)); break;
    case QUEUE: CHECK(!clRetainCommandQueue(thing->handle)); break;
    case KERNEL: CHECK(!clRetainKernel(thing->handle)); break;
    case SAMPLER: CHECK(!clRetainSampler(thing->handle)); break;
    default: CHECK(!clRetainMemObject(thing->handle));
    }
    thing->references++;
}

static void release(Thing *thing, cl_command_queue queue) {
    switch (thing->type) {
    case SVM:
        if (thing->size % 8)
            clSVMFree(context, thing->handle);
        else
            CHECK(!clEnqueueSVMFree(queue, 1, &thing->handle, NULL, NULL, 0, NULL, NULL) &&
                  !clFinish(queue));
        break;
    case EVENT: CHECK(!clReleaseEvent(thing->handle)); break;
    case QUEUE: CHECK(!clReleaseCommandQueue(thing->handle)); break;
    case KERNEL: CHECK(!clReleaseKernel(thing->handle)); break;
    case SAMPLER: CHECK(!clReleaseSampler(thing->handle)); break;
    default: CHECK(!clReleaseMemObject(thing->handle));
    }
    thing->references--;
}

static void make_view(Thing *view, Thing *buffer) {
    cl_buffer_region region = {0, LEAST / 2};
    fill(view, VIEW,
         clCreateSubBuffer(buffer->handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL), 0);
    view->parent = buffer;
    pthread_mutex_lock(&lock);
    buffer->views++;
    pthread_mutex_unlock(&lock);
}

static void enqueue(Thing *result, cl_mem buffer, cl_command_queue queue, unsigned *seed) {
    cl_event event = NULL, *wanted = rand_r(seed) % 4 ? &event : NULL;
    char bytes[64] = {0};
    void *mapped;
    switch (rand_r(seed) % 5) {
    case 0:
        CHECK(!clEnqueueWriteBuffer(queue, buffer, false, 0, 64, bytes, 0, NULL, wanted));
        break;
    case 1:
        CHECK(!clEnqueueReadBufferRect(queue, buffer, true, (size_t[3]){0}, (size_t[3]){0},
                                       (size_t[]){8, 8, 1}, 0, 0, 0, 0, bytes, 0, NULL, wanted));
        break;
    case 2: CHECK(!clEnqueueMarkerWithWaitList(queue, 0, NULL, wanted)); break;
    case 3:
        CHECK(mapped = clEnqueueMapBuffer(queue, buffer, true, CL_MAP_READ, 0, 64, 0, NULL, wanted,
                                          NULL));
        CHECK(!clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
        break;
    default:
        CHECK(clEnqueueReadBuffer(queue, buffer, true, 1 << 30, 64, bytes, 0, NULL, wanted) ==
              CL_INVALID_VALUE);
    }
    CHECK(!clFinish(queue));
    if (event) fill(result, EVENT, event, 0);
}

static void *work(void *data) {
    unsigned seed = (unsigned)(size_t)data;
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int step = 0; step < STEPS; step++) {
        Thing *thing = take(&seed), *other = take(&seed);
        int choice = rand_r(&seed) % 10;
        if (!thing->type)
            create(thing, &seed);
        else if (thing->type == BUFFER && !other->type && choice < 2)
            make_view(other, thing);
        else if (thing->type == BUFFER && !other->type && choice < 8)
            enqueue(other, thing->handle, queue, &seed);
        else if (choice % 4 == 3)
            retain(thing);
        else
            release(thing, queue);
        put_back(thing);
        put_back(other);
    }
    CHECK(!clReleaseCommandQueue(queue));
    return NULL;
}

/* Memory that a command waits to use outlives the program's last reference. */
static void leave_waiting(size_t size) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_event never = clCreateUserEvent(context, NULL);
    cl_mem buffer = clCreateBuffer(context, 0, size, NULL, NULL);
    CHECK(!clEnqueueWriteBuffer(queue, buffer, false, 0, 64, host_memory, 1, &never, NULL));
    CHECK(!clReleaseMemObject(buffer));
    printf("[\"queue\",0],[\"event\",0],[\"memory\",%zu],", size);
}

int main(int count, char **arguments) {
    size_t seed = strtoul(arguments[1], NULL, 10), thread_count = strtoul(arguments[2], NULL, 10);
    const char *source = "kernel void nothing(void) {}";
    cl_platform_id platform;
    cl_int error = clGetPlatformIDs(1, &platform, NULL);
    if (error) return printf("no platform: %d\n", error) < 0;
    CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    CHECK(!clRetainDevice(device));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL));

    pthread_t threads[MAX_THREADS];
    for (size_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)(seed + i));
    for (size_t i = 0; i < thread_count; i++) pthread_join(threads[i], NULL);
    printf("[");
    leave_waiting(50 << 20);
    for (Thing *thing = things; thing < things + SLOTS; thing++)
        if (thing->type) printf("[\"%s\",%zu],", domains[thing->type], thing->size);
    printf("[\"context\",0],[\"program\",0]]\n");
    return 0;
}
