#include "heap/roots.h"

#include "base/format.h"
#include "heap/allocators/allocators.h"
#include "heap/edges.h"
#include "process/pagemap.h"
#include "symbols/module.h"
#include "trace/snapshots.h"

#include <elf.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* The thread's descriptor lies above the thread pointer, with its first keys in it. Static TLS lies
 * below, with room to spare for libraries that are loaded later. */
enum { RED_ZONE = 128, DESCRIPTOR_SIZE = 2304, TLS_SPARE = 4096, MAX_HEADERS = 64 };
enum { JEMALLOC_REGION = 1 << 30 };

typedef struct {
    Graph *graph;
    uint64_t tls_size;
    const char *program;
    uint64_t program_tls_size;
    GHashTable *modules; /* the paths of those that are loaded */
} Scan;

/* glibc's arena points at free chunks, whose headers overlap the tail of the block before. */
static bool is_chunk_header(Graph *graph, uint64_t value) {
    uint32_t index = value % 16 ? NO_BLOCK : graph_host_block(graph, value);
    const Block *block = index == NO_BLOCK ? NULL : &AT(Block, graph->blocks, index);
    return block && value != block->start && block->start + block->size - value <= 8;
}

/* In each thread, jemalloc notes which gigabytes of the address space it has looked up. */
static bool is_region_key(const RootEdge *root, uint64_t value) {
    return root->kind == ROOT_THREAD_LOCAL && !root->module && value % JEMALLOC_REGION == 0;
}

/* Each word's root is `root`, with its distance from `start` added to the offset. */
static void scan_range(Graph *graph, RootEdge root, uint64_t start, uint64_t end) {
    bool is_libc = root.module && g_str_has_prefix(base_name(root.module), "libc.so");
    uint64_t base = root.offset - start;
    graph->window.end = 0;
    for (uint64_t at = (start + 7) & ~7UL; at + 8 <= end;) {
        const uint64_t *words;
        size_t count = window_words(&graph->window, at, end & ~7UL, end, &words);
        for (size_t i = 0; words && i < count; i++) {
            if (words[i] < graph->low || (is_libc && is_chunk_header(graph, words[i])) ||
                is_region_key(&root, words[i]))
                continue;
            root.offset = root.module ? base + at + 8 * i : 0;
            edges_add_root(graph, root, (Words){words, count}, i);
        }
        at += 8 * count;
    }
}

/* The shim's own tables, and an allocator's lists of free blocks, keep nothing alive. */
static bool is_bookkeeping(const char *path) {
    return g_str_has_prefix(base_name(path), "libseep.so") || allocator_of_library(path);
}

static void scan_module(Scan *scan, const Area *area) {
    Graph *graph = scan->graph;
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MAX_HEADERS];
    if (!memory_read(&graph->space.memory, area->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_HEADERS)
        return;
    if (!memory_read(&graph->space.memory, area->start + header.e_phoff, segments,
                     header.e_phnum * sizeof *segments))
        return;
    g_hash_table_add(scan->modules, (char *)area->path);
    uint64_t bias = UINT64_MAX;
    for (ElfW(Phdr) *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && bias == UINT64_MAX)
            bias = area->start - (segment->p_vaddr - segment->p_offset);
        uint64_t tls_size =
            (segment->p_memsz + MAX(segment->p_align, 1) - 1) & -MAX(segment->p_align, 1);
        if (segment->p_type == PT_TLS) scan->tls_size += tls_size + segment->p_align;
        if (segment->p_type == PT_TLS && area->path == scan->program)
            scan->program_tls_size = tls_size;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) || is_bookkeeping(area->path))
            continue;
        /* A file that is only mapped, not loaded, has no data there. */
        const Area *data =
            memory_area_at(graph->space.areas, bias + segment->p_vaddr + segment->p_memsz - 1);
        if (data && data->writable)
            scan_range(graph, (RootEdge){ROOT_GLOBAL, area->path, segment->p_vaddr},
                       bias + segment->p_vaddr, bias + segment->p_vaddr + segment->p_memsz);
    }
}

/* A runtime may map its saved image privately, and put pointers in it, as the JVM does. Only the
 * pages that the process has written can hold any. A core file has the areas with such pages. */
static void scan_mapped_file(Graph *graph, const Area *area) {
    RootEdge root = {ROOT_UNKNOWN_MEMORY, .name = "a mapped file"};
    if (graph->space.memory.is_core)
        return scan_range(graph, root, area->start, area->start + area->dump_size);
    g_autofree Pagemap *map = g_new0(Pagemap, 1);
    map->file = graph->space.memory.pagemap;
    uint64_t size = getpagesize(), end = MIN(area->end, area->start + PAGEMAP_LARGEST_AREA) / size;
    for (uint64_t page = area->start / size; page < end; page++) {
        uint64_t flags = pagemap_flags(map, page, end);
        if (flags & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(flags & PAGE_IS_FILE))
            scan_range(graph, root, page * size, (page + 1) * size);
    }
}

/* A JIT compiler puts pointers into its instructions, at any alignment, as the JVM does for its
 * inline caches. Chance finds more of them there, so they name no holder. */
static void scan_generated_code(Graph *graph, const Area *area) {
    graph->window.end = 0;
    uint64_t value = 0; /* the last eight bytes */
    for (uint64_t at = area->start; at < area->end;) {
        const uint64_t *words;
        size_t size = 8 * window_words(&graph->window, at, area->end, area->end, &words);
        for (size_t i = 0; words && i < size; i++) {
            value = value >> 8 | (uint64_t)((const uint8_t *)words)[i] << 56;
            if (value >= graph->low && value < graph->high && value % 8 == 0)
                edges_add_root(graph, (RootEdge){.kind = ROOT_UNSURE}, (Words){&value, 1}, 0);
        }
        at += size;
    }
}

static void scan_thread(const Scan *scan, const FrozenThread *thread) {
    Graph *graph = scan->graph;
    const uint64_t *registers = (const uint64_t *)&thread->registers;
    for (size_t i = 0; i < sizeof thread->registers / 8; i++)
        edges_add_root(graph, (RootEdge){.kind = ROOT_REGISTERS}, (Words){registers + i, 1}, 0);

    uint64_t pointer = thread->thread_pointer, own = pointer - scan->program_tls_size;
    const Area *tls = memory_area_at(graph->space.areas, pointer),
               *stack = memory_area_at(graph->space.areas, thread->sp);
    uint64_t tls_start =
        tls ? MAX(tls->start, pointer - MIN(pointer, scan->tls_size + TLS_SPARE)) : 0;
    if (tls) {
        if (tls == stack) tls_start = MAX(tls_start, thread->sp);
        scan_range(graph, (RootEdge){ROOT_THREAD_LOCAL, scan->program, 0}, own, pointer);
        scan_range(graph, (RootEdge){.kind = ROOT_THREAD_LOCAL},
                   tls == stack ? MAX(tls_start, pointer - scan->tls_size) : tls_start, own);
        scan_range(graph, (RootEdge){.kind = ROOT_THREAD_LOCAL}, pointer,
                   MIN(tls->end, pointer + DESCRIPTOR_SIZE));
    }
    /* A coroutine's stack may be a block, which the stack pointer holds. The thread's own stack is
     * then in use up to some unknown point. */
    bool on_own_stack = stack && (stack == tls || g_str_equal(stack->path, "[stack]"));
    if (stack && (on_own_stack || graph_host_block(graph, thread->sp) == NO_BLOCK))
        scan_range(graph, (RootEdge){.kind = ROOT_STACK}, MAX(stack->start, thread->sp - RED_ZONE),
                   stack == tls ? own : stack->end);
    if (on_own_stack || (graph->space.maker_sp && !thread->sp)) return;
    FOR_EACH_VALUE (Area, area, graph->space.areas)
        if (thread->tid == graph->space.pid ? g_str_equal(area->path, "[stack]") : area == tls)
            scan_range(graph, (RootEdge){.kind = ROOT_STACK}, area->start,
                       area == tls ? own : area->end);
}

/* A clone has no registers of the other threads, so any part of their stacks may be in use. */
static void scan_other_stacks(Graph *graph) {
    const Area *own = memory_area_at(graph->space.areas, graph->space.maker_sp);
    FOR_EACH_VALUE (Area, area, graph->space.areas)
        if (area != own && area->writable && *area->path != '/' &&
            memory_is_stack(graph->space.areas, area))
            scan_range(graph, (RootEdge){.kind = ROOT_UNSURE}, area->start, area->end);
}

void roots_scan(Graph *graph) {
    g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
    Scan scan = {.graph = graph, .program = graph->space.program, .modules = modules};
    FOR_EACH_VALUE (Area, area, graph->space.areas)
        if (*area->path == '/' && !area->offset && area->readable &&
            !g_str_has_prefix(area->path, "/dev/"))
            scan_module(&scan, area);
    FOR_EACH_VALUE (Area, area, graph->space.areas)
        if (*area->path == '/' && area->writable && !area->is_shared && !area->is_device &&
            !g_hash_table_contains(modules, area->path))
            scan_mapped_file(graph, area);
        else if (!*area->path && area->executable && area->readable)
            scan_generated_code(graph, area);
    FOR_EACH_VALUE (FrozenThread, thread, graph->space.threads) scan_thread(&scan, thread);
    if (graph->space.maker_sp) scan_other_stacks(graph);
    FOR_EACH_VALUE (TraceRange, range, graph->unknown_ranges)
        scan_range(graph, (RootEdge){.kind = ROOT_UNKNOWN_MEMORY}, range->start,
                   range->start + range->size);
    for (const Runtime *const *runtime = graph->runtimes; *runtime; runtime++)
        if ((*runtime)->add_roots) (*runtime)->add_roots(graph);
    for (guint i = 0; i < graph->host_count; i++) {
        const Block *block = &AT(Block, graph->blocks, i);
        if (block_is_guessed(block))
            APPEND(RootEdge, graph->roots, ROOT_UNKNOWN_MEMORY, .edge = i << EDGE_SHIFT);
        if (block->is_dead)
            APPEND(RootEdge, graph->roots, ROOT_FREE_LIST, .edge = i << EDGE_SHIFT,
                   .name = graph->runtimes[block->runtime]->free_lists);
        if (block->domain == DOMAIN_MMAP || block->maker & MODULE_LOADER)
            APPEND(RootEdge, graph->roots,
                   block->maker & MODULE_LOADER ? ROOT_LOADER : ROOT_MAPPING, NULL, 0,
                   i << EDGE_SHIFT);
    }
}

const char *root_name(const Graph *graph, const RootEdge *root) {
    static const char *const kinds[] = {
        [ROOT_GLOBAL] = UNNAMED_GLOBAL,
        [ROOT_THREAD_LOCAL] = UNNAMED_THREAD_LOCAL,
        [ROOT_STACK] = "a thread's stack",
        [ROOT_UNKNOWN_MEMORY] = "memory that was not recorded",
        [ROOT_MAPPING] = "no pointer (a mapping is its own root)",
        [ROOT_REGISTERS] = "a thread's registers",
        [ROOT_LOADER] = "the dynamic loader",
    };
    if (root->kind == ROOT_UNKNOWN_MEMORY && graph->has_no_trace)
        return "a thread's stack, or other memory outside the heap";
    if (root->kind == ROOT_UNKNOWN_MEMORY && graph->image->header.flags & TRACE_ATTACHED)
        return "memory from before the attach";
    const char *name = root->module ? module_variable(graph_module(graph, root->module),
                                                      root->offset, root->kind == ROOT_THREAD_LOCAL)
                                          .name
                                    : root->name;
    return name ? name : kinds[root->kind];
}
