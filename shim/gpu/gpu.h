/* Stage: makes the blocks of the GPU domains.
 *
 * In:  the program's calls of the CUDA driver and of OpenCL, each a line of cuda.def or opencl.def
 *      (hook.h), and what PyTorch's allocator tells its profiler (torch.c).
 * Out: each call passed on, and told to record/record.h where it begins or ends an object's life
 *      (objects.h). */
#pragma once

/* Lists the shim in OPENCL_LAYERS, unless it is there already. */
void opencl_offer_layer(void);

/* dlsym is about to look `name` up for the code at `caller`. */
void opencl_notice_lookup(const char *name, const void *caller);
