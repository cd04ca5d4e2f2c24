#include "trace/room.h"

#include "allowance.h"
#include "base/config.h"
#include "base/sys.h"
#include "kernel_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { DISK_BLOCK = 4096 }; /* a file's last is taken whole */
/* On a network's file system, the counts and the free space are slow to reach. So an image claims
 * room ahead, as *credit*: one part in so many of what it has claimed so far, but at most so many
 * bytes, and one part in so many of any limit. */
enum { CREDIT_PARTS = 8, MOST_CREDIT = 4 << 20, CREDIT_LIMIT_PARTS = 256 };

static TraceCounts own_counts, *counts = &own_counts;
static TraceBound *bound; /* NULL without one, or if its file cannot be mapped */
static char bound_path[PATH_MAX];
static uint64_t disk_allowance, memory_allowance; /* the first is as of the last look */
PER_IMAGE static uint64_t credit, claimed;

/* NULL if the file cannot be mapped. */
static void *share(long descriptor, size_t size) {
    struct rlimit limit = {0};
    long at = 0;
    /* Writing past the counts allocates their page and leaves another process's alone. */
    if (descriptor >= 0 && sys(prlimit64, 0, RLIMIT_FSIZE, 0, &limit) == 0 &&
        limit.rlim_cur > size && sys(pwrite64, descriptor, "", 1, size) == 1)
        at = sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return at > 0 ? (void *)at : NULL;
}

/* In a folder with the sticky bit, O_CREAT is refused for another user's file. */
static long open_in_folder(char path[static PATH_MAX], const char *name) {
    text_join(path, PATH_MAX, config.folder, "/", name, NULL);
    int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    long descriptor = sys(openat, AT_FDCWD, path, flags);
    return descriptor == -ENOENT ? sys(openat, AT_FDCWD, path, flags | O_CREAT, TRACE_FILE_MODE)
                                 : descriptor;
}

/* A compactor frees space, and so corrects the count of its own. */
static uint64_t *used(void) { return bound ? &bound->used : &counts->used; }

static struct statfs look_at_disk(long descriptor) {
    struct statfs disk = {0};
    if (sys(fstatfs, descriptor, &disk) == 0)
        STORE(disk_allowance, allowance_on_disk(&disk, LOAD(*used())));
    return disk;
}

void room_adopt(long size_file, long bound_file) {
    own_counts = (TraceCounts){0};
    counts = share(size_file, sizeof *counts) ?: &own_counts;
    bound = config.keep ? share(bound_file, sizeof *bound) : NULL;
    if (bound) STORE(bound->bound, config.keep);
    if (bound) STORE(bound->is_default, config.is_keep_default);
    disk_allowance = UINT64_MAX;
    struct statfs disk = look_at_disk(size_file);
    bool has_chosen_size = config.max_size || (config.keep && !config.is_keep_default);
    memory_allowance = disk_is_memory(&disk) && !has_chosen_size
                           ? kernel_memory_limit(sys_read_file) / ALLOWANCE_MEMORY_PARTS
                           : UINT64_MAX;
    sys(close, size_file);
    sys(close, bound_file);
}

void room_prepare(void) {
    static char path[PATH_MAX];
    room_adopt(open_in_folder(path, TRACE_SIZE_FILE),
               config.keep ? open_in_folder(bound_path, TRACE_BOUND_FILE) : -1);
}

void room_leave(void) {
    if (room_is_shared()) sys(munmap, counts, sizeof *counts);
    if (bound) sys(munmap, bound, sizeof *bound);
    counts = &own_counts, bound = NULL;
}

bool room_is_shared(void) { return counts != &own_counts; }

void room_count_image(void) { FETCH_ADD(counts->images, 1); }

void room_wake_watchers(void) {
    FETCH_ADD(counts->calls, 1);
    sys_wake(&counts->calls);
}

/* A process that can no longer open the file relies on the ceiling. */
static bool has_compactor(void) {
    long descriptor = sys(openat, AT_FDCWD, bound_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return LOAD(bound->ceiling);
    struct flock lock = {.l_type = F_RDLCK};
    bool is_locked = sys(fcntl, descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    sys(close, descriptor);
    return is_locked;
}

/* Stopping is for good, so a compactor that is merely late gets room to catch up. */
static int why_too_large(uint64_t size) {
    if (size > LOAD(disk_allowance)) return STOP_NO_ROOM;
    if (size > memory_allowance) return STOP_NO_MEMORY;
    if (!config.keep || size <= config.keep) return 0;
    if (!bound) return config.is_keep_default ? 0 : STOP_NO_COMPACTOR;
    return !has_compactor()              ? STOP_NO_COMPACTOR
           : size > LOAD(bound->ceiling) ? STOP_COMPACTOR_BEHIND
                                         : 0;
}

static int claim(uint64_t size) {
    int error = why_too_large(FETCH_ADD(*used(), size) + size);
    if (error) FETCH_ADD(*used(), -size);
    return error;
}

/* Past the size cap a header is still written, as evidence. Otherwise a count is that. */
int room_for_file(size_t size) {
    FETCH_ADD(counts->written, size);
    int error = claim(size + DISK_BLOCK);
    if (error) FETCH_ADD(counts->unrecorded, 1);
    return error;
}

static uint64_t new_credit(void) {
    uint64_t limits[] = {LOAD(claimed) / CREDIT_PARTS, (config.keep - 1) / CREDIT_LIMIT_PARTS,
                         (config.max_size - 1) / CREDIT_LIMIT_PARTS,
                         LOAD(disk_allowance) / CREDIT_LIMIT_PARTS},
             least = MOST_CREDIT; /* a limit of 0 is none, and wraps around */
    for (size_t i = 0; i < COUNT(limits); i++)
        if (limits[i] < least) least = limits[i];
    return least;
}

int room_for(long descriptor, size_t size) {
    for (uint64_t left; (left = LOAD(credit)) >= size;)
        if (SWAP_IF(credit, left, left - size)) return 0;
    look_at_disk(descriptor);
    uint64_t ahead = new_credit(),
             written = FETCH_ADD(counts->written, size + ahead) + size + ahead;
    int error = config.max_size && written > config.max_size ? EDQUOT : claim(size + ahead);
    if (!error) FETCH_ADD(claimed, size + ahead), FETCH_ADD(credit, ahead);
    return error;
}
