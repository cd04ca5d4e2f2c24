/* A server's worker: it is forked, closes its descriptors and becomes nobody, all before it
 * allocates.
 * EXPECT: leak_as_nobody 8000
 */
#define _GNU_SOURCE
#include "awkward.h"

LEAK(leak_as_nobody, 8000)

int main(void) {
    NEED(geteuid() == 0);
    pid_t worker = fork();
    if (worker == 0) {
        closefrom(3);
        CHECK(setgid(65534) == 0 && setuid(65534) == 0);
        fill_rings();
        leak_as_nobody();
        exit(0);
    }
    wait_for_success(worker);
    return say_ok();
}
