/* Tells a signal that was sent to seep's whole process group, which the command has had too, from
 * one that was sent to seep alone. The kernel does not say which it was. So an idle process stands
 * in the group, and reports each signal that reaches it. */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef struct {
    int pid, link;       /* `pid` is 0 if it could not be started */
    int unmatched[NSIG]; /* signals that it has reported, and that seep has not asked about */
} SignalProbe;

/* `signals` are blocked in the caller. */
SignalProbe signal_probe_start(const sigset_t *signals);
void signal_probe_stop(SignalProbe *signal_probe);

/* Whether it got `signal` too. This waits a moment for its report. */
bool signal_probe_saw(SignalProbe *signal_probe, int signal);
/* Call while no signal is pending, so that a report that nothing matched cannot match later. */
void signal_probe_forget(SignalProbe *signal_probe);
