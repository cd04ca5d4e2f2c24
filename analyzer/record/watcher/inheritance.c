#include "record/watcher/inheritance.h"

#include "base/format.h"
#include "process/memory.h"
#include "process/pagemap.h"
#include "process/process.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct Inheritance {
    int pid, parent;
    Pagemap map, parents_map;
    GArray *shared, *copied; /* TraceRange, in order; the first is NULL until the first look */
    GArray *parents_copies;  /* those of `shared` that its parent has had to itself */
    uint64_t copied_bytes, own_faults; /* the second: as many of those bytes as faults explain */
    uint64_t faults, parents_bytes;    /* at the last look */
    uint64_t by_parent;                /* its share of the bytes that its parent has copied */
    uint64_t first_shared;             /* bytes, where there is no pagemap */
    unsigned doubts;
};

Inheritance *inheritance_new(const Image *image) {
    if (!*image->header.forked_from) return NULL;
    Inheritance *own = g_new0(Inheritance, 1);
    own->pid = image->header.pid, own->parent = image->header.ppid;
    own->map.file = open(text("/proc/%d/pagemap", own->pid), O_RDONLY | O_CLOEXEC);
    own->parents_map.file = open(text("/proc/%d/pagemap", own->parent), O_RDONLY | O_CLOEXEC);
    own->copied = ARRAY_OF(TraceRange), own->parents_copies = ARRAY_OF(TraceRange);
    return own;
}

void inheritance_free(Inheritance *inheritance) {
    if (inheritance->map.file >= 0) close(inheritance->map.file);
    if (inheritance->parents_map.file >= 0) close(inheritance->parents_map.file);
    g_clear_pointer(&inheritance->shared, g_array_unref);
    g_array_unref(inheritance->copied);
    g_array_unref(inheritance->parents_copies);
    g_free(inheritance);
}

const GArray *inheritance_copied(const Inheritance *inheritance) { return inheritance->copied; }

static void add_range(GArray *ranges, TraceRange range) {
    TraceRange *last = ranges->len ? &AT(TraceRange, ranges, ranges->len - 1) : NULL;
    if (last && last->start + last->size >= range.start)
        last->size = MAX(last->size, range.start + range.size - last->start);
    else
        g_array_append_val(ranges, range);
}

static uint64_t bytes_of(const GArray *ranges) {
    uint64_t bytes = 0;
    FOR_EACH_VALUE (TraceRange, range, ranges) bytes += range->size;
    return bytes;
}

/* A page that has left memory is dropped: it may come back as the process's own, with no copying.
 * Either list may be NULL. */
static void sort_pages(Pagemap *map, const GArray *ranges, GArray *shared, GArray *exclusive) {
    uint64_t size = getpagesize();
    map->count = 0;
    for (guint i = 0, ahead = 0; i < ranges->len; i++) {
        TraceRange range = AT(TraceRange, ranges, i), last;
        while (ahead + 1 < ranges->len &&
               AT(TraceRange, ranges, ahead + 1).start < range.start + PAGEMAP_WINDOW * size)
            ahead++;
        last = AT(TraceRange, ranges, MAX(ahead, i));
        for (uint64_t at = range.start; at < range.start + range.size; at += size) {
            uint64_t flags = pagemap_flags(map, at / size, (last.start + last.size) / size);
            GArray *list = flags & PAGE_IS_EXCLUSIVE ? exclusive : shared;
            if (list && flags & PAGE_IS_PRESENT && !(flags & PAGE_IS_FILE))
                add_range(list, (TraceRange){at, size});
        }
    }
}

static GArray *private_areas(int pid) {
    GArray *ranges = ARRAY_OF(TraceRange);
    g_autoptr(GArray) areas = memory_areas(pid);
    FOR_EACH_VALUE (Area, area, areas)
        if (area->writable && !area->is_shared && !area->is_device &&
            area->end - area->start <= PAGEMAP_LARGEST_AREA)
            APPEND(TraceRange, ranges, area->start, area->end - area->start);
    return ranges;
}

static uint64_t minor_faults(int pid) {
    enum { FIELDS_BEFORE = 7 }; /* after the name, which may have blanks */
    char line[1024];
    const char *at =
        read_small_file(text("/proc/%d/stat", pid), line, sizeof line) ? strrchr(line, ')') : NULL;
    for (int i = 0; at && i <= FIELDS_BEFORE; i++) at = strchr(at + 1, ' ');
    return at ? kernel_number(at, "") : 0;
}

static void add_ranges(GArray *ranges, const GArray *more) {
    g_autoptr(GArray) all = g_array_copy(ranges);
    g_array_append_vals(all, more->data, more->len);
    g_array_sort(all, memory_range_order);
    g_array_set_size(ranges, 0);
    FOR_EACH_VALUE (TraceRange, range, all) add_range(ranges, *range);
}

/* A page also becomes a process's own when the others let go of it, which costs nothing. Copying
 * takes a fault: its own, or else one of its parent's. Returns whether the bytes are copies. */
static bool count_copies(Inheritance *own, uint64_t bytes) {
    uint64_t faults = minor_faults(own->pid), faulted = (faults - own->faults) * getpagesize();
    bool has_parent = process_status(own->pid, "PPid") == own->parent;
    uint64_t parents_bytes =
        has_parent ? 1024 * (uint64_t)process_status(own->parent, "RssAnon") : 0;
    bool are_left =
        faulted < bytes / 2 && (!has_parent || parents_bytes + bytes / 2 < own->parents_bytes);
    own->faults = faults, own->parents_bytes = parents_bytes;
    if (are_left) return false;
    own->copied_bytes += bytes;
    own->own_faults += faulted;
    return true;
}

/* A page that the parent writes to stays shared among its children. Each counts a part. It is
 * remembered, as it looks shared again while the parent has a snapshot's clone. */
static uint64_t copied_by_parent(Inheritance *own) {
    if (own->parents_map.file < 0 || own->parents_map.has_failed) return 0;
    g_autoptr(GArray) copies = g_steal_pointer(&own->parents_copies), fresh = ARRAY_OF(TraceRange);
    own->parents_copies = ARRAY_OF(TraceRange);
    sort_pages(&own->map, copies, own->parents_copies, NULL);
    sort_pages(&own->parents_map, own->shared, NULL, fresh);
    add_ranges(own->parents_copies, fresh);
    g_autoptr(GArray) family = own->parents_copies->len ? process_tree(own->parent) : NULL;
    guint children = 0;
    for (guint i = 0; family && i < family->len; i++)
        children += process_status(AT(int, family, i), "PPid") == own->parent &&
                    !g_str_equal(process_field(AT(int, family, i), "Name"), CLONE_NAME);
    return bytes_of(own->parents_copies) / MAX(children, 1);
}

static void look_at_pages(Inheritance *own, PageSample *sample) {
    bool is_first = !own->shared;
    g_autoptr(GArray) before = is_first ? private_areas(own->pid) : g_array_ref(own->shared),
                      shared = ARRAY_OF(TraceRange), exclusive = ARRAY_OF(TraceRange);
    sort_pages(&own->map, before, shared, exclusive);
    if (own->map.has_failed) return;
    if (count_copies(own, is_first ? 0 : bytes_of(exclusive)) && !is_first)
        add_ranges(own->copied, exclusive);
    if (is_first) own->own_faults = 0;
    g_clear_pointer(&own->shared, g_array_unref);
    own->shared = g_steal_pointer(&shared);
    own->by_parent = copied_by_parent(own);
    sample->inherited = bytes_of(own->shared) - MIN(own->by_parent, bytes_of(own->shared));
}

/* A clone makes this figure rise for a while, so only its new lows count. */
static void look_at_sums(Inheritance *own, const char *rollup, PageSample *sample) {
    uint64_t anonymous = kernel_bytes(rollup, "\nAnonymous:");
    sample->inherited = MIN(kernel_bytes(rollup, "\nShared_Dirty:"), anonymous);
    bool is_first = !own->first_shared;
    if (is_first) own->first_shared = sample->inherited + 1;
    sample->inherited = MIN(sample->inherited, own->first_shared - 1);
    count_copies(own, own->first_shared - 1 - sample->inherited);
    own->first_shared = sample->inherited + 1;
    own->doubts |= COPIES_WITHOUT_PAGEMAP;
}

void inheritance_look(Inheritance *inheritance, const char *rollup, PageSample *sample) {
    if (inheritance->map.file >= 0 && !inheritance->map.has_failed)
        look_at_pages(inheritance, sample);
    if (!inheritance->shared) look_at_sums(inheritance, rollup, sample);
    if (kernel_bytes(rollup, "\nSwap:") > inheritance->copied_bytes / 2)
        inheritance->doubts |= COPIES_BESIDE_SWAP;
    sample->copied = inheritance->copied_bytes + inheritance->by_parent;
    sample->doubts =
        inheritance->doubts | (inheritance->own_faults < sample->copied / 2 ? COPIES_BY_OTHERS : 0);
}
