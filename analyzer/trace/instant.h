/* An *instant* is one moment as two clocks give it. The wall clock can be compared between
 * machines, but may be set back or forward. The steady clock, CLOCK_MONOTONIC, is used wherever
 * both instants have the same one. */
#pragma once

#include "trace_format.h"

typedef struct {
    uint64_t wall_ns, steady_ns;
    uint64_t clock; /* tells steady clocks apart; 0 for none, as before trace format 3 */
} Instant;

Instant instant_now(void);

static inline Instant instant_of_start(const TraceHeader *header) {
    return (Instant){header->start_realtime_ns, header->start_steady_ns, header->steady_clock};
}

/* Negative if `to` is the earlier. */
static inline int64_t instant_ns_between(Instant from, Instant to) {
    return (int64_t)(from.clock && from.clock == to.clock ? to.steady_ns - from.steady_ns
                                                          : to.wall_ns - from.wall_ns);
}
