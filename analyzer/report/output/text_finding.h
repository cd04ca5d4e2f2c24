/* A finding and its stack, as the terminal shows them. */
#pragma once

#include "report/output/screen.h"

void put_stack(Screen *screen, const Stack *stack);
/* `label` replaces the verdict if it is not NULL. */
void put_finding(Screen *screen, const Report *report, const Finding *finding, const char *label);
