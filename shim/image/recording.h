/* What the earlier stages set up for each trace file. */
#pragma once

#include <stdint.h>

/* The header's flags for the present options. */
uint32_t recording_flags(void);

/* Once there is a file. */
void recording_start(void);
/* Once no thread is in its recorder. All PER_IMAGE state is then as a fork leaves it. */
void recording_stop(void);
