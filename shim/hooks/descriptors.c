/* The calls that make, close and probe descriptors. The real call comes first and alone, so errno
 * and cancellation are as without the shim. */
#include "hooks/hooks.h"

#include "base/descriptor.h"
#include "hooks/next.h"
#include "record/descriptors.h"
#include "record/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

static bool duplicates(long command) {
    return (int)command == F_DUPFD || (int)command == F_DUPFD_CLOEXEC;
}

/* A stream in memory has no descriptor, and fileno would set errno for it. */
static int of_stream(long stream) {
    int saved = errno, number = stream ? fileno((FILE *)stream) : -1;
    errno = saved;
    return number;
}

static int of_folder(long folder) { return folder ? dirfd((DIR *)folder) : -1; }

/* Each hook has a name of its own in C, so that it need not agree with libc's declaration. */
#define HOOK(name)                                 \
    static AnyFunction *next_##name;               \
    EXPORT AnyFunction hook_##name __asm__(#name); \
    long hook_##name(long a, long b, long c, long d, long e, long f)
#define PASS_ON(name) \
    (UNLIKELY(!next_##name) ? next_find() : (void)0, next_##name(a, b, c, d, e, f))

#define OPENS(name, number)                                                   \
    HOOK(name) {                                                              \
        long result = PASS_ON(name);                                          \
        if (!FROM_ALLOCATOR()) descriptors_opened((int)(number), HOOK_FRAME); \
        return result;                                                        \
    }
#define OPENS_TWO(name, first, second)                           \
    HOOK(name) {                                                 \
        long result = PASS_ON(name);                             \
        if ((int)result != 0 || FROM_ALLOCATOR()) return result; \
        descriptors_opened(first, HOOK_FRAME);                   \
        descriptors_opened(second, HOOK_FRAME);                  \
        return result;                                           \
    }
#define CLOSES(name, first, last)                                 \
    HOOK(name) {                                                  \
        unsigned from = (unsigned)(first), to = (unsigned)(last); \
        descriptors_closing_range(from, to);                      \
        long result = PASS_ON(name);                              \
        wake_flag_after_closing(from, to);                        \
        return result;                                            \
    }
/* Programs find their open descriptors by trying each number, and the shim's are not theirs. */
#define PROBES(name, number, status)                                                              \
    HOOK(name) {                                                                                  \
        long result = PASS_ON(name);                                                              \
        if ((int)result != 0 || !descriptor_is_the_shims((int)(number), (struct stat *)(status))) \
            return result;                                                                        \
        errno = EBADF;                                                                            \
        return -1;                                                                                \
    }
#include "hooks/descriptors.def"

/* Another process can send descriptors along with a message. */
HOOK(recvmsg) {
    long result = PASS_ON(recvmsg);
    struct msghdr *message = (void *)b;
    for (struct cmsghdr *part = result >= 0 ? CMSG_FIRSTHDR(message) : NULL; part;
         part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
        for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; i++)
            descriptors_opened(((int *)CMSG_DATA(part))[i], HOOK_FRAME);
    }
    return result;
}

bool system_call_opens(long number) {
    static const long calls[] = {
        SYS_openat,      SYS_openat2,         SYS_memfd_create,   SYS_pidfd_open, SYS_pidfd_getfd,
        SYS_userfaultfd, SYS_perf_event_open, SYS_io_uring_setup, SYS_eventfd2,   SYS_accept4};
    for (size_t i = 0; i < COUNT(calls); i++)
        if (number == calls[i]) return true;
    return false;
}

void descriptor_hooks_find(void) {
#undef OPENS
#undef OPENS_TWO
#undef CLOSES
#undef PROBES
#define OPENS(name, ...) next_##name = next_or_hide(#name);
#define OPENS_TWO OPENS
#define CLOSES OPENS
#define PROBES OPENS
#include "hooks/descriptors.def"
    OPENS(recvmsg)
}
