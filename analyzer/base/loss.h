/* Why memory that no root leads to is not freed. */
#pragma once

/* The numbers are stored in snapshots. From LOSS_GARBAGE on, they count as no leaks. */
typedef enum {
    LOSS_DROPPED,     /* the last pointer to it is gone */
    LOSS_FORGOTTEN,   /* an object counts a reference that nothing has */
    LOSS_HIDDEN,      /* a cycle runs through a type that has no part in collection */
    LOSS_UNTRAVERSED, /* a cycle runs through an extension's type, which may not show it */
    LOSS_UNCOLLECTED, /* a cycle, and the collector is off */
    LOSS_GARBAGE,     /* a cycle that the next full collection frees */
    LOSS_CACHED,      /* no loss either: the runtime keeps it in a cache of a fixed size */
    LOSS_UNKNOWN,     /* its holder may have moved during the snapshot, or could not be read */
    LOSS_KINDS
} LossKind;

typedef struct {
    LossKind kind;
    const char *type;  /* of the object with the forgotten reference, or that hides the cycle */
    const char *cycle; /* "Job.steps → ndarray → Job" */
} Loss;                /* the texts are interned, and "" where there is none */
