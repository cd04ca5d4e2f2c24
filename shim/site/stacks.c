#include "site/stacks.h"

#include <string.h>

void stacks_adopt(Thread *thread) { unwind_reset(&stacks_of(thread)->unwinder); }

void stacks_repair(Thread *thread) {
    Stacks *stacks = stacks_of(thread);
    unwind_reset(&stacks->unwinder);
    stacks->python.key = stacks->python.hash = stacks->python.depth = 0;
    memset(stacks->defined, 0, sizeof stacks->defined);
}
