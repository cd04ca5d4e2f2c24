#include "process/guards.h"

#include "base/format.h"
#include "trace_format.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Linux 6.7's PAGEMAP_SCAN, which the headers of an older system lack. */
typedef struct {
    uint64_t start, end, kinds;
} Region;

typedef struct {
    uint64_t size, flags, start, end, reached;
    Region *regions;
    uint64_t most_regions, most_pages, inverted_kinds, all_kinds, any_kinds, returned_kinds;
} Query;

#define SCAN_PAGES _IOWR('f', 16, Query)
enum { KIND_SWAPPED = 1 << 4, KIND_GUARD = 1 << 8, BATCH = 512 };

#ifdef __x86_64__
#define END_OF_MEMORY ((UINT64_C(1) << 47) - 4096)
#else
#define END_OF_MEMORY (UINT64_C(1) << 48)
#endif

/* Before Linux 6.15 a guard counts as swapped out, and differs only in that reading it faults. */
static bool faults(int pid, uint64_t address) {
    int memory = open(text("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0) return false;
    bool is_read = pread(memory, &(char){0}, 1, (off_t)address) == 1;
    close(memory);
    return !is_read;
}

/* Returns false if the kernel does not know that kind of page. */
static bool add_guards(GArray *guards, int pid, int pagemap, uint64_t kind) {
    Region regions[BATCH];
    Query query = {sizeof query, .end = END_OF_MEMORY, .regions = regions, BATCH,
                   .all_kinds = kind};
    for (; query.start < query.end; query.start = query.reached) {
        int count = ioctl(pagemap, SCAN_PAGES, &query);
        if (count < 0) return false;
        for (Region *region = regions; region < regions + count; region++) {
            TEXT_SCOPE;
            uint64_t size = region->end - region->start;
            if (kind == KIND_GUARD || (size <= LARGEST_GUARD && faults(pid, region->start) &&
                                       faults(pid, region->end - 1)))
                APPEND(TraceRange, guards, region->start, size);
        }
        if (count < BATCH) break;
    }
    return true;
}

GArray *guards_of(int pid) {
    GArray *guards = ARRAY_OF(TraceRange);
    int pagemap = open(text("/proc/%d/pagemap", pid), O_RDONLY | O_CLOEXEC);
    if (pagemap < 0) return guards;
    if (!add_guards(guards, pid, pagemap, KIND_GUARD))
        add_guards(guards, pid, pagemap, KIND_SWAPPED);
    close(pagemap);
    return guards;
}
