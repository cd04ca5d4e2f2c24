/* Tells a signal that was sent to seep's whole process group, which the command has had too, from
 * one that was sent to seep alone. The kernel does not say which it was. So an idle process stands
 * in the group, and reports each signal that reaches it. */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef struct {
    int pid, link;       /* `pid` is 0 if it could not be started */
    int unmatched[NSIG]; /* signals that it has reported, and that seep has not asked about */
} Witness;

/* `signals` are blocked in the caller. */
Witness witness_start(const sigset_t *signals);
void witness_stop(Witness *witness);

/* Whether it got `signal` too. This waits a moment for its report. */
bool witness_saw(Witness *witness, int signal);
/* Call while no signal is pending, so that a report that nothing matched cannot match later. */
void witness_forget(Witness *witness);
