/* Runs its arguments by pidfd_spawn, with an empty environment. As a library, it is a simulated
 * pidfd_spawn for a glibc before 2.39: like the real one, it passes through no hook. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((weak)) __typeof__(posix_spawn) pidfd_spawn;

#ifdef LIBRARY
int pidfd_spawn(int *pidfd, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[],
                char *const environment[]) {
    __typeof__(posix_spawn) *spawn = dlsym(RTLD_NEXT, "posix_spawn");
    pid_t child;
    int error = spawn(&child, path, actions, attributes, arguments, environment);
    if (!error) *pidfd = (int)syscall(SYS_pidfd_open, child, 0);
    return error;
}
#else
int main(int count, char **arguments) {
    int pidfd, status;
    return count < 2 || !pidfd_spawn ||
           pidfd_spawn(&pidfd, arguments[1], NULL, NULL, arguments + 1, (char *[]){NULL}) != 0 ||
           wait(&status) < 0 || status != 0;
}
#endif
