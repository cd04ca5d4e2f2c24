/* Lowers its limit on descriptors, takes all that are left, and forks.
 * EXPECT: leak_when_full 4200
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <fcntl.h>
#include <sys/resource.h>

LEAK(leak_when_full, 2100)

int main(void) {
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 32}) == 0);
    int last = 0;
    for (int file; (file = open("/dev/null", O_RDONLY)) >= 0;) last = file;
    CHECK(last == 15);
    pid_t child = fork();
    fill_rings();
    leak_when_full();
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 16 && dup(0) < 0);
    if (child == 0) exit(0);
    wait_for_success(child);
    return say_ok();
}
