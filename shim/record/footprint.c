#include "record/footprint.h"

#include "base/clock.h"
#include "base/libc_calls.h"
#include "record/pages.h"

/* Measuring walks free lists or page tables, so it gets one part in TIME_SHARE of the time. */
enum { TIME_SHARE = 1000, MAX_RANGES = 4096 };
/* One thread measures at a time. Its claim lapses after some seconds, as a signal handler may have
 * jumped out of it. */
#define CLAIM_TICKS (UINT64_C(1) << 34)

typedef struct {
    uintptr_t start, end;
} Range;

PER_IMAGE static uint64_t due, own_due, own_answer;
PER_PROCESS static int changing;

/* Other allocators map far more than they touch, so the kernel is asked which pages are resident.
 * That reads `ranges` without the lock: a stale range only blurs one sample. */
static struct {
    bool is_glibc;
    uintptr_t first_break;
    uint64_t last_answer;
    int64_t foreign;
    uint32_t count;
    Range ranges[MAX_RANGES];
} allocator;

void footprint_start(bool glibc_allocator) {
    allocator.is_glibc = glibc_allocator;
    allocator.first_break = sys(brk, 0);
}

static void add(Range added) {
    for (Range *range = allocator.ranges; range < allocator.ranges + allocator.count; range++) {
        if (range->end == added.start) return (void)(range->end = added.end);
        if (range->start == added.end) return (void)(range->start = added.start);
    }
    if (allocator.count < MAX_RANGES) allocator.ranges[allocator.count++] = added;
}

static void cut(Range gone) {
    for (uint32_t i = allocator.count; i--;) {
        Range old = allocator.ranges[i];
        if (old.end <= gone.start || old.start >= gone.end) continue;
        allocator.ranges[i] = allocator.ranges[--allocator.count];
        if (old.start < gone.start) add((Range){old.start, gone.start});
        if (old.end > gone.end) add((Range){gone.end, old.end});
    }
}

static void change(const void *start, size_t length, bool mapped) {
    Range range = {(uintptr_t)start, (uintptr_t)start + sys_whole_pages(length)};
    while (!SWAP_IF(changing, 0, 1)) sys(sched_yield);
    cut(range);
    if (mapped) add(range);
    STORE(changing, 0);
}

void footprint_mapped(const void *start, size_t length) { change(start, length, true); }
void footprint_unmapped(const void *start, size_t length) { change(start, length, false); }

void footprint_forget_built_in(void) {
    if (allocator.is_glibc) change(NULL, -sys_page_size(), false);
}

static uint64_t resident_in(Range range) { return pages_resident(range.start, range.end); }

static uint64_t measure(Range main_arena) {
    uint64_t resident = allocator.is_glibc ? libc_heap_size() : resident_in(main_arena);
    for (uint32_t i = 0; i < LOAD(allocator.count); i++)
        resident += resident_in(allocator.ranges[i]);
    return resident;
}

uint64_t footprint_bytes(bool may_lock) {
    long top = sys(brk, 0);
    Range main_arena = {allocator.first_break, top > 0 ? (uintptr_t)top : allocator.first_break};
    uint64_t start = clock_ticks(), was_due = LOAD(due);
    if ((may_lock || !allocator.is_glibc) && start > was_due &&
        SWAP_IF(due, was_due, start + CLAIM_TICKS)) {
        STORE(allocator.last_answer, measure(main_arena));
        STORE(due, start + (clock_ticks() - start) * TIME_SHARE);
    }
    /* The size of glibc's main arena is always known, however old the last answer is. */
    uint64_t least = allocator.is_glibc ? main_arena.end - main_arena.start : 0,
             answer = LOAD(allocator.last_answer);
    int64_t bytes = (int64_t)(answer > least ? answer : least) - LOAD(allocator.foreign);
    return bytes > 0 ? bytes : 0;
}

void footprint_foreign_break(intptr_t bytes) { FETCH_ADD(allocator.foreign, bytes); }

uint64_t footprint_own_bytes(void) {
    uint64_t start = clock_ticks(), was_due = LOAD(own_due), resident = 0;
    if (start > was_due && SWAP_IF(own_due, was_due, start + CLAIM_TICKS)) {
        TraceRange own;
        for (uint32_t i = 0; sys_image_memory_at(i, &own); i++)
            resident += resident_in((Range){own.start, own.start + own.size});
        STORE(own_answer, resident);
        STORE(own_due, start + (clock_ticks() - start) * TIME_SHARE);
    }
    return LOAD(own_answer);
}
