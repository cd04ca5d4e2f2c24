/* Where a process's anonymous and shared memory lies, from /proc/PID/smaps. */
#pragma once

#include "trace/image.h"

/* Returns AreaSamples: the largest mappings one by one, and the others summed by name. */
GArray *areas_of(int pid, double age);
