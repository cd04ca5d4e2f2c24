/* Runs itself through each kind of exec, with an empty environment, after an exec that fails.
 * EXPECT: leak_in_image 11000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

LEAK(leak_in_image, 1000)

int main(int count, char **given) {
    int step = count > 1 ? *given[1] - 'a' : 0;
    char *self = given[0], next[] = {(char)('b' + step), 0};
    char *arguments[] = {self, next, NULL}, *empty[] = {NULL};
    CHECK(execl("/no/such/program", "x", NULL) == -1 && errno == ENOENT);
    leak_in_image();
    clearenv();
    switch (step) {
    case 0: execl(self, self, next, NULL); break;
    case 1: execle(self, self, next, NULL, empty); break;
    case 2: execlp(self, self, next, NULL); break;
    case 3: execv(self, arguments); break;
    case 4: execvp(self, arguments); break;
    case 5: execvpe(self, arguments, empty); break;
    case 6: fexecve(open(self, O_RDONLY | O_CLOEXEC), arguments, empty); break;
    case 7: execveat(AT_FDCWD, self, arguments, empty, 0); break;
    case 8: syscall(SYS_execve, self, arguments, empty); break;
    case 9: execve(self, arguments, environ); break;
    default: return say_ok();
    }
    return 1;
}
