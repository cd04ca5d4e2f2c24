/* What a stretch has *kept*: memory that it gained, though not at a steady rate. That is no leak in
 * a job's loop. In a notebook, where each step runs once, it is what the user asks about. */
#pragma once

#include "model/subject.h"

/* Adds a finding for each stack that has kept much and is in none, and removes those whose memory
 * was given back. Call before holders are sought. */
void find_kept(Subject *subject);
