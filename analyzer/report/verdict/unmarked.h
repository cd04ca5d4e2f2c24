/* Finds loops where no marks tell of them. A loop runs the same stacks again and again, so few new
 * ones appear while it runs, and it is over when its stacks are called no more. */
#pragma once

#include "report/verdict/work.h"

/* Fewer calls than this are no loop: four for each eighth, which is the least that shows a trend.
 */
enum { LEAST_CALLS = 32 };

/* A loop goes on while the sites that made this share of its calls are still called. It is low
 * because a cache that is full stops all the work of filling it. */
#define GOES_ON_SHARE 0.1

/* Whether new stacks appear in a bucket as they do in start-up. */
bool runs_new_code(const Work *work, int bucket);

/* Whether they do so, on average, in the later half of a loop. */
bool keeps_meeting_new_code(const Work *work, Span loop);

/* Returns the Spans of the loops within `span`, in order. Those that are slight beside the largest,
 * or beside `other_weight`, are part of start-up or shutdown, and are left out. */
GArray *unmarked_loops(const Work *work, Span span, double other_weight);

/* Whether a loop is only a quieter moment in a long start-up, as when a library loads its tables.
 */
bool is_part_of_start_up(const Work *work, Span loop);

/* Whether it is brief beside the rest of the run, and most of the image's code is still to come. */
bool comes_early_in_start_up(const Work *work, Span loop);

/* Whether most of the time and of the code come after it, as when a runtime loads its image. */
bool precedes_the_program(const Work *work, Span span);

/* Whether a brief span's last calls still come from new code, as in a helper that is importing its
 * modules while another process makes marks. */
bool is_still_starting(const Work *work, Span span);
