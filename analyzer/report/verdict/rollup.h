/* Groups the sites of one process and domain into leaks. No site is in two groups. */
#pragma once

#include "report/verdict/members.h"

typedef struct {
    /* What the members share: their callers, or else the first `shared_frames` frames, continued
     * along the largest member that runs through the user's code. */
    const Stack *stack;
    int shared_frames;
    bool is_whole;  /* its members take turns, so those that no longer gain are its own too */
    bool rolled_up; /* `stack` starts at a caller, not at the allocation */
    GPtrArray *members, *accounts;
    Judgement judgement;
} Group;

/* Returns Groups that are growing or inconclusive. Reorders `members`. */
GPtrArray *roll_up(const Axis *axis, GPtrArray *members);

/* Orders an array of Members, the one that gains most first. */
int members_by_gain(const void *a, const void *b);

/* Whether two allocating stacks are one leak, reached in two ways. */
bool same_cause(const Stack *a, const Stack *b);
/* How many innermost frames two stacks share. */
int shared_inner_frames(const Stack *a, const Stack *b);
