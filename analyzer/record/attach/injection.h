/* An *injection* is a list of calls that a borrowed thread makes before it goes back to its own
 * work.
 *
 * The list, its data and the thread's own registers go on its stack, and a small routine that runs
 * such lists goes in the padding after a library's code. One change of registers then sets it off.
 * So whenever seep is killed, the thread is either untouched or can finish alone. */
#pragma once

#include "process/freeze.h"
#include "record/attach/calls.h"
#include "record/attach/target.h"

typedef struct Injection Injection;
/* The address of a word in the process. Calls read their arguments from such words, and leave their
 * results in others. */
typedef uint64_t Cell;

typedef void FillInjection(Injection *injection, void *context);

/* For a thread that is frozen. Returns false if it has been left as it was. */
bool injection_start(const Target *target, const FrozenThread *thread, FillInjection *fill,
                     void *context);

/* Puts bytes in the process, or zeros for NULL, and returns their address. */
uint64_t injection_data(Injection *injection, const void *bytes, size_t size);
Cell injection_number(Injection *injection, uint64_t value);
/* A cell that points to a copy of the text. */
Cell injection_text(Injection *injection, const char *text);
/* One that points to a function of libc's. */
Cell injection_libc(Injection *injection, const char *name);
bool injection_has_libc(const Injection *injection, const char *name);

/* The call is made only if `when` is positive; 0 stands for always. The result of one that is not
 * made is 0. */
#define INJECTION_CALL(injection, when, function, ...) \
    injection_call(injection, when, function, (Cell[6]){__VA_ARGS__})
Cell injection_call(Injection *injection, Cell when, Cell function, const Cell arguments[static 6]);

#define INJECTION_SYSTEM_CALL(injection, when, name, ...)                 \
    INJECTION_CALL(injection, when, injection_libc(injection, "syscall"), \
                   injection_number(injection, INJECTION_SYS_##name), __VA_ARGS__)

/* Signals are blocked during an injection. setuid sends one to every thread, and waits for them
 * with a lock that dlopen needs, so that one must be let in first. */
void injection_admit_libc_signal(Injection *injection);
