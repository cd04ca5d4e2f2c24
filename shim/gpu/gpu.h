/* Stage: makes the blocks of the GPU domains.
 *
 * In:  the program's calls of the CUDA driver and of OpenCL, each a line of cuda.def or opencl.def
 *      (hook.h), and the blocks of the frameworks' pools (torch.c, cupy.c and pjrt.c).
 * Out: each call passed on, and told to record/record.h where it begins or ends an object's life
 *      (objects.h). */
#pragma once

#include <link.h>
#include <stdbool.h>

/* How the name of the function begins by which PyTorch reports its pool's blocks. */
#define TORCH_REPORTS "_ZN3c1027reportMemoryUsageToProfiler"

/* Lists the shim in OPENCL_LAYERS, unless it is there already. */
void opencl_offer_layer(void);
/* A loader has looked for a layer's entry point. */
void opencl_notice_layer(const struct link_map *loader);
/* Tells the trace whether a loader has done without it. */
void opencl_describe(void);

/* Each takes the entry point of a library that dlsym has found for a caller, and returns what dlsym
 * should answer. */
void *opencl_wrap_driver(void *find_function, const struct link_map *loader);
void *cupy_wrap_start(void *start, const struct link_map *interpreter);
void *pjrt_wrap_start(void *start);

/* ---- For a shim that waits, or came late (late.c) ---- */

/* Tells a trace that `seep attach` has just begun what it will miss of the work so far. */
void gpu_describe(void);
/* Hooks a CuPy that is imported already. Call with the GIL held. */
void cupy_join(const void *in_interpreter);

/* Call with the loader's lock held, before any hook is bound. It calls the second. */
void gpu_prepare_late(void);
void lookup_prepare(void);
/* Whether a hook of this name finds the function behind it by itself. */
bool gpu_is_linked(const char *name);
/* Hooks the drivers that are loaded. It calls them, so the loader's lock must not be held. */
void gpu_join_late(void);
