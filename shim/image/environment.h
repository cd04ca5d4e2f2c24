/* Keeps seep in the environment of a program that is about to be run, even a cleaned one. The
 * result lives on the caller's stack, because the child of a vfork may not allocate or map. */
#pragma once

#include <stddef.h>

/* How many pointers of space environment_for_child needs; 1 if nothing has to change. */
size_t environment_space(char *const *environment);
char *const *environment_for_child(char *const *environment, char **space, size_t count);

#define CHILD_ENVIRONMENT(name, given)            \
    char *name##_space[environment_space(given)]; \
    char *const *name = environment_for_child(given, name##_space, COUNT(name##_space))

/* Makes a relative SEEP_OUT or LD_PRELOAD absolute in `environ`, for the shells that libc starts by
 * itself after a chdir. Call at start-up. */
void environment_settle(void);
/* Takes the shim out of `environ` if the program's seccomp filter could kill those shells for it.
 */
void environment_leave_if_unsafe(void);

/* Where the environment has lost seep, a shell command exports it. */
size_t environment_command_space(const char *command);
const char *environment_command(const char *command, char *space, size_t size);

#define SHELL_COMMAND(name, given)                       \
    char name##_space[environment_command_space(given)]; \
    const char *name = environment_command(given, name##_space, sizeof name##_space)
