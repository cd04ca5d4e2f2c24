#include "attach/errand.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_CALLS = 24, MOST_DATA = 2 * PATH_MAX, RED_ZONE = 128 };
/* XSAVE's area up to the last AVX-512 register, and the part of it that must start as zeros. */
enum { VECTORS_SIZE = 2688, VECTORS_HEADER = 512, VECTORS_HEADER_SIZE = 64 };

typedef struct {
    Cell when; /* 0 ends the list */
    Cell function, arguments[6], result;
} Call;

/* In the order of the routine's pops, and then of iretq. */
typedef struct {
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax;
    uint64_t rip, cs, flags, rsp, ss;
} Registers;

/* As it lies on the thread's stack. */
typedef struct {
    uint8_t vectors[VECTORS_SIZE];
    Registers registers;
    Call calls[MOST_CALLS + 1];
    uint8_t data[MOST_DATA];
} Frame;

struct Errand {
    const Target *target;
    uint64_t start; /* of the frame, in the process */
    Frame frame;
    size_t calls, used;
    bool is_broken; /* it is too large, or libc lacks a function */
};

#define ADDRESS_OF(errand, member) ((errand)->start + offsetof(Frame, member))

uint64_t errand_data(Errand *errand, const void *bytes, size_t size) {
    size_t at = errand->used;
    if ((errand->is_broken |= at + size > MOST_DATA)) return 0;
    if (bytes) memcpy(errand->frame.data + at, bytes, size);
    errand->used += (size + 7) & ~7UL;
    return ADDRESS_OF(errand, data) + at;
}

Cell errand_number(Errand *errand, uint64_t value) {
    return errand_data(errand, &value, sizeof value);
}

Cell errand_text(Errand *errand, const char *text) {
    return errand_number(errand, errand_data(errand, text, strlen(text) + 1));
}

Cell errand_libc(Errand *errand, const char *name) {
    uint64_t address = remote_symbol(errand->target->memory, &errand->target->libc, name).address;
    errand->is_broken |= !address;
    return errand_number(errand, address);
}

Cell errand_call(Errand *errand, Cell when, Cell function, const Cell arguments[static 6]) {
    if ((errand->is_broken |= errand->calls == MOST_CALLS)) return 0;
    Call *call = &errand->frame.calls[errand->calls++];
    *call = (Call){when ?: errand_number(errand, 1), function, .result = errand_number(errand, 0)};
    for (size_t i = 0; i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = arguments[i] ?: call->result;
    return call->result;
}

#ifdef __x86_64__

/* It starts with rsp at the Frame, r12 at its calls and r13 at its registers. `routine_copy` is a
 * memcpy for lists to call, as libc's own has no fixed address. */
extern const uint8_t routine_start[], routine_copy[], routine_end[];
__asm__(".pushsection .rodata\n"
        "routine_start:\n"
        "    mov $0xe7, %eax; xor %edx, %edx\n" /* x87, SSE, AVX and AVX-512 */
        "    xsave64 (%rsp); fninit\n"
        "1:  mov (%r12), %rax; test %rax, %rax; jz 3f\n"
        "    cmpq $0, (%rax); jle 2f\n"
        "    mov 16(%r12), %rdi; mov (%rdi), %rdi\n"
        "    mov 24(%r12), %rsi; mov (%rsi), %rsi\n"
        "    mov 32(%r12), %rdx; mov (%rdx), %rdx\n"
        "    mov 40(%r12), %rcx; mov (%rcx), %rcx\n"
        "    mov 48(%r12), %r8; mov (%r8), %r8\n"
        "    mov 56(%r12), %r9; mov (%r9), %r9\n"
        /* A seventh argument is 0. */
        "    mov 8(%r12), %r11; xor %eax, %eax; push %rax; push %rax; call *(%r11)\n"
        "    pop %rcx; pop %rcx; mov 64(%r12), %rcx; mov %rax, (%rcx)\n"
        "2:  add $72, %r12; jmp 1b\n"
        "3:  mov $0xe7, %eax; xor %edx, %edx; xrstor64 (%rsp)\n"
        "    mov %r13, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %r11; pop %r10; pop %r9; pop %r8\n"
        "    pop %rdi; pop %rsi; pop %rbp; pop %rbx; pop %rdx; pop %rcx; pop %rax\n"
        "    iretq\n"
        "routine_copy:\n"
        "    mov %rdx, %rcx; rep movsb; ret\n"
        "    .fill (routine_start - .) & 7, 1, 0xcc\n"
        "routine_end:\n"
        ".popsection");

enum { SYSCALL_SIZE = 2, DIRECTION_FLAG = 1 << 10 };

/* The end of a page of code that the code does not reach, in an object that is never unloaded. */
static uint64_t place_for_routine(const Target *target) {
    uint64_t size = routine_end - routine_start, page = getpagesize();
    const RemoteObject *objects[] = {&target->libc, &target->loader, &target->program};
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        g_autoptr(GArray) segments = remote_segments(target->memory, objects[i]->bias);
        FOR_EACH_VALUE (Elf64_Phdr, segment, segments) {
            uint64_t end = segment->p_vaddr + segment->p_memsz, page_end = (end + page - 1) & -page;
            if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && page_end - end >= size)
                return objects[i]->bias + page_end - size;
        }
    }
    return 0;
}

/* Only ptrace writes to code everywhere, and makes a stack grow. */
static bool poke(int tid, uint64_t address, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(long)) {
        long word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        if (ptrace(PTRACE_POKEDATA, tid, address + at, word) != 0) return false;
    }
    return true;
}

/* The thread goes on as the kernel would have had it: an interrupted call starts again. */
static Registers resumed(const struct user_regs_struct *now) {
    Registers then = {now->r15, now->r14, now->r13, now->r12,    now->r11, now->r10, now->r9,
                      now->r8,  now->rdi, now->rsi, now->rbp,    now->rbx, now->rdx, now->rcx,
                      now->rax, now->rip, now->cs,  now->eflags, now->rsp, now->ss};
    long error = (long)now->orig_rax < 0 ? 0 : -(long)now->rax;
    if (error < ERESTARTSYS || error > ERESTART_RESTARTBLOCK) return then;
    then.rax = error == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : now->orig_rax;
    then.rip -= SYSCALL_SIZE;
    return then;
}

/* Signals wait until the errand is over. If a handler then runs, a call such as pause must end. */
static void let_signals_in(Errand *errand, const struct user_regs_struct *now, Cell mask,
                           Cell copy) {
    Cell mask_size = errand_number(errand, sizeof(long));
    if ((long)now->orig_rax >= 0 && (long)now->rax == -ERESTARTNOHAND) {
        Cell no_time = errand_number(errand, errand_data(errand, NULL, sizeof(struct timespec))),
             result = ERRAND_SYSTEM_CALL(errand, 0, ppoll, 0, 0, no_time, mask, mask_size),
             was_signalled = ERRAND_CALL(errand, 0, errand_libc(errand, "labs"), result);
        uint64_t rax_and_rip[] = {-EINTR, now->rip};
        ERRAND_CALL(errand, was_signalled, copy,
                    errand_number(errand, ADDRESS_OF(errand, registers.rax)),
                    errand_number(errand, errand_data(errand, rax_and_rip, sizeof rax_and_rip)),
                    errand_number(errand, sizeof rax_and_rip));
    }
    ERRAND_SYSTEM_CALL(errand, 0, rt_sigprocmask, errand_number(errand, SIG_SETMASK), mask, 0,
                       mask_size);
}

/* Puts the calls between those that keep the thread's signal mask and errno. */
static void write_list(Errand *errand, const struct user_regs_struct *now, uint64_t routine,
                       FillErrand *fill, void *context) {
    Cell copy = errand_number(errand, routine + (routine_copy - routine_start)),
         mask = errand_number(errand, errand_number(errand, 0)),
         saved = errand_number(errand, errand_number(errand, 0)),
         int_size = errand_number(errand, sizeof(int));
    ERRAND_SYSTEM_CALL(errand, 0, rt_sigprocmask, errand_number(errand, SIG_SETMASK),
                       errand_number(errand, errand_number(errand, UINT64_MAX)), mask,
                       errand_number(errand, sizeof(long)));
    Cell error = ERRAND_CALL(errand, 0, errand_libc(errand, "__errno_location"), 0);
    ERRAND_CALL(errand, 0, copy, saved, error, int_size);
    fill(errand, context);
    let_signals_in(errand, now, mask, copy);
    ERRAND_CALL(errand, 0, copy, error, saved, int_size);
}

bool errand_start(const Target *target, const FrozenThread *thread, FillErrand *fill,
                  void *context) {
    struct user_regs_struct now = thread->registers;
    g_autofree Errand *errand = g_new0(Errand, 1);
    errand->target = target;
    errand->start = (now.rsp - RED_ZONE - sizeof(Frame)) & ~63UL;
    errand->frame.registers = resumed(&now);
    uint64_t routine = place_for_routine(target);
    write_list(errand, &now, routine, fill, context);
    size_t size = offsetof(Frame, data) + errand->used - VECTORS_SIZE;
    if (!routine || errand->is_broken ||
        !poke(thread->tid, routine, routine_start, routine_end - routine_start) ||
        !poke(thread->tid, errand->start + VECTORS_HEADER, errand->frame.vectors,
              VECTORS_HEADER_SIZE) ||
        !poke(thread->tid, ADDRESS_OF(errand, registers), &errand->frame.registers, size))
        return false;
    now.rip = routine, now.rsp = errand->start;
    now.r12 = ADDRESS_OF(errand, calls), now.r13 = ADDRESS_OF(errand, registers);
    now.orig_rax = -1, now.eflags &= ~DIRECTION_FLAG;
    return ptrace(PTRACE_SETREGS, thread->tid, 0, &now) == 0;
}

#else

bool errand_start(const Target *target, const FrozenThread *thread, FillErrand *fill,
                  void *context) {
    return (void)target, (void)thread, (void)fill, (void)context, false;
}

#endif
