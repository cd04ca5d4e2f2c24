/* How a shim and its watcher agree on a snapshot, through the header of the image's file.
 *
 * The shim makes a *wish* when its memory has risen. The watcher may *grant* it, and the shim then
 * makes a *clone*: a copy-on-write copy of the process, which only waits to be read. Or the watcher
 * reads the process itself. */
#pragma once

#include <signal.h>
#include <stdint.h>

enum snapshot_wish {
    WISH_NONE,
    WISH_SOON, /* it stands until it is met, or lapses */
    WISH_NOW,  /* a thread waits for it, as at the exit */
};

enum snapshot_step {
    STEP_IDLE,
    STEP_GRANTED, /* by the watcher, which may take it back */
    STEP_CLONING,
    STEP_CLONED,  /* or that has failed; the watcher ends this step */
    STEP_READING, /* the watcher reads the process itself */
};

/* The rise that a wish is about. */
typedef struct {
    uint64_t lapses_at; /* on the shim's clock of work; unless its blocks are still live then */
    int64_t half_way;   /* with fewer blocks live, most of them have been freed */
    uint64_t is_brief;  /* its wish then lapses at once */
} Rise;

/* The `half_way` of a rise in bytes alone. */
#define NO_BLOCKS INT64_MIN
/* For a wish that does not lapse. */
#define RISE_FOR_GOOD ((Rise){UINT64_MAX, NO_BLOCKS})

enum snapshot_exit {
    NOT_EXITING,
    EXITING_AFTER_RISE,
    EXITING_AT_REST, /* the wish is only for what is lost, and not worth a wait for a reading */
};

typedef struct {
    uint32_t wish, step;
    /* The watcher's. */
    uint32_t answers;    /* counts its changes, for a thread to wait on */
    uint32_t is_resting; /* it will not meet a WISH_SOON at once */
    int32_t adopter;  /* the process's parent if that is seep, which then reaps the clone; or 0 */
    uint32_t filters; /* how many seccomp filters the calls of a clone have been tried under */
    /* The shim's. `work` is its clock (shim/record/schedule.h). */
    uint32_t is_exiting; /* a snapshot_exit; never set under --holders */
    int32_t clone;       /* its pid; 0 if it could not be made */
    Rise rise;
    uint64_t work;
    uint64_t phase;                  /* changes when new code takes over */
    int64_t blocks;                  /* live, from an arbitrary start */
    uint64_t began_ticks, end_ticks; /* of the cloning */
    uint64_t thread, sp;             /* who made the clone, and where its stack ended */
    int64_t sp_place; /* from each thread's pointer to a word that has a recent `sp` of it */
} SnapshotCall;

static inline int has_lapsed(Rise rise, uint64_t work, int64_t blocks) {
    if (blocks < rise.half_way) return rise.is_brief || work > rise.lapses_at;
    return rise.half_way == NO_BLOCKS && work > rise.lapses_at;
}

/* A clone ends by itself, unless it gets the first signal every so many seconds. */
enum { CLONE_STAY = SIGCONT, CLONE_END = SIGTERM, CLONE_LEASE_SECONDS = 2 };
#define CLONE_NAME "seep-snapshot"
