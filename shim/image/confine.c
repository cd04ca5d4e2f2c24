/* Calls by which a program gives up rights: a new user, a new root, a seccomp filter, no TSC. The
 * recorder takes what it will need while it still can. */
#include "base/clock.h"
#include "base/seccomp.h"
#include "hooks/hooks.h"
#include "hooks/next.h"
#include "image/environment.h"
#include "image/image.h"
#include "image/process.h"
#include "image/ptracer.h"
#include "record/descriptors.h"
#include "record/record.h"
#include "trace/access.h"
#include "trace/file.h"
#include "trace/thread.h"

#include <errno.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdarg.h>

/* `new_user` is 0 for a call that does not change it. */
#define DEFINE_CONFINING(name, parameters, arguments, new_user) \
    EXPORT int name parameters {                                \
        image_prepare_for_confinement();                        \
        access_grant(new_user);                                 \
        return NEXT(name) arguments;                            \
    }

DEFINE_CONFINING(chroot, (const char *path), (path), 0)
DEFINE_CONFINING(setuid, (uid_t user), (user), user)
DEFINE_CONFINING(seteuid, (uid_t user), (user), user)
DEFINE_CONFINING(setreuid, (uid_t real, uid_t effective), (real, effective), effective)
DEFINE_CONFINING(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved),
                 effective)

/* For a thread that may no longer read the clock. */
static void stop_recording(int why) {
    Thread *thread = thread_enter();
    if (!thread) return;
    file_stop(why);
    thread->capacity = 0;
    thread_leave(thread);
}

static bool is_readable(const void *start, size_t size) {
    return sys_readable((uintptr_t)start) && sys_readable((uintptr_t)start + size - 1);
}

/* NULL if the kernel will refuse it. */
static SeccompFilter *copy_filter(const struct sock_fprog *program) {
    /* An earlier filter may forbid the probe itself. The new one is then taken as strict. */
    if (!sys_readable((uintptr_t)&program)) return seccomp_add(NULL);
    bool is_whole = is_readable(program, sizeof *program) && program->len &&
                    is_readable(program->filter, program->len * sizeof *program->filter);
    return is_whole ? seccomp_add(program) : NULL;
}

/* The child of a vfork filters itself alone, and must leave its parent's state as it is. */
static SeccompFilter *before_seccomp(bool strict, long program) {
    if (!(strict || program) || image_is_borrowed()) return NULL;
    image_prepare_for_confinement();
    if (strict) stop_recording(ENOSYS);
    SeccompFilter *filter =
        strict ? seccomp_add(NULL) : copy_filter((const struct sock_fprog *)program);
    environment_leave_if_unsafe();
    return filter;
}

/* Like libc, these take as many arguments as any call could have. */
#define TAKE_ARGUMENTS(values, count, last)                             \
    long values[count];                                                 \
    va_list rest;                                                       \
    va_start(rest, last);                                               \
    for (int i = 0; i < (count); i++) (values)[i] = va_arg(rest, long); \
    va_end(rest)

static SeccompFilter *before_prctl(int option, const long *given) {
    if (option == PR_SET_TSC && given[0] == PR_TSC_SIGSEGV) {
        if (clock_is_tsc) stop_recording(STOP_NO_CLOCK); /* an image's ticks have one unit */
        clock_avoid_tsc();
    }
    bool is_seccomp = option == PR_SET_SECCOMP &&
                      (given[0] == SECCOMP_MODE_STRICT || given[0] == SECCOMP_MODE_FILTER);
    return is_seccomp ? before_seccomp(given[0] == SECCOMP_MODE_STRICT, given[1]) : NULL;
}

static void after_prctl(int option, const long *given) {
    if (option == PR_SET_PTRACER && !image_is_borrowed()) ptracer_chosen(given[0]);
}

EXPORT int prctl(int option, ...) {
    TAKE_ARGUMENTS(given, 4, option);
    SeccompFilter *filter = before_prctl(option, given);
    int result = NEXT(prctl)(option, given[0], given[1], given[2], given[3]);
    if (result < 0) seccomp_withdraw(filter);
    if (result == 0) after_prctl(option, given);
    return result;
}

/* libc has no other way to make the seccomp call. Some programs also exit, exec or get descriptors
 * through here. */
EXPORT long syscall(long number, ...) {
    TAKE_ARGUMENTS(given, 6, number);
    SeccompFilter *filter = NULL;
    if (number == SYS_seccomp && (int)given[0] == SECCOMP_SET_MODE_FILTER)
        filter = before_seccomp(false, given[2]);
    /* With flags or an argument, it is libseccomp asking whether the call exists. */
    if (number == SYS_seccomp && (int)given[0] == SECCOMP_SET_MODE_STRICT && !(int)given[1] &&
        !given[2])
        filter = before_seccomp(true, 0);
    if (number == SYS_prctl) filter = before_prctl((int)given[0], given + 1);
    if (number == SYS_exit_group) image_end(END_EXIT, (uint8_t)given[0]);
    if (number == SYS_execve)
        return process_raw_execve((char *)given[0], (char **)given[1], (char **)given[2]);
    if (number == SYS_execveat) return process_raw_execveat(given);
    if (number == SYS_close) descriptors_closing((int)given[0]);
    long result = NEXT(syscall)(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    if (result < 0) seccomp_withdraw(filter);
    if (number == SYS_prctl && result == 0) after_prctl((int)given[0], given + 1);
    if (system_call_opens(number) && !FROM_ALLOCATOR()) descriptors_opened((int)result, HOOK_FRAME);
    return result;
}
