#include "record/watcher/calls.h"

#include "base/format.h"
#include "trace/parts.h"
#include "trace_format.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    uint32_t *count;
    int event;
} calls;

static void *pass_on(void *unused) {
    for (uint32_t seen = 0;; eventfd_write(calls.event, 1)) {
        syscall(SYS_futex, calls.count, FUTEX_WAIT, seen, NULL);
        seen = __atomic_load_n(calls.count, __ATOMIC_ACQUIRE);
    }
    return unused;
}

int calls_open(const char *folder) {
    int file = open_private(text("%s/" TRACE_SIZE_FILE, folder), O_RDWR);
    if (file < 0) return -1;
    /* As the shim does: a byte past the counts leaves them as they are. */
    TraceCounts *counts =
        write_at(file, "", 1, sizeof *counts) ? map_shared(file, sizeof *counts) : NULL;
    close(file);
    if (!counts || (calls.event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) return -1;
    calls.count = &counts->calls;
    return g_thread_try_new("calls", pass_on, NULL, NULL) ? calls.event : -1;
}
