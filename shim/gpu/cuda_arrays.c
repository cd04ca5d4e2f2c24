/* CUDA arrays. The driver does not say how large one is, so the size is that of its elements. */
#include "gpu/cuda.h"

const Kind cuda_array = {.domain = ROW_CUDA_DEVICE, .in_context = true};
const Kind cuda_imported_array = {
    .domain = ROW_CUDA_IMPORTED_HANDLE, .family = &cuda_array, .in_context = true};
const Kind cuda_array_mapping = {.domain = NOT_RECORDED};

/* By CUarray_format. Only the first three rows leave the number of channels open. */
static size_t element_bits(const CudaShape *shape) {
    switch (shape->format) {
    case 0x01:
    case 0x08: return 8 * shape->channels;
    case 0x02:
    case 0x09:
    case 0x10: return 16 * shape->channels;
    case 0x03:
    case 0x0a:
    case 0x20: return 32 * shape->channels;
    case 0xc0 ... 0xc2: return 8 << (shape->format - 0xc0); /* normalised, 1, 2 or 4 channels */
    case 0xc3 ... 0xc5: return 16 << (shape->format - 0xc3);
    case 0xc6 ... 0xc8: return 8 << (shape->format - 0xc6);
    case 0xc9 ... 0xcb: return 16 << (shape->format - 0xc9);
    case 0x91:
    case 0x92:
    case 0x97:
    case 0x98: return 4; /* BC1, BC4 */
    case 0x93 ... 0x96:
    case 0x99 ... 0x9e: return 8; /* the other BC formats */
    case 0x53:                    /* from here on, video */
    case 0x59:
    case 0xb0: return 12;
    case 0x51:
    case 0x55:
    case 0x5b:
    case 0xa2:
    case 0xa5: return 16;
    case 0x54:
    case 0x57:
    case 0x5a:
    case 0x5d:
    case 0x9f:
    case 0xa1:
    case 0xb2:
    case 0xb4: return 24;
    case 0x58:
    case 0x5e:
    case 0xb3:
    case 0xb5: return 48;
    case 0xb1: return 64;
    default: return 32;
    }
}

static size_t at_level(size_t extent, unsigned level) { return extent >> level ?: 1; }

static size_t array_size(const CudaShape *shape, unsigned levels) {
    bool has_layers = shape->flags & (CUDA_LAYERED | CUDA_CUBEMAP);
    size_t elements = 0, extents = shape->width | shape->height | (has_layers ? 0 : shape->depth);
    /* The driver clamps the number of levels to those that exist. */
    for (unsigned level = 0; extents && (!level || level < levels); level++, extents >>= 1)
        elements += at_level(shape->width, level) * at_level(shape->height, level) *
                    at_level(shape->depth, has_layers ? 0 : level);
    return elements * element_bits(shape) / 8;
}

/* A sparse or deferred array has no memory of its own, and owns the mappings that give it some. */
static void add_array(const Call *call, const CudaShape *shape, unsigned levels) {
    Object array = cuda_returned(call);
    array.is_owner = shape->flags & (CUDA_SPARSE | CUDA_DEFERRED);
    array.size = array.is_owner ? 0 : array_size(shape, levels);
    object_add(array, call->frame);
}

void cuda_create_array(Call *call) {
    if (!call_succeeds(call)) return;
    const CudaFlatShape *flat = (const CudaFlatShape *)call->words[1];
    add_array(call, &(CudaShape){flat->width, flat->height, 0, flat->format, flat->channels, 0}, 1);
}

void cuda_create_array_3d(Call *call) {
    if (call_succeeds(call)) add_array(call, (const CudaShape *)call->words[1], 1);
}

void cuda_create_mipmap(Call *call) {
    if (call_succeeds(call)) add_array(call, (const CudaShape *)call->words[1], call->words[2]);
}

/* A mapped part of an array is known by where it starts. */
static uintptr_t part_key(const CudaArrayMapping *part) {
    if (part->part_type == CUDA_MIP_TAIL)
        return XXH3_64bits_withSeed((uint64_t[]){part->tail.layer, part->tail.offset},
                                    2 * sizeof(uint64_t), part->array);
    size_t corner = offsetof(CudaArrayMapping, tiles.width) - offsetof(CudaArrayMapping, tiles);
    return XXH3_64bits_withSeed(&part->tiles, corner, part->array);
}

void cuda_map_arrays(Call *call) {
    if (!call_succeeds(call)) return;
    const CudaArrayMapping *parts = (const CudaArrayMapping *)call->words[0];
    for (unsigned i = 0; i < (unsigned)call->words[1]; i++) {
        Object mapping = {.kind = &cuda_array_mapping,
                          .key = part_key(&parts[i]),
                          .owner = parts[i].array,
                          .held_kind = &cuda_backing,
                          .held_key = parts[i].handle};
        if (parts[i].operation == CUDA_MAP)
            object_add(mapping, call->frame);
        else
            object_end(mapping.kind, mapping.key, objects_now());
    }
}
