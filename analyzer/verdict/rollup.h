/* Groups the sites of one process and domain into leaks. No site is in two groups. */
#pragma once

#include "symbols/frame.h"
#include "verdict/judge.h"

/* All the accounts that have one stack. */
typedef struct {
    const Stack *stack;
    GPtrArray *accounts;
    Judgement judgement;
    int user_depth; /* frames from the outermost up to the innermost of the user's */
    bool taken, left_out;
} Member;

typedef struct {
    /* What the members share: their callers, or else the first `shared_frames` frames, continued
     * along the largest member that runs through the user's code. */
    const Stack *stack;
    int shared_frames;
    bool rolled_up; /* `stack` starts at a caller, not at the allocation */
    GPtrArray *members;
    Curve curve;
    Judgement judgement;
} Group;

/* Returns Groups that are growing or inconclusive. Reorders `members`. */
GPtrArray *roll_up(const Axis *axis, GPtrArray *members);

/* Whether two allocating stacks are one leak, reached in two ways. */
bool same_cause(const Stack *a, const Stack *b);
/* How many innermost frames two stacks share. */
int shared_inner_frames(const Stack *a, const Stack *b);
