#include "trace/room.h"

#include "base/config.h"
#include "base/sys.h"
#include "trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { DISK_BLOCK = 4096 }; /* a file's last is taken whole */

static uint64_t *written; /* in all; NULL without a size cap */
static TraceBound *bound; /* NULL without one */
static char bound_path[PATH_MAX];

static uint64_t own_written;
static TraceBound own_bound;

/* Returns `unshared` if the file cannot be mapped. */
static void *share(long descriptor, size_t size, void *unshared) {
    struct rlimit limit = {0};
    long at = 0;
    if (descriptor < 0) return unshared;
    /* Writing past the counts allocates their page and leaves another process's alone. */
    if (sys(prlimit64, 0, RLIMIT_FSIZE, 0, &limit) == 0 && limit.rlim_cur > size &&
        sys(pwrite64, descriptor, "", 1, size) == 1)
        at = sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return at > 0 ? (void *)at : unshared;
}

static long open_in_folder(char path[static PATH_MAX], const char *name) {
    text_join(path, PATH_MAX, config.folder, "/", name, NULL);
    return sys(openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

void room_adopt(long size_file, long bound_file) {
    if (config.max_size) written = share(size_file, sizeof *written, &own_written);
    if (config.keep) bound = share(bound_file, sizeof *bound, &own_bound);
    if (config.keep) STORE(bound->bound, config.keep);
    sys(close, size_file);
    sys(close, bound_file);
}

void room_prepare(void) {
    static char path[PATH_MAX];
    if (config.max_size || config.keep)
        room_adopt(config.max_size ? open_in_folder(path, TRACE_SIZE_FILE) : -1,
                   config.keep ? open_in_folder(bound_path, TRACE_BOUND_FILE) : -1);
}

void room_leave(void) {
    if (written && written != &own_written) sys(munmap, written, sizeof *written);
    if (bound && bound != &own_bound) sys(munmap, bound, sizeof *bound);
    written = NULL, bound = NULL;
}

/* A process that can no longer open the file relies on the ceiling. */
static bool has_keeper(void) {
    long descriptor = sys(openat, AT_FDCWD, bound_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return LOAD(bound->ceiling);
    struct flock lock = {.l_type = F_RDLCK};
    bool is_locked = sys(fcntl, descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    sys(close, descriptor);
    return is_locked;
}

/* Stopping is for good, so a keeper that is merely late gets room to catch up. */
static int within_bound(size_t size) {
    uint64_t used = bound ? FETCH_ADD(bound->used, size) + size : 0;
    if (used <= config.keep) return 0;
    int error = !has_keeper()                 ? STOP_NO_KEEPER
                : used > LOAD(bound->ceiling) ? STOP_KEEPER_BEHIND
                                              : 0;
    if (error) FETCH_ADD(bound->used, -size);
    return error;
}

/* Past the size cap a header is still written, as evidence. A bound has a count for that. */
int room_for_file(size_t size) {
    if (written) FETCH_ADD(*written, size);
    int error = within_bound(size + DISK_BLOCK);
    if (error) FETCH_ADD(bound->unrecorded, 1);
    return error;
}

int room_for(size_t size) {
    return written && FETCH_ADD(*written, size) + size > config.max_size ? EDQUOT
                                                                         : within_bound(size);
}
