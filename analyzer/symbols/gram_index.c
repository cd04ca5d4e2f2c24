#include "symbols/gram_index.h"

#include <string.h>

enum { GRAM = sizeof(uint32_t) };

static void *gram_at(const char *letters) {
    uint32_t gram;
    memcpy(&gram, letters, GRAM);
    return GUINT_TO_POINTER(gram);
}

GHashTable *gram_index_new(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
}

/* Under the gram with the fewest items so far, as many literals begin or end alike. */
bool gram_index_add(GHashTable *index, const char *literal, size_t length, void *item) {
    GPtrArray *fewest = NULL;
    for (size_t at = 0; at + GRAM <= length && (!fewest || fewest->len); at++) {
        GPtrArray *items = g_hash_table_lookup(index, gram_at(literal + at));
        if (!items) g_hash_table_insert(index, gram_at(literal + at), items = g_ptr_array_new());
        if (!fewest || items->len < fewest->len) fewest = items;
    }
    if (fewest) g_ptr_array_add(fewest, item);
    return fewest;
}

void gram_index_find(GHashTable *index, const char *name, GHashTable *found) {
    for (size_t at = 0, length = name ? strlen(name) : 0; at + GRAM <= length; at++) {
        const GPtrArray *items = g_hash_table_lookup(index, gram_at(name + at));
        if (items)
            FOR_EACH (void, item, items) g_hash_table_add(found, item);
    }
}
