#include "record/snapshot/pause.h"

#include "base/format.h"
#include "base/trial.h"
#include "process/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <unistd.h>

static bool set_wanted(int file, uint32_t wanted) {
    return pwrite(file, &wanted, sizeof wanted, offsetof(TraceHeader, wants_pause)) > 0;
}

const char *pause_refusal(int pid) {
    /* A sandbox that forbids tracing does not want the process read, and a debugger's user does not
     * want it held up. */
    if (!trial_allows_ptrace() || process_status(pid, "TracerPid"))
        return freeze_refusal(pid, pid, EPERM);
    Memory memory = memory_open(pid, NULL);
    memory_close(&memory);
    return memory.error == EACCES || memory.error == EPERM ? freeze_refusal(pid, pid, memory.error)
                                                           : NULL;
}

bool pause_want_last(int file, uint32_t wanted) {
    return pwrite(file, &wanted, sizeof wanted, offsetof(TraceHeader, wants_last_pause)) > 0;
}

const char *pause_request(const Image *image, int file) {
    const char *refusal = pause_refusal(image->header.pid);
    /* Each allocation checks whether a sample is due, and looks no further unless it is. */
    if (!refusal && set_wanted(file, 1))
        write_at(file, &(uint64_t){0}, sizeof(uint64_t), offsetof(TraceHeader, sample_due));
    return refusal;
}

bool pause_is_wanted(int file) {
    uint32_t wanted = 0;
    return pread(file, &wanted, sizeof wanted, offsetof(TraceHeader, wants_pause)) > 0 && wanted;
}

bool pause_has_begun(int file) {
    uint32_t parked = 0;
    return pread(file, &parked, sizeof parked, offsetof(TraceHeader, parked)) > 0 && parked;
}

void pause_end(int file) {
    set_wanted(file, 0);
    TraceHeader *header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (header == MAP_FAILED) return; /* the threads find out by themselves, a little later */
    syscall(SYS_futex, &header->wants_pause, FUTEX_WAKE, INT_MAX);
    munmap(header, sizeof *header);
}

GArray *pause_threads(int pid) {
    GArray *threads = ARRAY_OF(FrozenThread);
    g_autoptr(GArray) tids = process_threads(pid);
    FOR_EACH_VALUE (int, tid, tids)
        APPEND(FrozenThread, threads, .tid = *tid, .sp = process_call(pid, *tid).sp);
    return threads;
}
