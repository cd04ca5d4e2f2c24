/* seep cannot read a seccomp filter that it runs under, so a child tries the calls first. */
#pragma once

#include "base/base.h"

/* The index of the first system call that seep would be killed for, or `count`. */
size_t trial_first_fatal(const long *numbers, size_t count);

/* False where a sandbox forbids the call itself, whichever process it is meant for. */
bool trial_allows_ptrace(void);
