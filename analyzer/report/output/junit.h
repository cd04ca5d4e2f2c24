/* The outcomes of `seep check`, as text and as JUnit XML. */
#pragma once

#include "report/gate/gate.h"
#include "report/output/screen.h"

/* `report` is NULL if there was no trace to read. */
/* `shown` is the set of leaks that are on the screen already. */
void put_outcome(Screen *screen, const Report *report, const Outcome *outcome, GHashTable *shown);
void junit_write(const char *path, const Report *report, const GArray *outcomes);
