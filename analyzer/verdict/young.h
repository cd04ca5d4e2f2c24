/* The part of a growing account's chart that the verdict left out as too young to count. With it,
 * a reader can take the growth of old blocks between any two chart times. */
#pragma once

#include "verdict/curve.h"

/* Adds the account's young blocks in one loop to `young`, in the unit of its chart. Outside the
 * loop their amount stays as it is at the loop's nearer end. `judged` is its finding's line. */
void young_add(Series **young, const History *history, const Axis *axis, const Line *judged,
               const Account *account);
