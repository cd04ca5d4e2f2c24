/* Copies what the report says of a process out of its image and its History. */
#pragma once

#include "model/subject.h"

/* Call after subject_judge. */
void describe_process(const Subject *subject, const Trace *trace);
