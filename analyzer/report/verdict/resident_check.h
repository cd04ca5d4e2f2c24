/* Checks the ledger against the kernel's count of resident memory, which no way
 * of allocating can bypass. docs/method.md gives the method in words. */
#pragma once

#include "report/verdict/candidate.h"

/* Each is NULL unless it rose in the loop. */
typedef struct {
    Finding *total;       /* anonymous and shared memory */
    Finding *unexplained; /* what the ledger does not account for */
    /* These two are there only if they are large. They need not rise: see resident_check_standing.
     */
    Finding *copied, *fragments;
} ResidentCheck;

/* `explained` is the bytes per second of the findings that account for resident memory. */
ResidentCheck resident_check_of(const History *history, const Axis *axis, double explained,
                                ProcessName process);

/* Adds the copies and fragments that are large where `work` ends, though they have not risen. */
void resident_check_standing(ResidentCheck *check, const History *history, const Phase *work,
                             ProcessName process);

/* Keeps the one of each kind that gained more, and frees the other. */
void resident_check_merge(ResidentCheck *into, ResidentCheck from);
void resident_check_clear(ResidentCheck *resident_check);
