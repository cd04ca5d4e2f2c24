/* What can be learnt of a process without touching it, and whether it may be attached to. */
#pragma once

#include "record/attach/remote.h"

/* The remedy wherever a thread cannot be borrowed. */
#define START_LATER "start it with libseep.so preloaded and SEEP_START=later"

typedef struct {
    int pid, own_pid; /* the second is in its own namespace */
    int memory;       /* open on /proc/PID/mem, or -1 */
    RemoteObject program, loader, libc, allocator;
    RemoteObject shim; /* `dynamic` is 0 if it has none */

    int wake_flag; /* a descriptor by which to write to its shim's wake flag, or -1 */
    uint64_t wake_flag_offset;
    /* Why none of its threads may be borrowed, or NULL. One that has a wake flag can do without. */
    const char *untouchable;
    bool despite_seccomp, is_at_risk; /* the second: a filter was not found safe */
    GHashTable *safe_threads;         /* by ID: how many seccomp filters each had then, plus one */
} Target;

/* Returns NULL, or the cause and the remedy. Call target_clear either way. */
const char *target_inspect(Target *target, int pid, bool despite_seccomp);
void target_clear(Target *target);

/* Looks again, once the shim has been loaded. Returns whether there is a wake flag. */
bool target_find_wake_flag(Target *target);

/* Whether seep can take snapshots only if the process names it as its ptracer. */
bool target_needs_leave(const Target *target);

/* Whether its namespace of this kind, such as "net", is seep's too. */
bool target_shares(const Target *target, const char *namespace);
