/* Measuring: from a line to a few named numbers. judge.h decides what they mean.
 *
 * Most are about what the line keeps: at each point, the least that it will ever hold again. Places
 * and lengths are shares of the line's work, from 0 to 1. */
#pragma once

#include "report/verdict/curve.h"

typedef struct {
    int cells;   /* in the second half */
    double size; /* what it keeps at the end */
    double rise; /* of that, over the second half */

    /* What it gained in each part, scaled to the part's exact length. */
    double quarters[4], eighths[8];
    double unevenness; /* the standard deviation of a late quarter's gain, by where steps fall */

    /* Of the level itself, after the first quarter. */
    double fall;    /* the largest */
    int deep_falls; /* how often it fell half as far */
    double shift;   /* of its mean, from the second quarter to the last */

    /* A step is a cell in which what it keeps rises. */
    int late_steps;  /* in the second half */
    int final_steps; /* in the last quarter */
    int streak;      /* steps in the final run of cells, with no two in a row that lack one */
    struct {
        int count;
        int first, last;                  /* points */
        double start, end;                /* the places of those */
        double shortest_gap, longest_gap; /* between two */
        double smallest, largest;
    } steps; /* after the first eighth */

    /* The last steps, for as long as each multiplies the size, as a resized buffer's do. */
    struct {
        int count;
        double pace, earlier_paces[2]; /* per x, at which it filled before each; latest first */
        double room;                   /* what the last one added */
        double filled;    /* the share of the line in which its pace would have filled it */
        bool adds_blocks; /* the last one multiplied those too, which no buffer or arena does */
        double used;      /* how much of that it would have filled since, at its pace */
    } resizes;
} Measures;

Measures measure(const Axis *axis, const Line *line);

/* The last point that is at most this share of the way along the line. */
int point_at(const Axis *axis, const Line *line, double share);

/* Where the line's last run of growth began. */
int growth_start(const Axis *axis, const Line *line);

typedef struct {
    double per_x, blocks_per_x;
    double error; /* of per_x, at 95%; 0 unless sampled */
} Slope;

/* Of what the line keeps between two points. */
Slope slope_between(const Axis *axis, const Line *line, double quantum, int first, int last);
