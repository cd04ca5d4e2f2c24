#include "trace/thread.h"

#include "base/config.h"
#include "trace/file.h"
#include "trace/fold.h"
#include "trace/ring.h"

#include <errno.h>
#include <pthread.h>

enum { MAX_NESTING = 8, OWNERS_TO_ASK = 8, LONGEST_HANDLER_NS = 1000000000 };

__thread ThreadLocal local;

PER_PROCESS static struct {
    uint32_t count, next_to_ask;
    bool is_admitting;
    uint64_t barred_at_ns;
    uint32_t entering; /* threads on the slow path, which may have no recorder yet */
    Thread *all[TRACE_MAX_STREAMS];
} threads;

uint32_t thread_count(void) {
    uint32_t count = LOAD(threads.count);
    return count < TRACE_MAX_STREAMS ? count : TRACE_MAX_STREAMS;
}

Thread *thread_at(uint32_t index) { return LOAD(threads.all[index]); }

static bool open_stream(Thread *thread) {
    if (!ring_open(thread)) return false;
    if (thread->stream) fold_share();
    return true;
}

static Thread *create(int owner) {
    uint32_t stream = FETCH_ADD(threads.count, 1);
    size_t size = sizeof(Thread) + thread_upcalls.stacks_size;
    Thread *thread = stream < TRACE_MAX_STREAMS ? sys_image_memory(size) : NULL;
    if (!thread) {
        file_stop(stream < TRACE_MAX_STREAMS ? ENOMEM : EAGAIN);
        return NULL;
    }
    thread->stream = stream;
    thread->owner = owner;
    if (!open_stream(thread)) return NULL;
    thread->state = THREAD_IDLE;
    STORE(threads.all[stream], thread);
    return thread;
}

static bool has_ended(int owner) { return sys(tgkill, sys_own_pid, owner, 0) == -ESRCH; }

/* Asking the kernel who has ended needs no exit hook, and is right even for a thread that
 * allocates after its last destructor. Nested recorders have no owner and pass with their parent.
 */
static bool claim(Thread *thread, int self) {
    int owner = thread ? LOAD(thread->owner) : 0;
    return owner && has_ended(owner) && SWAP_IF(thread->owner, owner, self);
}

static Thread *inherit(int self) {
    uint32_t count = thread_count();
    for (uint32_t i = 0; i < count; i++) {
        Thread *thread = thread_at(i);
        if (thread && LOAD(thread->owner_block) == pthread_self() && claim(thread, self))
            return thread;
    }
    for (uint32_t i = 0; i < count && i < OWNERS_TO_ASK; i++) {
        Thread *thread = thread_at(FETCH_ADD(threads.next_to_ask, 1) % count);
        if (claim(thread, self)) return thread;
    }
    return NULL;
}

/* A vfork child borrows its parent's thread, whose ID it can learn only from the name of that
 * thread's clock. */
static int thread_id(void) {
    clockid_t clock;
    if (!sys_is_borrowed()) return (int)sys(gettid);
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
}

static void release_levels(Thread *thread) {
    for (; thread; thread = thread->nested) {
        thread->in_driver = thread->in_pymalloc = thread->walking = false;
        if (thread->state != THREAD_IDLE) thread->state = THREAD_ABANDONED;
    }
}

/* A snapshot that stops no thread cannot ask for its registers. */
static void note_thread(Thread *thread) {
    if (!thread->ring || !thread->owner) return;
    Note note = note_begin(thread, NOTE_THREAD, 0);
    note_number(&note, thread->owner);
    note_number(&note, (uintptr_t)__builtin_thread_pointer());
    note_publish(&note);
}

static Thread *adopt(void) {
    int self = thread_id();
    Thread *thread = self ? inherit(self) : NULL;
    if (!thread) thread = create(self);
    if (!thread) return NULL;
    STORE(thread->owner_block, pthread_self());
    for (Thread *level = thread; level; level = level->nested) thread_upcalls.stacks_adopt(level);
    release_levels(thread);
    if (thread->state == THREAD_IDLE) note_thread(thread);
    return thread;
}

/* Drops whatever may be half made. If that is a flush, this one writes the same chunk again, and
 * readers take the first. */
static void repair(Thread *thread) {
    thread_upcalls.stacks_repair(thread);
    thread->written = thread->ring->state;
    ring_flush(thread);
}

static Thread *lose_event(Thread *thread) {
    if (thread && thread->ring)
        thread->ring->lost_events++;
    else
        FETCH_ADD(file_header->lost_events, 1);
    return NULL;
}

/* Gives a retired recorder a ring in the new trace. */
static Thread *reopen(Thread *thread) {
    if (!open_stream(thread)) {
        thread->state = THREAD_STOPPED;
        return lose_event(NULL);
    }
    note_thread(thread);
    return thread;
}

static bool is_taken(const Thread *thread) {
    return thread->state == THREAD_BUSY || (thread->state == THREAD_STOPPED && thread->ring);
}

static Thread *take_recorder(void) {
    Thread *thread = local.thread;
    if (!thread || thread->state == THREAD_NEW)
        thread = local.thread = file_stopped() ? NULL : adopt();
    /* Busy means that a signal handler interrupted the recorder, or jumped out of it. */
    for (int depth = 0; thread && is_taken(thread); depth++) {
        if (file_stopped()) return lose_event(thread);
        if (depth == MAX_NESTING) { /* handlers do not nest so deep, so these were all jumps */
            release_levels(thread = local.thread);
            break;
        }
        if (!thread->nested) thread->nested = create(0);
        thread = thread->nested;
    }
    if (!thread) return lose_event(NULL);
    ThreadState state = thread->state;
    if (state == THREAD_PAUSED) return NULL;
    thread->state = THREAD_BUSY;
    if (!thread->ring) return reopen(thread);
    if (state == THREAD_ABANDONED) repair(thread);
    return thread;
}

/* A thread that still calls from inside its recorder, so long after the bar, is in no signal
 * handler. One has jumped out, and would keep the trace open for good. */
static void forgive_jumps(void) {
    uint64_t barred_at = LOAD(threads.barred_at_ns);
    if (!barred_at || clock_monotonic_ns() - barred_at < LONGEST_HANDLER_NS) return;
    if (local.thread && local.thread->state != THREAD_NEW) release_levels(local.thread);
}

SLOW_PATH Thread *thread_enter_slow(void) {
    if (wake_flag_is_quiet() || (local.thread && local.thread->state == THREAD_PAUSED)) return NULL;
    uint32_t flag_value = LOAD(wake_flag.value);
    if (!thread_upcalls.image_ready()) return forgive_jumps(), NULL;
    if (!config.waits) return take_recorder();
    WITHOUT_SIGNALS;
    FETCH_ADD(threads.entering, 1);
    Thread *thread = LOAD(threads.is_admitting) ? take_recorder() : NULL;
    if (thread) thread->flag_value = flag_value;
    FETCH_ADD(threads.entering, -1);
    return thread;
}

Thread *thread_pause(void) {
    Thread *thread = thread_enter();
    if (thread) thread->state = THREAD_PAUSED;
    return thread;
}

void thread_resume(Thread *thread) {
    if (thread && thread->state == THREAD_PAUSED) thread_leave(thread);
}

/* ---- Letting go ---- */

void threads_admit(void) { STORE(threads.is_admitting, true); }

void threads_bar(void) {
    STORE(threads.is_admitting, false);
    STORE(threads.barred_at_ns, clock_monotonic_ns());
    wake_flag_change();
}

static bool is_inside(const Thread *thread) {
    ThreadState state = LOAD(thread->state);
    return state == THREAD_BUSY || state == THREAD_PAUSED;
}

/* Within pymalloc a recorder is idle for a moment, and then goes on. */
static bool is_in_use(const Thread *thread) {
    for (const Thread *level = thread; level; level = level->nested)
        if (is_inside(level) || LOAD(level->in_pymalloc) || is_inside(level)) return true;
    return false;
}

/* A recorder stays its owner's, which may be about to set its state. */
static void retire(Thread *thread) {
    ring_close(thread);
    char *end = (char *)(thread + 1) + thread_upcalls.stacks_size;
    sys_zero(&thread->capacity, end - (char *)&thread->capacity);
}

bool threads_retire(void) {
    if (LOAD(threads.entering)) return false;
    for (uint32_t i = 0; i < thread_count(); i++) {
        const Thread *thread = thread_at(i);
        if (thread && thread->owner && is_in_use(thread) && !has_ended(thread->owner)) return false;
    }
    for (uint32_t i = 0; i < thread_count(); i++)
        if (thread_at(i)) retire(thread_at(i));
    STORE(threads.barred_at_ns, 0);
    return true;
}
