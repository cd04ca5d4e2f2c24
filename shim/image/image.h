/* Stage: makes images. An image is a process from its start, fork or exec to its exit or exec.
 *
 * In:  the first call of any hook; the program's calls that fork, exec, spawn, wait or exit
 *      (process.c), or give up rights (confine.c).
 * Out: a trace file for each image, which says how it ended, and children that are traced too
 *      (environment.h). A shim that waits has a file only while `seep attach` wants one
 *      (attachment.h). */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

/* Starts recording if that has not been tried yet. Returns whether there is a trace to write to. */
bool image_ready(void);

/* Follows exit and fork from now on. Call once, outside any hook. */
void image_follow(void);

/* Whether the caller is the child of a vfork, which runs in its parent's image. */
bool image_is_borrowed(void);

/* Opens what the recorder needs, before the program gives up the right to. */
void image_prepare_for_confinement(void);

/* Notes how the image is about to end. The child of a vfork notes its exec in the parent's trace.
 */
void image_end(enum trace_end how, int code);
