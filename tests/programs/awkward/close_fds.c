/* Closes every descriptor above 2, then puts a file of its own on all numbers up to 1023. After
 * many allocations that file must not have been read, written or closed.
 * EXPECT: leak_before_close 1111
 * EXPECT: leak_after_close 2222
 * EXPECT: leak_after_dup2 3333
 * EXPECT: churn 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

SITE void leak_before_close(void) { KEEP(malloc(1111)); }
SITE void leak_after_close(void) { KEEP(malloc(2222)); }
SITE void leak_after_dup2(void) { KEEP(malloc(3333)); }
SITE void churn(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    free(p);
}

int main(void) {
    struct stat mine, now;
    long top = sysconf(_SC_OPEN_MAX);
    if (top < 0 || top > 1024) top = 1024;

    leak_before_close();
    for (int fd = 3; fd < top; fd++) close(fd);
#ifdef SYS_close_range
    syscall(SYS_close_range, 3u, ~0u, 0u);
#endif
    leak_after_close();

    int file = memfd_create("data", 0);
    CHECK(file >= 0 && pwrite(file, "precious", 8, 0) == 8 && fstat(file, &mine) == 0);
    for (int fd = 3; fd < top; fd++) CHECK(dup2(file, fd) == fd);
    for (int i = 0; i < 100000; i++) churn(16 + i % 500);
    leak_after_dup2();
    usleep(100000);

    CHECK(fstat(file, &now) == 0 && now.st_size == 8);
    CHECK(lseek(file, 0, SEEK_CUR) == 0);
    for (int fd = 3; fd < top; fd++) CHECK(fstat(fd, &now) == 0 && now.st_ino == mine.st_ino);
    puts("ok");
    return 0;
}
