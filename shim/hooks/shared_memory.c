/* The os.shared domain: mappings of memory that lives in the kernel, behind a file or a key. */
#include "hooks/shared_memory.h"

#include "base/clock.h"
#include "hooks/next.h"
#include "record/record.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* A memfd is a file in tmpfs. So are devices, which map no memory of the process's own. */
static bool is_in_memory(int file) {
    struct statfs system = {0};
    struct stat status = {0};
    return sys(fstatfs, file, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC) &&
           sys(fstat, file, &status) == 0 && S_ISREG(status.st_mode);
}

bool shared_memory_mapped(const void *start, size_t length, int flags, int file, void *frame) {
    if (!(flags & MAP_SHARED) || wake_flag_is_quiet() || !is_in_memory(file)) return false;
    record_mapping(record_domain(ROW_OS_SHARED, ""), start, length, frame);
    return true;
}

EXPORT void *shmat(int segment, const void *address, int flags) {
    void *start = NEXT(shmat)(segment, address, flags);
    struct shmid_ds status = {0};
    if (start != MAP_FAILED && sys(shmctl, segment, IPC_STAT, &status) == 0)
        record_mapping(record_domain(ROW_OS_SHARED, ""), start, status.shm_segsz, HOOK_FRAME);
    return start;
}

EXPORT int shmdt(const void *start) {
    uint64_t before = clock_ticks();
    int result = NEXT(shmdt)(start);
    if (result == 0) record_range(OP_UNMAP, before, start, 0, CALL_OTHER, NULL);
    return result;
}
