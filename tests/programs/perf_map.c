/* Allocates from generated x86-64 code, names it in a perf map, prints its pid, and then exits or,
 * given an argument, is killed. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char **arguments) {
    /* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
    static const unsigned char call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memcpy(code, call, sizeof call), 4096, PROT_READ | PROT_EXEC);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 8 JS:*compiled app.js:3\nnot a line\n%lx 8 its neighbour\n", (size_t)code,
            (size_t)code + 8);
    fclose(map);
    ((void (*)(size_t, void *))code)(4321, malloc);
    printf("%d\n", getpid());
    fflush(stdout);
    return arguments[count - 1] == arguments[0] ? 0 : raise(SIGKILL);
}
