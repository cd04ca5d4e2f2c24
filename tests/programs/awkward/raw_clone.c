/* Makes children in ways that run no fork handlers, one of which shares the descriptor table.
 * EXPECT: leak_in_parent 1000
 * EXPECT: leak_in_child 6000
 * EXPECT: leak_in_shared_memory 400
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

static _Alignas(16) char stack[1 << 16];

LEAK(leak_in_parent, 500)
LEAK(leak_in_child, 1500)
LEAK(leak_in_shared_memory, 400)

static int child(void *unused) {
    (void)unused;
    fill_rings();
    leak_in_child();
    _exit(0);
}

static int sharer(void *unused) {
    leak_in_shared_memory();
    return unused != NULL;
}

int main(void) {
    leak_in_parent();
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    wait_for_success(pid ? pid : child(NULL));
    pid = _Fork();
    wait_for_success(pid ? pid : child(NULL));
    wait_for_success(clone(child, stack + sizeof stack, SIGCHLD, NULL));
    wait_for_success(clone(child, stack + sizeof stack, SIGCHLD | CLONE_FILES, NULL));
    wait_for_success(clone(sharer, stack + sizeof stack, SIGCHLD | CLONE_VM | CLONE_VFORK, NULL));
    fill_rings();
    leak_in_parent();
    return say_ok();
}
