#include "snapshot/pause.h"

#include "base/format.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

static bool set_wanted(int file, uint32_t wanted) {
    return pwrite(file, &wanted, sizeof wanted, offsetof(TraceHeader, wants_pause)) > 0;
}

const char *pause_refusal(int pid) {
    /* No thread is traced, so this fails with ESRCH where tracing is allowed. A sandbox that
     * forbids it does not want the process read, and a debugger's user does not want it held up. */
    bool is_forbidden = ptrace(PTRACE_GETEVENTMSG, pid, 0, &(long){0}) < 0 && errno != ESRCH;
    return is_forbidden || process_status(pid, "TracerPid") ? freeze_refusal(pid, pid, EPERM)
                                                            : NULL;
}

bool pause_want_last(int file, uint32_t wanted) {
    return pwrite(file, &wanted, sizeof wanted, offsetof(TraceHeader, wants_last_pause)) > 0;
}

const char *pause_request(const Image *image, int file) {
    int pid = image->header.pid;
    const char *refusal = pause_refusal(pid);
    if (refusal) return refusal;
    /* Each allocation checks whether a sample is due, and looks no further unless it is. */
    struct iovec zero = {&(uint64_t){0}, sizeof(uint64_t)},
                 due = {(void *)image->header.sample_due_at, sizeof(uint64_t)};
    if (!set_wanted(file, 1) || process_vm_writev(pid, &zero, 1, &due, 1, 0) > 0 ||
        errno == ESRCH || errno == EFAULT)
        return NULL;
    int error = errno;
    pause_end(file);
    return freeze_refusal(pid, pid, error);
}

bool pause_is_wanted(int file) {
    uint32_t wanted = 0;
    return pread(file, &wanted, sizeof wanted, offsetof(TraceHeader, wants_pause)) > 0 && wanted;
}

bool pause_has_begun(int file) {
    uint32_t parked = 0;
    return pread(file, &parked, sizeof parked, offsetof(TraceHeader, parked)) > 0 && parked;
}

void pause_end(int file) { set_wanted(file, 0); }

GArray *pause_threads(int pid) {
    GArray *threads = ARRAY_OF(FrozenThread);
    g_autoptr(GArray) tids = process_threads(pid);
    FOR_EACH_VALUE (int, tid, tids)
        APPEND(FrozenThread, threads, .tid = *tid, .sp = process_call(pid, *tid).sp);
    return threads;
}
