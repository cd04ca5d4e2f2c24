#include "heap/runtimes/python_heap.h"

#include "base/format.h"

#include <string.h>

// clang-format off
static const ObjectLayout layouts[] = {
  /* minor  keys  tuple error  function         locals generator    frame free  runtime       collector */
    { 8,    872,  24,   32,    16, 24, 32, 48,  360,    0,  0, 0,    0,    0,   32,  8, 344,  12, 40},
    { 9,    864,  24,   32,    16, 24, 32, 48,  360,    0,  0, 0,    0,    0,   32,  8, 616,  12, 40},
    {10,    872,  24,   32,    48, 16, 56, 72,  352,    0,  0, 0,    0,    0,   32,  8, 616,  12, 40},
    {11,    872,  24,   40,    48, 16, 56, 72,   72,   80, 75, 0,   48,   92,   40, 16, 648,  12, 40},
    {12,    880,  24,   40,    48, 16, 56, 72,   72,   72, 67, 0,   48,   88,   40, 72, 112,  12, 40},
    {13,    880,  24,   40,    48, 16, 56, 72,   72,   72, 67, 0,   64,   88,   40, 72,  80,  12, 40},
    {14,    880,  32,   40,    48, 16, 56, 72,   80,   72, 67, 0,   72,   88,   40, 72,  88,  12, 40},
    {15,    888,  32,   40,    48, 16, 56, 72,   80,   72, 67, 4,   72,   88,   40, 72,  88,   0, 24},
};
// clang-format on

enum { NEXT_THREAD = 8, MOST_THREADS = 1 << 16 };

PythonHeap *python_heap_new(Graph *graph) {
    const TracePython *python = &graph->image->header.python;
    PythonHeap heap = {graph};
    for (size_t i = 0; i < G_N_ELEMENTS(python_layouts); i++)
        if (python_layouts[i].minor == (int)python->minor &&
            python_layouts[i].free_threaded == python->is_free_threaded)
            heap.frames = &python_layouts[i];
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (layouts[i].minor == (int)python->minor) heap.objects = &layouts[i];
    if (!heap.frames || !heap.objects) return NULL;
    heap.header = heap.frames->header;
    heap.pages = pages_new(&graph->space.memory);
    heap.attributes = g_hash_table_new(NULL, NULL);
    heap.locals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    return g_memdup2(&heap, sizeof heap);
}

void python_heap_free(PythonHeap *heap) {
    g_hash_table_unref(heap->attributes);
    g_hash_table_unref(heap->locals);
    g_clear_pointer(&heap->types, g_hash_table_unref);
    g_free(heap->pages);
    g_free(heap);
}

uint32_t python_object_block(const PythonHeap *heap, uint64_t address) {
    uint32_t index = graph_host_block(heap->graph, address);
    const Block *block = index == NO_BLOCK ? NULL : &AT(Block, heap->graph->blocks, index);
    return block && block->type && !block->is_dead && address == block->start + block->object_offset
               ? index
               : NO_BLOCK;
}

uint64_t python_frame_code(const PythonHeap *heap, uint64_t frame) {
    return python_word(heap, frame + heap->frames->code) & ~3UL; /* 3.14 tags the low bits */
}

/* ---- Dicts ---- */

PythonKeys python_keys(const PythonHeap *heap, uint64_t table) {
    enum {
        SIZE = 8,
        OLD_COUNT = 32,
        OLD_INDEX = 40,
        INDEX_BITS = 9,
        KIND = 10,
        COUNT = 24,
        INDEX = 32
    };
    enum { MOST_INDEX_BITS = 36 };
    uint64_t index, index_bytes, count;
    int words_each = 3;
    if (heap->objects->minor < 11) {
        uint64_t size = python_word(heap, table + SIZE);
        index = OLD_INDEX, count = python_word(heap, table + OLD_COUNT);
        index_bytes = size * (size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4);
    } else {
        index = INDEX, count = python_word(heap, table + COUNT);
        index_bytes = 1UL << MIN(pages_number(heap->pages, table + INDEX_BITS, 1), MOST_INDEX_BITS);
        if (pages_number(heap->pages, table + KIND, 1)) words_each = 2; /* all keys are str */
    }
    uint32_t found = graph_host_block(heap->graph, table);
    const Block *block = found == NO_BLOCK ? NULL : &AT(Block, heap->graph->blocks, found);
    uint64_t room = block && block->start == table ? block->size : 0;
    if (index_bytes > room || count > room || index + index_bytes + 8 * count * words_each > room)
        return (PythonKeys){0};
    return (PythonKeys){table + index + index_bytes, count, words_each};
}

/* ---- The interpreter ---- */

static uint64_t runtime_offset(const PythonHeap *heap, int offset) {
    uint64_t runtime = heap->graph->image->header.python.runtime;
    return heap->objects->minor < 13 ? (uint64_t)offset : python_word(heap, runtime + offset);
}

uint64_t python_interpreter(const PythonHeap *heap) {
    return python_word(heap, heap->graph->image->header.python.runtime +
                                 runtime_offset(heap, heap->objects->interpreters));
}

GArray *python_top_frames(const PythonHeap *heap) {
    GArray *tops = ARRAY_OF(uint64_t);
    uint64_t thread =
        python_word(heap, python_interpreter(heap) + runtime_offset(heap, heap->objects->threads));
    for (; thread && tops->len < MOST_THREADS; thread = python_word(heap, thread + NEXT_THREAD)) {
        uint64_t top = python_word(heap, thread + heap->frames->top_frame);
        if (heap->frames->cframe_frame >= 0)
            top = python_word(heap, top + heap->frames->cframe_frame);
        g_array_append_val(tops, top);
    }
    return tops;
}

bool python_collector_is_on(const PythonHeap *heap) {
    uint64_t owner = heap->objects->minor == 8 ? heap->graph->image->header.python.runtime
                                               : python_interpreter(heap);
    uint64_t state = owner + runtime_offset(heap, heap->objects->collector);
    /* Once the interpreter has ended, it has made its last collection. */
    return !owner || (pages_number(heap->pages, state + heap->objects->enabled, 4) &&
                      pages_number(heap->pages, state + heap->objects->threshold, 4));
}
