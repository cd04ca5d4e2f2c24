/* Numbers that the headers of an older system lack. A build made there also runs on newer kernels.
 * They are the same on x86-64 and aarch64. */
#pragma once

#include <sys/syscall.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

/* CLOSE_RANGE_UNSHARE, CLOSE_RANGE_CLOEXEC and MREMAP_DONTUNMAP. */
enum { CLOSE_IN_OWN_TABLE = 2, CLOSE_ONLY_ON_EXEC = 4, REMAP_KEEPS_OLD_RANGE = 4 };
