#include "record/thin.h"

#include "base/config.h"
#include "trace/fold.h"

/* An instruction is hot after so many calls. Its counter has one of so many places. */
enum { HOT_CALLS = 64, WAYS = 4 };
/* A sample in an import stands for so many calls. */
enum { IMPORT_STRIDE = 32 };
/* A count of live objects may have a standard error of so many. */
enum { LEAST_ERROR = 48 };
/* A generation is one part in so many of the calls so far, within these bounds. */
enum { GENERATION_PARTS = 64, SHORTEST_GENERATION = 64, LONGEST_GENERATION = 1 << 22 };
/* A floor that falls by so many shows that the instruction's objects come in bursts, and have long
 * lives. */
enum { DEEP_FALL = 64 };
/* A generation then waits for the last one's objects to die, until it is one part in so many of the
 * calls so far. In a burst, while a young object is live for every so many of its calls, the sample
 * shows them well. It may then be half of the calls, and at least so many. */
enum { PATIENT_PARTS = 16, FEW_SURVIVORS = 16, LONGEST_BURST = 1 << 16 };
/* Thinning needs a *proof*: calls with no sign of a leak. It starts at so many, and
 * doubles each time that thinning has to end. */
enum { FIRST_PROOF = 2 * SHORTEST_GENERATION, LONGEST_PROOF = 1 << 30 };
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
    *counter = (Counter){key,
                         .generation = counter->generation + AGES,
                         .live = counter->live,
                         .floor = counter->live,
                         .last_floor = counter->live,
                         .seen_calls = UINT16_MAX};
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
        if (!chosen && counter->seen_calls == (uint16_t)counter->calls) chosen = counter;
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
    if (!counter->has_long_lives || !counter->young[AGE_LAST]) return true;
    bool is_dense = counter->has_bursts &&
                    counter->young[AGE_LAST] + counter->young[AGE_NEW] > length / FEW_SURVIVORS;
    return is_dense ? length >= calls / 2 && length >= LONGEST_BURST
                    : length >= calls / PATIENT_PARTS;
}

static void suspect(Counter *counter) {
    if (counter->is_thinned && counter->proof < LONGEST_PROOF)
        counter->proof = 2 * counter->proof + FIRST_PROOF;
    counter->is_thinned = false, counter->rose_at = counter->calls;
}

static void thin(Counter *counter) {
    counter->is_thinned = true;
    counter->suspects = counter->suspect_generations = 0;
}

/* They only had long lives. */
static void acquit(Counter *counter) {
    counter->has_long_lives = true;
    counter->proof /= 2;
    thin(counter);
}

static void end_generation(Counter *counter) {
    uint32_t survivors = counter->young[AGE_LAST];
    if (survivors && counter->floor > counter->last_floor)
        suspect(counter);
    else if (counter->calls - counter->rose_at >= FIRST_PROOF + counter->proof)
        thin(counter);
    if (!counter->is_thinned && (survivors || counter->suspects))
        counter->suspects += survivors, counter->suspect_generations++;
    if (counter->floor + DEEP_FALL <= counter->last_floor)
        counter->has_bursts = counter->has_long_lives = true;
    counter->last_floor = counter->floor, counter->floor = counter->live;
    counter->young[AGE_LAST] = counter->young[AGE_NEW], counter->young[AGE_NEW] = 0;
    counter->generation++, counter->generation_start = counter->calls;
}

/* ---- Choosing ---- */

/* The counter needs the marks of young objects that it has skipped, and those of its own trial. An
 * old object stays counted as live. If it was skipped, its release is recorded, and is ignored. */
static bool make_room(Thinning *table, Mark *mark, const Counter *counter) {
    Counter *owner = &table->counters[mark->counter];
    if (!mark->bits || mark_age(owner, *mark) >= AGES) return true;
    if (mark->is_skipped || owner == counter) return false;
    counter_lose(owner, *mark);
    return true;
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

/* The sample of a table that is always full would swing, and a later leak could hide in that. So
 * its error may be no more than the objects swing anyway. */
static uint64_t stride_of(const Counter *counter) {
    uint64_t standing = least(counter->floor, counter->young[AGE_NEW] + counter->young[AGE_LAST]),
             error = LEAST_ERROR + counter->live - counter->floor;
    return least(least(calls_so_far(counter) / TRACE_SAMPLE_PARTS, TRACE_LONGEST_STRIDE),
                 error * error / (standing + 1));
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
    mark_put(table, block, number, false);
    counter->has_wrapped |= __builtin_add_overflow(counter->calls, skipped + 1, &counter->calls);
    if (counter->suspect_generations && !counter->suspects) acquit(counter);
    if (is_generation_over(counter)) end_generation(counter);
    draw_gap(table, counter, counter->is_thinned ? stride_of(counter) : 1);
    return skipped;
}

int thin_choose_in_import(Thinning *table, const void *block) {
    Counter *counter = &table->counters[IMPORT_COUNTER];
    Mark *mark = mark_at(table, block);
    if (!make_room(table, mark, counter)) return 0;
    mark->bits = 0;
    if (counter->skips_left) {
        counter->skips_left--;
        *mark = mark_of(block, IMPORT_COUNTER, true, counter->generation - AGES);
        return SKIPPED;
    }
    int skipped = counter->skips;
    draw_gap(table, counter, IMPORT_STRIDE);
    return skipped;
}
