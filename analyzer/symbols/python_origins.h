/* Finds the user's code behind Python frames that do not show it. */
#pragma once

#include "symbols/symbols.h"

/* The file that cloudpickle gives to a function that it has sent to a worker. */
#define SENT_FILE "<dynamic-code>"

/* The file of the user's in which such a function was written, among those that the trace's
 * processes ran; or NULL. */
const char *origin_of_sent_function(const Image *image, const char *function, int line);

typedef struct TaskMakers TaskMakers;

/* The lines of the user's that hand a coroutine to asyncio. */
TaskMakers *task_makers_new(const Image *image);
void task_makers_free(TaskMakers *makers);
/* The only one of those whose source calls `coroutine`, or NULL. */
const Frame *task_maker_of(TaskMakers *makers, const Frame *coroutine);
