/* Runs coroutines on mapped stacks of ever smaller size at one address, with what lay above them
 * unmapped or protected, and with a frame pointer that leads there. A tracker that remembers an
 * earlier stack's bounds reads past the end of a later one.
 * EXPECT: on_fiber 6400
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { ROUNDS = 16, PAGE = 4096, STEP = 4 * PAGE, LARGEST = (ROUNDS + 8) * STEP };

__attribute__((noinline, noipa, used)) static void on_fiber(void) {
    for (int i = 0; i < 4; i++) KEEP(malloc(100));
}

/* Like generated code, it has no unwind data. */
void without_rules(char *frame_pointer);
__asm__(".text\nwithout_rules:\n push %rbp\n mov %rdi, %rbp\n call on_fiber\n pop %rbp\n ret");

static char *above;
static void start(void) { without_rules(above); }

int main(void) {
    char *stack = mmap(NULL, LARGEST, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, PAGE, PROT_NONE);
    for (int round = 0; round < ROUNDS; round++) {
        above = stack + LARGEST - round * STEP;
        if (round % 3 == 1) munmap(above, STEP);
        if (round % 3 == 2) mprotect(above, STEP, PROT_NONE);
        if (round % 3 == 0 && round)
            CHECK(mmap(above, STEP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
                  above);
        static ucontext_t fiber, back;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = above - stack};
        fiber.uc_link = &back;
        makecontext(&fiber, start, 0);
        swapcontext(&back, &fiber);
        /* Mapped again, so that the next round too starts from bounds that were once true. */
        if (mmap(stack, above - stack, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != stack)
            return 1;
    }
    return say_ok();
}
