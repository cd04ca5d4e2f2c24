#include "base/descriptor.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

enum { HIGH = 1000, MOST_HELD = 4 };

static const Descriptor *all_held[MOST_HELD];

/* Takes over `low`, which may be an error. */
static long move_high(long low, rlim_t limit) {
    rlim_t wanted = limit < HIGH + MOST_HELD ? limit - MOST_HELD : HIGH;
    if (low < 0 || (low > 2 && (rlim_t)low >= wanted)) return low;
    long high = sys(fcntl, low, F_DUPFD_CLOEXEC, wanted);
    if (high < 0 && low > 2) return low;
    sys(close, low);
    return high;
}

static long open_high(const char *path, int flags, rlim_t limit) {
    return move_high(sys(openat, AT_FDCWD, path, flags | O_CLOEXEC, TRACE_FILE_MODE), limit);
}

long descriptor_open_high(const char *path, int flags) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    sys(prlimit64, 0, RLIMIT_NOFILE, 0, &limit);
    long number = open_high(path, flags, limit.rlim_cur);
    if (number != -EMFILE || limit.rlim_cur + MOST_HELD > limit.rlim_max) return number;
    /* A descriptor past the limit stays usable, and costs the program none of its own. */
    struct rlimit raised = {limit.rlim_cur + MOST_HELD, limit.rlim_max};
    sys(prlimit64, 0, RLIMIT_NOFILE, &raised, 0);
    number = open_high(path, flags, raised.rlim_cur);
    sys(prlimit64, 0, RLIMIT_NOFILE, &limit, 0);
    return number;
}

bool descriptor_is(const Descriptor *held, long number, struct stat *status) {
    return held->inode && sys(fstat, number, status) == 0 && status->st_dev == held->device &&
           status->st_ino == held->inode;
}

void descriptor_close(Descriptor *held) {
    struct stat status;
    if (descriptor_is(held, held->number, &status)) sys(close, held->number);
    *held = (Descriptor){.number = -1};
}

static long hold(Descriptor *held, long number) {
    struct stat status = {0};
    for (int i = 0; i < MOST_HELD; i++)
        if (LOAD(all_held[i]) == held || SWAP_IF(all_held[i], NULL, held)) break;
    if (number < 0) return number;
    long error = sys(fstat, number, &status);
    if (error)
        sys(close, number);
    else
        *held = (Descriptor){(int)number, status.st_dev, status.st_ino};
    return error ? error : number;
}

long descriptor_replace(Descriptor *held, const char *path, int flags) {
    descriptor_close(held);
    return hold(held, descriptor_open_high(path, flags));
}

long descriptor_adopt(Descriptor *held, long number) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    sys(prlimit64, 0, RLIMIT_NOFILE, 0, &limit);
    descriptor_close(held);
    return hold(held, move_high(number, limit.rlim_cur));
}

bool descriptor_is_the_shims(int number, const struct stat *status) {
    for (int i = 0; i < MOST_HELD; i++) {
        const Descriptor *held = LOAD(all_held[i]);
        if (held && held->number == number && held->inode == status->st_ino &&
            held->device == status->st_dev)
            return true;
    }
    return false;
}
