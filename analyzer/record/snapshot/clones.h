/* Whether a process can be cloned without harm (shim/record/clone.h). */
#pragma once

#include "trace/image.h"

/* Whether its kernel, its seccomp filters, its devices and its mappings allow it. */
bool clone_is_safe(const Image *image);

/* The bytes that a clone of it may come to cost, if it rewrites all that it has. */
uint64_t clone_cost(int pid);

/* Its parent, if that is the seep which started this watcher; else 0. */
int clone_adopter(const Image *image);

/* A *handle* is a descriptor for a clone, which never comes to mean another process as its pid may.
 * The first returns one, or -1. The second returns false if the clone has ended. */
int clone_open(int clone);
bool clone_signal(int handle, int signal);
