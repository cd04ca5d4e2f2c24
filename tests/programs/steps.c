/* Does what its arguments say, in order, and prints "ok". Tests compose faults and endings from it.
 * Usage: steps STEP... where a step is a word of `take` below, some with =VALUE. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <seep.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static void
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

SITE leak_early(void) { KEEP(malloc(1000)); }
SITE leak_late(void) { KEEP(malloc(2000)); }
SITE leak_many(long count) {
    for (long i = 0; i < count; i++) KEEP(malloc(16 + rand() % 100));
}
SITE leak_in_loop(size_t size) { KEEP(malloc(size)); }
SITE leak_until_killed(void) {
    for (;;) KEEP(memset(malloc(1 << 16), 1, 1 << 16));
}

static void loop(size_t size, int marks) {
    for (int i = 0; i < 100; i++) {
        leak_in_loop(size);
        if (marks) seep_mark("step");
        usleep(4000);
    }
}

static void need(int success) {
    if (!success) _exit(1);
}

static void say(const char *line) { need(write(STDOUT_FILENO, line, strlen(line)) > 0); }

static void limit(int resource, long value) {
    need(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static void use_up_descriptors(void) {
    limit(RLIMIT_NOFILE, 16);
    while (open("/dev/null", O_RDONLY) >= 0) continue;
}

static void pause_for_input(void) {
    char byte;
    say("waiting\n");
    need(read(STDIN_FILENO, &byte, 1) >= 0);
}

#define STEP(name, action) \
    if (strncmp(step, name, length) == 0 && length == strlen(name)) return (void)(action)

static void take(const char *step) {
    size_t length = strcspn(step, "=");
    long value = step[length] ? strtol(step + length + 1, NULL, 10) : 0;
    STEP("early", leak_early());
    STEP("late", leak_late());
    STEP("many", leak_many(value));
    STEP("loop", loop(value, 0));
    STEP("marked-loop", loop(value, 1));
    STEP("hog", leak_until_killed());
    STEP("pause", pause_for_input());
    STEP("close", closefrom(3));
    STEP("use-up-descriptors", use_up_descriptors());
    STEP("file-size", limit(RLIMIT_FSIZE, value));
    STEP("nobody", need(setgid(65534) == 0 && setuid(65534) == 0));
    STEP("daemon", need(daemon(0, 1) == 0));
    STEP("exit", exit((int)value));
    STEP("_exit", _exit((int)value));
    STEP("quick_exit", quick_exit((int)value));
    STEP("exit_group", syscall(SYS_exit_group, value));
    STEP("abort", abort());
    STEP("segfault",
         *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    STEP("raise", raise((int)value));
    need(0);
}

/* "[ STEP... ]" is done by a forked child. The parent waits at "wait", and at its end. "exec" runs
 * the rest of the arguments as a command. */
int main(int count, char **arguments) {
    limit(RLIMIT_CORE, 0);
    for (char **step = arguments + 1; step < arguments + count; step++) {
        if (strcmp(*step, "[") == 0) {
            if (fork())
                while (strcmp(*step, "]") != 0) step++;
        } else if (strcmp(*step, "]") == 0) {
            return 0;
        } else if (strcmp(*step, "wait") == 0) {
            wait(NULL);
        } else if (strcmp(*step, "exec") == 0) {
            return execvp(step[1], step + 1);
        } else {
            take(*step);
        }
    }
    while (wait(NULL) > 0) continue;
    say("ok\n");
    return 0;
}
