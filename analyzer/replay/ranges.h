/* Anonymous and shared mappings, which can be cut, joined and protected in pieces. */
#pragma once

#include "base/base.h"

typedef struct {
    uint64_t start, end;
    uint32_t account; /* plus one; 0 while it is only reserved */
    uint16_t born;    /* the bucket */
    bool is_shared;   /* the kernel keeps its pages, whatever their protection */
} Range;

/* Told of every change to what is counted. */
typedef void RangesChanged(void *context, const Range *range, int64_t bytes, int64_t pieces);

typedef struct {
    GTree *tree; /* Range, by start; none overlap */
    RangesChanged *changed;
    void *context;
} Ranges;

void ranges_init(Ranges *ranges, RangesChanged *changed, void *context);
void ranges_clear(Ranges *ranges);
/* Drops every range, and leaves what they counted as it is. */
void ranges_forget(Ranges *ranges);

void ranges_map(Ranges *ranges, Range range);
/* Adds one that is counted already, and overlaps no other. */
void ranges_restore(Ranges *ranges, Range range);
void ranges_unmap(Ranges *ranges, uint64_t start, uint64_t end);
/* Gives the reserved parts of `range` to its account; for account 0, reserves all known parts.
 * Returns the bytes that changed. */
uint64_t ranges_protect(Ranges *ranges, Range range);
const Range *ranges_at(const Ranges *ranges, uint64_t address);
/* The account with the most of these addresses, if counted ranges cover half of them; else 0. */
uint32_t ranges_main_account(const Ranges *ranges, uint64_t start, uint64_t end);
