/* Gathers accounts by their stacks, and judges each stack alone. */
#pragma once

#include "report/verdict/judge.h"
#include "report/verdict/names.h"

/* All the accounts that have one stack. A buffer's accounts count as one, whoever resized it. */
typedef struct {
    const Stack *stack;
    GPtrArray *accounts;
    Judgement judgement;
    int user_depth; /* frames from the outermost up to the innermost of the user's */
    bool taken, left_out;
} Member;

/* Returns Members; none if no account gained anything, so that none has to be named. */
GPtrArray *members_of(const SiteNames *names, const Axis *axis, const GPtrArray *accounts);
