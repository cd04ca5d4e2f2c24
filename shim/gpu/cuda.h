/* CUDA, at the driver API. The runtime and every library end up there, so each object is seen once.
 * These are the kinds and actions that cuda.def can name. */
#pragma once

#include "base/symbols.h"
#include "gpu/cuda_abi.h"
#include "gpu/hook.h"

/* ---- cuda_routes.c: how calls get here ---- */

/* By the name that the driver exports; NULL if it is not wrapped. */
const Hook *cuda_hook_named(const char *name);

void cuda_resolve(Call *call);

/* Calls a status-returning function of the driver that `call` went to. Returns false if that fails,
 * or if there is no such function. */
bool cuda_ask(const Call *call, const char *name, Word first, Word second, Word third);

/* ---- cuda_variables.c ---- */

/* `caller`, which may be NULL, is about to look up a name of the driver's. */
void cuda_restore_variables(const struct link_map *caller, const char *name);

/* ---- cuda_handles.c: contexts, and whatever has no size ---- */

extern const Kind cuda_context, cuda_green_context, cuda_stream, cuda_event, cuda_module,
    cuda_library, cuda_link, cuda_graph, cuda_graph_exec, cuda_user_object, cuda_texture,
    cuda_surface, cuda_external_memory, cuda_external_semaphore, cuda_graphics_resource;

/* The device of the thread's context, or -1. */
int cuda_current_device(const Call *call);

/* What the call has just written to its subject, as an object of the hook's kind in the thread's
 * context. cuda_object is the same for a key that is known otherwise. */
Object cuda_returned(const Call *call);
Object cuda_object(const Call *call, Word key);

void cuda_create(Call *call), cuda_destroy(Call *call);
void cuda_retain_returned(Call *call), cuda_release(Call *call);
void cuda_create_counted(Call *call), cuda_retain_counted(Call *call);
void cuda_release_counted(Call *call), cuda_give_to_graph(Call *call);
void cuda_create_context(Call *call), cuda_retain_primary(Call *call);
void cuda_release_primary(Call *call), cuda_reset_primary(Call *call);
void cuda_create_green(Call *call), cuda_create_in_green(Call *call),
    cuda_destroy_green(Call *call);

/* ---- cuda_memory.c: memory that has an address, or can be given one ---- */

extern const Kind cuda_memory, cuda_managed, cuda_pinned, cuda_registered, cuda_imported,
    cuda_imported_pooled, cuda_pool, cuda_backing, cuda_imported_backing, cuda_multicast,
    cuda_mapping, cuda_address_range, cuda_graph_memory;

void cuda_allocate(Call *call), cuda_allocate_pitched(Call *call), cuda_register(Call *call);
void cuda_create_pool(Call *call), cuda_allocate_async(Call *call),
    cuda_allocate_pooled(Call *call);
void cuda_create_backing(Call *call), cuda_map(Call *call), cuda_unmap(Call *call);
void cuda_open_shared(Call *call), cuda_map_external(Call *call);
void cuda_launch_graph(Call *call), cuda_trim_graphs(Call *call);

/* ---- cuda_arrays.c ---- */

extern const Kind cuda_array, cuda_imported_array, cuda_array_mapping;

void cuda_create_array(Call *call), cuda_create_array_3d(Call *call),
    cuda_create_mipmap(Call *call);
void cuda_map_arrays(Call *call);
