#include "record/attach/injection.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_CALLS = 48, MOST_DATA = 3 * PATH_MAX, RED_ZONE = 128 };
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

struct Injection {
    const Target *target;
    uint64_t start; /* of the frame, in the process */
    Frame frame;
    size_t calls, used;
    Cell copy, sum; /* the routine's helpers */
    bool is_broken; /* it is too large, or libc lacks a function */
};

#define ADDRESS_OF(injection, member) ((injection)->start + offsetof(Frame, member))

uint64_t injection_data(Injection *injection, const void *bytes, size_t size) {
    size_t at = injection->used;
    if ((injection->is_broken |= at + size > MOST_DATA)) return 0;
    if (bytes) memcpy(injection->frame.data + at, bytes, size);
    injection->used += (size + 7) & ~7UL;
    return ADDRESS_OF(injection, data) + at;
}

Cell injection_number(Injection *injection, uint64_t value) {
    return injection_data(injection, &value, sizeof value);
}

Cell injection_text(Injection *injection, const char *text) {
    return injection_number(injection, injection_data(injection, text, strlen(text) + 1));
}

bool injection_has_libc(const Injection *injection, const char *name) {
    return remote_symbol(injection->target->memory, &injection->target->libc, name).address;
}

Cell injection_libc(Injection *injection, const char *name) {
    uint64_t address =
        remote_symbol(injection->target->memory, &injection->target->libc, name).address;
    injection->is_broken |= !address;
    return injection_number(injection, address);
}

Cell injection_call(Injection *injection, Cell when, Cell function,
                    const Cell arguments[static 6]) {
    if ((injection->is_broken |= injection->calls == MOST_CALLS)) return 0;
    Call *call = &injection->frame.calls[injection->calls++];
    *call = (Call){when ?: injection_number(injection, 1), function,
                   .result = injection_number(injection, 0)};
    for (size_t i = 0; i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = arguments[i] ?: call->result;
    return call->result;
}

#ifdef __x86_64__

#include <cpuid.h>

/* It starts with rsp at the Frame, r12 at its calls and r13 at its registers. r14 is the set of
 * vector registers for XSAVE, or 0 on a processor that has only FXSAVE. Lists may call
 * `routine_sum`, and `routine_copy`: libc's memcpy has no fixed address. */
extern const uint8_t routine_start[], routine_copy[], routine_sum[], routine_end[];
__asm__(".pushsection .rodata\n"
        "routine_start:\n"
        "    mov %r14d, %eax; xor %edx, %edx; fxsave64 (%rsp)\n"
        "    test %eax, %eax; jz 0f; xsave64 (%rsp)\n"
        "0:  fninit\n"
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
        "3:  mov %r14d, %eax; xor %edx, %edx; fxrstor64 (%rsp)\n"
        "    test %eax, %eax; jz 4f; xrstor64 (%rsp)\n"
        "4:  mov %r13, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %r11; pop %r10; pop %r9; pop %r8\n"
        "    pop %rdi; pop %rsi; pop %rbp; pop %rbx; pop %rdx; pop %rcx; pop %rax\n"
        "    iretq\n"
        "routine_copy:\n"
        "    mov %rdx, %rcx; rep movsb; ret\n"
        "routine_sum:\n"
        "    lea (%rdi, %rsi), %rax; ret\n"
        "    .fill (routine_start - .) & 7, 1, 0xcc\n"
        "routine_end:\n"
        ".popsection");

enum { SYSCALL_SIZE = 2, DIRECTION_FLAG = 1 << 10 };

/* For the routine's r14. The process runs on the same processors as seep. */
static uint64_t vectors_to_keep(void) {
    enum { X87_SSE_AVX_AND_AVX512 = 0xe7 };
    unsigned features = 0, unused;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    return features & bit_OSXSAVE ? X87_SSE_AVX_AND_AVX512 : 0;
}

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

/* A cell that points to a copy of `value`, with room for a whole sigset_t or sigaction there. */
static Cell room_with(Injection *injection, uint64_t value) {
    uint64_t words[2 * sizeof(sigset_t) / sizeof value] = {value};
    return injection_number(injection, injection_data(injection, words, sizeof words));
}

/* The address that a cell was made with, which is itself a cell. */
static Cell pointed_to(const Injection *injection, Cell cell) {
    Cell address = 0;
    if (cell)
        memcpy(&address, injection->frame.data + (cell - ADDRESS_OF(injection, data)),
               sizeof address);
    return address;
}

/* Positive if a signal is pending whose handler would end a call such as read. */
static Cell would_interrupt(Injection *injection, int tid) {
    uint64_t wanted = process_signals(tid, "SigCgt") & ~process_signals(tid, "SigBlk");
    Cell pending = room_with(injection, 0), action = room_with(injection, 0),
         size = injection_number(injection, sizeof(long)),
         both = injection_libc(injection, "sigandset");
    INJECTION_SYSTEM_CALL(injection, 0, rt_sigpending, pending, size);
    INJECTION_CALL(injection, 0, both, pending, pending, room_with(injection, wanted));
    Cell signal = INJECTION_CALL(injection, 0, injection_libc(injection, "ffsl"),
                                 pointed_to(injection, pending));
    INJECTION_SYSTEM_CALL(injection, signal, rt_sigaction, signal, 0, action, size);
    Cell restarts = pointed_to(injection, action) + sizeof(void *),
         flags = injection_number(injection, restarts);
    INJECTION_CALL(injection, 0, both, flags, flags, room_with(injection, SA_RESTART));
    INJECTION_CALL(injection, restarts, injection->copy, injection_number(injection, signal),
                   room_with(injection, 0), size);
    return signal;
}

/* Signals wait until the injection is over. If a handler then runs, the thread's call ends as it
 * would have. The kernel sees to that by itself for one that keeps the rest of its timeout. */
static void let_signals_in(Injection *injection, const FrozenThread *thread, Cell mask) {
    const struct user_regs_struct *now = &thread->registers;
    Cell mask_size = injection_number(injection, sizeof(long));
    long error = (long)now->orig_rax < 0 ? 0 : -(long)now->rax;
    if (error == ERESTARTNOHAND || error == ERESTARTSYS) {
        Cell when = error == ERESTARTSYS ? would_interrupt(injection, thread->tid) : 0,
             result = INJECTION_SYSTEM_CALL(injection, when, ppoll, 0, 0, room_with(injection, 0),
                                            mask, mask_size),
             was_signalled =
                 INJECTION_CALL(injection, 0, injection_libc(injection, "labs"), result);
        uint64_t rax_and_rip[] = {-EINTR, now->rip};
        INJECTION_CALL(
            injection, was_signalled, injection->copy,
            injection_number(injection, ADDRESS_OF(injection, registers.rax)),
            injection_number(injection, injection_data(injection, rax_and_rip, sizeof rax_and_rip)),
            injection_number(injection, sizeof rax_and_rip));
    }
    INJECTION_SYSTEM_CALL(injection, 0, rt_sigprocmask, injection_number(injection, SIG_SETMASK),
                          mask, 0, mask_size);
}

void injection_admit_libc_signal(Injection *injection) {
    enum { SIGSETXID = 33 };
    INJECTION_SYSTEM_CALL(injection, 0, rt_sigprocmask, injection_number(injection, SIG_UNBLOCK),
                          room_with(injection, UINT64_C(1) << (SIGSETXID - 1)), 0,
                          injection_number(injection, sizeof(long)));
}

/* A thread-local variable of libc's, which the injection finds empty and the thread as it was. */
typedef struct {
    Cell place, saved, size; /* all 0 if this libc has no such variable */
} Kept;

static Kept keep(Injection *injection, Cell error, const char *name) {
    const Target *target = injection->target;
    RemoteSymbol variable = remote_symbol(target->memory, &target->libc, name);
    if (!variable.size) return (Kept){0};
    uint64_t distance =
        variable.address - remote_symbol(target->memory, &target->libc, "errno").address;
    Kept kept = {
        INJECTION_CALL(injection, 0, injection->sum, error, injection_number(injection, distance)),
        room_with(injection, 0), injection_number(injection, MIN(variable.size, sizeof(long)))};
    INJECTION_CALL(injection, 0, injection->copy, kept.saved, kept.place, kept.size);
    INJECTION_CALL(injection, 0, injection->copy, kept.place, room_with(injection, 0), kept.size);
    return kept;
}

/* As the kernel keeps it, which never blocks these two. */
static const uint64_t ALL_SIGNALS = ~(UINT64_C(1) << (SIGKILL - 1) | UINT64_C(1) << (SIGSTOP - 1));

/* Returns the thread's own mask. Mostly seep has blocked every signal already, so that none that
 * came during the stop is handled unseen. If it has not, the mask that the thread finds is right.
 */
static Cell block_signals(Injection *injection, int tid) {
    uint64_t own = 0;
    injection->is_broken |= ptrace(PTRACE_GETSIGMASK, tid, sizeof own, &own) != 0;
    Cell mask = room_with(injection, own), found = room_with(injection, 0),
         size = injection_number(injection, sizeof own);
    INJECTION_SYSTEM_CALL(injection, 0, rt_sigprocmask, injection_number(injection, SIG_SETMASK),
                          room_with(injection, ALL_SIGNALS), found, size);
    Cell difference = INJECTION_CALL(injection, 0, injection->sum, pointed_to(injection, found),
                                     injection_number(injection, -ALL_SIGNALS)),
         differs = INJECTION_CALL(injection, 0, injection_libc(injection, "labs"), difference);
    INJECTION_CALL(injection, differs, injection->copy, mask, found, size);
    return mask;
}

/* Puts the calls between those that keep the thread's signal mask, errno and dlerror. */
static void write_list(Injection *injection, const FrozenThread *thread, FillInjection *fill,
                       void *context) {
    Cell mask = block_signals(injection, thread->tid);
    Cell error = INJECTION_CALL(injection, 0, injection_libc(injection, "__errno_location"), 0);
    Kept number = keep(injection, error, "errno"),
         text = keep(injection, error, "__libc_dlerror_result");
    fill(injection, context);
    if (text.place)
        INJECTION_CALL(injection, 0, injection->copy, text.place, text.saved, text.size);
    let_signals_in(injection, thread, mask);
    if (number.place)
        INJECTION_CALL(injection, 0, injection->copy, number.place, number.saved, number.size);
}

bool injection_start(const Target *target, const FrozenThread *thread, FillInjection *fill,
                     void *context) {
    struct user_regs_struct now = thread->registers;
    g_autofree Injection *injection = g_new0(Injection, 1);
    injection->target = target;
    injection->start = (now.rsp - RED_ZONE - sizeof(Frame)) & ~63UL;
    injection->frame.registers = resumed(&now);
    uint64_t routine = place_for_routine(target);
    injection->copy = injection_number(injection, routine + (routine_copy - routine_start));
    injection->sum = injection_number(injection, routine + (routine_sum - routine_start));
    write_list(injection, thread, fill, context);
    size_t size = offsetof(Frame, data) + injection->used - VECTORS_SIZE;
    if (!routine || injection->is_broken ||
        !poke(thread->tid, routine, routine_start, routine_end - routine_start) ||
        !poke(thread->tid, injection->start + VECTORS_HEADER, injection->frame.vectors,
              VECTORS_HEADER_SIZE) ||
        !poke(thread->tid, ADDRESS_OF(injection, registers), &injection->frame.registers, size))
        return false;
    now.rip = routine, now.rsp = injection->start;
    now.r12 = ADDRESS_OF(injection, calls), now.r13 = ADDRESS_OF(injection, registers);
    now.r14 = vectors_to_keep();
    now.orig_rax = -1, now.eflags &= ~DIRECTION_FLAG;
    if (ptrace(PTRACE_SETREGS, thread->tid, 0, &now) != 0) return false;
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof ALL_SIGNALS, &ALL_SIGNALS);
    return true;
}

#else

void injection_admit_libc_signal(Injection *injection) { (void)injection; }

bool injection_start(const Target *target, const FrozenThread *thread, FillInjection *fill,
                     void *context) {
    return (void)target, (void)thread, (void)fill, (void)context, false;
}

#endif
