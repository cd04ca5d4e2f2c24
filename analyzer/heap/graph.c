#include "heap/graph.h"

#include "domains.h"
#include "heap/internal.h"
#include "heap/labels.h"
#include "symbols/module.h"

#include <string.h>

enum { GRANULE_BITS = 12 };
/* So many granules in a row keep their order in the hash table. */
enum { REGION_BITS = 4 };

typedef struct {
    Graph *graph;
    const Ledger *ledger;
    enum domain_key keys[TRACE_MAX_DOMAINS];
    uint8_t *makers; /* for each account: its maker_of plus one, once that is known */
} Source;

static unsigned maker_of(const Image *image, uint32_t site) {
    const Definition *definition = image_definition(image, site, NOTE_SITE);
    const Definition *frame =
        definition ? image_definition(image, definition->native, NOTE_FRAMES) : NULL;
    const ModuleNote *module = frame ? image_module(image, frame->word >> 48) : NULL;
    return module ? module->flags % MODULE_HOOKED : 0;
}

static void add_block(const Source *source, uint64_t start, uint64_t size,
                      uint32_t account_number) {
    const Account *account = &AT(Account, source->ledger->history->accounts, account_number - 1);
    enum domain_key key = source->keys[account->domain];
    /* Shared memory has an address, and is held as a pool's block is. It is not read. */
    bool is_handle = source->ledger->history->domains[account->domain]->handles;
    if ((key == KEY_KERNEL_OBJECT && is_handle) || !account_counts(account)) return;
    bool on_gpu = key == KEY_GPU_MEMORY || key == KEY_GPU_HANDLE;
    if (on_gpu && !memory_read(&source->graph->space.memory, start + GPU_RECORD_KEY_OFFSET, &start,
                               sizeof start))
        return;
    uint8_t *maker = &source->makers[account_number - 1];
    if (!*maker) *maker = maker_of(source->ledger->image, account->site) + 1;
    APPEND(Block, source->graph->blocks, .start = start,
           .size = MIN(account_own_size(account, size), LIVE_MAX_SIZE), .on_gpu = on_gpu,
           .is_handle = key == KEY_GPU_HANDLE, .site = account->site, .domain = account->domain,
           .call = account->call, .maker = *maker - 1);
}

static gboolean add_mapping(void *data, void *unused, void *source) {
    (void)unused;
    const Range *range = data;
    if (range->account) add_block(source, range->start, range->end - range->start, range->account);
    return false;
}

static void add_live(LiveBlock block, void *source) {
    add_block(source, block.address, block.size, block.account);
}

static void add_blocks(Graph *graph, Ledger *ledger) {
    g_autofree uint8_t *makers = g_malloc0(ledger->history->accounts->len);
    Source source = {graph, ledger, .makers = makers};
    for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++) {
        const char *name = ledger->image->domains[domain];
        const DomainRow *row = name ? domain_row_for(name) : NULL;
        if (row) source.keys[domain] = row->key;
        live_drain(&ledger->blocks[domain], add_live, &source);
    }
    g_tree_foreach(ledger->mappings.tree, add_mapping, &source);
    /* The program still points to a block that a realloc is moving. */
    FOR_EACH_VALUE (ThreadMemory, thread, ledger->threads)
        if (thread->moving.account)
            add_live(thread->moving, &source), graph->has_moving_block = true;
}

static void add_runtime_files(Graph *graph, const Image *image) {
    for (unsigned number = 0; number < image->modules.page_count * SPARSE_PAGE; number++) {
        const ModuleNote *module = image_module(image, number);
        for (const Runtime *const *runtime = graph->runtimes; module && *runtime; runtime++) {
            /* A program that cannot be moved has no bias, and is the first that is mapped. */
            const Area *file = module->bias ? memory_area_at(graph->space.areas, module->bias)
                                            : (Area *)graph->space.areas->data;
            if (file && module->flags & (*runtime)->module_flag)
                g_ptr_array_add(graph->runtime_files, (char *)file->path);
        }
    }
}

static int by_number(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* `cached` has addresses in blocks that a walk has added, and that are free. */
static void drop_cached(Graph *graph, GArray *cached) {
    g_array_sort(cached, by_number);
    guint kept = 0, next = 0;
    FOR_EACH_VALUE (Block, block, graph->blocks) {
        while (next < cached->len && AT(uint64_t, cached, next) < block->start) next++;
        if (!block->is_walked || next == cached->len ||
            !block_holds(block, AT(uint64_t, cached, next)))
            AT(Block, graph->blocks, kept++) = *block;
    }
    g_array_set_size(graph->blocks, kept);
}

/* Host blocks overlap when a walk has found one that is recorded, which then stays; or when a
 * mapping is an arena for smaller blocks. Those stay, and take its site if they have none. */
static void drop_overlaps(Graph *graph) {
    Block *blocks = (Block *)graph->blocks->data, arena = {0};
    guint kept = 0;
    for (guint i = 0; i < graph->blocks->len; i++) {
        Block block = blocks[i], *last = kept && block_is_host(&block) ? &blocks[kept - 1] : NULL;
        if (block.call == CALL_PYTHON_ARENA) arena = block;
        if (block.is_walked && block_holds(&arena, block.start)) block.site = arena.site;
        if (last && block_holds(last, block.start)) {
            if (last->domain == DOMAIN_MMAP || (last->is_walked && !block.is_walked)) *last = block;
            continue;
        }
        blocks[kept++] = block;
        if (block_is_host(&block)) graph->host_count = kept;
    }
    g_array_set_size(graph->blocks, graph->listed_count = kept);
}

/* A late block may lie in any anonymous memory. */
static void find_bounds(Graph *graph) {
    FOR_EACH_VALUE (Area, area, graph->space.areas) {
        if (!area->writable) continue;
        if (*area->path != '/') graph->low = MIN(graph->low, area->start);
        graph->high = MAX(graph->high, area->end);
    }
    FOR_EACH_VALUE (Block, block, graph->blocks) {
        /* A small handle looks like any number. */
        if (block->start > UINT16_MAX) graph->low = MIN(graph->low, block->start);
        graph->high = MAX(graph->high, block->start + block->size + 1);
    }
}

static inline Granule *granule_slot(const Graph *graph, uint64_t number) {
    size_t slot = (number + (number >> REGION_BITS) * TRACE_MIXER) & graph->granule_mask;
    while (graph->granules[slot].end && graph->granules[slot].number != number)
        slot = (slot * 5 + 1) & graph->granule_mask;
    return &graph->granules[slot];
}

static uint64_t first_granule(const Block *block) { return block->start >> GRANULE_BITS; }
static uint64_t last_granule(const Block *block) {
    return (block->start + MAX(block->size, 1) - 1) >> GRANULE_BITS;
}

/* A search of all blocks would miss the cache at almost every step. Most words that point to no
 * block point to no granule either, and then only the large blocks are searched. */
static void index_granules(Graph *graph) {
    const Block *blocks = (Block *)graph->blocks->data;
    size_t count = 0;
    for (guint i = 0; i < graph->host_count; i++)
        count += (!i || first_granule(&blocks[i]) != last_granule(&blocks[i - 1])) +
                 (first_granule(&blocks[i]) != last_granule(&blocks[i]));
    graph->granule_mask = (1UL << g_bit_storage(count + count / 2)) - 1;
    graph->granules = g_new0(Granule, graph->granule_mask + 1);
    for (guint i = 0; i < graph->host_count; i++) {
        uint64_t ends[] = {first_granule(&blocks[i]), last_granule(&blocks[i])};
        for (size_t end = 0; end < G_N_ELEMENTS(ends); end++) {
            Granule *granule = granule_slot(graph, ends[end]);
            if (!granule->end) *granule = (Granule){ends[end], i};
            granule->end = i + 1;
        }
        if (ends[1] - ends[0] >= 2) g_array_append_val(graph->large, i);
    }
}

static guint hash_path(const void *path) { return XXH3_64bits(path, sizeof(TypePath)); }
static gboolean same_path(const void *a, const void *b) {
    return memcmp(a, b, sizeof(TypePath)) == 0;
}

const TypePath *graph_type_path(Graph *graph, const TypePath *holder, const char *type) {
    for (const TypePath *at = holder; at; at = at->holder)
        if (at->type == type) return at;
    TypePath key = {holder, type}, *path = g_hash_table_lookup(graph->type_paths, &key);
    if (!path) g_hash_table_add(graph->type_paths, path = g_memdup2(&key, sizeof key));
    return path;
}

static Graph *empty_graph(Space space, const Image *image, const Runtime *const *runtimes) {
    Graph *graph = g_new(Graph, 1);
    *graph = (Graph){space,
                     .image = image,
                     .runtimes = runtimes,
                     .runtime_files = g_ptr_array_new(),
                     .blocks = ARRAY_OF(Block),
                     .edges = g_array_new(false, false, sizeof(Edge)),
                     .pointers = g_array_sized_new(false, false, sizeof(uint64_t), 1),
                     .roots = ARRAY_OF(RootEdge),
                     .unknown_ranges = ARRAY_OF(TraceRange),
                     .large = ARRAY_OF(uint32_t),
                     .missing = ARRAY_OF(uint32_t),
                     .loose_roots = ARRAY_OF(LooseRoot),
                     .on_stacks = ARRAY_OF(uint64_t),
                     .type_paths = g_hash_table_new_full(hash_path, same_path, g_free, NULL),
                     .low = UINT64_MAX};
    graph->window = window_open(&graph->space.memory);
    return graph;
}

/* Adds the blocks that the trace lacks, and puts all in order. */
static Graph *completed(Graph *graph) {
    graph->is_walked = unrecorded_exist(graph);
    g_autoptr(GArray) cached = graph->is_walked ? unrecorded_add(graph) : NULL;
    blocks_sort((Block *)graph->blocks->data, graph->blocks->len);
    size_t listed = graph->blocks->len;
    if (cached) drop_cached(graph, cached);
    drop_overlaps(graph);
    if (listed)
        release_used(&AT(Block, graph->blocks, graph->blocks->len),
                     (listed - graph->blocks->len) * sizeof(Block), &(size_t){0});
    find_bounds(graph);
    index_granules(graph);
    /* A CUDA array has bytes too, but its handle points to the driver's small record. */
    for (guint i = graph->host_count; i < graph->blocks->len; i++) {
        Block *block = &AT(Block, graph->blocks, i);
        uint32_t host = block->on_gpu ? graph_host_block(graph, block->start) : NO_BLOCK;
        block->is_handle |= host != NO_BLOCK &&
                            AT(Block, graph->blocks, host).domain == DOMAIN_HEAP &&
                            AT(Block, graph->blocks, host).size < block->size;
    }
    return graph;
}

Graph *graph_new(Space space, Ledger *ledger, const Runtime *const *runtimes) {
    Graph *graph = empty_graph(space, ledger->image, runtimes);
    graph->accounts = ledger->history->accounts;
    add_blocks(graph, ledger);
    add_runtime_files(graph, ledger->image);
    return completed(graph);
}

Graph *graph_without_trace(Space space, Image *blank, const Runtime *const *runtimes,
                           const char **limit) {
    Graph *graph = empty_graph(space, blank, runtimes);
    graph->has_no_trace = true;
    for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->find) *limit = (*runtime)->find(graph, &blank->header) ?: *limit;
    return completed(graph);
}

void graph_free(Graph *graph) {
    g_clear_pointer(&graph->labels, labels_free);
    GArray *arrays[] = {graph->blocks, graph->pointers,  graph->edges,
                        graph->roots,  graph->on_stacks, graph->loose_roots,
                        graph->large,  graph->missing,   graph->unknown_ranges};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) g_array_unref(arrays[i]);
    g_ptr_array_unref(graph->runtime_files);
    g_hash_table_unref(graph->type_paths);
    window_close(&graph->window);
    space_close(&graph->space);
    g_clear_pointer(&graph->slots, g_hash_table_unref);
    g_clear_pointer(&graph->edge_slots, g_array_unref);
    g_clear_pointer(&graph->contents, g_array_unref);
    g_free(graph->granules);
    g_free(graph);
}

GArray *graph_own_memory(Graph *graph) {
    GArray *ranges = ARRAY_OF(TraceRange);
    uint64_t list = graph->image->header.own_memory_at, count = 0;
    memory_read(&graph->space.memory, list, &count, sizeof count);
    g_array_set_size(ranges, MIN(count, TRACE_MAX_OWN_RANGES));
    memory_read(&graph->space.memory, list + offsetof(TraceOwnMemory, ranges), ranges->data,
                ranges->len * sizeof(TraceRange));
    return ranges;
}

/* The last of the blocks [first, end) that starts at or before `address`, or NO_BLOCK. */
static inline uint32_t last_before(const Graph *graph, guint first, guint end, uint64_t address) {
    const Block *blocks = (Block *)graph->blocks->data;
    if (first == end || blocks[first].start > address) return NO_BLOCK;
    for (guint count = end - first; count > 1; count -= count / 2)
        first += blocks[first + count / 2].start <= address ? count / 2 : 0;
    return first;
}

static uint32_t large_before(const Graph *graph, uint64_t address) {
    if (!graph->large->len) return NO_BLOCK;
    const uint32_t *at = (uint32_t *)graph->large->data;
    for (guint count = graph->large->len; count > 1; count -= count / 2)
        at += AT(Block, graph->blocks, at[count / 2]).start <= address ? count / 2 : 0;
    return *at;
}

/* Neighbours are mostly of one size, so the place in the granule nearly gives the block. */
static inline uint32_t last_in_granule(const Graph *graph, const Granule *granule,
                                       uint64_t address) {
    const Block *blocks = (Block *)graph->blocks->data;
    uint64_t within = address % (1 << GRANULE_BITS);
    uint32_t at = granule->first + (within * (granule->end - granule->first) >> GRANULE_BITS);
    while (at > granule->first && blocks[at].start > address) at--;
    while (at + 1 < granule->end && blocks[at + 1].start <= address) at++;
    return at;
}

uint32_t graph_host_block(const Graph *graph, uint64_t address) {
    const Granule *granule = granule_slot(graph, address >> GRANULE_BITS);
    uint32_t found =
        granule->end ? last_in_granule(graph, granule, address) : large_before(graph, address);
    return found != NO_BLOCK && block_holds(&AT(Block, graph->blocks, found), address) ? found
                                                                                       : NO_BLOCK;
}

uint32_t graph_other_block(const Graph *graph, uint64_t address) {
    return last_before(graph, graph->host_count, graph->listed_count, address);
}

uint32_t graph_late_block(const Graph *graph, uint64_t address) {
    return last_before(graph, graph->listed_count, graph->blocks->len, address);
}

/* Roots ask for each of their words, so the last answer is kept. `path` is interned. */
Module *graph_module(const Graph *graph, const char *path) {
    int pid = graph->space.pid;
    static struct {
        int pid;
        const char *path;
        Module *module;
    } last;
    if (last.pid != pid || last.path != path)
        last.pid = pid, last.path = path,
        last.module =
            module_running_here(graph->space.memory.is_core ? path : memory_path(pid, path));
    return last.module;
}

Variable graph_variable(const Graph *graph, const Area *area, uint64_t address) {
    const Area *first = area;
    while (first->offset && first > (Area *)graph->space.areas->data) first--;
    Module *module = first->path == area->path ? graph_module(graph, area->path) : NULL;
    return module ? module_variable(module, address - module_bias(module, first->start), false)
                  : (Variable){0};
}
