#include "replay/ranges.h"

static int by_start(const void *a, const void *b, void *unused) {
    (void)unused;
    return COMPARE(((Range *)a)->start, ((Range *)b)->start);
}

void ranges_init(Ranges *ranges, RangesChanged *changed, void *context) {
    *ranges = (Ranges){g_tree_new_full(by_start, NULL, g_free, NULL), changed, context};
}

void ranges_clear(Ranges *ranges) { g_clear_pointer(&ranges->tree, g_tree_destroy); }

void ranges_forget(Ranges *ranges) {
    ranges_clear(ranges);
    ranges_init(ranges, ranges->changed, ranges->context);
}

static void count(const Ranges *ranges, const Range *range, int sign) {
    if (range->account)
        ranges->changed(ranges->context, range, sign * (int64_t)(range->end - range->start), sign);
}

void ranges_restore(Ranges *ranges, Range range) {
    Range *copy = g_memdup2(&range, sizeof range);
    g_tree_insert(ranges->tree, copy, copy);
}

static Range *holding(const Ranges *ranges, uint64_t address) {
    GTreeNode *node = g_tree_upper_bound(ranges->tree, &(Range){.start = address});
    node = node ? g_tree_node_previous(node) : g_tree_node_last(ranges->tree);
    Range *range = node ? g_tree_node_value(node) : NULL;
    return range && address < range->end ? range : NULL;
}

const Range *ranges_at(const Ranges *ranges, uint64_t address) { return holding(ranges, address); }

static void split_at(Ranges *ranges, uint64_t address) {
    Range *range = holding(ranges, address);
    if (!range || range->start == address) return;
    ranges_restore(ranges,
                   (Range){address, range->end, range->account, range->born, range->is_shared});
    range->end = address;
    if (range->account) ranges->changed(ranges->context, range, 0, 1);
}

static Range *first_within(const Ranges *ranges, uint64_t start, uint64_t end) {
    GTreeNode *node = g_tree_lower_bound(ranges->tree, &(Range){.start = start});
    Range *range = node ? g_tree_node_value(node) : NULL;
    return range && range->start < end ? range : NULL;
}

void ranges_unmap(Ranges *ranges, uint64_t start, uint64_t end) {
    if (start >= end) return;
    split_at(ranges, start);
    split_at(ranges, end);
    for (Range *range; (range = first_within(ranges, start, end));) {
        count(ranges, range, -1);
        g_tree_remove(ranges->tree, range);
    }
}

void ranges_map(Ranges *ranges, Range range) {
    if (range.start >= range.end) return;
    ranges_unmap(ranges, range.start, range.end);
    ranges_restore(ranges, range);
    count(ranges, &range, 1);
}

uint64_t ranges_protect(Ranges *ranges, Range range) {
    uint64_t changed = 0;
    for (uint64_t at = range.start; at < range.end;) {
        Range *part = holding(ranges, at);
        if (!part && !(part = first_within(ranges, at, range.end))) break;
        Range piece = {MAX(part->start, at), MIN(part->end, range.end), range.account, range.born};
        at = piece.end;
        if (!part->account == !range.account || part->is_shared) continue;
        ranges_map(ranges, piece);
        changed += piece.end - piece.start;
    }
    return changed;
}

uint32_t ranges_main_account(const Ranges *ranges, uint64_t start, uint64_t end) {
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
    uint64_t covered = 0, most = 0;
    uint32_t account = 0;
    for (const Range *part =
             start < end ? holding(ranges, start) ?: first_within(ranges, start, end) : NULL;
         part; part = first_within(ranges, part->end, end)) {
        if (!part->account) continue;
        void *key = GUINT_TO_POINTER(part->account);
        uint64_t size = MIN(part->end, end) - MAX(part->start, start);
        uint64_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key)) + size;
        g_hash_table_insert(sums, key, GSIZE_TO_POINTER(sum));
        covered += size;
        if (sum > most) most = sum, account = part->account;
    }
    return covered > (end - start) / 2 ? account : 0;
}
