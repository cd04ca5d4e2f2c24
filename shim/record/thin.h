/* Leaves out most of the objects that hot instructions make and free again.
 *
 * Each hot instruction has a *counter*. While it is *thinned*, only a sample of its objects is
 * recorded, and each of those stands for the ones that were *skipped* since the last. Each object
 * gets a *mark*, in a table by address, so the counter knows exactly how many are live. Its calls
 * are cut into *generations*. The objects of one that outlive the next are *survivors*, and the
 * fewest that are live in one are its *floor*. A leak leaves survivors, and raises the floor. A
 * single object that does both ends the thinning. The survivors from then on are *suspects*, and if
 * they all die it begins again.
 *
 * The caller holds the GIL for all of these. */
#pragma once

#include "base/sys.h"
#include "trace/thread.h"

enum { COUNTER_BITS = 13, MARK_BITS = 20, HEAT_BITS = 16, OBJECT_ALIGNMENT_BITS = 4 };

enum { AGE_NEW, AGE_LAST, AGES };

typedef struct {
    _Alignas(64) uint64_t key;
    uint16_t skips_left, skips; /* before the next sample; and all since the last */
    uint16_t generation;
    uint16_t suspect_generations; /* how many they are from, back from the last but one */
    uint32_t live, floor;         /* of its marked objects */
    uint32_t young[AGES];         /* those from this generation, and from the last */

    uint32_t last_floor;
    uint32_t suspects;
    uint32_t site;  /* of its last sample */
    uint32_t proof; /* the calls that thinning needs, beyond the first few */
    /* These count calls, and may wrap around. */
    uint32_t calls, generation_start;
    uint32_t rose_at;    /* when the floor last did */
    uint16_t seen_calls; /* when another instruction last wanted its place */
    bool is_thinned : 1, has_long_lives : 1, has_bursts : 1, has_wrapped : 1;
} Counter;

/* It is stored as one word, as it is soon read as one. */
typedef union {
    struct {
        uint16_t counter : 15, is_skipped : 1;
        uint16_t generation;
        uint32_t tag; /* the rest of the address */
    };
    uint64_t bits; /* 0 for no mark */
} Mark;

typedef struct {
    Counter counters[1 << COUNTER_BITS];
    Mark marks[1 << MARK_BITS];
    uint8_t heat[1 << HEAT_BITS]; /* calls of instructions that have no counter */
    uint64_t random;
} Thinning;

/* NULL while every object is recorded. */
extern Thinning *thinning;

/* Both may be called again. */
void thin_start(void);
void thin_stop(void);

/* `place` is the Python instruction, and `caller` the interpreter's code that asks for the object.
 */
INLINE uint64_t thin_key(uint64_t place, const void *caller) {
    return (place ^ (uintptr_t)caller << 24) * TRACE_MIXER | 1;
}

INLINE unsigned counter_number(uint64_t key) { return key >> (64 - COUNTER_BITS); }

INLINE Mark *mark_at(Thinning *table, const void *block) {
    return &table->marks[((uintptr_t)block >> OBJECT_ALIGNMENT_BITS) % COUNT(table->marks)];
}

INLINE uint32_t mark_tag(const void *block) {
    return (uintptr_t)block >> (OBJECT_ALIGNMENT_BITS + MARK_BITS);
}

INLINE Mark mark_of(const void *block, uint64_t counter, bool is_skipped, uint16_t generation) {
    return (Mark){.bits = (uint64_t)mark_tag(block) << 32 | (uint64_t)generation << 16 |
                          (uint64_t)is_skipped << 15 | counter};
}

INLINE void mark_put(Thinning *table, const void *block, unsigned number, bool is_skipped) {
    Counter *counter = &table->counters[number];
    counter->live++, counter->young[AGE_NEW]++;
    *mark_at(table, block) = mark_of(block, number, is_skipped, counter->generation);
}

INLINE unsigned mark_age(const Counter *counter, Mark mark) {
    return (uint16_t)(counter->generation - mark.generation);
}

/* With a branch for each age, no store has to wait for the counter's generation. */
INLINE void counter_lose(Counter *counter, Mark mark) {
    uint32_t live = --counter->live;
    if (live < counter->floor) counter->floor = live;
    if (LIKELY(mark_age(counter, mark) == AGE_NEW))
        counter->young[AGE_NEW]--;
    else if (mark_age(counter, mark) == AGE_LAST)
        counter->young[AGE_LAST]--;
    else
        counter->suspects -= mark_age(counter, mark) - AGES < counter->suspect_generations;
}

/* The usual fate of a new object, in two steps: before it is made, and after. If either returns
 * false, thin_choose decides. */
INLINE bool thin_would_skip(const Thinning *table, uint64_t key) {
    const Counter *counter = &table->counters[counter_number(key)];
    return LIKELY(counter->key == key && counter->skips_left);
}

INLINE bool thin_skip(Thinning *table, uint64_t key, const void *block) {
    if (UNLIKELY(!block || mark_at(table, block)->bits)) return false;
    table->counters[counter_number(key)].skips_left--;
    mark_put(table, block, counter_number(key), true);
    return true;
}

/* Call for each block that is freed or resized. Returns whether it was skipped. */
INLINE bool thin_forget(Thinning *table, const void *block) {
    Mark *place = mark_at(table, block), mark = {.bits = place->bits};
    if (mark.tag != mark_tag(block) || !mark.bits) return false;
    place->bits = 0;
    counter_lose(&table->counters[mark.counter], mark);
    return mark.is_skipped;
}

/* NULL if the instruction has none. */
Counter *thin_counter(Thinning *table, uint64_t key);
/* Counts a call of an instruction that has none, and gives it one once it is hot. */
void thin_warm(Thread *thread, Thinning *table, uint64_t key);

/* These return SKIPPED, or else how many skipped objects the block is to be recorded for. */
enum { SKIPPED = -1 };
int thin_choose(Thinning *table, Counter *counter, const void *block);
/* An import keeps most of what it makes, and is sampled all the same. */
int thin_choose_in_import(Thinning *table, const void *block);

/* Records how many calls each counter has skipped since its last sample. */
void thin_flush(Thread *thread);
