#include "base/bell.h"

#include "base/clock.h"
#include "base/descriptor.h"

#include <sys/mman.h>
#include <sys/resource.h>

Bell bell __attribute__((section(".bss.bell")));
EXPORT Bell *const seep_bell = &bell;
uint64_t bell_slept_at = BELL_AWAKE;

static Descriptor shared;

/* seep writes random numbers. Neither side counts, so a lost race cannot bring an old one back. */
void bell_ring(void) { STORE(bell.rings, (uint32_t)(clock_ticks() * TRACE_MIXER >> 32)); }

void bell_share(void) {
    struct rlimit limit = {0}; /* writing past it would raise SIGXFSZ */
    if (sys(prlimit64, 0, RLIMIT_FSIZE, 0, &limit) < 0 || limit.rlim_cur < sizeof bell) return;
    long file = descriptor_adopt(&shared, sys(memfd_create, ATTACH_BELL_FILE, MFD_CLOEXEC));
    if (file >= 0 && sys(pwrite64, file, &bell, sizeof bell, 0) == sizeof bell)
        sys(mmap, &bell, sizeof bell, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
}

void bell_after_closing(unsigned first, unsigned last) {
    struct stat status;
    unsigned number = shared.number;
    if (shared.inode && first <= number && number <= last &&
        !descriptor_is(&shared, number, &status) && !sys_is_borrowed())
        bell_share();
}
