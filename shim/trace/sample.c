#include "trace/sample.h"

#include "base/clock.h"
#include "base/config.h"

enum { SMALL_BITS = 9, LARGE_BITS = 17, BUCKET_SLOTS = 8, SATURATED = UINT8_MAX };

bool sampling;
uint8_t sample_filter[FILTER_SLOTS];

/* The watched blocks: a small table, then a large one for what overflows it, whose pages most
 * programs never touch. A forked child keeps them, as it keeps the filter. */
static uintptr_t (*watched)[BUCKET_SLOTS];
static bool overflowed;
#define WATCHED_SIZE (sizeof *watched * ((1 << SMALL_BITS) + (1 << LARGE_BITS)))

bool sample_start(void) {
    if (!config.sample_interval) return true;
    if (!watched) watched = sys_listed_memory(WATCHED_SIZE);
    return sampling = watched != NULL;
}

void sample_stop(void) {
    if (!sampling) return;
    sampling = overflowed = false;
    sys_zero(watched, WATCHED_SIZE);
    sys_zero(sample_filter, sizeof sample_filter);
}

static uint64_t next_random(Thread *thread) {
    uint64_t state = thread->random += TRACE_MIXER;
    return XXH3_64bits(&state, sizeof state);
}

/* ln x for x in (0, 1], by the series for 2 atanh. The shim does not load libm. */
static double logarithm(double x) {
    int halvings = 0;
    for (; x < 0.7; halvings++) x *= 2;
    double z = (x - 1) / (x + 1), power = z, sum = 0;
    for (int n = 1; n < 16; n += 2, power *= z * z) sum += power / n;
    return 2 * sum - halvings * 0.6931471805599453;
}

static uint64_t draw_gap(Thread *thread) {
    double uniform = (double)((next_random(thread) >> 11) + 1) * 0x1p-53;
    return (uint64_t)(-logarithm(uniform) * (double)config.sample_interval) + 1;
}

bool sample_take(Thread *thread, size_t size) {
    if (!thread->random) {
        uint64_t seed[] = {config.sample_seed ? config.sample_seed : clock_ticks(), thread->stream};
        thread->random = XXH3_64bits(seed, sizeof seed);
    }
    if (!local.until_sample || local.drawn_at != thread->flag_value) {
        local.drawn_at = thread->flag_value;
        local.until_sample = draw_gap(thread);
        if (sample_skips_acquire(size)) return false;
    }
    local.until_sample = draw_gap(thread);
    return true;
}

static uintptr_t *bucket_of(const void *block, bool large) {
    uint64_t hash = (uintptr_t)block * TRACE_MIXER;
    return watched[large ? (1 << SMALL_BITS) + (hash >> (64 - LARGE_BITS))
                         : hash >> (64 - SMALL_BITS)];
}

/* A saturated slot stays so, and every release that hashes to it is recorded. */
static void count_in_filter(const void *block, int change) {
    uint8_t *slot = sample_slot(block), seen;
    while ((seen = LOAD(*slot)) != SATURATED && !SWAP_IF(*slot, seen, seen + change)) continue;
}

static bool put_in(uintptr_t *bucket, const void *block) {
    for (int i = 0; i < BUCKET_SLOTS; i++)
        if (!LOAD(bucket[i]) && SWAP_IF(bucket[i], 0, (uintptr_t)block)) {
            count_in_filter(block, 1);
            return true;
        }
    return false;
}

void sample_watch(const void *block) {
    if (put_in(bucket_of(block, false), block)) return;
    STORE(overflowed, true);
    if (!put_in(bucket_of(block, true), block)) STORE(*sample_slot(block), SATURATED);
}

static bool take_from(uintptr_t *bucket, const void *block) {
    bool found = false;
    for (int i = 0; i < BUCKET_SLOTS; i++)
        if (LOAD(bucket[i]) == (uintptr_t)block) {
            STORE(bucket[i], 0);
            count_in_filter(block, -1);
            found = true;
        }
    return found;
}

bool sample_forget(const void *block) {
    bool found = take_from(bucket_of(block, false), block);
    if (LOAD(overflowed)) found |= take_from(bucket_of(block, true), block);
    return found || LOAD(*sample_slot(block)) == SATURATED;
}
