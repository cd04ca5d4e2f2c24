/* The *guard* below a thread's stack used to be a mapping of its own. From glibc 2.42 on Linux 6.13
 * it is only a mark in the page table, so that all the stacks show as one mapping. */
#pragma once

#include "base/base.h"

/* Of either kind. */
enum { LARGEST_GUARD = 64 << 10 };

/* The TraceRanges of the process's guards of that kind, in order. */
GArray *guards_of(int pid);
