#include "heap/slots.h"

#include "trace_format.h"

#include <string.h>

const char SLOT_IGNORED[] = "ignored";

static size_t size_of(guint count) { return sizeof(Slots) + count * sizeof(char *); }

static guint hash_slots(const void *slots) {
    return XXH3_64bits(slots, size_of(((Slots *)slots)->count));
}

static gboolean same_slots(const void *a, const void *b) {
    const Slots *first = a, *second = b;
    return first->count == second->count && memcmp(a, b, size_of(first->count)) == 0;
}

GHashTable *slots_set(void) { return g_hash_table_new_full(hash_slots, same_slots, g_free, NULL); }

const Slots *slots_new(GHashTable *set, const GPtrArray *names, guint period,
                       ExtensionSlots extension) {
    g_assert(period && period <= names->len && names->len <= MOST_SLOTS);
    g_autofree Slots *slots = g_malloc0(size_of(names->len));
    slots->extension.from = extension.from, slots->extension.to = extension.to;
    slots->extension.is_uncollected = extension.is_uncollected;
    slots->count = names->len, slots->repeats_from = names->len - period;
    memcpy((void *)slots->names, (void *)names->pdata, names->len * sizeof(char *));
    const Slots *known = g_hash_table_lookup(set, slots);
    if (known) return known;
    g_hash_table_add(set, slots);
    return g_steal_pointer(&slots);
}
