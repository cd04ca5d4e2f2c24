/* Stacks by how often they allocate, whether or not they keep anything. It needs all sites. */
#pragma once

#include "report/output/screen.h"

typedef struct {
    const Stack *stack;
    double calls, short_lived, bytes;
} Churn;

/* A Churn for each stack, over all processes, with most calls first. */
GPtrArray *churn_of(const Report *report, Churn *total);
/* The first `most` by calls, and by short-lived blocks. */
void put_churn(Screen *screen, const Report *report, guint most);
