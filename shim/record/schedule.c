#include "record/schedule.h"

#include "base/clock.h"
#include "base/config.h"
#include "record/thin.h"
#include "record/wish.h"
#include "site/stacks.h"

/* In work. Each round is longer than the one before by one part in ROUND_PARTS. */
enum { FIRST_ROUND = 4, ROUND_PARTS = 2 };
/* A thread looks so many times in the work since its last new site, but at least this often. */
enum { LOOKS = 32, LONGEST_STRIDE = 1024 };
/* Every import keeps what it makes. A rise inside one counts only after so much work. */
enum { LONGEST_IMPORT = 1 << 15 };
/* A rise may have been a part of one iteration. So its wish lapses when half of it is freed. If it
 * took one part in so many of all the work or time, the program must also have done so many times
 * its work since. Blocks that stay may be lost, so their wish stands. */
enum { LAPSE = 10 };
/* A thinned process is meant to be cheap, and each clone costs it a fault for each page that it
 * then writes. So its rise must be so many times as long as at the last wish, and must have lasted
 * so many nanoseconds. */
enum { THINNED_SPACING = 3 };
#define THINNED_SHORTEST_RISE (15.0 * MILLISECOND_NS)

typedef struct {
    int64_t blocks, bytes;
} Level;

/* A rise counts once it has lasted so many rounds, and has added either figure of the level. */
typedef struct {
    int rounds;
    Level gain;
} LeastRise;

enum { IN_NEW_CODE, IN_ALL, SERIES };
static const LeastRise least_rises[SERIES] = {{2, {4, 128 << 10}}, {4, {256, 1 << 20}}};

typedef struct {
    uint64_t start, length;  /* of this round */
    Level floor, last_floor; /* of this round, and of the one before */
    int risen;               /* rounds in a row; -1 in a first round, which has none before it */
    uint64_t rise_start, rise_ticks;
    Level rise_floor;
    uint64_t wished_rise; /* its work at the last wish */
    bool has_wished;      /* at the end of the last round */
} Rounds;

PER_IMAGE static struct {
    /* All threads add to these. */
    uint64_t work;
    Level now;
    int has_ended;

    uintptr_t keeper; /* the thread that is changing the rest, or 0 */
    uint32_t newest_site;
    Rounds rounds[SERIES];
} schedule;

void schedule_note_resident(uint64_t bytes) { STORE(schedule.now.bytes, (int64_t)bytes); }

static void begin_round(Rounds *rounds, uint64_t work, uint64_t length) {
    rounds->start = work, rounds->length = length;
    rounds->floor = (Level){INT64_MAX, INT64_MAX};
}

static void start_over(Rounds *rounds, uint64_t work) {
    rounds->risen = -1, rounds->has_wished = false;
    begin_round(rounds, work, FIRST_ROUND);
}

/* Returns whether there is a rise that counts. With --holders, snapshots need none. */
static bool end_round(Rounds *rounds, const LeastRise *least, uint64_t work) {
    Level floor = rounds->floor, last = rounds->last_floor;
    bool rose = config.holders || floor.blocks > last.blocks || floor.bytes > last.bytes;
    rounds->risen = rose ? rounds->risen + 1 : 0;
    if (!rounds->risen)
        rounds->rise_start = work, rounds->rise_ticks = clock_ticks(), rounds->rise_floor = floor,
        rounds->wished_rise = 0;
    rounds->last_floor = floor;
    begin_round(rounds, work, rounds->length + rounds->length / ROUND_PARTS);
    return rounds->risen >= least->rounds &&
           (config.holders || floor.blocks >= rounds->rise_floor.blocks + least->gain.blocks ||
            floor.bytes >= rounds->rise_floor.bytes + least->gain.bytes);
}

static Rise rise_of(const Rounds *rounds, uint64_t work) {
    uint64_t rise = work - rounds->rise_start, now = clock_ticks();
    int64_t gain = rounds->last_floor.blocks - rounds->rise_floor.blocks;
    bool is_brief =
        LAPSE * rise < work && LAPSE * (now - rounds->rise_ticks) < now - file_header->start_ticks;
    return (Rise){work + LAPSE * rise, gain > 0 ? rounds->rise_floor.blocks + gain / 2 : NO_BLOCKS,
                  is_brief};
}

static bool is_importing(Thread *thread) {
    if (!LOAD(python_found)) return false;
    python_walk(thread, python_key(thread));
    return python_is_importing(&stacks_of(thread)->python);
}

static bool is_worth_a_clone(Thread *thread, const Rounds *rounds, uint64_t rise, bool is_last) {
    if (LOAD(thinning) && !is_last) {
        double lasted = (double)(clock_ticks() - rounds->rise_ticks) * file_header->ns_per_tick;
        if (rise < THINNED_SPACING * rounds->wished_rise || lasted < THINNED_SHORTEST_RISE ||
            python_short_key(thread) & IN_IMPORT)
            return false;
    }
    return rise >= LONGEST_IMPORT || !is_importing(thread);
}

/* Returns whether the series wishes for a snapshot. The end of the program ends a round early,
 * unless the round before has had its wish. */
static bool advance(Thread *thread, int series, uint64_t work, Level lowest, bool is_last) {
    Rounds *rounds = &schedule.rounds[series];
    if (!rounds->length) return start_over(rounds, work), false;
    if (lowest.blocks < rounds->floor.blocks) rounds->floor.blocks = lowest.blocks;
    if (lowest.bytes < rounds->floor.bytes) rounds->floor.bytes = lowest.bytes;
    if (work < rounds->start + rounds->length && (!is_last || rounds->has_wished)) return false;
    bool rises = end_round(rounds, &least_rises[series], work);
    if (rises && series == IN_ALL && is_importing(thread)) return start_over(rounds, work), false;
    uint64_t rise = work - rounds->rise_start;
    rounds->has_wished = rises && is_worth_a_clone(thread, rounds, rise, is_last);
    if (rounds->has_wished) rounds->wished_rise = rise;
    return rounds->has_wished;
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
    /* Sites are numbered as they appear. A look seldom falls on one that runs seldom. */
    if (site > schedule.newest_site)
        file_header->snapshot.phase = schedule.newest_site = site,
        schedule.rounds[IN_NEW_CODE].length = 0;
    bool wishes = false;
    for (int series = 0; series < SERIES; series++) {
        if (!advance(thread, series, work, lowest, is_last)) continue;
        Rise rise = rise_of(&schedule.rounds[series], work);
        wish_update(work, blocks, &rise);
        wishes = true;
    }
    if (!wishes) wish_update(work, blocks, NULL);
    STORE(schedule.keeper, 0);
    return wishes;
}

SLOW_PATH void schedule_look(Thread *thread, uint32_t site) {
    local.recent_sp = (uintptr_t)__builtin_frame_address(0);
    /* In a realloc, the program still points to where the block was. The next call looks. */
    if (site && thread->pace.moved_at == thread->written + 1) return;
    if (LOAD(schedule.has_ended))
        thread->pace.until_look = LONGEST_STRIDE;
    else if (take_stock(thread, site, false))
        wish_soon();
    else
        wish_take_grant();
    if (LOAD(file_header->must_wait)) wish_wait_near_limit();
}

void schedule_end(void) {
    Thread *thread = local.thread;
    if (!thread || !thread->ring || file_stopped() || !SWAP_IF(schedule.has_ended, 0, 1)) return;
    thin_flush(thread);
    take_stock(thread, 0, true);
    if (!config.holders) wish_before_end();
}
