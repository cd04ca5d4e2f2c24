#include "attach/borrow.h"

#include "base/format.h"
#include "snapshot/memory.h"

#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#ifdef __x86_64__

enum {
    LEAST_STACK = 48 << 10,
    HANDLER_REACH = 64 << 10,
    LOOK_AGAIN_US = 500,
    MOST_LOCK_DEPTH = 64
};
/* Seconds. Mappings are read again so often. After the second, a program whose loader is always
 * busy is waited for from inside. */
#define AREAS_AGE 0.1
#define LOADER_PATIENCE 1.0

/* In the order in which threads are tried. The kernel would fail the last kind of wait if seep were
 * killed just as it stops the thread, and its timeout starts again. */
typedef enum { WAITS, RUNS, WAITS_FRAGILELY, IS_BUSY } Doing;

typedef struct {
    const Target *target;
    FillErrand *fill;
    void *context;
    GArray *areas, *tids;
    RemoteSymbol loader_state;
    uint64_t loader_list;
    bool may_wait_for_loader, has_begun;
} Search;

static Doing doing_in(SystemCall call) {
    enum { CONTENDED_LOCK = 2 };
    int operation = (int)call.arguments[1] & FUTEX_CMD_MASK;
    switch (call.number) {
    case -1: return RUNS;
    case SYS_futex: /* a lock may be malloc's; conditions and semaphores wait in another way */
        return operation == FUTEX_WAIT_BITSET ||
                       (operation == FUTEX_WAIT && (int)call.arguments[2] != CONTENDED_LOCK)
                   ? WAITS
                   : IS_BUSY;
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

static bool is_in(const Search *search, const Area *code, const RemoteObject *object) {
    const Area *data = memory_area_at(search->areas, object->dynamic);
    return data && data->path == code->path;
}

static bool is_at_safe_code(const Search *search, const struct user_regs_struct *now) {
    const Target *target = search->target;
    const Area *code = memory_area_at(search->areas, now->rip);
    if (!code || is_in(search, code, &target->loader)) return false;
    long error = -(long)now->rax;
    if ((long)now->orig_rax >= 0 && error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK)
        return doing_in((SystemCall){(long)now->orig_rax,
                                     {now->rdi, now->rsi, now->rdx, now->r10}}) != IS_BUSY;
    return !is_in(search, code, &target->libc) && !is_in(search, code, &target->allocator) &&
           !is_in(search, code, &target->shim) && !g_str_equal(code->path, "[vdso]");
}

/* A coroutine's stack, or a handler's, may be small. NULL for those. */
static const Area *own_stack(const Search *search, const FrozenThread *thread) {
    const Area *stack = memory_area_at(search->areas, thread->sp);
    return stack && (g_str_equal(stack->path, "[stack]") ||
                     (stack == memory_area_at(search->areas, thread->thread_pointer) &&
                      thread->sp < thread->thread_pointer &&
                      thread->sp - stack->start >= LEAST_STACK))
               ? stack
               : NULL;
}

static uint64_t signal_set(int tid, const char *field) {
    return g_ascii_strtoull(process_field(tid, field), NULL, 16);
}

/* A handler blocks its own signal, and returns to a call of rt_sigreturn. Either alone is common.
 */
static bool is_in_handler(const Search *search, const FrozenThread *thread, const Area *stack) {
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    if (!(signal_set(thread->tid, "SigBlk") & signal_set(thread->tid, "SigCgt"))) return false;
    int memory = search->target->memory;
    size_t count = MIN(stack->end - thread->sp, HANDLER_REACH) / 8;
    g_autofree uint64_t *words = g_new0(uint64_t, count + 1);
    remote_read(memory, thread->sp & ~7UL, words, count * 8);
    for (size_t i = 0; i < count; i++) {
        const Area *area = memory_area_at(search->areas, words[i]);
        char code[sizeof sigreturn - 1];
        if (area && is_in(search, area, &search->target->libc) &&
            remote_read(memory, words[i], code, sizeof code) &&
            memcmp(code, sigreturn, sizeof code) == 0)
            return true;
    }
    return false;
}

static bool is_other_thread(const Search *search, int own_id, int self) {
    FOR_EACH_VALUE (int, tid, search->tids)
        if (*tid != self && process_own_id(*tid) == own_id) return true;
    return false;
}

/* The loader's locks are the recursive mutexes in its state. One that a fork has left locked has no
 * owner, and would never open. */
static bool is_loader_free(const Search *search, int self) {
    int memory = search->target->memory;
    size_t size = search->loader_state.size;
    g_autofree char *state = g_malloc0(size + sizeof(pthread_mutex_t));
    struct r_debug list;
    if (!remote_read(memory, search->loader_state.address, state, size) ||
        !remote_read(memory, search->loader_list, &list, sizeof list))
        return false;
    bool is_anothers = false;
    for (size_t at = 0; at < size; at += 8) {
        struct __pthread_mutex_s lock;
        memcpy(&lock, state + at, sizeof lock);
        if (lock.__kind != PTHREAD_MUTEX_RECURSIVE_NP || (unsigned)lock.__lock > 2 ||
            lock.__count - 1 >= MOST_LOCK_DEPTH || lock.__spins || lock.__list.__prev ||
            lock.__list.__next)
            continue;
        is_anothers = search->may_wait_for_loader && is_other_thread(search, lock.__owner, self);
        if (!is_anothers) return false;
    }
    return is_anothers || list.r_state == RT_CONSISTENT;
}

static void try_thread(const GArray *threads, void *context) {
    Search *search = context;
    const FrozenThread *thread = &AT(FrozenThread, threads, 0);
    const Area *stack = own_stack(search, thread);
    search->has_begun = !thread->signal && stack && is_at_safe_code(search, &thread->registers) &&
                        is_loader_free(search, thread->tid) &&
                        !is_in_handler(search, thread, stack) &&
                        errand_start(search->target, thread, search->fill, search->context);
}

static void try_each_thread(Search *search, double end) {
    int pid = search->target->pid;
    g_autoptr(GArray) tids = search->tids = process_threads(pid);
    for (Doing wanted = WAITS; wanted < IS_BUSY; wanted++)
        FOR_EACH_VALUE (int, tid, tids) {
            TEXT_SCOPE;
            if (doing_in(process_call(pid, *tid)) == wanted && is_loader_free(search, *tid))
                freeze_thread(pid, *tid, try_thread, search);
            if (search->has_begun || seconds_now() > end) return;
        }
}

const char *borrow_thread(const Target *target, double patience, FillErrand *fill, void *context) {
    if (strstr(process_field(target->pid, "x86_Thread_features"), "shstk"))
        return "it has a shadow stack, which seep cannot borrow; " START_LATER;
    Search search = {target, fill, context,
                     .loader_state = remote_symbol(target->memory, &target->loader, "_rtld_global"),
                     .loader_list =
                         remote_symbol(target->memory, &target->loader, "_r_debug").address};
    double start = seconds_now(), end = start + patience;
    while (!search.has_begun && seconds_now() < end) {
        if (!remote_read(target->memory, search.loader_list, &(char){0}, 1))
            return "it has ended, or has started another program; attach again if it still runs";
        g_autoptr(GArray) areas = search.areas = memory_areas(target->pid);
        search.may_wait_for_loader = seconds_now() - start > LOADER_PATIENCE;
        for (double stale = seconds_now() + AREAS_AGE;
             try_each_thread(&search, end), !search.has_begun && seconds_now() < stale;)
            g_usleep(LOOK_AGAIN_US);
    }
    return search.has_begun ? NULL
                            : text("no thread came to a safe point, outside malloc and the loader, "
                                   "in %s; try again, or " START_LATER,
                                   format_seconds(patience));
}

#else

const char *borrow_thread(const Target *target, double patience, FillErrand *fill, void *context) {
    (void)target, (void)patience, (void)fill, (void)context;
    return "seep can load its shim into a running process only on x86-64; " START_LATER;
}

#endif
