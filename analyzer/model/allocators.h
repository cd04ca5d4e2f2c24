/* Finds the frames of a pool's or a GPU runtime's own allocator, by how they are used: they are the
 * innermost ones of many of the domain's sites. */
#pragma once

#include "model/subject.h"

/* Takes those frames off the `blamed` stacks of the subject's findings. */
void blame_callers_of_allocators(const Subject *subject);
