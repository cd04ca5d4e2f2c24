/* Allocates in fork handlers that were registered before any constructor ran.
 * EXPECT: leak_before_fork 100
 * EXPECT: leak_in_parent 200
 * EXPECT: leak_in_child 400
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <pthread.h>

LEAK(leak_before_fork, 100)
LEAK(leak_in_parent, 200)
LEAK(leak_in_child, 400)

static void early(void) { pthread_atfork(leak_before_fork, leak_in_parent, leak_in_child); }
__attribute__((section(".preinit_array"), used)) static void (*run_early)(void) = early;

int main(void) {
    pid_t child = fork();
    if (child == 0) quick_exit(0);
    wait_for_success(child);
    return say_ok();
}
