/* Says where unexplained resident memory grew, what the likely cause is, and what to try next. */
#pragma once

#include "model/subject.h"

/* Fills in the finding's mappings, stack, doubt and remedy. */
void describe_unexplained(Finding *finding, const Subject *subject);
