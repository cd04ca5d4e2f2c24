/* jemalloc 5. It has a record for each *extent*: a run of pages that is one large block, or a
 * *slab* of small ones. The library is mostly stripped, so the records are found by their form. */
#include "heap/allocators/allocator.h"

#include <string.h>
#include <unistd.h>

enum { PAGE = 4096, RECORD_STEP = 64, BITMAP_WORDS = 8 };

typedef struct {
    uint64_t bits, start, size;
    uint64_t links[5];
    uint64_t is_free[BITMAP_WORDS]; /* of a slab: a bit for each block */
} Extent;

enum { IS_SLAB = 1 << 12, IS_COMMITTED = 1 << 13, CLASS_BITS = 8, FREE_COUNT_BITS = 10 };
enum { SMALLEST_LARGE = 16 << 10, LARGEST_SLAB = 7 * PAGE, MOST_CLASSES = 160 };
/* So many slabs that agree with themselves are no accident. */
enum { SLABS_TO_TRUST = 4 };

/* Where `bits` has the state, which is 0 for an extent in use, and the class of size. The count of
 * free blocks follows that. The smallest classes are 8 or 16 bytes apart. */
typedef struct {
    int state_shift, class_shift, quantum;
} Layout;

static const Layout layouts[] = {
    {17, 20, 16}, {17, 20, 8}, /* from 5.3 */ {16, 18, 16}, {16, 18, 8}};

/* From 64 bytes on, each doubling has four classes. */
static uint64_t class_size(const Layout *layout, unsigned number) {
    unsigned up_to_64 = layout->quantum == 8 ? 8 : 5;
    if (number < up_to_64) return layout->quantum == 8 ? 8 * (number + 1UL) : MAX(16UL * number, 8);
    uint64_t base = UINT64_C(64) << (number - up_to_64) / 4;
    return base + ((number - up_to_64) % 4 + 1) * base / 4;
}

static bool slab_agrees(const Layout *layout, const Extent *slab, uint64_t size) {
    uint64_t bytes = slab->size & -PAGE, count = bytes / size, free = 0;
    /* A slab is the fewest pages that its blocks fill exactly. */
    if (slab->start % PAGE || bytes != size / MIN(size & -size, PAGE) * PAGE) return false;
    for (uint64_t word = 0; word < (count + 63) / 64; word++)
        free += __builtin_popcountll(slab->is_free[word]);
    return free == (slab->bits >> (layout->class_shift + CLASS_BITS)) % (1 << FREE_COUNT_BITS);
}

/* The size of its blocks; 0 if it is not in use, or is no extent in this layout. */
static uint64_t block_size(const Layout *layout, const Extent *extent) {
    unsigned number = (extent->bits >> layout->class_shift) % (1 << CLASS_BITS);
    if (extent->bits % (1UL << layout->class_shift) >> layout->state_shift ||
        number >= MOST_CLASSES)
        return 0;
    uint64_t size = class_size(layout, number), bytes = extent->size & -PAGE;
    if (extent->bits & IS_SLAB)
        return size < SMALLEST_LARGE && slab_agrees(layout, extent, size) ? size : 0;
    /* A large block starts anywhere in an extra page. From 5.4 it may be less than its class. */
    return size >= SMALLEST_LARGE && bytes <= size + PAGE && bytes > size - size / 4
               ? MIN(size, bytes - extent->start % PAGE)
               : 0;
}

static uint64_t find_extents(HeapWalk *walk, uint64_t page, uint64_t end, void *extents) {
    for (uint64_t at = page; at < page + getpagesize(); at += RECORD_STEP) {
        uint64_t bits = walk_next_word(walk, at, end);
        if (!(bits & IS_COMMITTED) || bits >> 48) continue;
        Extent extent = {bits, walk_next_word(walk, at + 8, end),
                         walk_next_word(walk, at + 16, end)};
        if (extent.start % RECORD_STEP || extent.size < PAGE || extent.size >> 48 ||
            (bits & IS_SLAB && (extent.start % PAGE || extent.size >= LARGEST_SLAB + PAGE)) ||
            !memory_area_at(walk->memory->areas, extent.start) ||
            !memory_area_at(walk->memory->areas,
                            (extent.start & -PAGE) + (extent.size & -PAGE) - 1))
            continue;
        for (int i = 0; i < BITMAP_WORDS; i++)
            extent.is_free[i] = walk_word(walk, at + offsetof(Extent, is_free) + 8UL * i);
        g_array_append_val(extents, extent);
    }
    return 0;
}

/* NULL if too few slabs agree with any. */
static const Layout *layout_of(const GArray *extents) {
    const Layout *best = NULL;
    guint most = SLABS_TO_TRUST - 1;
    for (const Layout *layout = layouts; layout < layouts + G_N_ELEMENTS(layouts); layout++) {
        guint slabs = 0;
        FOR_EACH_VALUE (Extent, extent, extents)
            slabs += extent->bits & IS_SLAB && block_size(layout, extent);
        if (slabs > most) best = layout, most = slabs;
    }
    return best;
}

static void add_blocks(HeapWalk *walk, const Extent *extent, uint64_t size) {
    uint64_t start = extent->start & -PAGE, bytes = extent->size & -PAGE;
    walk_take(walk, start, start + bytes);
    if (!(extent->bits & IS_SLAB)) return walk_add_block(walk, extent->start, size);
    for (uint64_t i = 0; i < bytes / size; i++)
        if (!(extent->is_free[i / 64] >> i % 64 & 1)) walk_add_block(walk, start + i * size, size);
}

/* From 5.3 a thread's cache is a row of these, one for each class. Each has a stack of free blocks,
 * and the stacks follow one another in a block of their own. The bounds are the low bits of
 * addresses. */
typedef struct {
    uint64_t top, requests;
    uint16_t low_water, full, empty, more;
} CacheBin;

enum { BINS_TO_TRUST = 16, MOST_BINS = 128 };

static bool read_bin(const HeapWalk *walk, uint64_t at, CacheBin *bin) {
    uint64_t words[] = {walk_word(walk, at), 0, walk_word(walk, at + 16)};
    memcpy(bin, words, sizeof *bin);
    return bin->top >= PAGE && (bin->top | bin->full | bin->empty) % 8 == 0 &&
           bin->full != bin->empty &&
           (uint16_t)(bin->top - bin->full) <= (uint16_t)(bin->empty - bin->full);
}

static int read_bins(const HeapWalk *walk, uint64_t at, CacheBin bins[static MOST_BINS]) {
    int count = 0;
    while (count < MOST_BINS && read_bin(walk, at + count * sizeof *bins, &bins[count]) &&
           (!count || bins[count].full == bins[count - 1].empty))
        count++;
    return count;
}

static uint64_t find_caches(HeapWalk *walk, uint64_t page, uint64_t end, void *unused) {
    (void)end, (void)unused;
    CacheBin bins[MOST_BINS];
    for (uint64_t at = page; at < page + getpagesize(); at += 8) {
        int count = read_bins(walk, at, bins);
        if (count < BINS_TO_TRUST) continue;
        g_array_append_val(walk->cached, bins->top);
        for (const CacheBin *bin = bins; bin < bins + count; bin++)
            for (uint64_t slot = bin->top; (uint16_t)slot != bin->empty; slot += 8)
                APPEND(uint64_t, walk->cached, walk_word(walk, slot));
        at += count * sizeof *bins - 8;
    }
    return 0;
}

static void walk_jemalloc(HeapWalk *walk) {
    g_autoptr(GArray) extents = ARRAY_OF(Extent);
    walk_pages(walk, find_extents, extents);
    const Layout *layout = layout_of(extents);
    if (!layout) return;
    FOR_EACH_VALUE (Extent, extent, extents) {
        uint64_t size = block_size(layout, extent);
        if (size) add_blocks(walk, extent, size);
    }
    walk_settle(walk);
    walk_pages(walk, find_caches, NULL);
}

const Allocator jemalloc_allocator = {"jemalloc", "libjemalloc", "<jemalloc>: ", walk_jemalloc};
