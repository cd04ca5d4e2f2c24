#include "base/wake_flag.h"

#include "base/clock.h"
#include "base/descriptor.h"

#include <sys/mman.h>
#include <sys/resource.h>

WakeFlag wake_flag __attribute__((section(".bss.wake_flag")));
/* This name and the memfd's stay the same in every release, so that seep knows an older shim. */
EXPORT WakeFlag *const seep_bell = &wake_flag;
uint64_t wake_flag_slept_at = WAKE_FLAG_AWAKE;

static Descriptor shared;

/* seep writes random numbers. Neither side counts, so a lost race cannot bring an old one back. */
void wake_flag_change(void) {
    STORE(wake_flag.value, (uint32_t)(clock_ticks() * TRACE_MIXER >> 32));
}

void wake_flag_share(void) {
    struct rlimit limit = {0}; /* writing past it would raise SIGXFSZ */
    if (sys(prlimit64, 0, RLIMIT_FSIZE, 0, &limit) < 0 || limit.rlim_cur < sizeof wake_flag) return;
    long file = descriptor_adopt(&shared, sys(memfd_create, ATTACH_WAKE_FLAG_FILE, MFD_CLOEXEC));
    if (file >= 0 && sys(pwrite64, file, &wake_flag, sizeof wake_flag, 0) == sizeof wake_flag)
        sys(mmap, &wake_flag, sizeof wake_flag, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
            file, 0);
}

void wake_flag_after_closing(unsigned first, unsigned last) {
    struct stat status;
    unsigned number = shared.number;
    if (shared.inode && first <= number && number <= last &&
        !descriptor_is(&shared, number, &status) && !sys_is_borrowed())
        wake_flag_share();
}
