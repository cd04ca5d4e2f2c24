#pragma once

/* syscall(SYS_execve, ...), followed like any other exec. */
int process_raw_execve(const char *path, char *const arguments[], char *const given[]);
/* Takes the arguments of the system call. */
int process_raw_execveat(const long *given);
