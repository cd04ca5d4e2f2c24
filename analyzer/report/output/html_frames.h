/* The page's table of frames, to which its findings and its flame graph refer by index. */
#pragma once

#include "symbols/frame.h"

#include <jansson.h>

typedef struct {
    json_t *list;
    GHashTable *indexes;
} FrameTable;

FrameTable frame_table_new(void);
void frame_table_clear(FrameTable *table);

/* New references: the frame's index, and those of a stack's frames. */
json_t *frame_table_add(FrameTable *table, const Frame *frame);
json_t *frame_table_add_stack(FrameTable *table, const Stack *stack);

/* A string of bounded length, with control characters made visible; null for NULL. */
json_t *page_text(const char *raw);
