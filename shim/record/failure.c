#include "record/failure.h"

#include "base/clock.h"
#include "record/record.h"
#include "record/wish.h"
#include "site/site.h"

#include <errno.h>
#include <sys/resource.h>

/* A program may fail on purpose, as in a search for a batch size. So after the first wait for a
 * snapshot, it runs for so many times as long as it has waited in all. */
enum { RUN_PER_WAIT = 10 };
/* No machine has this much, so holders would say nothing of such a request. */
#define IMPOSSIBLE_SIZE (UINT64_C(1) << 46)
/* pymalloc's larger objects fail in a hook of their own too. */
enum { LARGEST_SMALL_OBJECT = 512 };

PER_IMAGE static struct {
    int is_busy;
    uint64_t waited_ns, next_ns;
} failures;

static void await_snapshot(void) {
    uint64_t start = clock_monotonic_ns();
    if (start < failures.next_ns) return;
    wish_now();
    uint64_t end = clock_monotonic_ns();
    failures.waited_ns += end - start;
    failures.next_ns = file_header->start_steady_ns + RUN_PER_WAIT * failures.waited_ns;
    /* A pool tries again at once, after it has emptied its cache. */
    if (failures.next_ns < 2 * end - start) failures.next_ns = 2 * end - start;
}

static void note_failure(int domain, DeviceRoom room, size_t size, void *frame) {
    Thread *thread = domain == NO_DOMAIN ? NULL : thread_enter();
    if (!thread) return;
    if (!file_stopped() && SWAP_IF(failures.is_busy, 0, 1)) {
        int saved = errno;
        TraceFailure *failure = &file_header->failure;
        uint32_t site = site_here(thread, ORIGIN(domain, CALL_OTHER, room.number), frame);
        *failure =
            (TraceFailure){failure->count + 1, clock_ticks(), LOAD(file_header->snapshot.work),
                           clock_ticks(),      size,          room.total,
                           room.free,          site};
        if (size < IMPOSSIBLE_SIZE) await_snapshot();
        failure->resumed_ticks = clock_ticks();
        errno = saved;
        STORE(failures.is_busy, 0);
    }
    thread_leave(thread);
}

static uint64_t limit_on(int resource) {
    struct rlimit limit = {RLIM_INFINITY};
    sys(prlimit64, 0, resource, 0, &limit);
    return limit.rlim_cur;
}

SLOW_PATH void record_host_failure(int domain, size_t size, void *frame) {
    if (!size) return;
    Thread *thread = local.thread;
    bool is_small_object = thread && thread->in_pymalloc && thread->state == THREAD_PAUSED &&
                           size <= LARGEST_SMALL_OBJECT;
    if (is_small_object) thread_resume(thread);
    uint64_t data = limit_on(RLIMIT_DATA), space = limit_on(RLIMIT_AS),
             least = data < space ? data : space;
    note_failure(domain, (DeviceRoom){-1, .total = least == RLIM_INFINITY ? 0 : least}, size,
                 frame);
    if (is_small_object) thread_pause();
}

void record_device_failure(int domain, DeviceRoom device, size_t size, void *frame) {
    note_failure(domain, device, size, frame);
}
