/* Each thread's recorder. TLS holds only a pointer to it and the sampling countdown; the recorder
 * itself outlives its thread and passes to a later one, stream and all. */
#pragma once

#include "base/sys.h"
#include "base/wake_flag.h"
#include "trace_format.h"

enum { RECENT_BITS = 14 };

typedef enum {
    THREAD_NEW, /* also what a fork leaves behind */
    THREAD_IDLE,
    THREAD_BUSY,
    THREAD_STOPPED,   /* recording has failed */
    THREAD_ABANDONED, /* a signal handler jumped out of it */
    THREAD_PAUSED,    /* calls belong to seep itself, or an outer hook records them */
} ThreadState;

/* A heap block that this thread made, while no other has taken its place in the table. */
typedef struct {
    uint32_t tag;
    uint16_t size; /* UINT16_MAX: too large to say */
    uint16_t slot; /* of its record, if the ring has not been flushed since */
} Recent;

typedef struct {
    uint32_t left, granted; /* events that may go without reading the clock */
    uint64_t coarse, read_at, streak;
} Burst;

/* What a thread has done since it last looked at the schedule of snapshots (record/schedule.h). */
typedef struct {
    int64_t until_look, stride; /* work: what is left, and what it began with */
    int64_t blocks, fewest;     /* gained, and the least of that */
    uint64_t since_new_site;    /* work */
    uint64_t moved_at;          /* `written`, plus one, when its last realloc began */
} Pace;

/* Has the thread look within so much work. */
INLINE void pace_hasten(Pace *pace, int64_t work) {
    if (pace->until_look > work) pace->stride -= pace->until_look - work, pace->until_look = work;
}

typedef struct Thread {
    uint32_t stream;
    int owner;             /* thread ID */
    uintptr_t owner_block; /* its pthread_t, which glibc hands out again */
    struct Thread *nested; /* for a signal handler that interrupts this recorder */
    struct Scratch *scratch;
    TraceRing *small_ring; /* its first */
    uint64_t random;
    size_t aligned_request; /* what an aligned `new` asked for, before its library rounds it up */
    bool in_driver;         /* aligned blocks and mappings are a GPU object's, counted as that */
    bool in_pymalloc;       /* it is paused there, but the arenas that it maps are wanted */
    bool walking;           /* it is reading an interpreter's frames, which must stay mapped */

    /* Touched by every call. Not at the start of the page, as the ring's count is: a load waits for
     * any earlier store to the same offset in another page. */
    _Alignas(64) volatile ThreadState state;
    uint32_t flag_value; /* the wake flag's, when it last took the slow path */
    uint32_t capacity;   /* 0 once recording has stopped */
    uint32_t high_slot;  /* the record that reached `high`, plus one */
    uint64_t written;    /* a copy of ring->state */
    TraceRing *ring;     /* NULL from when `seep attach` lets go */
    uint64_t last_ticks;
    int64_t balance, high; /* heap bytes gained since the last flush, and the most there were */
    Burst burst;
    Pace pace;

    Recent recent[1 << RECENT_BITS];
} Thread;

/* What a recorder needs of later stages. Only thread_enter_slow calls these. start.c fills them in
 * at link time, because the first malloc can come before any constructor. */
typedef struct {
    bool (*image_ready)(void);             /* starts recording; false if there is no trace */
    size_t stacks_size;                    /* zeroed bytes to map just after each Thread */
    void (*stacks_adopt)(Thread *thread);  /* the recorder has passed to a new thread */
    void (*stacks_repair)(Thread *thread); /* a signal handler jumped out of the recorder */
} ThreadUpcalls;

extern const ThreadUpcalls thread_upcalls;

typedef struct {
    uint64_t until_sample; /* bytes; 0 until drawn, so always 0 when every call is recorded */
    uint32_t
        drawn_at; /* the wake flag's value then; after a change, it may be for an earlier trace */
    Thread *thread;
    uintptr_t recent_sp; /* for snapshots */
    /* While it is in an allocator that is built in (hooks/built_in.h): the hook's frame, where
     * that returns to, and the EntryKind. */
    void *built_in_frame, *built_in_caller;
    uint8_t built_in_kind;
} ThreadLocal;

extern __thread ThreadLocal local __attribute__((tls_model("initial-exec")));

Thread *thread_enter_slow(void);

/* The caller's recorder, now busy, if nothing stands in the way; else NULL. It looks at the wake
 * flag last, so whoever changes that and then finds it idle knows that it will not write. */
INLINE Thread *thread_try_enter(void) {
    Thread *thread = local.thread;
    if (UNLIKELY(!thread || thread->state != THREAD_IDLE)) return NULL;
    thread->state = THREAD_BUSY;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (LIKELY(thread->flag_value == LOAD(wake_flag.value))) return thread;
    thread->state = THREAD_IDLE;
    return NULL;
}

/* Returns the caller's recorder, or NULL if this call is not to be recorded. */
INLINE Thread *thread_enter(void) {
    Thread *thread = thread_try_enter();
    return LIKELY(thread) ? thread : thread_enter_slow();
}

INLINE void thread_leave(Thread *thread) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->state = thread->capacity ? THREAD_IDLE : THREAD_STOPPED;
}

/* Hides the calls between the two from the trace. thread_resume accepts NULL. */
Thread *thread_pause(void);
void thread_resume(Thread *thread);

/* The recorders of this image, by index; NULL for one that is still being set up. */
uint32_t thread_count(void);
Thread *thread_at(uint32_t index);

/* Under `seep attach`, threads may enter their recorders only between these two. */
void threads_admit(void);
void threads_bar(void);
/* Empties all recorders for the next trace. Returns false, and does nothing, while one is in use.
 * Call once the other processors have had time to see the bar. */
bool threads_retire(void);
