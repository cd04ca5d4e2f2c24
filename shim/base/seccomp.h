/* Copies of the seccomp filters that the program installs. The shim runs them on its own system
 * calls first, and leaves out any that would kill or trap the program. A filter counts for every
 * thread, whichever installed it.
 *
 * An *unknown* filter is one that the shim did not see installed, such as a container's or a
 * service manager's. It cannot be read, so the shim then leaves out every optional call. */
#pragma once

#include "shim_calls.h"

#include <linux/filter.h>
#include <stdbool.h>

typedef struct SeccompFilter SeccompFilter;

/* Call before the kernel has it. NULL stands for strict mode. */
SeccompFilter *seccomp_add(const struct sock_fprog *program);
/* The kernel refused it. Accepts NULL. */
void seccomp_withdraw(SeccompFilter *filter);

/* Both note an unknown filter; the second, if this text of /proc's `status` shows one. */
void seccomp_notice_unknown(void);
void seccomp_notice(const char *status);

/* Whether there is a known filter. */
bool seccomp_in_use(void);
bool seccomp_allows(long number, enum shim_need need, const long arguments[static 6]);
/* Whether a known filter could kill a shim that does not know it, as one that starts after an exec.
 * That shim names `watcher` as its ptracer, unless it is 0. */
bool seccomp_endangers_next_shim(long watcher);
