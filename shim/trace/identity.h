/* The fields of an image's header that say which process it is, and when it began. */
#pragma once

#include "trace_format.h"

/* Once for each program. Its secrets are masked. */
void identity_command(TraceHeader *header);
/* Its host, its IDs and their namespace. */
void identity_process(TraceHeader *header);
/* Its user, and the readings of all clocks now. */
void identity_start(TraceHeader *header);
