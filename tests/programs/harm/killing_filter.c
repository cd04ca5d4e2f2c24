/* Installs a seccomp filter that kills the process for each of the named calls, and runs a command.
 * Usage: killing_filter CALL,CALL... exec|system COMMAND... */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name) \
    { #name, SYS_##name }
static const struct {
    const char *name;
    unsigned number;
} calls[] = {CALL(faccessat),        CALL(fchmod),      CALL(geteuid),   CALL(getpgid),
             CALL(getppid),          CALL(getxattr),    CALL(mincore),   CALL(mknodat),
             CALL(nanosleep),        CALL(pwrite64),    CALL(sendfile),  CALL(setxattr),
             CALL(readlinkat),       CALL(sched_yield), CALL(uname),     CALL(writev),
             CALL(mkdirat),          CALL(prctl),       CALL(fallocate), CALL(process_vm_readv),
             CALL(process_vm_writev)};
enum { CALLS = sizeof calls / sizeof *calls };

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    struct sock_filter rules[2 * CALLS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short count = 1;
    for (int i = 0; i < CALLS; i++) {
        if (!strstr(argv[1], calls[i].name)) continue;
        rules[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i].number, 0, 1);
        rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    }
    rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules}))
        return 126;
    if (strcmp(argv[2], "system") == 0) return system(argv[3]) != 0; // NOLINT(cert-env33-c)
    execvp(argv[3], argv + 3);
    return 127;
}
