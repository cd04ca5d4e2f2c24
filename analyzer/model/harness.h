/* A *harness* is the Python packages that run the user's code, such as pytest or a notebook's
 * kernel. What they make and keep by themselves is not the user's leak. */
#pragma once

#include "model/subject.h"

bool harness_made(const Subject *subject, uint32_t site);

/* Removes such findings. Call once their holders are known. */
void excuse_harness(Subject *subject);
