#include "base/trial.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool has_filter(void) {
    g_autofree char *status = NULL;
    g_file_get_contents("/proc/self/status", &status, NULL, NULL);
    return status && strstr(status, "\nSeccomp:\t2");
}

/* The arguments are invalid, so that no call does anything. */
static _Noreturn void try_calls(const long *numbers, size_t count, volatile size_t *survived) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}); /* 1 also stops a core that is piped */
    for (; *survived < count; ++*survived)
        syscall(numbers[*survived], -1L, -1L, -1L, -1L, -1L, -1L);
    _exit(0);
}

size_t trial_first_fatal(const long *numbers, size_t count) {
    if (!has_filter()) return count;
    size_t *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) return 0;
    long child = syscall(SYS_clone, 0, 0, 0, 0, 0); /* its end sends no signal */
    if (child == 0) try_calls(numbers, count, shared);
    while (child > 0 && waitpid((int)child, NULL, __WALL) < 0 && errno == EINTR) continue;
    size_t survived = *shared;
    munmap(shared, sizeof *shared);
    return survived;
}

bool trial_allows_ptrace(void) {
    static int allows = -1;
    /* seep is not traced by itself, so the call fails with ESRCH if it reaches the kernel. */
    if (allows < 0)
        allows = trial_first_fatal((long[]){SYS_ptrace}, 1) &&
                 ptrace(PTRACE_GETEVENTMSG, getpid(), 0, &(long){0}) < 0 && errno == ESRCH;
    return allows;
}
