#include "record/clone.h"

#include "base/config.h"
#include "base/seccomp.h"
#include "base/sys.h"
#include "kernel_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* libc's own name for `clone`, which no sanitizer replaces. */
extern __typeof__(clone) __clone;

static struct {
    long flags, clone;
    _Alignas(16) char stack[16 << 10];
} between;

/* ---- In the clone ---- */

static uintptr_t hexadecimal(const char **text) {
    uintptr_t value = 0;
    for (char digit; (digit = *(*text)++) >= '0';)
        value = value * 16 + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

/* A line of `maps` begins "START-END rw-s". Shared anonymous memory has no file to hold. */
static void unmap_if_shared(const char *line) {
    uintptr_t start = hexadecimal(&line), end = hexadecimal(&line);
    if (line[3] == 's' && !strstr(line, " /dev/zero")) sys(munmap, start, end - start);
}

/* A mapping keeps its file open, and so the file's locks. One of those is the trace's. */
static void unmap_shared_files(void) {
    char text[4096] = "", line[128] = "";
    long maps = sys(openat, AT_FDCWD, "/proc/self/maps", O_RDONLY);
    size_t length = 0;
    for (long size; (size = sys(read, maps, text, sizeof text)) > 0;)
        for (const char *at = text; at < text + size; at++) {
            if (*at == '\n')
                line[length] = 0, length = 0, unmap_if_shared(line);
            else if (length + 1 < sizeof line)
                line[length++] = *at;
        }
    sys(close, maps);
}

/* Closing `ready` lets the program go on. */
static void wait_to_be_read(long ready) {
    unmap_shared_files();
    sys(close, ready);
    long score = sys(openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY);
    sys(write, score, "1000", 4);
    sys(close, score);
    sys(setsid); /* signals for the program's group are not for it */
    sys(prctl, PR_SET_NAME, CLONE_NAME);
    if (config.reader) sys(prctl, PR_SET_PTRACER, config.reader);
    uint64_t signals = 1UL << (CLONE_STAY - 1) | 1UL << (CLONE_END - 1);
    for (long signal = CLONE_STAY; signal == CLONE_STAY || signal == -EINTR;)
        signal = sys(rt_sigtimedwait, &signals, 0, &(struct timespec){CLONE_LEASE_SECONDS},
                     sizeof signals);
}

/* ---- In the go-between, whose return ends it, as it does the clone ---- */

static int go_between(void *unused) {
    (void)unused;
    int ready[2];
    if (sys(close_range, 0, ~0U, CLOSE_IN_OWN_TABLE) != 0 || sys(pipe2, ready, 0) != 0) return 0;
    long clone = sys(clone, between.flags);
    if (clone == 0) return wait_to_be_read(ready[1]), 0;
    sys(close, ready[1]);
    sys(read, ready[0], &(char){0}, 1);
    between.clone = clone;
    return 0;
}

/* ---- In the program ---- */

static bool adopts_orphans(void) {
    int is_reaper = 1;
    sys(prctl, PR_GET_CHILD_SUBREAPER, &is_reaper);
    return is_reaper || sys(getpid) == 1;
}

/* The watcher has looked at the process, but these two belong to each thread. In a new PID
 * namespace, the go-between would become its init. */
static bool thread_is_as_granted(const SnapshotCall *call) {
    struct stat own, children;
    char *status = between.stack;
    return sys_read_file("/proc/thread-self/status", status, sizeof between.stack) &&
           kernel_number(status, "\nSeccomp_filters:") == LOAD(call->filters) &&
           sys(newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid", &own, 0) == 0 &&
           sys(newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children", &children, 0) == 0 &&
           own.st_ino == children.st_ino;
}

SLOW_PATH int clone_process(SnapshotCall *call) {
    call->sp = (uintptr_t)__builtin_frame_address(0);
    int adopter = LOAD(call->adopter);
    if (seccomp_in_use() || !thread_is_as_granted(call) || (!adopter && adopts_orphans())) return 0;
    int saved = errno, flags = adopter ? CLONE_PARENT : 0;
    between.flags = flags, between.clone = 0;
    int pid = __clone(go_between, between.stack + sizeof between.stack,
                      CLONE_VM | CLONE_VFORK | CLONE_FILES | flags, NULL);
    if (pid > 0 && !adopter) sys(wait4, pid, 0, __WALL);
    errno = saved;
    return between.clone > 0 ? (int)between.clone : 0;
}
