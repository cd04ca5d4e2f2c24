/* Prints "ready". Then, for each byte on stdin, it prints how many SIGINTs and SIGTERMs came since
 * the last, once one has and a moment has passed for another. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t count;

static void note(int signal) { (void)signal, count++; }

int main(int given, char **arguments) {
    if (given > 1 && *arguments[1] == 'g') setpgid(0, 0);
    signal(SIGINT, note);
    signal(SIGTERM, note);
    setlinebuf(stdout);
    for (puts("ready"); getchar() != EOF;) {
        for (int waited = 0; !count && waited < 5000; waited++) usleep(1000);
        for (int waited = 0; waited < 30; waited++) usleep(1000);
        int came = count;
        count = 0;
        printf("%d\n", came);
    }
    return 0;
}
