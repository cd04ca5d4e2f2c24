/* Reads one address space, with the stages that a snapshot uses. */
#include "inspect/inspect.h"

#include "base/format.h"
#include "heap/edges.h"
#include "heap/fragments.h"
#include "heap/labels.h"
#include "heap/ownership.h"
#include "heap/passing.h"
#include "heap/references.h"
#include "heap/roots.h"
#include "heap/runtimes/runtimes.h"
#include "process/core.h"
#include "process/pagemap.h"
#include "symbols/debug_files.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* Seconds of work before progress is shown. */
#define QUIET_SECONDS 0.5

void inspect_progress(const char *step) {
    static double since;
    static bool is_shown;
    since = step ? since ?: seconds_now() : 0;
    if (!isatty(STDERR_FILENO) || (step ? seconds_now() < since + QUIET_SECONDS : !is_shown))
        return;
    fprintf(stderr, "\r\033[K%s%s", step ? "seep: " : "", step ?: "");
    is_shown = step;
}

void look_free(Look *look) {
    g_clear_pointer(&look->nodes, g_array_unref);
    g_ptr_array_unref(look->doubts);
    g_free(look);
}

static void doubt(Look *look, const char *sentence) {
    if (sentence) g_ptr_array_add(look->doubts, (char *)intern_text(sentence, -1));
}

/* ---- The heap ---- */

static uint64_t resident_in(const Space *space, Pagemap *map, TraceRange range) {
    if (space->memory.is_core) return core_touched_bytes(space, range);
    uint64_t size = getpagesize(), end = range.start + range.size, bytes = 0;
    for (uint64_t page = range.start / size; page * size < end && !map->has_failed; page++)
        if (pagemap_flags(map, page, end / size + 1) & PAGE_IS_PRESENT)
            bytes += MIN(end, (page + 1) * size) - MAX(range.start, page * size);
    return bytes;
}

/* Stacks and the program's static data are understood, though they have no blocks. */
static void count_unknown(Look *look, const Graph *graph) {
    g_autofree Pagemap *map = g_new0(Pagemap, 1);
    map->file = graph->space.memory.pagemap;
    const GArray *areas = graph->space.areas;
    FOR_EACH_VALUE (TraceRange, range, graph->unknown_ranges) {
        const Area *area = memory_area_at(areas, range->start);
        if (!area || memory_is_stack(areas, area) || range->size >= PAGEMAP_LARGEST_AREA) continue;
        bool is_static = area != (Area *)areas->data && area[-1].end == area->start &&
                         area[-1].path == graph->space.program && !*area->path;
        *(is_static ? &look->static_data : &look->unread) +=
            (double)resident_in(&graph->space, map, *range);
    }
}

/* Only a tracer gets a thread's pointer from the kernel. But the record that it points to begins
 * with that pointer twice, and lies at the top of the thread's stack; or, for the first thread, in
 * a small mapping of the loader's. */
static void find_thread_pointers(Graph *graph) {
    enum { ALIGNMENT = 64, SECOND_COPY = 16, TOP_OF_STACK = 16 << 10, SMALL_MAPPING = 1 << 20 };
    g_autofree Pages *pages = pages_new(&graph->space.memory);
    FOR_EACH_VALUE (TraceRange, range, graph->unknown_ranges) {
        const Area *area = memory_area_at(graph->space.areas, range->start);
        bool is_stack = area && memory_is_stack(graph->space.areas, area);
        uint64_t end = range->start + range->size,
                 start = end - MIN(range->size, is_stack ? TOP_OF_STACK : SMALL_MAPPING);
        for (uint64_t at = start & -ALIGNMENT; area && at < end; at += ALIGNMENT) {
            if (pages_word(pages, at) != at || pages_word(pages, at + SECOND_COPY) != at) continue;
            FOR_EACH_VALUE (FrozenThread, thread, graph->space.threads)
                if (is_stack ? memory_area_at(graph->space.areas, thread->sp) == area
                             : thread->tid == graph->space.pid)
                    thread->thread_pointer = at;
        }
    }
}

static void name_roots(GArray *nodes) {
    FOR_EACH_VALUE (HeldNode, node, nodes) {
        TEXT_SCOPE;
        if (node->kind == HELD_ROOT && node->module && g_str_equal(node->name, UNNAMED_GLOBAL))
            node->name = intern_text(
                text(UNNAMED_GLOBAL " (%s+%#lx)", base_name(node->module), node->place - 1), -1);
    }
}

static void sum_nodes(Look *look) {
    g_autofree bool *is_lost = g_new0(bool, look->nodes->len + 1);
    for (guint i = 0; i < look->nodes->len; i++) {
        const HeldNode *node = &AT(HeldNode, look->nodes, i);
        is_lost[i] =
            node->kind == HELD_LOST ? node->loss < LOSS_UNCOLLECTED : is_lost[node->holder];
        look->heap += (double)node->bytes, look->lost += is_lost[i] ? (double)node->bytes : 0;
    }
}

/* Takes over `space`. Returns false if its memory went away meanwhile. */
static bool read_heap(Look *look, Space space, double missing) {
    double cpu_before = look->is_core ? 0 : process_cpu_seconds(look->pid);
    Image blank = {0};
    const char *limit = NULL;
    inspect_progress(text("pid %d: listing blocks", look->pid));
    Graph *graph = graph_without_trace(space, &blank, runtimes, &limit);
    doubt(look, limit);
    look->unread = missing;
    count_unknown(look, graph); /* before reading makes pages of zeros seem resident */
    if (!look->is_core) find_thread_pointers(graph);
    const char *blocks = text("pid %d, %s", look->pid, format_plural(graph->blocks->len, "block"));
    inspect_progress(text("%s: reading (step 1 of 4)", blocks));
    uint32_t *heads = !look->is_core && process_cpu_seconds(look->pid) > cpu_before
                          ? passing_note_heads(graph)
                          : NULL;
    edges_scan(graph);
    roots_scan(graph);
    Fragments fragments = {0};
    fragments_measure(graph, &fragments);
    g_clear_pointer(&fragments.pins, g_array_unref);
    look->free_bytes = (double)fragments.bytes, look->trim_bytes = (double)fragments.trim_bytes;
    if (!look->is_core && process_cpu_seconds(look->pid) > cpu_before)
        doubt(look, "it ran while it was read, so blocks that came or went then may seem lost");
    if (heads) space_refresh(&graph->space), passing_walk_again(graph, heads);
    inspect_progress(text("%s: following pointers (step 2 of 4)", blocks));
    edges_link(graph);
    references_drop_stale(graph);
    inspect_progress(text("%s: naming types (step 3 of 4)", blocks));
    labels_find(graph);
    bool is_whole = look->is_core || !memory_is_gone(&graph->space.memory);
    inspect_progress(text("%s: finding holders (step 4 of 4)", blocks));
    look->nodes = ownership_tree(graph);
    if (graph->unread)
        doubt(look, text("%s of the heap could not be read, so nothing is called lost",
                         format_bytes((double)graph->unread)));
    if ((look->doubts_losses = graph->unread || missing > 0 || !is_whole))
        ownership_doubt_losses(look->nodes);
    graph_free(graph);
    name_roots(look->nodes);
    sum_nodes(look);
    double room = look->is_core ? INFINITY
                                : fmax(look->resident - look->files - look->free_bytes -
                                           fmin(look->heap, look->resident / 2),
                                       0);
    look->static_data = fmin(look->static_data, room), look->unread = fmin(look->unread, room);
    return is_whole;
}

static Look *look_new(const Space *space) {
    Look look = {space->pid, intern_text(base_name(space->program ?: ""), -1),
                 space->memory.is_core, .time = seconds_now(), .doubts = g_ptr_array_new()};
    return g_memdup2(&look, sizeof look);
}

/* ---- A running process ---- */

static uint64_t stack_end(const GArray *areas) {
    FOR_EACH_VALUE (Area, area, areas)
        if (g_str_equal(area->path, "[stack]")) return area->end;
    return 0;
}

/* A fork has its parent's addresses. Where each has a page of its own, one is a copy. */
static double count_copies(const Space *space) {
    int parent = (int)process_status(space->pid, "PPid");
    g_autoptr(GArray) theirs = memory_areas(parent);
    if (!theirs->len || stack_end(theirs) != stack_end(space->areas)) return 0;
    g_autofree Pagemap *maps = g_new0(Pagemap, 2);
    maps[0].file = space->memory.pagemap;
    maps[1].file = open(text("/proc/%d/pagemap", parent), O_RDONLY | O_CLOEXEC);
    if (maps[1].file < 0) return 0;
    uint64_t size = getpagesize(), own = PAGE_IS_PRESENT | PAGE_IS_EXCLUSIVE, pages = 0;
    FOR_EACH_VALUE (Area, area, space->areas) {
        if (!area->writable || area->is_shared || area->end - area->start >= PAGEMAP_LARGEST_AREA)
            continue;
        for (uint64_t page = area->start / size, end = area->end / size; page < end; page++)
            pages += (pagemap_flags(&maps[0], page, end) & own) == own &&
                     pagemap_flags(&maps[1], page, end) & PAGE_IS_PRESENT;
    }
    close(maps[1].file);
    return (double)(pages * size);
}

Look *look_at_process(int pid, const char **why) {
    g_autoptr(GArray) threads = space_running_threads(pid);
    if (!threads->len || process_has_ended(pid))
        return *why = text("there is no process with pid %d", pid), NULL;
    Space space = space_of_process(pid, pid, threads);
    if (space.memory.error || !space.areas->len) {
        int error = space.memory.error;
        *why = error != EACCES && error != EPERM ? text("pid %d has no memory to read", pid)
               : geteuid() && process_status(pid, "Uid") != geteuid()
                   ? text("pid %d is another user's; run seep as that user, or as root", pid)
                   : text("reading pid %d is forbidden; run seep as root with CAP_SYS_PTRACE, or "
                          "set kernel.yama.ptrace_scope=0",
                          pid);
        return space_close(&space), NULL;
    }
    Look *look = look_new(&space);
    look->resident = 1024.0 * (double)process_status(pid, "VmRSS");
    look->files = look->resident - 1024.0 * (double)process_status(pid, "RssAnon");
    look->copied = count_copies(&space);
    if ((look->has_ended = !read_heap(look, space, 0)))
        doubt(look, "it ended while it was read, so this is only a part of its memory");
    return look;
}

/* ---- A core file ---- */

Look *look_at_core(const char *path, const char **why) {
    Space space;
    inspect_progress("opening the core file");
    if (!space_of_core(path, &space, why))
        return *why = text("cannot read %s: %s", path, *why), NULL;
    g_autoptr(GPtrArray) lacking = core_find_files(&space, module_sysroot, files_that_begin_like);
    Look *look = look_new(&space);
    FOR_EACH_VALUE (Area, area, space.areas)
        look->resident +=
            (double)core_touched_bytes(&space, (TraceRange){area->start, area->end - area->start});
    if (lacking->len)
        doubt(
            look,
            text("%s%s is missing here, or is not the file that ran; --sysroot can point at a copy",
                 (char *)lacking->pdata[0],
                 lacking->len > 1 ? text(", like %u more,", lacking->len - 1) : ""));
    if (space.cut_bytes)
        doubt(look,
              text("the core is cut short by %s, so nothing is called lost; raise `ulimit -c`",
                   format_bytes((double)space.cut_bytes)));
    if (!core_has_heap(&space)) {
        *why = text("%s has no anonymous memory; write 0x37 to /proc/PID/coredump_filter before "
                    "the process dies",
                    path);
        return space_close(&space), look_free(look), NULL;
    }
    read_heap(look, space, (double)space.cut_bytes);
    return look;
}
