#include "heap/graph.h"

#include "domains.h"
#include "heap/old_heap.h"
#include "symbols/module.h"

#include <string.h>

enum { DIGIT_BITS = 12, GRANULE_BITS = 12 };
/* So many granules in a row keep their order in the hash table. */
enum { REGION_BITS = 4 };

typedef struct {
    Graph *graph;
    const Ledger *ledger;
    bool inherited;
    enum domain_key keys[TRACE_MAX_DOMAINS];
    uint8_t *makers; /* for each account: its maker_of plus one, once that is known */
} Source;

static unsigned maker_of(const Image *image, uint32_t site) {
    const Definition *definition = image_definition(image, site, NOTE_SITE);
    const Definition *frame =
        definition ? image_definition(image, definition->native, NOTE_FRAMES) : NULL;
    const ModuleNote *module = frame ? image_module(image, frame->word >> 48) : NULL;
    return module ? module->flags : 0;
}

static void add_block(const Source *source, uint64_t start, uint64_t size,
                      uint32_t account_number) {
    const Account *account = &AT(Account, source->ledger->history->accounts, account_number - 1);
    enum domain_key key = source->keys[account->domain];
    /* Shared memory has an address, and is held as a pool's block is. It is not read. */
    bool is_handle = source->ledger->history->domains[account->domain]->handles;
    if ((key == KEY_KERNEL_OBJECT && (is_handle || source->inherited)) || !account_counts(account))
        return;
    bool on_gpu = key == KEY_GPU_MEMORY || key == KEY_GPU_HANDLE;
    if (on_gpu &&
        (source->inherited ||
         !memory_read(&source->graph->memory, start + GPU_RECORD_KEY_OFFSET, &start, sizeof start)))
        return;
    uint8_t *maker = &source->makers[account_number - 1];
    if (!*maker) *maker = maker_of(source->ledger->image, account->site) + 1;
    APPEND(Block, source->graph->blocks, .start = start, .size = size, .on_gpu = on_gpu,
           .is_handle = key == KEY_GPU_HANDLE, .site = source->inherited ? 0 : account->site,
           .domain = account->domain, .call = account->call, .maker = *maker - 1);
}

static gboolean add_mapping(void *data, void *unused, void *source) {
    (void)unused;
    const Range *range = data;
    if (range->account) add_block(source, range->start, range->end - range->start, range->account);
    return false;
}

static void add_blocks(Graph *graph, const Ledger *ledger, bool inherited) {
    g_autofree uint8_t *makers = g_malloc0(ledger->history->accounts->len);
    Source source = {graph, ledger, inherited, .makers = makers};
    for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++) {
        const char *name = ledger->image->domains[domain];
        const DomainRow *row = name ? domain_row_for(name) : NULL;
        if (row) source.keys[domain] = row->key;
        const LiveBlocks *live = &ledger->blocks[domain];
        for (size_t slot = 0; slot < live->capacity; slot++) {
            LiveBlock block = live_block(&live->slots[slot]);
            if (block.account) add_block(&source, block.address, block.size, block.account);
        }
    }
    g_tree_foreach(ledger->mappings.tree, add_mapping, &source);
}

static void add_runtime_files(Graph *graph, const Image *image) {
    for (unsigned number = 0; number < image->modules.page_count * SPARSE_PAGE; number++) {
        const ModuleNote *module = image_module(image, number);
        for (const Runtime *const *runtime = graph->runtimes; module && *runtime; runtime++) {
            /* A program that cannot be moved has no bias, and is the first that is mapped. */
            const Area *file = module->bias ? memory_area_at(graph->areas, module->bias)
                                            : (Area *)graph->areas->data;
            if (file && module->flags & (*runtime)->module_flag)
                g_ptr_array_add(graph->runtime_files, (char *)file->path);
        }
    }
}

static bool is_host(const Block *block) { return block->domain <= DOMAIN_MMAP; }

static uint64_t sort_key(const Block *block) {
    return (uint64_t)!is_host(block) << 59 | (block->start & ((UINT64_C(1) << 59) - 1));
}

/* A stable radix sort: the pause should grow no faster than the number of blocks. */
static void sort_blocks(GArray *blocks) {
    typedef struct {
        uint64_t key;
        guint index;
    } Item;
    guint count = blocks->len;
    g_autofree Item *from = g_new(Item, count + 1);
    g_autofree Item *to = g_new(Item, count + 1);
    for (guint i = 0; i < count; i++) from[i] = (Item){sort_key(&AT(Block, blocks, i)), i};
    for (int shift = 0; shift < 60; shift += DIGIT_BITS) {
        guint places[(1 << DIGIT_BITS) + 1] = {0};
        for (guint i = 0; i < count; i++) places[(from[i].key >> shift) % (1 << DIGIT_BITS) + 1]++;
        for (int digit = 0; digit < 1 << DIGIT_BITS; digit++) places[digit + 1] += places[digit];
        for (guint i = 0; i < count; i++)
            to[places[(from[i].key >> shift) % (1 << DIGIT_BITS)]++] = from[i];
        Item *sorted = to;
        to = from, from = sorted;
    }
    g_autofree Block *unsorted = g_memdup2(blocks->data, count * sizeof(Block));
    for (guint i = 0; i < count; i++) AT(Block, blocks, i) = unsorted[from[i].index];
}

/* Host blocks overlap when one is out of date (inherited, and freed since), or when a mapping is an
 * allocator's arena for smaller blocks. The newer, or the smaller, stays. */
static void drop_overlaps(Graph *graph) {
    Block *blocks = (Block *)graph->blocks->data;
    guint kept = 0;
    for (guint i = 0; i < graph->blocks->len; i++) {
        Block *last = kept && is_host(&blocks[i]) ? &blocks[kept - 1] : NULL;
        if (last && blocks[i].start < last->start + MAX(last->size, 1)) {
            if (last->domain == DOMAIN_MMAP || (!last->site && blocks[i].site)) *last = blocks[i];
            continue;
        }
        blocks[kept++] = blocks[i];
        if (is_host(&blocks[i])) graph->host_count = kept;
    }
    g_array_set_size(graph->blocks, kept);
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
        if (ends[1] - ends[0] < 2) continue;
        g_array_append_val(graph->large, i);
        g_array_append_val(graph->large_starts, blocks[i].start);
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

Graph *graph_new(int pid, const GPtrArray *ledgers, const Runtime *const *runtimes) {
    Graph *graph = g_new(Graph, 1);
    *graph = (Graph){.pid = pid,
                     .image = ((Ledger *)ledgers->pdata[0])->image,
                     .accounts = ((Ledger *)ledgers->pdata[0])->history->accounts,
                     .runtimes = runtimes,
                     .runtime_files = g_ptr_array_new(),
                     .blocks = ARRAY_OF(Block),
                     .edges = g_array_new(false, false, sizeof(Edge)),
                     .pointers = g_array_sized_new(false, false, sizeof(uint64_t), 1),
                     .roots = ARRAY_OF(RootEdge),
                     .old_ranges = ARRAY_OF(TraceRange),
                     .large = ARRAY_OF(uint32_t),
                     .large_starts = ARRAY_OF(uint64_t),
                     .on_stacks = ARRAY_OF(uint64_t),
                     .type_paths = g_hash_table_new_full(hash_path, same_path, g_free, NULL),
                     .areas = memory_areas(pid),
                     .low = UINT64_MAX};
    graph->memory = memory_open(pid, graph->areas);
    graph->window = window_open(&graph->memory);
    FOR_EACH (Ledger, ledger, ledgers) {
        add_blocks(graph, ledger, ledger != ledgers->pdata[0]);
        add_runtime_files(graph, ledger->image);
    }
    if (graph->image->header.flags & TRACE_ATTACHED) old_heap_add(graph);
    sort_blocks(graph->blocks);
    drop_overlaps(graph);
    graph->starts = g_new0(uint64_t, graph->blocks->len + 1);
    for (guint i = 0; i < graph->blocks->len; i++) {
        const Block *block = &AT(Block, graph->blocks, i);
        graph->starts[i] = block->start;
        /* A small handle looks like any number. */
        if (block->start > UINT16_MAX) graph->low = MIN(graph->low, block->start);
        graph->high = MAX(graph->high, block->start + block->size + 1);
    }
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

void graph_free(Graph *graph) {
    GArray *arrays[] = {graph->blocks, graph->pointers,     graph->edges,
                        graph->roots,  graph->on_stacks,    graph->areas,
                        graph->large,  graph->large_starts, graph->old_ranges};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) g_array_unref(arrays[i]);
    g_ptr_array_unref(graph->runtime_files);
    g_hash_table_unref(graph->type_paths);
    window_close(&graph->window);
    memory_close(&graph->memory);
    g_clear_pointer(&graph->slots, g_hash_table_unref);
    g_clear_pointer(&graph->edge_slots, g_array_unref);
    g_free(graph->contents);
    g_free(graph->starts);
    g_free(graph->granules);
    g_free(graph);
}

/* The last of `starts` in [first, end) that is at or before `address`, or NO_BLOCK. */
static inline uint32_t last_before(const uint64_t *starts, guint first, guint end,
                                   uint64_t address) {
    if (first == end || starts[first] > address) return NO_BLOCK;
    const uint64_t *at = starts + first;
    for (guint count = end - first; count > 1; count -= count / 2)
        at += at[count / 2] <= address ? count / 2 : 0;
    return at - starts;
}

static uint32_t large_before(const Graph *graph, uint64_t address) {
    uint32_t found =
        last_before((uint64_t *)graph->large_starts->data, 0, graph->large->len, address);
    return found == NO_BLOCK ? NO_BLOCK : AT(uint32_t, graph->large, found);
}

uint32_t graph_host_block(const Graph *graph, uint64_t address) {
    const Granule *granule = granule_slot(graph, address >> GRANULE_BITS);
    uint32_t found = granule->end
                         ? last_before(graph->starts, granule->first, granule->end, address)
                         : large_before(graph, address);
    return found != NO_BLOCK && block_holds(&AT(Block, graph->blocks, found), address) ? found
                                                                                       : NO_BLOCK;
}

uint32_t graph_other_block(const Graph *graph, uint64_t address) {
    return last_before(graph->starts, graph->host_count, graph->blocks->len, address);
}

/* Roots ask for each of their words, so the last answer is kept. `path` is interned. */
Module *graph_module(const Graph *graph, const char *path) {
    int pid = graph->pid;
    static struct {
        int pid;
        const char *path;
        Module *module;
    } last;
    if (last.pid != pid || last.path != path)
        last.pid = pid, last.path = path, last.module = module_running_here(memory_path(pid, path));
    return last.module;
}
