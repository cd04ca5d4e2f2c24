/* glibc's malloc, from 2.28 to 2.43. Its layouts are told from the data, and need no symbol. */
#include "heap/allocators/allocator.h"

#include "base/format.h"

#include <unistd.h>

/* A chunk has two words before its block, of which the second is its size and flags. The block runs
 * on over the next chunk's first word. */
enum { CHUNK_HEAD = 16, CHUNK_STEP = 16, LEAST_CHUNK = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, CHUNK_FLAGS = 7 };
enum { HAS_HUGE_PAGES = 1 }; /* in the first word of a mapped chunk */
/* So many sizes in a row that each lead to the next are no accident. */
enum { CHUNKS_TO_TRUST = 4 };
/* A thread's arena is made of heaps at multiples of this, which begin with their own sizes. */
enum { THREAD_HEAP = 64 << 20, HEAP_SIZE = 16, HEAP_MAPPED_SIZE = 24 };

/* An arena is known here by the address of its pointer to the top chunk. These are offsets from
 * that. The last bin is always empty, and so points to itself. */
enum { LAST_BIN = 2032, NEXT_ARENA = 2064, ARENA_BYTES = 2088 };
/* The arena begins this far before that pointer; from 2.43, without fastbins, it is the second. */
enum { TOP_AFTER_FASTBINS = 96, TOP_WITHOUT_FASTBINS = 8, FASTBINS = 10, MOST_ARENAS = 1 << 16 };

/* A thread's cache is a block with counts and then lists, in one of these forms. */
typedef struct {
    uint64_t chunk_size, lists;
    int count_size;
    bool counts_room; /* and not chunks */
} CacheLayout;

static const CacheLayout cache_layouts[] = {
    {592, 64, 1}, {656, 128, 2} /* from 2.30 */, {768, 152, 2, true} /* from 2.42 */};
enum { CACHE_LISTS = 64, LONGEST_LIST = 1 << 26 };

/* ---- Free chunks that look used ---- */

/* Adds the blocks of the list `number` to `cached`, and returns their count; or -1 if it is no such
 * list. A link points `skip` bytes before a block. From 2.32 it is mixed with its own address. */
static int64_t follow(HeapWalk *walk, uint64_t link, uint64_t skip, int number) {
    uint64_t size = LEAST_CHUNK + (uint64_t)CHUNK_STEP * number, seen = 0;
    int64_t count = 0;
    for (; link; count++) {
        uint64_t block = link + skip;
        if (block % CHUNK_STEP || block == seen || count == LONGEST_LIST ||
            (walk_word(walk, block - 8) & ~(uint64_t)CHUNK_FLAGS) != size)
            return -1;
        if (!(count & (count - 1))) seen = block; /* so that a circle shows */
        g_array_append_val(walk->cached, block);
        link = walk_word(walk, block);
        uint64_t plain = link ^ block >> 12;
        if (link && (link % CHUNK_STEP || !plain ||
                     (walk_word(walk, link + skip - 8) & ~(uint64_t)CHUNK_FLAGS) != size))
            link = plain;
    }
    return count;
}

static void read_if_cache(HeapWalk *walk, uint64_t block, const CacheLayout *layout) {
    guint before = walk->cached->len;
    int64_t room = 0;
    for (int i = 0; i < CACHE_LISTS; i++) {
        int64_t length = follow(walk, walk_word(walk, block + layout->lists + 8UL * i), 0, i),
                count = pages_number(walk->pages, block + (uint64_t)i * layout->count_size,
                                     layout->count_size);
        if (!i) room = count + length;
        if (length >= 0 && (layout->counts_room ? count + length == room : count == length))
            continue;
        g_array_set_size(walk->cached, before);
        return;
    }
    if (walk->cached->len > before) g_array_append_val(walk->cached, block);
}

/* ---- Arenas ---- */

static bool is_arena(const HeapWalk *walk, uint64_t top) {
    uint64_t bin = top + LAST_BIN;
    return walk_word(walk, bin) == bin - CHUNK_HEAD && walk_word(walk, bin + 8) == bin - CHUNK_HEAD;
}

/* How far into an arena its pointer to the top is; 0 if there is no arena. */
static uint64_t top_offset(const HeapWalk *walk, uint64_t arena) {
    return is_arena(walk, arena + TOP_AFTER_FASTBINS)     ? TOP_AFTER_FASTBINS
           : is_arena(walk, arena + TOP_WITHOUT_FASTBINS) ? TOP_WITHOUT_FASTBINS
                                                          : 0;
}

/* The arenas form a ring. Returns them all if `first` is one of those, and else none. */
static GArray *ring_from(const HeapWalk *walk, uint64_t first, uint64_t *offset) {
    GArray *tops = ARRAY_OF(uint64_t);
    *offset = is_arena(walk, first) ? top_offset(walk, walk_word(walk, first + NEXT_ARENA)) : 0;
    for (uint64_t top = first; *offset && is_arena(walk, top) && tops->len < MOST_ARENAS;) {
        g_array_append_val(tops, top);
        if ((top = walk_word(walk, top + NEXT_ARENA) + *offset) == first) return tops;
    }
    return g_array_set_size(tops, 0);
}

/* The main arena, which is in libc's data, comes first. */
static GArray *find_arenas(const HeapWalk *walk, uint64_t *offset) {
    FOR_EACH_VALUE (Area, area, walk->memory->areas) {
        const char *name = base_name(area->path);
        if (!area->writable ||
            !(g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-")))
            continue;
        for (uint64_t at = area->start; at < area->end; at += 8) {
            g_autoptr(GArray) tops = ring_from(walk, at, offset);
            if (tops->len) return g_steal_pointer(&tops);
        }
    }
    return ARRAY_OF(uint64_t);
}

/* ---- Heaps ---- */

/* 0 if there is no chunk. */
static uint64_t chunk_size(HeapWalk *walk, uint64_t chunk, uint64_t end) {
    uint64_t word = walk_next_word(walk, chunk + 8, end), size = word & ~(uint64_t)CHUNK_FLAGS;
    return !(word & IS_MAPPED) && size >= LEAST_CHUNK && size % CHUNK_STEP == 0 &&
                   size <= end - chunk
               ? size
               : 0;
}

static bool starts_chunks(HeapWalk *walk, uint64_t at, uint64_t end) {
    for (int count = 0; count < CHUNKS_TO_TRUST && at < end; count++) {
        uint64_t size = chunk_size(walk, at, end);
        if (!size) return false;
        at += size;
    }
    return true;
}

static void add_chunk(HeapWalk *walk, uint64_t chunk, uint64_t size) {
    walk_add_block(walk, chunk + CHUNK_HEAD, size - 8);
    for (size_t i = 0; i < G_N_ELEMENTS(cache_layouts); i++)
        if (size == cache_layouts[i].chunk_size)
            read_if_cache(walk, chunk + CHUNK_HEAD, &cache_layouts[i]);
}

/* After a break, the next run of chunks is sought. Returns the bytes of all that were found. */
static uint64_t walk_heap(HeapWalk *walk, uint64_t at, uint64_t end) {
    uint64_t found = 0;
    for (; at < end; at += CHUNK_STEP) {
        if (!starts_chunks(walk, at, end)) continue;
        for (uint64_t size; at < end && (size = chunk_size(walk, at, end)); at += size) {
            walk_take(walk, at, at + size);
            found += size;
            if (walk_next_word(walk, at + size + 8, end) & PREVIOUS_IN_USE)
                add_chunk(walk, at, size);
        }
    }
    return found;
}

typedef struct {
    uint64_t bytes, heaps;
} Found;

static uint64_t walk_thread_heap(HeapWalk *walk, uint64_t at, uint64_t end, Found *found) {
    uint64_t size = at % THREAD_HEAP ? 0 : walk_next_word(walk, at + HEAP_SIZE, end);
    if (!size || size % getpagesize() || size > THREAD_HEAP ||
        walk_next_word(walk, at + HEAP_MAPPED_SIZE, end) - size > THREAD_HEAP)
        return 0;
    size = MIN(size, end - at); /* it may have grown since the areas were listed */
    /* An arena lies in its own first heap. */
    uint64_t arena = walk_word(walk, at), offset = arena - at < size ? top_offset(walk, arena) : 0,
             first = offset ? (arena + offset + ARENA_BYTES) & -CHUNK_STEP : at + 2UL * CHUNK_HEAD;
    walk_take(walk, at, first);
    found->bytes += first - at + walk_heap(walk, first, at + size), found->heaps++;
    return size;
}

static uint64_t walk_mapped_chunk(HeapWalk *walk, uint64_t at, uint64_t end) {
    uint64_t size = walk_next_word(walk, at + 8, end) - IS_MAPPED;
    /* From glibc 2.43 on, the size leaves out a head's worth at the end of the mapping. */
    if ((size + CHUNK_HEAD) % getpagesize() == 0) size += CHUNK_HEAD;
    if (!size || size % getpagesize() || size > end - at ||
        walk_next_word(walk, at, end) & ~(uint64_t)HAS_HUGE_PAGES)
        return 0;
    walk_add_block(walk, at + CHUNK_HEAD, size - CHUNK_HEAD);
    walk_take(walk, at, at + size);
    return size;
}

static uint64_t visit_page(HeapWalk *walk, uint64_t at, uint64_t end, void *found) {
    return walk_thread_heap(walk, at, end, found) ?: walk_mapped_chunk(walk, at, end);
}

/* A core file has no names for its areas, but the main arena's top is in the right one. One that is
 * cut lacks the arena too. */
static void walk_break(HeapWalk *walk, uint64_t top_chunk, Found *found) {
    FOR_EACH_VALUE (TraceRange, range, walk->ranges) {
        const Area *area = memory_area_at(walk->memory->areas, range->start);
        if (top_chunk - range->start < range->size || g_str_equal(area->path, "[heap]") ||
            (!top_chunk && walk->memory->is_core &&
             starts_chunks(walk, range->start, range->start + range->size)))
            found->bytes += walk_heap(walk, range->start, range->start + range->size);
    }
    walk_settle(walk);
}

static void walk_glibc(HeapWalk *walk) {
    /* The ends of a heap have less than this that is no chunk. */
    enum { SLACK = 128 };
    uint64_t offset = 0, own_count = 0;
    g_autoptr(GArray) tops = find_arenas(walk, &offset);
    FOR_EACH_VALUE (uint64_t, top, tops) {
        own_count += walk_word(walk, *top + ARENA_BYTES);
        for (int i = 0; offset == TOP_AFTER_FASTBINS && i < FASTBINS; i++)
            follow(walk, walk_word(walk, *top - 8UL * (FASTBINS - i)), CHUNK_HEAD, i);
    }
    Found found = {.heaps = 1};
    walk_break(walk, tops->len ? walk_word(walk, AT(uint64_t, tops, 0)) : 0, &found);
    walk_pages(walk, visit_page, &found);
    /* With no arena to check them against, the chunks may be of a glibc that seep does not know. */
    if (!tops->len)
        walk->unread += found.bytes;
    else if (own_count > found.bytes + SLACK * found.heaps)
        walk->unread += own_count - found.bytes;
}

const Allocator glibc_allocator = {"glibc", .walk = walk_glibc};
