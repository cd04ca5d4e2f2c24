/* confined sleeps|reads|threads allow|kill NUMBER...
 * Leaks under a seccomp filter that allows only these system calls, or kills for only these. A
 * preloaded shim cannot see that being installed. It says "ready", and waits between passes:
 *   sleeps   for a millisecond;
 *   reads    for a byte of input, and installs the filter only after the first;
 *   threads  as the first, under a harmless filter, while a second thread has the given one. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void *volatile kept;
static pthread_barrier_t both_confined;

static void confine(char **arguments) {
    static __thread struct sock_filter code[BPF_MAXINSNS] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned actions[] = {SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW},
             allows = strcmp(*arguments, "allow") == 0;
    struct sock_fprog program = {1, code};
    while (*++arguments) {
        code[program.len++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, strtol(*arguments, NULL, 10), 0, 1);
        code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, actions[allows]);
    }
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, actions[!allows]);
    long result = SYS_seccomp;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&program)
                     : "rcx", "r11", "memory");
    if (result) abort();
}

static void *second_thread(void *arguments) {
    confine(arguments);
    pthread_barrier_wait(&both_confined);
    for (;;) pause();
    return NULL;
}

static void leak(void) {
    void **block = calloc(1, 1000);
    *block = kept, kept = block;
}

int main(int count, char **arguments) {
    char byte;
    if (count < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 2;
    leak();
    if (*arguments[1] == 't') {
        pthread_barrier_init(&both_confined, NULL, 2);
        pthread_create(&(pthread_t){0}, NULL, second_thread, arguments + 2);
        confine((char *[]){"kill", NULL});
        pthread_barrier_wait(&both_confined);
    } else {
        if (*arguments[1] == 'r' && (write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0)) return 1;
        confine(arguments + 2);
    }
    if (write(1, "ready\n", 6) < 0) return 1;
    while (*arguments[1] == 'r' ? read(0, &byte, 1) > 0 : !usleep(1000)) leak();
    return 0;
}
