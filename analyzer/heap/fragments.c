/* A *gap* is what lies between two live blocks of one area. Its resident bytes are charged to those
 * two, half to each. */
#include "heap/fragments.h"

#include "process/pagemap.h"

#include <unistd.h>

/* A gap up to so many bytes, or one part in so many of the block before it, is a header and
 * rounding. */
enum { ROUNDING_BYTES = 32, ROUNDING_PARTS = 4 };
/* glibc keeps a free chunk's links in its first bytes, and its size in the word before a block. */
enum { FREE_CHUNK_HEAD = 48, CHUNK_FLAGS = 7, LARGEST_SMALL_OBJECT = 512 };
enum { MOST_PINS = 16 };

typedef struct {
    Graph *graph;
    Pagemap *map;
    GArray *own;         /* TraceRange: the shim's memory, in order */
    GHashTable *charged; /* bytes, by site */
    uint64_t by_heap[FRAGMENTED_HEAPS], trim_bytes;
} Survey;

/* Returns them all, and adds those of whole pages to `whole`. */
static uint64_t resident_in(Survey *survey, TraceRange gap, uint64_t area_end, uint64_t *whole) {
    uint64_t size = getpagesize(), bytes = 0, end = gap.start + gap.size;
    if (gap.size < size) return gap.size;
    for (uint64_t page = gap.start / size; page * size < end; page++) {
        if (!(pagemap_flags(survey->map, page, area_end / size) & PAGE_IS_PRESENT)) continue;
        bytes += MIN(end, (page + 1) * size) - MAX(gap.start, page * size);
        *whole += page * size >= gap.start + FREE_CHUNK_HEAD && (page + 1) * size <= end ? size : 0;
    }
    return bytes;
}

static bool is_small_object(const Block *block) {
    return block->call == CALL_PYTHON_OBJECT && block->size <= LARGEST_SMALL_OBJECT;
}

static bool has_chunk_header(Graph *graph, const Block *block) {
    uint64_t word = 0;
    memory_read(&graph->space.memory, block->start - sizeof word, &word, sizeof word);
    return (word & ~(uint64_t)CHUNK_FLAGS) - block->size <= (uint64_t)getpagesize();
}

static void charge(Survey *survey, const Block *block, uint64_t bytes) {
    void *site = GUINT_TO_POINTER(block->site);
    g_hash_table_insert(
        survey->charged, site,
        GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(survey->charged, site)) + bytes));
}

/* The kernel joins neighbouring mappings, so a gap may run on into one of the shim's. */
static bool meets_own_memory(const Survey *survey, TraceRange gap) {
    FOR_EACH_VALUE (TraceRange, own, survey->own)
        if (own->start < gap.start + gap.size && gap.start < own->start + own->size) return true;
    return false;
}

/* Either block may be NULL. */
static void add_gap(Survey *survey, const Area *area, const Block *before, const Block *after,
                    FragmentedHeap heap) {
    uint64_t start = before ? before->start + before->size : area->start,
             end = after ? after->start : area->end, whole = 0;
    before = before && before->domain == DOMAIN_HEAP ? before : NULL;
    after = after && after->domain == DOMAIN_HEAP ? after : NULL;
    if ((!before && !after) || end <= start + ROUNDING_BYTES ||
        (before && end - start <= before->size / ROUNDING_PARTS))
        return;
    TraceRange gap = {start, end - start};
    if (gap.size >= (uint64_t)getpagesize() && *area->path != '[' && meets_own_memory(survey, gap))
        return;
    uint64_t bytes = resident_in(survey, gap, area->end, &whole);
    if (is_small_object(before ?: after)) heap = FRAGMENTED_PYTHON;
    survey->by_heap[heap] += bytes, survey->trim_bytes += heap == FRAGMENTED_GLIBC ? whole : 0;
    charge(survey, before ?: after, bytes / 2), charge(survey, after ?: before, bytes - bytes / 2);
}

/* Returns the first block past the area. */
static const Block *survey_area(Survey *survey, const Area *area, const Block *first,
                                const Block *end) {
    const Block *past = first, *plain = NULL;
    for (; past < end && past->start < area->end; past++)
        if (!plain && past->domain == DOMAIN_HEAP && !is_small_object(past)) plain = past;
    if (*area->path == '/' || memory_is_stack(survey->graph->space.areas, area)) return past;
    FragmentedHeap heap =
        plain && has_chunk_header(survey->graph, plain) ? FRAGMENTED_GLIBC : FRAGMENTED_OTHER;
    for (const Block *block = first; block <= past; block++)
        add_gap(survey, area, block > first ? block - 1 : NULL, block < past ? block : NULL, heap);
    return past;
}

static int by_bytes(const void *a, const void *b) {
    return COMPARE(((const Pin *)b)->bytes, ((const Pin *)a)->bytes);
}

static void list_pins(const Survey *survey, GArray *pins) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, survey->charged);
    for (void *site, *bytes; g_hash_table_iter_next(&each, &site, &bytes);)
        APPEND(Pin, pins, GPOINTER_TO_UINT(site), GPOINTER_TO_SIZE(bytes));
    g_array_sort(pins, by_bytes);
    g_array_set_size(pins, MIN(pins->len, MOST_PINS));
}

void fragments_measure(Graph *graph, Fragments *fragments) {
    g_autofree Pagemap *map = g_new0(Pagemap, 1);
    g_autoptr(GHashTable) charged = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) own = graph_own_memory(graph);
    Survey survey = {graph, map, own, charged};
    map->file = graph->space.memory.pagemap;
    const Block *block = (Block *)graph->blocks->data,
                *end = block ? block + graph->host_count : NULL;
    while (block != end && !map->has_failed) {
        const Area *area = memory_area_at(graph->space.areas, block->start);
        block = area ? survey_area(&survey, area, block, end) : block + 1;
    }
    uint64_t bytes = 0;
    for (FragmentedHeap heap = 0; heap < FRAGMENTED_HEAPS; heap++) {
        bytes += survey.by_heap[heap];
        if (survey.by_heap[heap] > survey.by_heap[fragments->heap]) fragments->heap = heap;
    }
    if (map->has_failed || bytes < LEAST_FRAGMENTS) return;
    fragments->bytes = bytes, fragments->trim_bytes = survey.trim_bytes;
    list_pins(&survey, fragments->pins = ARRAY_OF(Pin));
}
