/* What /proc says of another process or thread. */
#pragma once

#include "base/base.h"

/* The rest of a line of its status, such as "State"; "" if there is none. */
const char *process_field(int pid, const char *field);
/* The same as a number; 0 if there is none. */
long process_status(int pid, const char *field);
/* Or as a set of signals, such as "SigBlk". */
uint64_t process_signals(int pid, const char *field);
bool process_has_ended(int pid);
/* The CPU time that it has used; 0 if it is gone. */
double process_cpu_seconds(int pid);
/* Its ID in its own PID namespace. */
int process_own_id(int pid);

/* The IDs of its threads. */
GArray *process_threads(int pid);
/* Its ID, and those of all its descendants. */
GArray *process_tree(int pid);

typedef struct {
    long number; /* -1 if the thread is not blocked in a call */
    uint64_t arguments[6];
    uint64_t sp, pc; /* 0 if it is running */
} SystemCall;

SystemCall process_call(int pid, int tid);
