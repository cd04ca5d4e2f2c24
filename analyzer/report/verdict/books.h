/* Closes the books: checks the ledger against the kernel's count of resident memory, which no way
 * of allocating can bypass. docs/method.md gives the method in words. */
#pragma once

#include "report/verdict/claim.h"

/* Each is NULL unless it rose in the loop. */
typedef struct {
    Finding *total;       /* anonymous and shared memory */
    Finding *unexplained; /* what the ledger does not account for; always inconclusive */
} Books;

/* `explained` is the bytes per second of the findings that account for resident memory. */
Books books_of(const History *history, const Loop *loop, const Axis *axis, double explained,
               ProcessName process);

/* Keeps the one of each kind that gained more, and frees the other. */
void books_merge(Books *into, Books from);
void books_clear(Books *books);
