#include "record/attach/safe_point.h"

#include "process/memory.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifdef __x86_64__

/* Bytes: that a thread's stack must have left, and that are searched above its top. */
enum { LEAST_STACK = 48 << 10, REACH = 64 << 10 };

typedef struct {
    const Target *target;
    const GArray *areas;
} View;

static bool is_in(View view, uint64_t address, const RemoteObject *object) {
    const Area *code = memory_area_at(view.areas, address),
               *data = memory_area_at(view.areas, object->dynamic);
    return code && data && data->path == code->path;
}

static bool has_code(View view, uint64_t address, const char *code, size_t size) {
    char found[16];
    return remote_read(view.target->memory, address, found, size) && memcmp(found, code, size) == 0;
}

#define HAS_CODE(view, address, code) has_code(view, address, code, sizeof(code) - 1)

/* libc's locks wait so, malloc's among them. Its conditions and semaphores have a bit set. */
static bool is_libcs_own_futex(View view, SystemCall call) {
    if (((int)call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET) return false;
    RemoteSymbol any_call = remote_symbol(view.target->memory, &view.target->libc, "syscall");
    return is_in(view, call.pc, &view.target->libc) && call.pc - any_call.address >= any_call.size;
}

Doing safe_point_doing(const Target *target, const GArray *areas, SystemCall call) {
    View view = {target, areas};
    if (is_in(view, call.pc, &target->loader)) return IS_BUSY;
    switch (call.number) {
    case -1: return RUNS;
    case SYS_futex: return is_libcs_own_futex(view, call) ? IS_BUSY : WAITS;
    case SYS_recvfrom: return call.arguments[3] & MSG_WAITALL ? IS_BUSY : WAITS_FRAGILELY;
    case SYS_recvmsg: return call.arguments[2] & MSG_WAITALL ? IS_BUSY : WAITS_FRAGILELY;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_msgrcv: return WAITS;
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_uring_enter:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop: return WAITS_FRAGILELY;
    default: return IS_BUSY;
    }
}

static bool may_hold_locks(View view, uint64_t pc) {
    const Target *target = view.target;
    const Area *code = memory_area_at(view.areas, pc);
    return !code || g_str_equal(code->path, "[vdso]") || is_in(view, pc, &target->loader) ||
           is_in(view, pc, &target->libc) || is_in(view, pc, &target->allocator) ||
           is_in(view, pc, &target->shim);
}

static bool is_at_safe_code(View view, const struct user_regs_struct *now) {
    long error = -(long)now->rax;
    if ((long)now->orig_rax < 0 || error < ERESTARTSYS || error > ERESTART_RESTARTBLOCK)
        return !may_hold_locks(view, now->rip);
    SystemCall call = {
        (long)now->orig_rax, {now->rdi, now->rsi, now->rdx, now->r10}, now->rsp, now->rip};
    return safe_point_doing(view.target, view.areas, call) != IS_BUSY;
}

/* A coroutine's stack, or a handler's, may be small. NULL for those. The main thread's descriptor
 * is not on its stack, but the child of a fork may have another thread's. */
static const Area *own_stack(View view, const FrozenThread *thread) {
    const Area *stack = memory_area_at(view.areas, thread->sp);
    if (!stack || g_str_equal(stack->path, "[stack]")) return stack;
    bool has_guard =
        stack != (Area *)view.areas->data && !stack[-1].readable && stack[-1].end == stack->start;
    return (has_guard || thread->tid != view.target->pid) &&
                   stack == memory_area_at(view.areas, thread->thread_pointer) &&
                   thread->sp < thread->thread_pointer && thread->sp - stack->start >= LEAST_STACK
               ? stack
               : NULL;
}

/* A stack keeps the frames of handlers that have long returned. Nearly all of those interrupted a
 * system call, and one that is still running mostly blocks its own signal. */
static bool interrupts_danger(View view, int tid, uint64_t context) {
    uint64_t pc = 0;
    remote_read(view.target->memory, context + offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
                &pc, sizeof pc);
    if (!memory_area_at(view.areas, pc) || !may_hold_locks(view, pc)) return false;
    return (!HAS_CODE(view, pc - 2, "\x0f\x05") && !HAS_CODE(view, pc, "\x0f\x05")) ||
           process_signals(tid, "SigBlk") & process_signals(tid, "SigCgt");
}

/* Both return into libc: a handler to a call of rt_sigreturn, and a coroutine, whose stack may be a
 * local array, to the code that follows its link. */
static bool is_in_handler_or_coroutine(View view, const FrozenThread *thread, const Area *stack) {
    uint64_t top = thread->sp & ~7UL;
    size_t count = MIN(stack->end - top, REACH) / 8;
    g_autofree uint64_t *words = g_new0(uint64_t, count + 1);
    remote_read(view.target->memory, top, words, count * 8);
    for (size_t i = 0; i < count; i++)
        if (is_in(view, words[i], &view.target->libc) &&
            (HAS_CODE(view, words[i], "\x48\x89\xdc\x48\x8b\x3c\x24") ||
             (HAS_CODE(view, words[i], "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") &&
              interrupts_danger(view, thread->tid, top + 8 * (i + 1)))))
            return true;
    return false;
}

bool safe_point_holds(const Target *target, const GArray *areas, const FrozenThread *thread) {
    View view = {target, areas};
    const Area *stack = own_stack(view, thread);
    return !thread->signal && stack && is_at_safe_code(view, &thread->registers) &&
           !is_in_handler_or_coroutine(view, thread, stack);
}

#endif
