/* A finding and its stack, as the terminal shows them. */
#pragma once

#include "report/output/screen.h"

/* "LABEL FILE:LINE", with its source; nothing unless it is a line of the user's or of a script. */
void put_line(Screen *screen, const Report *report, const char *label, const Frame *line);
void put_stack(Screen *screen, const Stack *stack);
/* `label` replaces the verdict if it is not NULL. */
void put_finding(Screen *screen, const Report *report, const Finding *finding, const char *label);
