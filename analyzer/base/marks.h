/* The ends of a program's iterations, in seconds from the start of its trace. */
#pragma once

#include "base/base.h"

/* Fewer marks than this do not make a loop. */
enum { LEAST_MARKS = 8 };

typedef struct {
    double time;
    const char *text;
} MarkLabel;

typedef struct {
    double start, end;
} Period;

/* In time order. Very many marks are thinned, and `counts` then steps by more than one. */
typedef struct {
    GArray *times, *counts; /* doubles; counts[i] iterations had ended at times[i] */
    GArray *labels;         /* MarkLabel, wherever the label changes */
} Marks;

Marks marks_new(void);
/* Another owner of the same marks. Each owner calls marks_clear. */
Marks marks_share(const Marks *marks);
void marks_clear(Marks *marks);

/* The iterations that had ended by `time`. */
double marks_before(const Marks *marks, double time);
