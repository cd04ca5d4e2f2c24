#include "heap/allocators/allocator.h"

#include <unistd.h>

/* A chunk of glibc's has two words before its block, of which the second is its size and flags. The
 * block runs on over the next chunk's first word. */
enum { CHUNK_HEAD = 16, CHUNK_STEP = 16, LEAST_CHUNK = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, CHUNK_FLAGS = 7 };
enum { HAS_HUGE_PAGES = 1 }; /* in the first word of a mapped chunk */
/* So many sizes in a row that each lead to the next are no accident. */
enum { CHUNKS_TO_TRUST = 4 };
/* A thread's arena is made of heaps at multiples of this, which begin with their own sizes. */
enum { THREAD_HEAP = 64 << 20, HEAP_SIZE = 16, HEAP_MAPPED_SIZE = 24 };

/* 0 if there is no chunk. */
static uint64_t chunk_size(const HeapWalk *walk, uint64_t chunk, uint64_t end) {
    uint64_t word = walk_word(walk, chunk + 8), size = word & ~(uint64_t)CHUNK_FLAGS;
    return !(word & IS_MAPPED) && size >= LEAST_CHUNK && size % CHUNK_STEP == 0 &&
                   size <= end - chunk
               ? size
               : 0;
}

static bool starts_chunks(const HeapWalk *walk, uint64_t at, uint64_t end) {
    for (int count = 0; count < CHUNKS_TO_TRUST && at < end; count++) {
        uint64_t size = chunk_size(walk, at, end);
        if (!size) return false;
        at += size;
    }
    return true;
}

/* The process may be changing the chunks, so after a break the next run is sought. */
static void walk_heap(HeapWalk *walk, uint64_t at, uint64_t end) {
    for (; at < end && !walk_is_full(walk); at += CHUNK_STEP) {
        if (!starts_chunks(walk, at, end)) continue;
        for (uint64_t size; at < end && !walk_is_full(walk) && (size = chunk_size(walk, at, end));
             at += size) {
            walk_take(walk, at, at + size);
            if (at + size < end && walk_word(walk, at + size + 8) & PREVIOUS_IN_USE)
                walk_add_block(walk, at + CHUNK_HEAD, size - 8);
        }
    }
}

/* These two return the bytes that they have dealt with, or 0. */
static uint64_t walk_thread_heap(HeapWalk *walk, uint64_t at) {
    uint64_t size = at % THREAD_HEAP ? 0 : walk_word(walk, at + HEAP_SIZE);
    if (!size || size % getpagesize() || size > MIN(THREAD_HEAP, walk->end - at) ||
        walk_word(walk, at + HEAP_MAPPED_SIZE) - size > THREAD_HEAP)
        return 0;
    walk_heap(walk, at + 2UL * CHUNK_HEAD, at + size);
    return size;
}

static uint64_t walk_mapped_chunk(HeapWalk *walk, uint64_t at) {
    uint64_t size = walk_word(walk, at + 8) - IS_MAPPED;
    /* From glibc 2.43 on, the size leaves out a head's worth at the end of the mapping. */
    if ((size + CHUNK_HEAD) % getpagesize() == 0) size += CHUNK_HEAD;
    if (walk_word(walk, at) & ~(uint64_t)HAS_HUGE_PAGES || !size || size % getpagesize() ||
        size > walk->end - at)
        return 0;
    walk_add_block(walk, at + CHUNK_HEAD, size - CHUNK_HEAD);
    walk_take(walk, at, at + size);
    return size;
}

static uint64_t walk_page(HeapWalk *walk, uint64_t at) {
    return walk_thread_heap(walk, at) ?: walk_mapped_chunk(walk, at);
}

const Allocator glibc_allocator = {"glibc", .walk_break = walk_heap, .walk_page = walk_page};
