/* A percentage on stderr while a long trace is read, if stderr is a terminal. */
#pragma once

#include "trace/trace.h"

typedef struct Progress Progress;

/* NULL where none is shown; progress_stop accepts that. */
Progress *progress_start(const Trace *trace);
void progress_stop(Progress *progress);
