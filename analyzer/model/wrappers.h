/* Finds a program's own wrappers around malloc, by how they are used. A wrapper is a small function
 * that many callers allocate through, where most of them do not leak. */
#pragma once

#include "model/subject.h"

/* Tells the subject's namer of them. Call once its findings are known. */
void find_wrappers(const Subject *subject);
