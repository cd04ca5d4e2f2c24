/* What the awkward programs share. Each prints "ok", and says in its first comment what to expect:
 *
 *   EXPECT: FUNCTION BYTES   live at the end, over all processes, where FUNCTION is the innermost
 *                            of the listed functions on the stack
 *   EXIT: signal N           it ends by that signal, not with status 0
 *   WARNS: TEXT              the report has such a warning; without this line it may have none
 *
 * One whose text mentions a plug-in macro is built again as PROGRAM.so with that macro set. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa))
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")
#define CHECK(c)                                                 \
    do {                                                         \
        if (!(c)) {                                              \
            fprintf(stderr, "FAIL line %d: %s\n", __LINE__, #c); \
            _exit(1);                                            \
        }                                                        \
    } while (0)

/* Ends with the status that the tests report as a skip. */
#define NEED(c)                                \
    do {                                       \
        if (!(c)) {                            \
            fprintf(stderr, "needs %s\n", #c); \
            _exit(77);                         \
        }                                      \
    } while (0)

#define LEAK(name, size) \
    SITE void name(void) { KEEP(malloc(size)); }

/* Enough calls to fill several rings. */
static inline void fill_rings(void) {
    for (int i = 0; i < 20000; i++) {
        void *block = malloc(16 + i % 500);
        KEEP(block);
        free(block);
    }
}

static inline void wait_for_success(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static inline int say_ok(void) { return write(STDOUT_FILENO, "ok\n", 3) != 3; }
