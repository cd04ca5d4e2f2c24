/* What a runtime knows of the words in its blocks.
 *
 * A *slot* is a word's place in a block. Its name is how the language gets from the holder to what
 * the word points to, such as ".manager" or "[…]"; it is "" where nothing is written, as for the
 * array inside a list. A slot with a name holds a counted reference. A slot whose name is NULL is
 * unknown, and is read as any word of C's memory is. */
#pragma once

#include "base/base.h"

/* The name of a slot that keeps nothing alive, such as a hash or a weak reference. */
extern const char SLOT_IGNORED[];

enum { MOST_SLOTS = 1 << 15, MOST_WORDS = (1 << 29) - 1 };

/* The slots [from, to) of an object that an extension defined, and that the collector sees only if
 * the extension shows them to it. */
typedef struct {
    uint16_t from, to;
    bool is_uncollected; /* the type has no part in collection, so they are hidden for sure */
} ExtensionSlots;

typedef struct {
    ExtensionSlots extension;
    uint16_t count, repeats_from; /* after the last slot, those from `repeats_from` come again */
    const char *names[];          /* each lives as long as the program */
} Slots;

/* A set that owns Slots, so that equal ones are kept once. */
GHashTable *slots_set(void);
/* The last `period` of `names` repeat to the end of a block. */
const Slots *slots_new(GHashTable *set, const GPtrArray *names, guint period,
                       ExtensionSlots extension);

static inline guint slot_of_word(const Slots *slots, uint64_t word) {
    return word < slots->count ? word
                               : slots->repeats_from + (word - slots->repeats_from) %
                                                           (slots->count - slots->repeats_from);
}

/* One for each block, where a runtime has objects. All 0 for a block that it does not know. */
typedef struct {
    const Slots *slots;
    union {
        uint32_t references; /* of an object: its own count of them; 0 if it keeps none */
        uint32_t first_word; /* of another block: where the slots begin */
    };
    uint32_t end_word : 29; /* where the part that is in use ends */
    bool is_storage : 1;    /* to the language it is a part of its holder */
    uint32_t bound : 2;     /* a Bound */
} Contents;
