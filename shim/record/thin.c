#include "record/thin.h"

#include "base/config.h"
#include "trace/fold.h"

/* An instruction is hot after so many calls. Its counter has one of so many places. */
enum { HOT_CALLS = 64, WAYS = 4 };
/* A sample stands for one part in so many of the calls so far, and for at most so many calls. */
enum { SAMPLE_PARTS = 64, LONGEST_STRIDE = 128, IMPORT_STRIDE = 32 };
/* A generation is one part in so many of the calls so far, within these bounds. */
enum { GENERATION_PARTS = 64, SHORTEST_GENERATION = 64, LONGEST_GENERATION = 1 << 22 };
/* Where objects live long, it goes on while over one in so many of the last one's are live, for up
 * to half of the calls so far. The sample shows so many survivors well. */
enum { FEW_SURVIVORS = 16 };
/* Thinning needs so many calls that leave no more old objects: twice as many for each time that it
 * has had to end, up to so many times. */
enum { FIRST_PROOF = 2 * SHORTEST_GENERATION, MOST_FAILURES = 22 };
/* Old objects may rise by as many as have died, up to so many. */
enum { MOST_SLACK = 128 };
enum { IMPORT_COUNTER = 0 };

PER_PROCESS Thinning *thinning;
/* It is never unmapped, as a thread that frees an object does not enter its recorder. */
PER_PROCESS static Thinning *mapped;

void thin_start(void) {
    if (!mapped) mapped = sys_image_memory(sizeof *mapped);
    if (!mapped) return;
    sys_zero(mapped, sizeof *mapped);
    mapped->random = config.sample_seed ? config.sample_seed : clock_ticks();
    STORE(thinning, mapped);
}

void thin_stop(void) {
    STORE(thinning, NULL);
    if (mapped) sys_zero(mapped, sizeof *mapped);
}

/* ---- Counters ---- */

Counter *thin_counter(Thinning *table, uint64_t key) {
    for (unsigned way = 0; way < WAYS; way++) {
        Counter *counter = &table->counters[counter_number(key) ^ way];
        if (counter->key == key) return counter;
    }
    return NULL;
}

static void flush(Thread *thread, Counter *counter) {
    unsigned skipped = counter->skips - counter->skips_left;
    counter->skips = counter->skips_left;
    if (skipped && counter->site && ring_has_room(thread))
        ring_put(thread, OP_ACQUIRE, ring_stamp(thread), 0, trace_sample_size(0, skipped),
                 counter->site);
}

void thin_flush(Thread *thread) {
    Thinning *table = LOAD(thinning);
    for (size_t i = 0; table && i < COUNT(table->counters); i++)
        if (table->counters[i].skips) flush(thread, &table->counters[i]);
}

/* The marks of the last instruction may outlive it. They become old ones. */
static void take_over(Thread *thread, Counter *counter, uint64_t key) {
    flush(thread, counter);
    uint32_t old = counter->live[AGE_NEW] + counter->live[AGE_LAST] + counter->live[AGE_OLD];
    *counter = (Counter){key,
                         .generation = counter->generation + AGES,
                         .live[AGE_OLD] = old,
                         .usual_old = old,
                         .old_before = old,
                         .seen_calls = UINT32_MAX};
}

void thin_warm(Thread *thread, Thinning *table, uint64_t key) {
    uint8_t *heat = &table->heat[key >> (64 - HEAT_BITS)];
    if (++*heat < HOT_CALLS) return;
    *heat = 0;
    Counter *chosen = NULL;
    for (unsigned way = 0; way < WAYS; way++) {
        Counter *counter = &table->counters[counter_number(key) ^ way];
        if (counter == &table->counters[IMPORT_COUNTER]) continue;
        if (!counter->key) return take_over(thread, counter, key);
        if (!chosen && counter->seen_calls == counter->calls) chosen = counter;
        counter->seen_calls = counter->calls;
    }
    if (chosen) take_over(thread, chosen, key);
}

/* ---- Generations ---- */

static uint64_t calls_so_far(const Counter *counter) {
    return counter->has_wrapped ? UINT32_MAX : counter->calls;
}

static bool is_generation_over(const Counter *counter) {
    uint64_t length = (uint32_t)(counter->calls - counter->generation_start),
             calls = calls_so_far(counter);
    if (length >= LONGEST_GENERATION) return true;
    if (length < SHORTEST_GENERATION || length < calls / GENERATION_PARTS) return false;
    return !counter->has_long_lives || length >= calls / 2 ||
           counter->live[AGE_LAST] <= counter->last_length / FEW_SURVIVORS;
}

/* Old objects that die were no survivors. They had long lives, or lay in a cache. */
static void note_old_deaths(Counter *counter) {
    if (counter->live[AGE_OLD] >= counter->old_before) return;
    uint32_t died = counter->old_before - counter->live[AGE_OLD];
    counter->slack = counter->slack + died < MOST_SLACK ? counter->slack + died : MOST_SLACK;
    if (died >= SHORTEST_GENERATION && died >= counter->live[AGE_OLD])
        counter->has_long_lives = true, counter->failures = 0;
}

static void end_generation(Counter *counter) {
    uint32_t *live = counter->live;
    note_old_deaths(counter);
    uint32_t old = counter->old_before = live[AGE_OLD] += live[AGE_LAST];
    live[AGE_LAST] = live[AGE_NEW], live[AGE_NEW] = 0;
    counter->generation++;
    counter->last_length = counter->calls - counter->generation_start;
    counter->generation_start = counter->calls;
    if (old > counter->usual_old + counter->slack) {
        counter->failures += counter->is_thinned && counter->failures < MOST_FAILURES;
        counter->is_thinned = false;
        counter->usual_old = old, counter->rose_at = counter->calls;
        return;
    }
    if (old < counter->usual_old) counter->usual_old = old;
    counter->is_thinned |= counter->calls - counter->rose_at >= (uint32_t)FIRST_PROOF
                                                                    << counter->failures;
}

/* ---- Choosing ---- */

/* The counter needs the marks of young objects that it has skipped, and those of its own trial. An
 * old object stays counted as live. If it was skipped, its release is recorded, and is ignored. */
static bool make_room(Thinning *table, Mark *mark, const Counter *counter) {
    if (!mark->bits || mark_age(table, *mark) == AGE_OLD) return true;
    Counter *owner = &table->counters[mark->counter];
    if (mark->is_skipped || owner == counter) return false;
    owner->live[mark_age(table, *mark)]--;
    return true;
}

/* The gap is drawn before its objects are made, so their fate cannot change their chance. */
static void draw_gap(Thinning *table, Counter *counter, uint64_t stride) {
    uint64_t state = table->random += TRACE_MIXER;
    counter->skips = counter->skips_left =
        stride > 1 ? XXH3_64bits(&state, sizeof state) % (2 * stride - 1) : 0;
}

int thin_choose(Thinning *table, Counter *counter, const void *block) {
    Mark *mark = mark_at(table, block);
    unsigned number = counter - table->counters;
    if (!make_room(table, mark, counter)) return 0;
    if (counter->skips_left) {
        counter->skips_left--;
        mark_put(table, block, number, true);
        return SKIPPED;
    }
    int skipped = counter->skips;
    mark->bits = 0;
    if (!counter->is_thinned) mark_put(table, block, number, false);
    counter->has_wrapped |= __builtin_add_overflow(counter->calls, skipped + 1, &counter->calls);
    if (is_generation_over(counter)) end_generation(counter);
    uint64_t stride = counter->is_thinned ? calls_so_far(counter) / SAMPLE_PARTS : 1;
    draw_gap(table, counter, stride < LONGEST_STRIDE ? stride : LONGEST_STRIDE);
    return skipped;
}

int thin_choose_in_import(Thinning *table, const void *block) {
    Counter *counter = &table->counters[IMPORT_COUNTER];
    Mark *mark = mark_at(table, block);
    if (!make_room(table, mark, counter)) return 0;
    mark->bits = 0;
    if (counter->skips_left) {
        counter->skips_left--;
        *mark = mark_of(block, IMPORT_COUNTER, true, counter->generation - AGE_OLD);
        return SKIPPED;
    }
    int skipped = counter->skips;
    draw_gap(table, counter, IMPORT_STRIDE);
    return skipped;
}
