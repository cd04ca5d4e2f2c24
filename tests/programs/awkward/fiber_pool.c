/* Coroutines share one mapping. The upper one's stack is unmapped behind libc's back, while the
 * lower one's outermost frame pointer still leads there.
 * EXPECT: on_fiber 100
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { STACK = 128 << 10 };

__attribute__((noinline, noipa, used)) static void on_fiber(void) { KEEP(malloc(100)); }

void without_rules(char *frame_pointer);
__asm__(".text\nwithout_rules:\n push %rbp\n mov %rdi, %rbp\n call on_fiber\n pop %rbp\n ret");

static char *pool;
static void start(void) { without_rules(pool + 2 * STACK - 64); }

int main(void) {
    pool = mmap(NULL, 2 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(syscall(SYS_munmap, pool + STACK, STACK) == 0);
    static ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = pool, .ss_size = STACK};
    fiber.uc_link = &back;
    makecontext(&fiber, start, 0);
    swapcontext(&back, &fiber);
    return say_ok();
}
