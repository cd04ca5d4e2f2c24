/* Finds silent work: CPU time in which an image makes next to no calls, as under an allocator or a
 * collector of its own. Its clock is that CPU time. */
#pragma once

#include "verdict/work.h"

/* The part of `within` that is mostly silent. It is empty if there is too little. */
Span silent_work(const Work *work, Span within);

/* Whether most of the CPU time in `span` was silent. */
bool is_mostly_silent(const Work *work, Span span);
