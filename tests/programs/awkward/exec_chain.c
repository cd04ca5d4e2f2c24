/* Replaces itself three times under one pid (execl, execvp, fexecve), with a failed exec on the
 * way. Each image allocates just before it is replaced.
 * EXPECT: leak_image0 1000
 * EXPECT: leak_after_failed_exec 50
 * EXPECT: leak_image1 2000
 * EXPECT: leak_image2 3000
 * EXPECT: leak_image3 4000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SITE void leak_image0(void) { KEEP(malloc(1000)); }
SITE void leak_after_failed_exec(void) { KEEP(malloc(50)); }
SITE void leak_image1(void) { KEEP(malloc(2000)); }
SITE void leak_image2(void) { KEEP(malloc(3000)); }
SITE void leak_image3(void) { KEEP(malloc(4000)); }

int main(int argc, char **argv) {
    char self[PATH_MAX] = "";
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    switch (argc > 1 ? atoi(argv[1]) : 0) {
    case 0:
        leak_image0();
        CHECK(execl("/dev/null/missing", "missing", (char *)NULL) == -1);
        leak_after_failed_exec();
        execl(self, self, "1", (char *)NULL);
        break;
    case 1:
        leak_image1();
        execvp(self, (char *[]){self, "2", NULL});
        break;
    case 2:
        leak_image2();
        fexecve(open(self, O_RDONLY | O_CLOEXEC), (char *[]){self, "3", NULL}, environ);
        break;
    default:
        leak_image3();
        puts("ok");
        return 0;
    }
    perror("exec");
    return 1;
}
