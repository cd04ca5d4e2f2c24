/* Works out what a seccomp filter's code can answer. */
#pragma once

#include "base/base.h"

#include <linux/filter.h>

/* Whether it could kill or trap that system call, with any arguments. */
bool bpf_could_kill(const struct sock_filter *code, size_t length, uint32_t number);
