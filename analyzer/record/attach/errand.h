/* An *errand* is a list of calls that a borrowed thread makes before it goes back to its own work.
 *
 * The list, its data and the thread's own registers go on its stack, and a small routine that runs
 * such lists goes in the padding after a library's code. One change of registers then sets it off.
 * So whenever seep is killed, the thread is either untouched or can finish alone. */
#pragma once

#include "process/freeze.h"
#include "record/attach/calls.h"
#include "record/attach/target.h"

typedef struct Errand Errand;
/* The address of a word in the process. Calls read their arguments from such words, and leave their
 * results in others. */
typedef uint64_t Cell;

typedef void FillErrand(Errand *errand, void *context);

/* For a thread that is frozen. Returns false if it has been left as it was. */
bool errand_start(const Target *target, const FrozenThread *thread, FillErrand *fill,
                  void *context);

/* Puts bytes in the process, or zeros for NULL, and returns their address. */
uint64_t errand_data(Errand *errand, const void *bytes, size_t size);
Cell errand_number(Errand *errand, uint64_t value);
/* A cell that points to a copy of the text. */
Cell errand_text(Errand *errand, const char *text);
/* One that points to a function of libc's. */
Cell errand_libc(Errand *errand, const char *name);
bool errand_has_libc(const Errand *errand, const char *name);

/* The call is made only if `when` is positive; 0 stands for always. The result of one that is not
 * made is 0. */
#define ERRAND_CALL(errand, when, function, ...) \
    errand_call(errand, when, function, (Cell[6]){__VA_ARGS__})
Cell errand_call(Errand *errand, Cell when, Cell function, const Cell arguments[static 6]);

#define ERRAND_SYSTEM_CALL(errand, when, name, ...)           \
    ERRAND_CALL(errand, when, errand_libc(errand, "syscall"), \
                errand_number(errand, ERRAND_SYS_##name), __VA_ARGS__)

/* Signals are blocked during an errand. setuid sends one to every thread, and waits for them with a
 * lock that dlopen needs, so that one must be let in first. */
void errand_admit_libc_signal(Errand *errand);
