/* CUDA's handles, and what ends with a context. */
#include "gpu/cuda.h"

const Kind cuda_context = {.domain = ROW_CUDA_CONTEXT},
           cuda_green_context = {.domain = ROW_CUDA_GREEN_CONTEXT},
           cuda_stream = {.domain = ROW_CUDA_STREAM, .in_context = true},
           cuda_event = {.domain = ROW_CUDA_EVENT, .in_context = true},
           cuda_module = {.domain = ROW_CUDA_MODULE, .in_context = true},
           cuda_library = {.domain = ROW_CUDA_LIBRARY},
           cuda_link = {.domain = ROW_CUDA_LINK, .in_context = true},
           cuda_graph = {.domain = ROW_CUDA_GRAPH},
           cuda_graph_exec = {.domain = ROW_CUDA_GRAPH_EXEC},
           cuda_user_object = {.domain = ROW_CUDA_USER_OBJECT},
           cuda_texture = {.domain = ROW_CUDA_TEXTURE, .in_context = true, .per_context = true},
           cuda_surface = {.domain = ROW_CUDA_SURFACE, .in_context = true, .per_context = true},
           cuda_external_memory = {.domain = ROW_CUDA_EXTERNAL_MEMORY, .in_context = true},
           cuda_external_semaphore = {.domain = ROW_CUDA_EXTERNAL_SEMAPHORE, .in_context = true},
           cuda_graphics_resource = {.domain = ROW_CUDA_GRAPHICS_RESOURCE, .in_context = true};

/* Keyed by device. It lasts as long as the program has the primary context retained. */
static const Kind primary_use = {.domain = NOT_RECORDED};

/* ---- Owners ---- */

int cuda_current_device(const Call *call) {
    int device;
    return cuda_ask(call, "cuCtxGetDevice", (Word)&device, 0, 0) ? device : -1;
}

/* Reset and release name a primary context by its device. No real key is this small. */
static uintptr_t primary_owner(int device) { return device + 1; }

/* A context that no hook saw being created is the primary one, or a green part of it. */
static uintptr_t current_owner(const Call *call, int device) {
    Word context = 0;
    cuda_ask(call, "cuCtxGetCurrent", (Word)&context, 0, 0);
    return object_find(&cuda_context, context).is_owner ? context : primary_owner(device);
}

Object cuda_object(const Call *call, Word key) {
    Object object = {.kind = call->hook->kind, .key = key, .device = cuda_current_device(call)};
    if (object.kind->in_context) object.owner = current_owner(call, object.device);
    if (object.kind->per_context) object.key ^= object.owner * TRACE_MIXER;
    return object;
}

static Word returned_value(const Call *call) {
    const Word *place = (const Word *)call_subject(call, 0);
    return place ? *place : 0;
}

Object cuda_returned(const Call *call) { return cuda_object(call, returned_value(call)); }

/* ---- Plain and counted handles ---- */

void cuda_create(Call *call) {
    if (call_succeeds(call) && returned_value(call)) object_add(cuda_returned(call), call->frame);
}

void cuda_destroy(Call *call) {
    if (!call_succeeds(call)) return;
    const Kind *kind = call->hook->kind;
    Word key = call_subject(call, 0);
    object_end(kind, kind->per_context ? cuda_object(call, key).key : key, call->before);
}

void cuda_retain_returned(Call *call) {
    if (call_succeeds(call)) object_retain(call->hook->kind, returned_value(call), 1);
}

void cuda_release(Call *call) {
    if (call_succeeds(call))
        object_release(call->hook->kind, call_subject(call, 0), 1, call->before);
}

void cuda_create_counted(Call *call) {
    if (!call_succeeds(call)) return;
    Object object = cuda_returned(call);
    object.extra_references = (unsigned)call_subject(call, 3) - 1;
    object_add(object, call->frame);
}

void cuda_retain_counted(Call *call) {
    if (call_succeeds(call))
        object_retain(call->hook->kind, call_subject(call, 0), call_subject(call, 1));
}

void cuda_release_counted(Call *call) {
    if (call_succeeds(call))
        object_release(call->hook->kind, call_subject(call, 0), call_subject(call, 1),
                       call->before);
}

/* Only the program's own references count; a graph that keeps one shows as a graph. */
void cuda_give_to_graph(Call *call) {
    if (call_succeeds(call) && call_subject(call, 2) & CUDA_MOVES_REFERENCES)
        object_release(call->hook->kind, call_subject(call, 0), call_subject(call, 1),
                       call->before);
}

/* ---- Contexts ---- */

static Object returned_on(const Call *call, int device) {
    return (Object){.kind = call->hook->kind, .key = returned_value(call), .device = device};
}

void cuda_create_context(Call *call) {
    if (!call_succeeds(call)) return;
    Object context = returned_on(call, (int)call->words[call->hook->arity - 1]);
    context.is_owner = true;
    object_add(context, call->frame);
}

void cuda_retain_primary(Call *call) {
    if (!call_succeeds(call)) return;
    Object context = returned_on(call, (int)call->words[1]);
    object_share(context, call->frame);
    object_share((Object){.kind = &primary_use, .key = context.device, .held_key = context.key},
                 call->frame);
}

/* The driver knows of references that no hook sees, so it says whether this was the last. */
static void end_primary_if_inactive(const Call *call, int device) {
    unsigned flags;
    int active;
    if (cuda_ask(call, "cuDevicePrimaryCtxGetState", device, (Word)&flags, (Word)&active) &&
        !active)
        objects_end_owned(primary_owner(device), call->before);
}

void cuda_release_primary(Call *call) {
    if (!call_succeeds(call)) return;
    int device = (int)call->words[0];
    object_release(&cuda_context, object_find(&primary_use, device).held_key, 1, call->before);
    object_release(&primary_use, device, 1, call->before);
    end_primary_if_inactive(call, device);
}

/* The context itself stays retained. */
void cuda_reset_primary(Call *call) {
    if (call_succeeds(call)) objects_end_owned(primary_owner((int)call->words[0]), call->before);
}

void cuda_create_green(Call *call) {
    if (call_succeeds(call)) object_add(returned_on(call, (int)call->words[2]), call->frame);
}

/* This needs no current context, and the stream outlives the green one. */
void cuda_create_in_green(Call *call) {
    if (!call_succeeds(call)) return;
    Object stream = returned_on(call, object_find(&cuda_green_context, call->words[1]).device);
    stream.owner = primary_owner(stream.device);
    object_add(stream, call->frame);
}

/* A green context has a reference on the primary one. */
void cuda_destroy_green(Call *call) {
    int device = object_find(&cuda_green_context, call->words[0]).device;
    if (!call_succeeds(call)) return;
    object_end(&cuda_green_context, call->words[0], call->before);
    end_primary_if_inactive(call, device);
}
