#include "trace/instant.h"

#include "base/base.h"
#include "kernel_files.h"

enum { MATCHES_NONE = 2 }; /* a known clock has an odd number */

Instant instant_now(void) {
    static gsize clock;
    if (g_once_init_enter(&clock))
        g_once_init_leave(&clock, kernel_clock_id(read_small_file) ?: MATCHES_NONE);
    return (Instant){g_get_real_time() * 1000, g_get_monotonic_time() * 1000, clock};
}
