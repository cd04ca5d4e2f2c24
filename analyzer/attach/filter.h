/* Whether a process's seccomp filters could kill it for a system call of the shim's. */
#pragma once

/* NULL if they could not, or else the cause and the remedy. Reading them stops a thread briefly. */
const char *filter_danger(int pid);
