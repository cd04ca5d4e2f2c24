#include "replay/ledger.h"

#include <math.h>

enum { PREFETCH_AHEAD = 8, UNDO_DEPTH = 4 };

typedef struct {
    LiveBlock moving; /* out of the table but still counted, during a realloc */
    LiveBlock
        released[UNDO_DEPTH]; /* the last few outside the heap, by domain; first, the heap's */
    enum { REMAP_UNKNOWN, REMAP_RESERVED, REMAP_COUNTED } remapping;
} ThreadMemory;

static G_GNUC_NO_INLINE uint32_t open_account(Ledger *ledger, uint32_t site,
                                              uint8_t likely_domain) {
    const Definition *definition = image_definition(ledger->image, site, NOTE_SITE);
    uint32_t origin = definition ? definition->link : likely_domain;
    ledger->history->unknown_sites |= !definition;
    APPEND(Account, ledger->history->accounts, .site = site, .domain = (uint8_t)origin,
           .call = (uint8_t)(origin >> 8), .device = (int16_t)((origin >> 16) - 1));
    if (!ledger->history->domains[(uint8_t)origin])
        history_add_domain(ledger->history, (uint8_t)origin, (uint8_t)(origin >> 8) == CALL_HANDLE);
    return *(uint32_t *)sparse_slot(&ledger->account_of_site, sizeof(uint32_t), site) =
               ledger->history->accounts->len;
}

/* The account's index plus one. */
static inline uint32_t account_for(Ledger *ledger, uint32_t site, uint8_t likely_domain) {
    const uint32_t *known = sparse_find(&ledger->account_of_site, sizeof *known, site);
    return known && *known ? *known : open_account(ledger, site, likely_domain);
}

static inline Account *account_at(const Ledger *ledger, uint32_t account) {
    return &AT(Account, ledger->history->accounts, account - 1);
}

static inline void change(Ledger *ledger, uint32_t number, Amount by) {
    Account *account = account_at(ledger, number);
    Domain *domain = ledger->history->domains[account->domain];
    if (account->peak_seen != domain->peak_number) {
        account->peak_seen = domain->peak_number;
        account->at_peak = account->now.live;
    }
    if (!account->in_bucket) {
        account->in_bucket = true;
        account->floor = INT64_MAX;
        account->probe_seen = ledger->first_probe;
        APPEND(uint32_t, ledger->bucket_changes, number);
    }
    if (account->probe_seen != ledger->probe) {
        account->probe_seen = ledger->probe;
        account->floor = MIN(account->floor, domain_measure(domain, account->now.live));
    }
    if (ledger->chart_changes && !account->in_chart) {
        account->in_chart = true;
        APPEND(uint32_t, ledger->chart_changes, number);
    }
    account->now.live.bytes += by.bytes, account->now.live.blocks += by.blocks;
    domain->live.bytes += by.bytes, domain->live.blocks += by.blocks;

    int64_t level = domain_measure(domain, domain->live);
    domain->interval_peak = MAX(domain->interval_peak, level);
    if (level > domain->peak) {
        domain->peak = level;
        domain->peak_ticks = ledger->ticks;
        domain->peak_number++;
    }
}

/* The chance that a block of this size was recorded. */
static inline double chance(const Ledger *ledger, uint32_t account, uint64_t size) {
    uint64_t interval = ledger->image->header.sample_interval;
    if (G_LIKELY(!interval) || !size || account_at(ledger, account)->domain != DOMAIN_HEAP)
        return 1;
    return -expm1(-(double)size / (double)MIN(interval, UINT32_MAX));
}

static inline Amount stands_for(uint64_t size, double odds) {
    if (G_LIKELY(odds == 1)) return (Amount){(int64_t)size, BLOCK_UNIT};
    return (Amount){llround((double)size / odds), llround(BLOCK_UNIT / odds)};
}

static inline void count_block(Ledger *ledger, LiveBlock block, int sign) {
    if (!block.account) return;
    Amount amount = stands_for(block.size, chance(ledger, block.account, block.size));
    change(ledger, block.account, (Amount){sign * amount.bytes, sign * amount.blocks});
}

static inline void count_allocation(Ledger *ledger, LiveBlock block) {
    double odds = chance(ledger, block.account, block.size);
    Amount amount = stands_for(block.size, odds);
    Account *account = account_at(ledger, block.account);
    account->now.allocations += amount.blocks;
    account->now.allocated_bytes += amount.bytes;
    if (odds < 1) account->spread += (double)amount.bytes * (double)amount.bytes * (1 - odds);
    change(ledger, block.account, amount);
}

static inline LiveBlock block_of(Ledger *ledger, const Event *event) {
    return (LiveBlock){event->address, account_for(ledger, event->subject, DOMAIN_HEAP),
                       MIN(event->size, LIVE_MAX_SIZE)};
}

/* A block that is still live at this address was freed where no hook saw it. */
static inline void put_block(Ledger *ledger, LiveBlock block) {
    LiveBlocks *live = &ledger->blocks[account_at(ledger, block.account)->domain];
    count_block(ledger, live_put(live, block), -1);
}

static inline LiveBlock *last_released(ThreadMemory *thread, uint8_t domain) {
    return &thread->released[domain ? 1 + domain % (UNDO_DEPTH - 1) : 0];
}

static void mapping_changed(void *ledger, uint32_t account, int64_t bytes, int64_t pieces) {
    change(ledger, account, (Amount){bytes, pieces * BLOCK_UNIT});
}

static void apply_range(Ledger *ledger, ThreadMemory *thread, const Event *event) {
    Ranges *mappings = &ledger->mappings;
    Range range = {event->address, event->address + MIN(event->size, LIVE_MAX_SIZE << 7), 0};
    uint64_t gained = range.end - range.start;
    bool remapped = event->op == OP_REMAP_TO;
    if (event->op == OP_MAP || event->op == OP_COMMIT ||
        (remapped && thread->remapping == REMAP_COUNTED))
        range.account = account_for(ledger, event->subject, DOMAIN_MMAP);
    if (event->op == OP_REMAP_FROM) {
        const Range *source = ranges_at(mappings, range.start);
        thread->remapping = !source           ? REMAP_UNKNOWN
                            : source->account ? REMAP_COUNTED
                                              : REMAP_RESERVED;
    }

    if (event->op == OP_COMMIT || event->op == OP_DECOMMIT)
        gained = ranges_protect(mappings, range);
    else if (event->op == OP_MAP || event->op == OP_RESERVE || (remapped && thread->remapping))
        ranges_map(mappings, range);
    else
        ranges_unmap(mappings, range.start, range.end);

    if (range.account && gained) {
        account_at(ledger, range.account)->now.allocations += BLOCK_UNIT;
        account_at(ledger, range.account)->now.allocated_bytes += (int64_t)gained;
    }
}

static inline void apply(Ledger *ledger, ThreadMemory *thread, const Event *event) {
    LiveBlock block, *released;
    switch (event->op) {
    case OP_ACQUIRE:
        block = block_of(ledger, event);
        put_block(ledger, block);
        count_allocation(ledger, block);
        break;
    case OP_RELEASE:
    case OP_MOVE:
        block = live_take(&ledger->blocks[(uint8_t)event->subject], event->address);
        *last_released(thread, event->subject) = block;
        if (event->op == OP_MOVE)
            thread->moving = block;
        else
            count_block(ledger, block, -1);
        break;
    case OP_UNDO:
        released = last_released(thread, event->subject);
        if (!released->account || released->address != event->address) break;
        put_block(ledger, *released);
        count_block(ledger, *released, 1);
        *released = (LiveBlock){0};
        break;
    case OP_BRIEF: count_allocation(ledger, block_of(ledger, event)); break;
    case OP_BRIEF_END: count_block(ledger, block_of(ledger, event), -1); break;
    case OP_TALLY:
        block = block_of(ledger, event);
        account_at(ledger, block.account)->now.allocations += (int64_t)event->address * BLOCK_UNIT;
        account_at(ledger, block.account)->now.allocated_bytes += (int64_t)block.size;
        break;
    default:
        if (event->op >= OP_MAP && event->op <= OP_REMAP_TO) apply_range(ledger, thread, event);
    }
}

void ledger_apply(Ledger *ledger, const Event *events, size_t count, uint32_t stream) {
    if (stream >= ledger->threads->len) g_array_set_size(ledger->threads, stream + 1);
    ThreadMemory *thread = &AT(ThreadMemory, ledger->threads, stream);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count)
            live_prefetch(&ledger->blocks[DOMAIN_HEAP], events[i + PREFETCH_AHEAD].address);
        ledger->ticks = events[i].ticks;
        if (G_UNLIKELY(thread->moving.account) && events[i].op != OP_TALLY) {
            count_block(ledger, thread->moving, -1);
            thread->moving = (LiveBlock){0};
        }
        apply(ledger, thread, &events[i]);
    }
}

void ledger_end_bucket(Ledger *ledger, uint32_t index) {
    FOR_EACH_VALUE (uint32_t, number, ledger->bucket_changes) {
        Account *account = account_at(ledger, *number);
        int64_t level =
            domain_measure(ledger->history->domains[account->domain], account->now.live);
        series_add(&account->loop,
                   (Point){index, MIN(account->floor, level), level, account->now.live.blocks});
        account->in_bucket = false;
    }
    g_array_set_size(ledger->bucket_changes, 0);
    ledger->first_probe = ++ledger->probe;
}

void ledger_chart_point(Ledger *ledger, uint32_t index) {
    if (!ledger->chart_changes) return;
    FOR_EACH_VALUE (uint32_t, number, ledger->chart_changes) {
        Account *account = account_at(ledger, *number);
        int64_t level =
            domain_measure(ledger->history->domains[account->domain], account->now.live);
        series_add(&account->chart, (Point){index, level, level, 0});
        account->in_chart = false;
    }
    g_array_set_size(ledger->chart_changes, 0);
}

Ledger *ledger_new(const Image *image, History *history) {
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){.image = image,
                       .history = history,
                       .bucket_changes = ARRAY_OF(uint32_t),
                       .chart_changes = history->charts_sites ? ARRAY_OF(uint32_t) : NULL,
                       .threads = ARRAY_OF(ThreadMemory)};
    ranges_init(&ledger->mappings, mapping_changed, ledger);
    return ledger;
}

void ledger_free(Ledger *ledger) {
    for (int i = 0; i < TRACE_MAX_DOMAINS; i++) live_clear(&ledger->blocks[i]);
    ranges_clear(&ledger->mappings);
    sparse_clear(&ledger->account_of_site);
    g_array_unref(ledger->bucket_changes);
    g_clear_pointer(&ledger->chart_changes, g_array_unref);
    g_array_unref(ledger->threads);
    g_free(ledger);
}
