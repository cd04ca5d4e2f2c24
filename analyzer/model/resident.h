/* Splits resident memory into what seep can account for. */
#pragma once

#include "model/report.h"

Resident resident_split(const ResidentPoint *point);
/* The last sample up to `time`, or the first; zeros if there is none. */
Resident resident_at(const Replay *replay, double time);
