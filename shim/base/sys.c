#include "base/sys.h"

#include "base/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

TraceOwnMemory sys_own_memory;
PER_PROCESS int sys_own_pid;

static struct {
    dev_t device;
    ino_t inode;
} first_stderr;

/* Not through libc, whose `syscall` sets errno, and is one of the shim's own hooks. */
static long enter_kernel(long number, const long arguments[static 6]) {
#ifdef __x86_64__
    register long fourth __asm__("r10") = arguments[3], fifth __asm__("r8") = arguments[4],
                         sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1],
                     x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3],
                     x4 __asm__("x4") = arguments[4], x5 __asm__("x5") = arguments[5],
                     x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
#endif
}

long sys_call(long number, enum shim_need need, const long arguments[static 6]) {
    return seccomp_allows(number, need, arguments) ? enter_kernel(number, arguments) : -ENOSYS;
}

void *sys_memory(size_t size) {
    long at = sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return at < 0 ? NULL : (void *)at;
}

static size_t own_ranges(void) {
    uint64_t count = LOAD(sys_own_memory.count);
    return count < TRACE_MAX_OWN_RANGES ? count : TRACE_MAX_OWN_RANGES;
}

/* An entry whose start is 0 is free. */
static void list_own(uintptr_t start, size_t size) {
    TraceRange *ranges = sys_own_memory.ranges;
    for (size_t i = 0; i < TRACE_MAX_OWN_RANGES; i++) {
        if (LOAD(ranges[i].start) || !SWAP_IF(ranges[i].start, 0, start)) continue;
        STORE(ranges[i].size, size);
        for (uint64_t count; (count = LOAD(sys_own_memory.count)) <= i;)
            SWAP_IF(sys_own_memory.count, count, i + 1);
        return;
    }
}

void *sys_listed_memory(size_t size) {
    void *memory = sys_memory(size);
    if (memory) list_own((uintptr_t)memory, size);
    return memory;
}

void *sys_image_memory(size_t size) {
    void *memory = sys_memory(size);
    if (!memory) return NULL;
    if (sys(madvise, memory, size, MADV_WIPEONFORK) != 0) {
        sys(munmap, memory, size);
        return NULL;
    }
    list_own((uintptr_t)memory, size);
    return memory;
}

bool sys_image_memory_at(uint32_t index, TraceRange *own) {
    if (index >= own_ranges()) return false;
    own->size = LOAD(sys_own_memory.ranges[index].size);
    own->start = LOAD(sys_own_memory.ranges[index].start);
    return true;
}

void sys_free_image_memory(void *memory, size_t size) {
    for (TraceRange *own = sys_own_memory.ranges; own < sys_own_memory.ranges + own_ranges(); own++)
        if (LOAD(own->start) == (uintptr_t)memory) STORE(own->size, 0), STORE(own->start, 0);
    sys(munmap, memory, size);
}

void sys_zero(void *start, size_t size) {
    char *end = (char *)start + size, *first = (char *)sys_whole_pages((uintptr_t)start),
         *last = (char *)((uintptr_t)end & -sys_page_size());
    if (first >= last || sys(madvise, first, last - first, MADV_DONTNEED) < 0) first = last = end;
    memset(start, 0, first - (char *)start);
    memset(last, 0, end - last);
}

bool sys_is_borrowed(void) {
    long pid = sys(getpid);
    return sys_own_pid && pid > 0 && pid != sys_own_pid;
}

uint64_t sys_block_signals(void) {
    /* A sandbox may answer a call with SIGSYS, which kills if it is blocked. */
    uint64_t blocked = ~(1UL << (SIGSYS - 1)), before = 0;
    sys(rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof before);
    return before;
}

void sys_restore_signals(const uint64_t *mask) {
    sys(rt_sigprocmask, SIG_SETMASK, mask, 0, sizeof *mask);
}

void sys_sleep(uint64_t nanoseconds, const uint32_t *word, uint32_t value) {
    struct timespec time = {(time_t)(nanoseconds / SECOND_NS), (long)(nanoseconds % SECOND_NS)};
    sys(futex, word ?: &value, FUTEX_WAIT, value, &time);
}

void sys_wake(const uint32_t *word) { sys(futex, word, FUTEX_WAKE, INT_MAX); }

size_t sys_page_size(void) { return getauxval(AT_PAGESZ); }

size_t sys_whole_pages(size_t size) {
    size_t page = sys_page_size();
    return (size + page - 1) & -page;
}

bool sys_readable(uintptr_t address) {
    /* The kernel copies the set before it looks at `how`, which is invalid on purpose. */
    return address >= 4096 && sys(rt_sigprocmask, -1, address & ~7UL, 0, 8) == -EINVAL;
}

bool sys_exists(const char *path) {
    return sys(newfstatat, AT_FDCWD, path, &(struct stat){0}, 0) == 0;
}

bool sys_read_file(const char *path, char *text, size_t capacity) {
    long file = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    long size = sys(read, file, text, capacity - 1);
    sys(close, file);
    text[size > 0 ? size : 0] = 0;
    return size > 0;
}

/* Without /proc, the less safe way to ask is left. */
void sys_look_for_filters(void) {
    static char status[8192];
    if (sys_read_file("/proc/thread-self/status", status, sizeof status))
        seccomp_notice(status);
    else if (sys(prctl, PR_GET_SECCOMP) != 0)
        seccomp_notice_unknown();
}

bool text_join(char *out, size_t capacity, ...) {
    va_list parts;
    va_start(parts, capacity);
    const char *part;
    size_t used = 0;
    bool fits = true;
    while ((part = va_arg(parts, const char *))) {
        while (*part && used + 1 < capacity) out[used++] = *part++;
        fits &= !*part;
    }
    va_end(parts);
    out[used] = 0;
    return fits;
}

bool text_ends_with(const char *text, size_t length, const char *end) {
    return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

const char *text_number(char buffer[static 24], uint64_t value) {
    char *digit = buffer + 23;
    *digit = 0;
    do *--digit = (char)('0' + value % 10);
    while (value /= 10);
    return digit;
}

void sys_remember_stderr(void) {
    struct stat status = {0};
    sys(fstat, STDERR_FILENO, &status);
    first_stderr.device = status.st_dev;
    first_stderr.inode = status.st_ino;
}

void sys_warn(const char *what, const char *detail) {
    struct stat status = {0};
    if (sys(fstat, STDERR_FILENO, &status) < 0 || status.st_dev != first_stderr.device ||
        status.st_ino != first_stderr.inode)
        return;
    char line[sizeof "seep: : \n" + strlen(what) + strlen(detail)];
    text_join(line, sizeof line, "seep: ", what, ": ", detail, "\n", NULL);

    /* A closed pipe or a file-size limit answers the write with a fatal signal. Swallow it. */
    uint64_t fatal = 1UL << (SIGPIPE - 1) | 1UL << (SIGXFSZ - 1), before = 0;
    sys(rt_sigprocmask, SIG_BLOCK, &fatal, &before, 8);
    long result = sys(write, STDERR_FILENO, line, strlen(line));
    if (result == -EPIPE || result == -EFBIG)
        sys(rt_sigtimedwait, &fatal, 0, &(struct timespec){0}, 8);
    sys(rt_sigprocmask, SIG_SETMASK, &before, 0, 8);
}
