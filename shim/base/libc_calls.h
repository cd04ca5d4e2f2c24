/* Two questions to glibc, each of which an older one answers in another way. */
#pragma once

#include "base/libc.h"

/* strerror would translate, and so allocate. NULL for an unknown number. */
const char *libc_error_text(int error);

/* Bytes that glibc's malloc has taken from the kernel. It locks each arena in turn. */
uint64_t libc_heap_size(void);
