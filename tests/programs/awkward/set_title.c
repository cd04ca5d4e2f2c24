/* Overwrites its arguments and environment with a title, as servers do, then forks and execs.
 * EXPECT: leak_in_worker 1300
 * EXPECT: leak_after_exec 1700
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <string.h>

LEAK(leak_in_worker, 1300)
LEAK(leak_after_exec, 1700)

int main(int count, char **arguments) {
    if (count > 1) {
        leak_after_exec();
        return 0;
    }
    char *self = strdup(arguments[0]);
    for (char **entry = environ; *entry; entry++) memset(*entry, 'x', strlen(*entry));
    memset(arguments[0], 'x', strlen(arguments[0]));
    arguments[0] = environ[0] = NULL;
    pid_t worker = fork();
    if (worker == 0) {
        leak_in_worker();
        _exit(execl(self, self, "again", NULL));
    }
    wait_for_success(worker);
    return say_ok();
}
