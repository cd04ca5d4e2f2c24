/* Closes its descriptors and enters an empty root before its first allocation.
 * EXPECT: leak_in_jail 7000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <sched.h>
#include <sys/stat.h>

LEAK(leak_in_jail, 7000)

int main(void) {
    closefrom(3);
    CHECK(mkdir("jail", 0700) == 0);
    NEED(chroot("jail") == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot("jail") == 0));
    CHECK(chdir("/") == 0);
    fill_rings();
    leak_in_jail();
    return say_ok();
}
