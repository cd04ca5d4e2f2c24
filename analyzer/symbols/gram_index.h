/* Finds, among very many items, those whose literal text may occur in a name. Each item is filed
 * under one gram of its literal: a few letters in a row. */
#pragma once

#include "base/base.h"

GHashTable *gram_index_new(void);

/* Returns false if `literal` is too short to file. */
bool gram_index_add(GHashTable *index, const char *literal, size_t length, void *item);

/* Adds to the set `found` each item whose gram is in `name`, which may be NULL. */
void gram_index_find(GHashTable *index, const char *name, GHashTable *found);
