#include "heap/allocators/walk.h"

#include "trace_format.h"

#include <unistd.h>

uint64_t walk_word(const HeapWalk *walk, uint64_t address) {
    const uint64_t *words = NULL;
    if (address + 8 <= walk->end)
        window_words(walk->window, address, address + 8, walk->end, &words);
    return words ? *words : 0;
}

/* Less than a page between two such ranges is the allocator's own. */
void walk_take(HeapWalk *walk, uint64_t start, uint64_t end) {
    if (start >= walk->unknown + getpagesize())
        APPEND(TraceRange, walk->unknown_ranges, walk->unknown, start - walk->unknown);
    walk->unknown = end;
}
