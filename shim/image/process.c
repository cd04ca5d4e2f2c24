/* Follows the process tree: exec, spawn, exit, and how children ended. These may run in the child
 * of a vfork, which shares the parent's memory and must not end its image. */
#include "image/process.h"

#include "hooks/next.h"
#include "image/environment.h"
#include "image/image.h"
#include "kernel_memory.h"
#include "record/descriptors.h"
#include "record/record.h"

#include <stdarg.h>

/* An exec that returns has failed, and the image goes on. */
#define EXEC(call) (image_end(END_EXEC, 0), (call), image_end(END_UNKNOWN, 0), -1)

static int run_path(const char *path, char *const arguments[], char *const given[]) {
    CHILD_ENVIRONMENT(environment, given);
    return EXEC(NEXT(execve)(path, arguments, environment));
}

static int run_name(const char *name, char *const arguments[], char *const given[]) {
    CHILD_ENVIRONMENT(environment, given);
    return EXEC(NEXT(execvpe)(name, arguments, environment));
}

EXPORT int execve(const char *path, char *const arguments[], char *const given[]) {
    return run_path(path, arguments, given);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const given[]) {
    return run_name(name, arguments, given);
}

EXPORT int execv(const char *path, char *const arguments[]) {
    return run_path(path, arguments, environ);
}

EXPORT int execvp(const char *name, char *const arguments[]) {
    return run_name(name, arguments, environ);
}

int process_raw_execve(const char *path, char *const arguments[], char *const given[]) {
    CHILD_ENVIRONMENT(environment, given);
    return EXEC(NEXT(syscall)(SYS_execve, path, arguments, environment));
}

int process_raw_execveat(const long *given) {
    CHILD_ENVIRONMENT(environment, (char **)given[3]);
    return EXEC(NEXT(syscall)(SYS_execveat, given[0], given[1], given[2], environment, given[4]));
}

EXPORT int fexecve(int file, char *const arguments[], char *const given[]) {
    CHILD_ENVIRONMENT(environment, given);
    return EXEC(NEXT(fexecve)(file, arguments, environment));
}

EXPORT int execveat(int folder, const char *path, char *const arguments[], char *const given[],
                    int flags) {
    CHILD_ENVIRONMENT(environment, given);
    return EXEC(NEXT(execveat)(folder, path, arguments, environment, flags));
}

static int run_listed(__typeof__(run_path) *run, const char *program, const char *first,
                      va_list rest, bool has_environment) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *)) count++;
    va_end(counting);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) arguments[i] = va_arg(rest, char *);
    return run(program, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LISTED(name, run, has_environment)                            \
    EXPORT int name(const char *program, const char *first, ...) {           \
        va_list rest;                                                        \
        va_start(rest, first);                                               \
        int result = run_listed(run, program, first, rest, has_environment); \
        va_end(rest);                                                        \
        return result;                                                       \
    }

DEFINE_LISTED(execl, run_path, false)
DEFINE_LISTED(execle, run_path, true)
DEFINE_LISTED(execlp, run_name, false)

#define DEFINE_SPAWN(name)                                                                      \
    EXPORT int name(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions, \
                    const posix_spawnattr_t *attributes, char *const arguments[],               \
                    char *const given[]) {                                                      \
        CHILD_ENVIRONMENT(environment, given);                                                  \
        pid_t own, *child = pid ? pid : &own;                                                   \
        int error = NEXT(name)(child, program, actions, attributes, arguments, environment);    \
        if (!error) record_child(NOTE_SPAWNED, *child, 0);                                      \
        return error;                                                                           \
    }

DEFINE_SPAWN(posix_spawn)
DEFINE_SPAWN(posix_spawnp)

/* 0 if /proc does not say. */
static int pid_behind(int pidfd) {
    char path[48], number[24], text[256];
    text_join(path, sizeof path, "/proc/self/fdinfo/", text_number(number, pidfd), NULL);
    return sys_read_file(path, text, sizeof text) ? (int)kernel_number(text, "\nPid:") : 0;
}

#define DEFINE_PIDFD_SPAWN(name)                                                                  \
    EXPORT __typeof__(posix_spawn) name;                                                          \
    int name(int *pidfd, const char *program, const posix_spawn_file_actions_t *actions,          \
             const posix_spawnattr_t *attributes, char *const arguments[], char *const given[]) { \
        CHILD_ENVIRONMENT(environment, given);                                                    \
        int error = NEXT(name)(pidfd, program, actions, attributes, arguments, environment);      \
        int child = error ? 0 : pid_behind(*pidfd);                                               \
        if (child) record_child(NOTE_SPAWNED, child, 0);                                          \
        if (!error) descriptors_opened(*pidfd, HOOK_FRAME);                                       \
        return error;                                                                             \
    }

OPTIONAL_SPAWNS(DEFINE_PIDFD_SPAWN)

/* These two spawn the shell from inside libc, where no hook sees the environment. */
EXPORT int system(const char *given) {
    SHELL_COMMAND(command, given);
    return NEXT(system)(command);
}

EXPORT FILE *popen(const char *given, const char *mode) {
    SHELL_COMMAND(command, given);
    FILE *stream = NEXT(popen)(command, mode);
    if (stream) descriptors_opened(fileno(stream), HOOK_FRAME);
    return stream;
}

EXPORT void _exit(int status) {
    image_end(END_EXIT, status & 0xff);
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) { _exit(status); }

EXPORT void quick_exit(int status) {
    image_end(END_EXIT, status & 0xff);
    NEXT(quick_exit)(status);
    __builtin_unreachable();
}

/* The parent exits inside libc. Whichever process returns goes on. */
EXPORT int daemon(int keep_folder, int keep_descriptors) {
    image_end(END_EXIT, 0);
    int result = NEXT(daemon)(keep_folder, keep_descriptors);
    image_end(END_UNKNOWN, 0);
    return result;
}

/* A process cannot say what killed it, but its parent hears. */
static pid_t reaped(pid_t child, const int *status) {
    if (child > 0 && (WIFSIGNALED(*status) || WIFEXITED(*status)))
        record_child(NOTE_REAPED, child, WIFSIGNALED(*status) ? WTERMSIG(*status) : 0);
    return child;
}

EXPORT pid_t wait4(pid_t which, int *status, int options, struct rusage *usage) {
    int own;
    if (!status) status = &own;
    return reaped(NEXT(wait4)(which, status, options, usage), status);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage) {
    return wait4(-1, status, options, usage);
}

/* Not through wait4, which is no cancellation point in an older glibc. */
EXPORT pid_t waitpid(pid_t which, int *status, int options) {
    int own;
    if (!status) status = &own;
    return reaped(NEXT(waitpid)(which, status, options), status);
}

EXPORT pid_t wait(int *status) { return waitpid(-1, status, 0); }

EXPORT int waitid(idtype_t kind, id_t which, siginfo_t *info, int options) {
    int result = NEXT(waitid)(kind, which, info, options);
    if (result == 0 && info && info->si_pid > 0 && info->si_code >= CLD_EXITED &&
        info->si_code <= CLD_DUMPED)
        record_child(NOTE_REAPED, info->si_pid, info->si_code == CLD_EXITED ? 0 : info->si_status);
    return result;
}
