/* OpenCL, as a layer of the loader. These are the kinds and actions that opencl.def can name. */
#pragma once

#include "gpu/hook.h"
#include "gpu/opencl_abi.h"

/* A call's context: the functions below the layer, in the loader that the call came through. */
typedef struct {
    void *slots[SLOT_COUNT];
} Dispatch;

/* ---- opencl_layer.c ---- */

void opencl_resolve(Call *call);
/* Takes a driver's clGetExtensionFunctionAddress. Returns what a loader should use in its place, or
 * NULL if the driver could not be hooked. */
void *opencl_hook_driver(void *find_function);

/* ---- opencl_objects.c ---- */

extern const Kind opencl_memory, opencl_borrowed, opencl_svm, opencl_context, opencl_queue,
    opencl_program, opencl_kernel, opencl_sampler, opencl_sub_device, opencl_command_buffer,
    opencl_semaphore, opencl_accelerator, opencl_event;

void opencl_create(Call *call), opencl_create_many(Call *call), opencl_create_memory(Call *call);
void opencl_retain(Call *call), opencl_retain_known(Call *call), opencl_release(Call *call);
void opencl_allocate(Call *call), opencl_free(Call *call), opencl_free_checked(Call *call);
void opencl_enqueue(Call *call), opencl_enqueue_map(Call *call), opencl_enqueue_free(Call *call);
