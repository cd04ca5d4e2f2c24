/* Tells from outside when a command has started up: all its processes have gone quiet. */
#pragma once

#include "base/base.h"

/* Starts as zeros. Times are on the clock of seconds_now. */
typedef struct {
    double first_look, last_look, quiet_since, listening_since;
    double cpu; /* seconds that its processes had used at the last look */
} Readiness;

/* Call often. */
bool readiness_is_reached(Readiness *readiness, int command);
