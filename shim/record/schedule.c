#include "record/schedule.h"

#include "base/config.h"
#include "record/wish.h"
#include "site/stacks.h"

/* In work. Each round is longer than the one before by one part in ROUND_PARTS. */
enum { FIRST_ROUND = 4, ROUND_PARTS = 2 };
/* A thread looks so many times in the work since its last new site, but at least this often. */
enum { LOOKS = 32, LONGEST_STRIDE = 1024 };
/* A rise counts once it has lasted so many rounds, and has added one of these. */
enum { LEAST_ROUNDS = 2, LEAST_BLOCKS = 4, LEAST_BYTES = 128 << 10 };
/* A rise that has stopped may have been a part of one iteration. Its wish lapses when the program
 * has done so many times its work since. */
enum { LAPSE = 10 };
/* Every import keeps what it makes. A rise inside one counts only after so much work. */
enum { LONGEST_IMPORT = 1 << 15 };

typedef struct {
    int64_t blocks, bytes;
} Level;

PER_IMAGE static struct {
    /* All threads add to these. */
    uint64_t work;
    Level now;
    int has_ended;

    uintptr_t keeper; /* the thread that is changing the rest, or 0 */
    uint32_t newest_site;
    uint64_t round_start, round_length;
    Level floor, last_floor; /* of this round, and of the one before */
    int rounds_risen;        /* in a row; -1 in a first round, which has none before it */
    uint64_t rise_start;
    Level rise_floor;
} schedule;

void schedule_note_resident(uint64_t bytes) { STORE(schedule.now.bytes, (int64_t)bytes); }

static void begin_round(uint64_t work, uint64_t length) {
    schedule.round_start = work, schedule.round_length = length;
    schedule.floor = (Level){INT64_MAX, INT64_MAX};
}

static void start_over(uint64_t work) {
    schedule.rounds_risen = -1;
    begin_round(work, FIRST_ROUND);
}

/* Returns the work that the rise has lasted, or 0 if there is none that counts. */
static uint64_t end_round(uint64_t work) {
    Level floor = schedule.floor, last = schedule.last_floor;
    /* With --holders, snapshots are wanted whether or not memory rises. */
    bool rose = config.holders || floor.blocks > last.blocks || floor.bytes > last.bytes;
    schedule.rounds_risen = rose ? schedule.rounds_risen + 1 : 0;
    if (!schedule.rounds_risen) schedule.rise_start = work, schedule.rise_floor = floor;
    schedule.last_floor = floor;
    /* A large block is a round by itself, and does not lengthen the next. */
    begin_round(work, schedule.round_length + schedule.round_length / ROUND_PARTS);
    bool is_enough = config.holders || floor.blocks >= schedule.rise_floor.blocks + LEAST_BLOCKS ||
                     floor.bytes >= schedule.rise_floor.bytes + LEAST_BYTES;
    return schedule.rounds_risen >= LEAST_ROUNDS && is_enough ? work - schedule.rise_start : 0;
}

/* Sites are numbered as they appear. A look seldom falls on one that runs seldom. */
static uint64_t advance(uint64_t work, Level lowest, uint32_t site, bool is_last) {
    if (site > schedule.newest_site || !schedule.round_length) {
        schedule.newest_site = site;
        start_over(work);
        return 0;
    }
    if (lowest.blocks < schedule.floor.blocks) schedule.floor.blocks = lowest.blocks;
    if (lowest.bytes < schedule.floor.bytes) schedule.floor.bytes = lowest.bytes;
    return is_last || work >= schedule.round_start + schedule.round_length ? end_round(work) : 0;
}

static bool is_importing(Thread *thread) {
    if (!LOAD(python_found)) return false;
    python_walk(thread, python_key(thread));
    return python_is_importing(&stacks_of(thread)->python);
}

/* Returns whether it has made a wish. */
static bool take_stock(Thread *thread, uint32_t site, bool is_last) {
    Pace *pace = &thread->pace;
    uint64_t done = pace->stride - pace->until_look, work = FETCH_ADD(schedule.work, done) + done;
    int64_t blocks = FETCH_ADD(schedule.now.blocks, pace->blocks);
    Level lowest = {blocks + pace->fewest, LOAD(schedule.now.bytes)};
    blocks += pace->blocks;
    pace->blocks = pace->fewest = 0;
    pace->since_new_site += done;
    uint64_t stride = 1 + pace->since_new_site / LOOKS;
    pace->until_look = pace->stride = stride < LONGEST_STRIDE ? (int64_t)stride : LONGEST_STRIDE;

    /* A thread is the keeper still if a signal handler jumped out of its last look. */
    uintptr_t self = (uintptr_t)&local;
    if (LOAD(schedule.keeper) != self && !SWAP_IF(schedule.keeper, 0, self)) return false;
    uint64_t rise = advance(work, lowest, site, is_last);
    if (rise && rise < LONGEST_IMPORT && is_importing(thread)) rise = 0;
    wish_update(work, blocks, rise ? work + LAPSE * rise : 0);
    STORE(schedule.keeper, 0);
    return rise;
}

SLOW_PATH void schedule_look(Thread *thread, uint32_t site) {
    /* In a realloc, the program still points to where the block was. The next call looks. */
    if (site && thread->pace.moved_at == thread->written + 1) return;
    if (LOAD(schedule.has_ended))
        thread->pace.until_look = LONGEST_STRIDE;
    else if (take_stock(thread, site, false))
        wish_soon();
    else
        wish_take_grant();
}

void schedule_end(void) {
    Thread *thread = local.thread;
    if (!thread || !thread->ring || file_stopped() || !SWAP_IF(schedule.has_ended, 0, 1)) return;
    take_stock(thread, 0, true);
    if (!config.holders) wish_before_end();
}
