#include "snapshot/old_heap.h"

#include "snapshot/old_pieces.h"

#include <unistd.h>

/* Each block costs the watcher some 100 bytes. Past so many, the rest is kept as ranges. */
enum { MOST_BLOCKS = 1 << 24 };

/* A chunk of glibc's has two words before its block, of which the second is its size and flags. The
 * block runs on over the next chunk's first word. */
enum { CHUNK_HEAD = 16, CHUNK_STEP = 16, LEAST_CHUNK = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, CHUNK_FLAGS = 7 };
enum { HAS_HUGE_PAGES = 1 }; /* in the first word of a mapped chunk */
/* So many sizes in a row that each lead to the next are no accident. */
enum { CHUNKS_TO_TRUST = 4 };
/* A thread's arena is made of heaps at multiples of this, which begin with their own sizes. */
enum { THREAD_HEAP = 64 << 20, HEAP_SIZE = 16, HEAP_MAPPED_SIZE = 24 };

typedef struct {
    Graph *graph;
    uint64_t end;     /* of the stretch that is being read */
    uint64_t unknown; /* where the memory that nothing has claimed yet begins */
} Carver;

void old_heap_add_block(Graph *graph, uint64_t start, uint64_t size, enum trace_call call) {
    APPEND(Block, graph->blocks, start, size, .domain = DOMAIN_HEAP, .call = call, .is_old = true);
}

static uint64_t word_at(const Carver *carver, uint64_t address) {
    const uint64_t *words = NULL;
    if (address + 8 <= carver->end)
        window_words(&carver->graph->window, address, address + 8, carver->end, &words);
    return words ? *words : 0;
}

/* Less than a page between two claims is the allocator's own. */
static void claim(Carver *carver, uint64_t start, uint64_t end) {
    if (start >= carver->unknown + getpagesize())
        APPEND(TraceRange, carver->graph->old_ranges, carver->unknown, start - carver->unknown);
    carver->unknown = end;
}

static bool is_full(const Carver *carver) { return carver->graph->blocks->len >= MOST_BLOCKS; }

/* 0 if there is no chunk. */
static uint64_t chunk_size(const Carver *carver, uint64_t chunk, uint64_t end) {
    uint64_t word = word_at(carver, chunk + 8), size = word & ~(uint64_t)CHUNK_FLAGS;
    return !(word & IS_MAPPED) && size >= LEAST_CHUNK && size % CHUNK_STEP == 0 &&
                   size <= end - chunk
               ? size
               : 0;
}

static bool starts_chunks(const Carver *carver, uint64_t at, uint64_t end) {
    for (int count = 0; count < CHUNKS_TO_TRUST && at < end; count++) {
        uint64_t size = chunk_size(carver, at, end);
        if (!size) return false;
        at += size;
    }
    return true;
}

/* The process may be changing the chunks, so after a break the next run is sought. */
static void carve_heap(Carver *carver, uint64_t at, uint64_t end) {
    for (; at < end && !is_full(carver); at += CHUNK_STEP) {
        if (!starts_chunks(carver, at, end)) continue;
        for (uint64_t size; at < end && !is_full(carver) && (size = chunk_size(carver, at, end));
             at += size) {
            claim(carver, at, at + size);
            if (at + size < end && word_at(carver, at + size + 8) & PREVIOUS_IN_USE)
                old_heap_add_block(carver->graph, at + CHUNK_HEAD, size - 8, CALL_MALLOC);
        }
    }
}

/* These two return the bytes that they have dealt with, or 0. */
static uint64_t carve_thread_heap(Carver *carver, uint64_t at) {
    uint64_t size = at % THREAD_HEAP ? 0 : word_at(carver, at + HEAP_SIZE);
    if (!size || size % getpagesize() || size > MIN(THREAD_HEAP, carver->end - at) ||
        word_at(carver, at + HEAP_MAPPED_SIZE) - size > THREAD_HEAP)
        return 0;
    carve_heap(carver, at + 2UL * CHUNK_HEAD, at + size);
    return size;
}

static uint64_t carve_mapped_chunk(Carver *carver, uint64_t at) {
    uint64_t size = word_at(carver, at + 8) - IS_MAPPED;
    /* From glibc 2.43 on, the size leaves out a head's worth at the end of the mapping. */
    if ((size + CHUNK_HEAD) % getpagesize() == 0) size += CHUNK_HEAD;
    if (word_at(carver, at) & ~(uint64_t)HAS_HUGE_PAGES || !size || size % getpagesize() ||
        size > carver->end - at)
        return 0;
    old_heap_add_block(carver->graph, at + CHUNK_HEAD, size - CHUNK_HEAD, CALL_MALLOC);
    claim(carver, at, at + size);
    return size;
}

static uint64_t carve_page(Carver *carver, uint64_t at) {
    uint64_t size = carve_thread_heap(carver, at) ?: carve_mapped_chunk(carver, at);
    for (const Runtime *const *runtime = carver->graph->runtimes; !size && *runtime; runtime++)
        if ((*runtime)->carve && (size = (*runtime)->carve(carver->graph, at, carver->end)))
            claim(carver, at, at + size);
    return size ?: (uint64_t)getpagesize();
}

static void carve(Graph *graph, const Area *area, uint64_t start, uint64_t end) {
    Carver carver = {graph, end, start};
    if (g_str_equal(area->path, "[heap]")) carve_heap(&carver, start, end);
    for (uint64_t at = start;
         !g_str_equal(area->path, "[heap]") && at < end && !is_full(&carver);) {
        const uint64_t *words;
        size_t count = window_words(&graph->window, at, end, end, &words);
        at += words ? carve_page(&carver, at) : 8 * count;
    }
    claim(&carver, end, end);
}

/* The shim's tables, and the mappings that are recorded; in order. */
static GArray *ranges_to_skip(Graph *graph) {
    GArray *ranges = ARRAY_OF(TraceRange);
    uint64_t list = graph->image->header.own_memory_at, count = 0;
    memory_read(&graph->memory, list, &count, sizeof count);
    g_array_set_size(ranges, MIN(count, TRACE_MAX_OWN_RANGES));
    memory_read(&graph->memory, list + offsetof(TraceOwnMemory, ranges), ranges->data,
                ranges->len * sizeof(TraceRange));
    FOR_EACH_VALUE (Block, block, graph->blocks)
        if (block->domain == DOMAIN_MMAP) APPEND(TraceRange, ranges, block->start, block->size);
    g_array_sort(ranges, memory_range_order);
    return ranges;
}

static bool is_anonymous(const Area *area) {
    return area->readable && area->writable &&
           (!*area->path || g_str_equal(area->path, "[heap]") ||
            g_str_has_prefix(area->path, "[anon:"));
}

void old_heap_add(Graph *graph) {
    g_autoptr(GArray) skipped = ranges_to_skip(graph);
    uint64_t page = getpagesize(), at = 0;
    guint next = 0;
    FOR_EACH_VALUE (Area, area, graph->areas) {
        if (!is_anonymous(area)) continue;
        for (at = MAX(at, area->start);
             next < skipped->len && AT(TraceRange, skipped, next).start < area->end; next++) {
            TraceRange range = AT(TraceRange, skipped, next);
            if (range.start > at) carve(graph, area, at, range.start & -page);
            at = MAX(at, (range.start + range.size + page - 1) & -page);
        }
        if (at < area->end) carve(graph, area, at, area->end);
    }
    bool has_other_allocator = graph->image->header.python.is_free_threaded;
    FOR_EACH_VALUE (Area, area, graph->areas)
        has_other_allocator |= memory_is_allocator(area->path);
    if (has_other_allocator) old_pieces_cut(graph, MOST_BLOCKS);
}
