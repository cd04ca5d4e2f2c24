#include "record/wish.h"

#include "base/clock.h"
#include "base/config.h"
#include "record/clone.h"
#include "site/python.h"
#include "trace/fold.h"
#include "trace/room.h"

/* The longest that a thread waits: for an answer, and for one at the end; there, for the reading of
 * a process that cannot be cloned; and under --holders. */
#define ANSWER_PATIENCE_NS (20 * MILLISECOND_NS)
#define LAST_ANSWER_PATIENCE_NS (500 * MILLISECOND_NS)
#define READING_PATIENCE_NS (10 * SECOND_NS)
#define HOLDERS_PATIENCE_NS (60 * SECOND_NS)
/* And near its limit, where it would be killed before a snapshot had been read. */
#define NEAR_LIMIT_PATIENCE_NS (3 * SECOND_NS)
/* The watcher wakes the thread, unless it has died. */
#define LOOK_EVERY_NS (20 * MILLISECOND_NS)
/* A snapshot would cost a younger process much of its life, and nothing so brief is judged. */
#define YOUNGEST_NS (10 * MILLISECOND_NS)
/* A process so old gets a snapshot at its exit even if nothing rises. So does the command itself.
 */
#define WORTH_A_LAST_LOOK_NS SECOND_NS

PER_IMAGE static int clones_are_barred;

void wish_update(uint64_t work, int64_t blocks, const Rise *rise) {
    SnapshotCall *call = &file_header->snapshot;
    STORE(call->work, work), STORE(call->blocks, blocks);
    if (LOAD(call->wish) && has_lapsed(call->rise, work, blocks))
        SWAP_IF(call->wish, WISH_SOON, WISH_NONE);
    if (!rise) return;
    call->sp_place = (char *)&local.recent_sp - (char *)__builtin_thread_pointer();
    python_describe();
    if (!LOAD(call->wish) || rise->lapses_at > call->rise.lapses_at) call->rise = *rise;
    SWAP_IF(call->wish, WISH_NONE, WISH_SOON);
}

SLOW_PATH void wish_take_grant(void) {
    SnapshotCall *call = &file_header->snapshot;
    if (!wish_is_granted() || sys_is_borrowed()) return;
    WITHOUT_SIGNALS;
    if (!SWAP_IF(call->step, STEP_GRANTED, STEP_CLONING)) return;
    if (__atomic_load_n(&clones_are_barred, __ATOMIC_SEQ_CST)) return STORE(call->step, STEP_IDLE);
    __builtin_unwind_init(); /* a pointer that is only in a register must be on the stack too */
    call->thread = sys(gettid);
    /* Folding would change records from before the clone after the watcher has read them. */
    call->began_ticks = fold_cut();
    call->clone = clone_process(call);
    call->end_ticks = fold_cut();
    if (call->clone) STORE(call->wish, WISH_NONE);
    STORE(call->step, STEP_CLONED);
    room_wake_watchers();
}

void wish_bar_clones(bool is_barred) {
    __atomic_store_n(&clones_are_barred, is_barred, __ATOMIC_SEQ_CST);
    uint64_t deadline = clock_monotonic_ns() + READING_PATIENCE_NS;
    while (is_barred &&
           __atomic_load_n(&file_header->snapshot.step, __ATOMIC_SEQ_CST) == STEP_CLONING &&
           clock_monotonic_ns() < deadline)
        sys_sleep(MILLISECOND_NS, NULL, 0);
}

static bool is_unanswered(const SnapshotCall *call) {
    uint32_t wish = LOAD(call->wish);
    return wish == WISH_NOW || (wish == WISH_SOON && !LOAD(call->is_resting));
}

/* A watcher that nobody has told the shim of says so with a first answer. */
static bool has_watcher(const SnapshotCall *call) {
    return (config.watcher || config.holders || LOAD(call->answers)) && file_is_watched();
}

/* Waits so long for an answer, and so long while the process itself is read. */
static void await(uint64_t answer_patience, uint64_t reading_patience) {
    SnapshotCall *call = &file_header->snapshot;
    if (config.holders) answer_patience = reading_patience = HOLDERS_PATIENCE_NS;
    if (is_unanswered(call)) room_wake_watchers();
    for (uint64_t start = clock_monotonic_ns();;) {
        uint32_t answers = LOAD(call->answers);
        bool waits = is_unanswered(call);
        if (wish_is_granted() && !sys_is_borrowed()) {
            wish_take_grant();
            continue;
        }
        uint64_t patience = LOAD(call->step) == STEP_READING ? reading_patience
                            : waits                          ? answer_patience
                                                             : 0,
                 waited = clock_monotonic_ns() - start;
        /* Its next wish is not to wait for a watcher that is stopped. One that is not will undo
         * this. */
        if (waits && waited >= patience) STORE(call->is_resting, true);
        if (waited >= patience || !has_watcher(call)) return;
        sys_sleep(patience - waited < LOOK_EVERY_NS ? patience - waited : LOOK_EVERY_NS,
                  &call->answers, answers);
    }
}

static uint64_t age_ns(void) { return clock_monotonic_ns() - file_header->start_steady_ns; }
static bool is_young(void) { return age_ns() < YOUNGEST_NS; }

void wish_soon(void) {
    if (!is_young()) await(ANSWER_PATIENCE_NS, 0);
}

void wish_now(void) {
    python_describe();
    file_header->snapshot.rise = RISE_FOR_GOOD;
    STORE(file_header->snapshot.wish, WISH_NOW);
    await(LAST_ANSWER_PATIENCE_NS, READING_PATIENCE_NS);
    SWAP_IF(file_header->snapshot.wish, WISH_NOW, WISH_NONE);
}

SLOW_PATH void wish_wait_near_limit(void) {
    uint64_t deadline = clock_monotonic_ns() + NEAR_LIMIT_PATIENCE_NS;
    python_describe();
    while (LOAD(file_header->must_wait) && has_watcher(&file_header->snapshot) &&
           !sys_is_borrowed()) {
        if (clock_monotonic_ns() > deadline) return STORE(file_header->must_wait, 0);
        wish_take_grant();
        sys_sleep(MILLISECOND_NS, NULL, 0);
    }
}

void wish_before_end(void) {
    SnapshotCall *call = &file_header->snapshot;
    bool is_command = config.starter && config.starter == (uint64_t)file_header->ppid;
    if (is_young() && !is_command)
        STORE(call->wish, WISH_NONE);
    else if (LOAD(call->wish))
        STORE(call->is_exiting, EXITING_AFTER_RISE), wish_now();
    else if (is_command || age_ns() >= WORTH_A_LAST_LOOK_NS)
        STORE(call->is_exiting, EXITING_AT_REST), wish_now();
    else
        await(0, READING_PATIENCE_NS);
}
