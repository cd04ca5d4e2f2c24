#include "process/memory.h"

#include "base/format.h"
#include "process/guards.h"
#include "trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WINDOW_SIZE = 1 << 18, PAGEMAP_BATCH = 1024 };
/* Even to skip pages takes seconds for each terabyte. After this many bytes of untouched ones, the
 * rest of a block is taken to be untouched too. */
#define LONGEST_UNTOUCHED (UINT64_C(16) << 30)

static void add_part(GArray *parts, Area area, uint64_t start, uint64_t end) {
    area.start = start, area.end = end;
    if (start < end) g_array_append_val(parts, area);
}

/* Takes over `areas`. In the result, each guard of guards.h is an unreadable Area. */
static GArray *split_at_guards(int pid, GArray *areas) {
    g_autoptr(GArray) guards = guards_of(pid);
    GArray *parts = ARRAY_OF(Area);
    guint next = 0;
    FOR_EACH_VALUE (Area, area, areas) {
        uint64_t at = area->start;
        for (; next < guards->len && AT(TraceRange, guards, next).start < area->end; next++) {
            TraceRange guard = AT(TraceRange, guards, next);
            if (guard.start < at || *area->path == '/') continue;
            add_part(parts, *area, at, guard.start);
            at = MIN(guard.start + guard.size, area->end);
            add_part(parts, (Area){.path = g_intern_static_string("")}, guard.start, at);
        }
        add_part(parts, *area, at, area->end);
    }
    g_array_unref(areas);
    return parts;
}

GArray *memory_areas(int pid) {
    GArray *areas = ARRAY_OF(Area);
    g_autofree char *maps = NULL;
    if (!g_file_get_contents(text("/proc/%d/maps", pid), &maps, NULL, NULL)) return areas;
    for (char *line = maps, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = 0;
        Area area;
        char access[5];
        int path = 0;
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &area.start,
                   &area.end, access, &area.offset, &path) < 4)
            continue;
        area.readable = access[0] == 'r';
        area.writable = access[1] == 'w';
        area.executable = access[2] == 'x';
        area.is_shared = access[3] == 's';
        area.path = g_intern_string(path ? line + path : "");
        area.is_device = g_str_has_prefix(area.path, "/dev/") &&
                         !g_str_has_prefix(area.path, "/dev/zero") &&
                         !g_str_has_prefix(area.path, "/dev/shm/");
        g_array_append_val(areas, area);
    }
    return split_at_guards(pid, areas);
}

int memory_range_order(const void *a, const void *b) {
    return COMPARE(((const TraceRange *)a)->start, ((const TraceRange *)b)->start);
}

void memory_ranges_remove(GArray *ranges, GArray *removed, uint64_t least) {
    g_autoptr(GArray) before = g_array_copy(ranges);
    g_array_sort(removed, memory_range_order);
    g_array_set_size(ranges, 0);
    guint next = 0;
    uint64_t at = 0;
    FOR_EACH_VALUE (TraceRange, range, before) {
        uint64_t end = range->start + range->size;
        for (at = MAX(at, range->start);
             next < removed->len && AT(TraceRange, removed, next).start < end; next++) {
            TraceRange gone = AT(TraceRange, removed, next);
            if (gone.start >= at + least) APPEND(TraceRange, ranges, at, gone.start - at);
            at = MAX(at, (gone.start + gone.size + 15) & ~15UL);
        }
        if (at + least <= end) APPEND(TraceRange, ranges, at, end - at);
    }
}

static int area_holds(const void *area, const void *address) {
    return ((Area *)area)->end <= *(uint64_t *)address
               ? -1
               : ((Area *)area)->start > *(uint64_t *)address;
}

const Area *memory_area_at(const GArray *areas, uint64_t address) {
    guint index;
    return g_array_binary_search((GArray *)areas, &address, area_holds, &index)
               ? &AT(Area, areas, index)
               : NULL;
}

bool memory_is_stack(const GArray *areas, const Area *area) {
    const Area *below = area == (Area *)areas->data ? NULL : area - 1;
    return g_str_equal(area->path, "[stack]") ||
           (below && !below->readable && *below->path != '/' && below->end == area->start &&
            below->end - below->start <= LARGEST_GUARD);
}

/* The kernel gives the paths of a mere chroot as they are from here. */
const char *memory_path(int pid, const char *path) {
    struct stat theirs = {0}, ours = {0};
    const char *rooted = text("/proc/%d/root%s", pid, path);
    stat(path, &ours);
    return stat(rooted, &theirs) == 0 &&
                   (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino)
               ? rooted
               : path;
}

Memory memory_open(int pid, const GArray *areas) {
    int file = open(text("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC), error = file < 0 ? errno : 0;
    return (Memory){file, open(text("/proc/%d/pagemap", pid), O_RDONLY | O_CLOEXEC), error,
                    file < 0, areas};
}

void memory_close(Memory *memory) {
    if (memory->file >= 0) close(memory->file);
    if (memory->pagemap >= 0) close(memory->pagemap);
}

/* How many of the pages from `first` on are in memory or in swap; or, without `are_used`, in
 * neither. */
static uint64_t run_of_pages(const Memory *memory, uint64_t first, uint64_t count, bool are_used) {
    uint64_t entries[PAGEMAP_BATCH], run = 0;
    ssize_t size = pread(memory->pagemap, entries, MIN(count, PAGEMAP_BATCH) * sizeof *entries,
                         (off_t)(first * sizeof *entries));
    while ((ssize_t)((run + 1) * sizeof *entries) <= size && !!(entries[run] >> 62) == are_used)
        run++;
    return run;
}

/* The file reads what the program itself could not, such as guard pages, and asks a driver for a
 * device's memory. Reading a hole in shared memory would fill it. */
static size_t safe_to_read(const Memory *memory, uint64_t address, size_t size) {
    uint64_t end = address, page = getpagesize();
    for (const Area *area; end - address < size && (area = memory_area_at(memory->areas, end)) &&
                           area->readable && !area->is_device;
         end = area->end) {
        if (!area->is_shared) continue;
        uint64_t first = end / page,
                 count = (MIN(area->end, address + size) - 1) / page + 1 - first,
                 used = run_of_pages(memory, first, count, true);
        if (used < count) return MAX((first + used) * page, address) - address;
    }
    return MIN(end - address, size);
}

/* A core leaves out what a mapped file has. */
static ssize_t read_dumped(const Memory *memory, uint64_t address, void *out, size_t size) {
    const Area *area = memory_area_at(memory->areas, address);
    uint64_t into = address - area->start;
    if (into < area->dump_size)
        return pread(memory->file, out, MIN(size, area->dump_size - into),
                     (off_t)(area->dump_offset + into));
    if (*area->path != '/') return -1;
    int file = open(area->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return -1;
    ssize_t count = pread(file, out, MIN(size, area->end - address), (off_t)(area->offset + into));
    close(file);
    return count;
}

/* An address that is not mapped gives an error, and only an address space that has ended gives 0.
 */
static ssize_t read_some(Memory *memory, uint64_t address, void *out, size_t size) {
    if (memory->is_gone || !(size = safe_to_read(memory, address, size))) return 0;
    if (memory->is_core) return read_dumped(memory, address, out, size);
    ssize_t count = pread(memory->file, out, size, (off_t)address);
    memory->is_gone = count == 0;
    return count;
}

bool memory_read(Memory *memory, uint64_t address, void *out, size_t size) {
    return read_some(memory, address, out, size) == (ssize_t)size;
}

bool memory_is_gone(Memory *memory) {
    return memory->is_gone |= !memory->areas->len || pread(memory->file, &(char){0}, 1, 0) == 0;
}

Window window_open(Memory *memory) { return (Window){memory, .words = g_malloc(WINDOW_SIZE)}; }

void window_close(Window *window) { g_free(window->words); }

/* How many pages from here on have nothing in a core file, nor a mapped file to stand in. */
static uint64_t pages_not_dumped(const Memory *memory, uint64_t address) {
    const Area *area = memory_area_at(memory->areas, address);
    if (area)
        return *area->path != '/' && address - area->start >= area->dump_size
                   ? (area->end - address + getpagesize() - 1) / getpagesize()
                   : 0;
    FOR_EACH_VALUE (Area, next, memory->areas)
        if (next->start > address) return (next->start - address) / getpagesize();
    return (UINT64_MAX - address) / getpagesize() / 2;
}

size_t window_words(Window *window, uint64_t address, uint64_t end, uint64_t wanted_end,
                    const uint64_t **words) {
    if (address < window->start || address >= window->end) {
        if (window->memory->is_gone) return *words = NULL, (end - address) / 8;
        /* Reading a huge, untouched mapping would take long and fill the process's page tables. */
        uint64_t page = getpagesize();
        uint64_t skipped =
            end - address > WINDOW_SIZE
                ? run_of_pages(window->memory, address / page, (end - address) / page, false)
                : 0;
        if (window->memory->is_core) skipped = pages_not_dumped(window->memory, address);
        if (address != window->untouched_end) window->untouched_start = address;
        window->untouched_end = skipped ? (address / page + skipped) * page : 0;
        if (skipped && address - window->untouched_start > LONGEST_UNTOUCHED)
            skipped = (end - address) / page + 1, window->untouched_end = 0;
        ssize_t size = skipped ? 0
                               : read_some(window->memory, address, window->words,
                                           MIN(MAX(wanted_end, end) - address, WINDOW_SIZE) & ~7UL);
        if (size < 8) {
            *words = NULL;
            return (MIN((address / page + MAX(skipped, 1)) * page, end) - address) / 8;
        }
        window->start = address;
        window->end = address + (size & ~7L);
    }
    *words = window->words + (address - window->start) / 8;
    return (MIN(window->end, end) - address) / 8;
}

Pages *pages_new(Memory *memory) {
    Pages *pages = g_new0(Pages, 1);
    pages->memory = memory;
    return pages;
}

void pages_load(Pages *pages, uint64_t address) {
    size_t slot = address / CACHED_PAGE % CACHED_PAGES;
    pages->starts[slot] = address - address % CACHED_PAGE;
    if (!memory_read(pages->memory, pages->starts[slot], pages->words[slot], CACHED_PAGE))
        memset(pages->words[slot], 0, CACHED_PAGE);
}
