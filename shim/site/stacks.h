/* What a recorder remembers of its thread's stacks. It lies just after the Thread, so that finding
 * it costs no load. */
#pragma once

#include "site/foreign.h"
#include "site/python.h"
#include "site/recall.h"
#include "trace/thread.h"

enum { DEFINED_BITS = 13 };

typedef struct {
    Unwinder unwinder;
    Recall recall;
    PythonStack python;
    uint32_t guesses_left, checks;       /* before the next is checked */
    uint32_t waiting_frames;             /* that it last took (waiting.h), or 0 */
    uint64_t waiting_until;              /* in ticks: how long it trusts them */
    uint64_t defined[1 << DEFINED_BITS]; /* frames lately defined, in the form of intern.h */
    ForeignStack foreign;
} Stacks;

_Static_assert(sizeof(Thread) % _Alignof(Stacks) == 0, "Stacks must be aligned after a Thread");

INLINE Stacks *stacks_of(Thread *thread) { return (Stacks *)(thread + 1); }

/* For thread_upcalls. */
void stacks_adopt(Thread *thread);
void stacks_repair(Thread *thread);
