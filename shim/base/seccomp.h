/* Copies of the seccomp filters that the program installs. The shim runs them on its own system
 * calls first, and leaves out any that would kill or trap the program. A filter counts for every
 * thread, whichever installed it. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

typedef struct SeccompFilter SeccompFilter;

/* Call before the kernel has it. NULL stands for strict mode. Returns NULL if `program` is one that
 * the kernel will refuse. */
SeccompFilter *seccomp_add(const struct sock_fprog *program);
/* The kernel refused it. Accepts NULL. */
void seccomp_withdraw(SeccompFilter *filter);

bool seccomp_in_use(void);
bool seccomp_allows(long number, const long arguments[static 6]);
