#include "replay/ledger.h"

#include <math.h>

enum { PREFETCH_AHEAD = 16 };

/* glibc gives a large block a mapping of its own, and starts it this far in. */
enum { MAPPED_BLOCK_HEADER = 16 };

/* A resized buffer is at most this many times the size of the one that it replaces. */
enum { MOST_GROWTH = 5 };
/* A cache that adds an entry and drops a smaller one looks the same as a buffer that grows. So the
 * old block must be larger than the rest of its account, divided by this. */
enum { BUFFERS_IN_ACCOUNT = 8 };
/* A container's code is often inlined into each caller, so its addresses differ. A block from other
 * code may then replace a buffer if it is this large, and this many times the old one's size. */
enum { LEAST_BUFFER = 4096 };
#define LEAST_GROWTH 1.4

static G_GNUC_NO_INLINE uint32_t open_account(Ledger *ledger, uint32_t site,
                                              uint8_t likely_domain) {
    const Definition *definition = image_definition(ledger->image, site, NOTE_SITE);
    uint32_t origin = definition ? definition->link : likely_domain;
    ledger->history->unknown_sites |= !definition;
    APPEND(Account, ledger->history->accounts, .site = site, .domain = (uint8_t)origin,
           .call = (uint8_t)(origin >> 8), .device = (int16_t)((origin >> 16) - 1));
    Account *account = &AT(Account, ledger->history->accounts, ledger->history->accounts->len - 1);
    if (call_is_small_object(account->call))
        account->view = VIEW_OBJECTS, account->call = CALL_PYTHON_OBJECT;
    if (account->call == CALL_PYTHON_SMALL_ARENA)
        account->view = VIEW_ARENAS, account->call = CALL_PYTHON_ARENA;
    if (account->call == CALL_DRIVER_BACKING) account->view = VIEW_BACKING;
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

static G_GNUC_NO_INLINE void change_device(GArray *devices, guint number, int64_t bytes) {
    if (number >= devices->len) g_array_set_size(devices, number + 1);
    DeviceLevel *level = &AT(DeviceLevel, devices, number);
    level->live += bytes;
    level->peak = MAX(level->peak, level->live);
}

/* `born` is the bucket in which the blocks that come or go were born. */
static inline void change(Ledger *ledger, uint32_t number, uint16_t born, Amount by) {
    Account *account = account_at(ledger, number);
    if (account->view) {
        ledger->in_view[account->view].bytes += by.bytes,
            ledger->in_view[account->view].blocks += by.blocks;
        if (!account_counts(account)) return;
    }
    Domain *domain = ledger->history->domains[account->domain];
    if (account->peak_seen != domain->peak_number) {
        account->peak_seen = domain->peak_number;
        account->at_peak = account->now.live;
    }
    bucket_touch(&ledger->bucket, account, number);
    if (born != ledger->bucket.number) bucket_add_death(&ledger->bucket, number, born, by);
    if (ledger->chart_changes && !account->in_chart) {
        account->in_chart = true;
        APPEND(uint32_t, ledger->chart_changes, number);
    }
    account->now.live.bytes += by.bytes, account->now.live.blocks += by.blocks;
    domain->live.bytes += by.bytes, domain->live.blocks += by.blocks;
    if (G_UNLIKELY(account->device >= 0)) change_device(domain->devices, account->device, by.bytes);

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

static inline bool is_sample(const Ledger *ledger, LiveBlock block) {
    return G_UNLIKELY(block.size >> TRACE_SKIPPED_SHIFT) &&
           account_at(ledger, block.account)->view == VIEW_OBJECTS;
}

static G_GNUC_NO_INLINE Amount count_sample(Ledger *ledger, LiveBlock block, int sign) {
    int64_t size = trace_sample_own_size(block.size), skipped = trace_sample_skipped(block.size);
    Amount amount = {sign * size * (skipped + 1), sign * (skipped + 1) * BLOCK_UNIT};
    account_at(ledger, block.account)->estimated += sign * size * skipped;
    change(ledger, block.account, block.born, amount);
    return amount;
}

static G_GNUC_NO_INLINE void count_sampled_allocation(Ledger *ledger, LiveBlock block) {
    Amount amount = count_sample(ledger, block, 1);
    Account *account = account_at(ledger, block.account);
    account->now.allocations += amount.blocks, account->now.allocated_bytes += amount.bytes;
    account->calls += trace_sample_skipped(block.size);
    bucket_count_call(&ledger->bucket, account);
}

static inline void count_block(Ledger *ledger, LiveBlock block, int sign) {
    if (!block.account || ledger->only_lists) return;
    if (is_sample(ledger, block)) return (void)count_sample(ledger, block, sign);
    Amount amount = stands_for(block.size, chance(ledger, block.account, block.size));
    change(ledger, block.account, block.born, (Amount){sign * amount.bytes, sign * amount.blocks});
}

static inline void count_allocation(Ledger *ledger, LiveBlock block) {
    if (ledger->only_lists) return;
    double odds = chance(ledger, block.account, block.size);
    Amount amount = stands_for(block.size, odds);
    Account *account = account_at(ledger, block.account);
    if (!account_counts(account)) return change(ledger, block.account, block.born, amount);
    account->thread =
        !account->thread || account->thread == ledger->thread ? ledger->thread : MANY_THREADS;
    if (is_sample(ledger, block)) return count_sampled_allocation(ledger, block);
    account->now.allocations += amount.blocks;
    account->now.allocated_bytes += amount.bytes;
    if (odds < 1) account->spread += (double)amount.bytes * (double)amount.bytes * (1 - odds);
    change(ledger, block.account, block.born, amount);
    bucket_count_call(&ledger->bucket, account);
}

static inline void count_short_lived(Ledger *ledger, LiveBlock block) {
    Account *account = account_at(ledger, block.account);
    account->short_lived +=
        stands_for(block.size, chance(ledger, block.account, block.size)).blocks *
        (1 + account_skipped(account, block.size));
}

static inline LiveBlock block_of(Ledger *ledger, const Event *event) {
    return (LiveBlock){event->address, account_for(ledger, event->subject, DOMAIN_HEAP),
                       MIN(event->size, LIVE_MAX_SIZE), ledger->bucket.number};
}

/* A block that is still live at this address was freed where no hook saw it. */
static inline void put_block(Ledger *ledger, LiveBlock block) {
    LiveBlocks *live = &ledger->blocks[account_at(ledger, block.account)->domain];
    count_block(ledger, live_put(live, block), -1);
}

static inline LiveBlock *last_released(ThreadMemory *thread, uint8_t domain) {
    return &thread->released[domain ? 1 + domain % (UNDO_DEPTH - 1) : 0];
}

/* ---- Lineage ---- */

static void *heir_key(uint32_t lineage, uint32_t maker) {
    return GSIZE_TO_POINTER((gsize)lineage << 32 | maker);
}

void ledger_adopt(Ledger *ledger, uint32_t number) {
    const Account *account = account_at(ledger, number);
    uint32_t *plain = sparse_slot(&ledger->account_of_site, sizeof *plain, account->site);
    if (account->lineage)
        g_hash_table_insert(ledger->heirs, heir_key(account->lineage, *plain),
                            GUINT_TO_POINTER(number));
    else
        *plain = number;
}

/* The account at the site of account `maker` for a buffer that was in account `old`. */
static G_GNUC_NO_INLINE uint32_t heir_of(Ledger *ledger, uint32_t old, uint32_t maker) {
    GArray *accounts = ledger->history->accounts;
    uint32_t lineage = account_at(ledger, old)->lineage ?: old;
    void *key = heir_key(lineage, maker);
    uint32_t heir = GPOINTER_TO_UINT(g_hash_table_lookup(ledger->heirs, key));
    if (heir || accounts->len >= LIVE_MAX_ACCOUNTS / 2) return heir ?: maker;
    Account plain = *account_at(ledger, maker);
    APPEND(Account, accounts, .site = plain.site, .lineage = lineage, .domain = plain.domain,
           .call = plain.call, .view = plain.view, .device = plain.device);
    g_hash_table_insert(ledger->heirs, key, GUINT_TO_POINTER(accounts->len));
    return accounts->len;
}

/* Within one bucket a buffer is only being built, and belongs to whoever finishes it. */
static inline bool has_lived(const Ledger *ledger, uint32_t account, uint16_t born) {
    return account && born != ledger->bucket.number;
}

static LiveBlock inherit(Ledger *ledger, LiveBlock block, LiveBlock old) {
    block.account = heir_of(ledger, old.account, block.account);
    block.born = old.born;
    return block;
}

/* The code that called the allocator for an account's site. */
static uint64_t innermost_code(const Ledger *ledger, uint32_t account) {
    const Definition *site =
        image_definition(ledger->image, account_at(ledger, account)->site, NOTE_SITE);
    const Definition *frame =
        site ? image_definition(ledger->image, site->native, NOTE_FRAMES) : NULL;
    return frame ? frame->word : 0;
}

/* Without realloc, a buffer grows by making a larger block and then freeing the old one. */
static G_GNUC_NO_INLINE void follow_copy(Ledger *ledger, LiveBlock made, LiveBlock old) {
    uint8_t domain = account_at(ledger, made.account)->domain;
    bool is_container =
        made.size >= LEAST_BUFFER && (double)made.size >= LEAST_GROWTH * (double)old.size;
    int64_t rest = account_at(ledger, old.account)->now.live.bytes -
                   (made.account == old.account ? made.size : 0);
    if (made.size > (uint64_t)MOST_GROWTH * old.size || is_sample(ledger, made) ||
        rest > BUFFERS_IN_ACCOUNT * (int64_t)old.size ||
        domain != account_at(ledger, old.account)->domain ||
        !(is_container ||
          innermost_code(ledger, made.account) == innermost_code(ledger, old.account)))
        return;
    LiveBlock block = live_take(&ledger->blocks[domain], made.address);
    if (!block.account) return;
    count_block(ledger, block, -1);
    if (block.account == made.account) block = inherit(ledger, block, old);
    put_block(ledger, block);
    count_block(ledger, block, 1);
}

/* ---- Events ---- */

static void mapping_changed(void *ledger, const Range *range, int64_t bytes, int64_t pieces) {
    change(ledger, range->account, range->born, (Amount){bytes, pieces * BLOCK_UNIT});
}

static void apply_range(Ledger *ledger, ThreadMemory *thread, const Event *event) {
    Ranges *mappings = &ledger->mappings;
    Range range = {event->address, event->address + MIN(event->size, LIVE_MAX_SIZE << 7), 0,
                   ledger->bucket.number};
    uint64_t gained = range.end - range.start;
    bool remapped = event->op == OP_REMAP_TO;
    bool moves_counted = remapped && thread->remapping == REMAP_COUNTED;
    if (moves_counted && thread->remapped.is_shared)
        range.account = thread->remapped.account, range.born = thread->remapped.born;
    else if (event->op == OP_MAP || event->op == OP_COMMIT || moves_counted)
        range.account = account_for(ledger, event->subject, DOMAIN_MMAP);
    if (moves_counted && !thread->remapped.is_shared &&
        has_lived(ledger, thread->remapped.account, thread->remapped.born)) {
        range.account = heir_of(ledger, thread->remapped.account, range.account);
        range.born = thread->remapped.born;
    }
    range.is_shared = range.account && account_at(ledger, range.account)->domain != DOMAIN_MMAP;
    const Range *whole = event->op == OP_UNMAP && !gained ? ranges_at(mappings, range.start) : NULL;
    if (whole) range.end = whole->end;
    if (event->op == OP_REMAP_FROM) {
        const Range *source = ranges_at(mappings, range.start);
        thread->remapping = !source           ? REMAP_UNKNOWN
                            : source->account ? REMAP_COUNTED
                                              : REMAP_RESERVED;
        if (source) thread->remapped = *source;
    }

    if (event->op == OP_COMMIT || event->op == OP_DECOMMIT)
        gained = ranges_protect(mappings, range);
    else if (event->op == OP_MAP || event->op == OP_RESERVE || (remapped && thread->remapping))
        ranges_map(mappings, range);
    else
        ranges_unmap(mappings, range.start, range.end);

    if (range.account && gained && account_counts(account_at(ledger, range.account))) {
        account_at(ledger, range.account)->now.allocations += BLOCK_UNIT;
        account_at(ledger, range.account)->now.allocated_bytes += (int64_t)gained;
        bucket_count_call(&ledger->bucket, account_at(ledger, range.account));
    }
}

static inline void apply(Ledger *ledger, ThreadMemory *thread, const Event *event) {
    LiveBlock block, *released, moved = thread->moving, made = thread->acquired;
    if (G_UNLIKELY(moved.account)) count_block(ledger, moved, -1);
    thread->moving.account = thread->acquired.account = 0;
    switch (event->op) {
    case OP_ACQUIRE:
        block = block_of(ledger, event);
        if (G_UNLIKELY(!block.address) && is_sample(ledger, block)) {
            account_at(ledger, block.account)->now.allocations +=
                (int64_t)trace_sample_skipped(block.size) * BLOCK_UNIT;
            break;
        }
        if (has_lived(ledger, moved.account, moved.born))
            block = inherit(ledger, block, moved);
        else
            thread->acquired = block;
        put_block(ledger, block);
        count_allocation(ledger, block);
        break;
    case OP_MOVE:
        thread->moving = *last_released(thread, event->subject) =
            live_take(&ledger->blocks[(uint8_t)event->subject], event->address);
        break;
    case OP_RELEASE:
        block = live_take(&ledger->blocks[(uint8_t)event->subject], event->address);
        *last_released(thread, event->subject) = block;
        if (G_UNLIKELY(!block.account) && event->subject == DOMAIN_HEAP)
            ledger->history->older_releases[older_step(event->ticks)]++;
        count_block(ledger, block, -1);
        if (made.account && made.size > block.size && has_lived(ledger, block.account, block.born))
            follow_copy(ledger, made, block);
        break;
    case OP_UNDO:
        released = last_released(thread, event->subject);
        if (!released->account || released->address != event->address) break;
        put_block(ledger, *released);
        count_block(ledger, *released, 1);
        *released = (LiveBlock){0};
        break;
    case OP_BRIEF:
        count_allocation(ledger, block = block_of(ledger, event));
        count_short_lived(ledger, block);
        break;
    case OP_BRIEF_END: count_block(ledger, block_of(ledger, event), -1); break;
    default:
        if (event->op >= OP_MAP && event->op <= OP_REMAP_TO) apply_range(ledger, thread, event);
    }
}

static inline void apply_tally(Ledger *ledger, ThreadMemory *thread, const Event *event) {
    LiveBlock block = block_of(ledger, event);
    Account *account = account_at(ledger, block.account);
    if (!account_counts(account)) return;
    account->now.allocations += (int64_t)event->address * BLOCK_UNIT;
    account->short_lived += (int64_t)event->address * BLOCK_UNIT;
    account->now.allocated_bytes += (int64_t)block.size;
    folded_add(&thread->folded, block.account, (uint32_t)event->address);
}

/* Folded calls may have gone on long after the time of their tally. */
static void note_thread_end(const Ledger *ledger, uint32_t stream, const Event *last) {
    GArray *ends = ledger->history->thread_ends;
    if (stream >= ends->len) g_array_set_size(ends, stream + 1);
    AT(double, ends, stream) =
        last->op == OP_TALLY ? INFINITY : image_seconds(ledger->image, (double)last->ticks);
}

void ledger_apply(Ledger *ledger, const Event *events, size_t count, uint32_t stream) {
    if (stream >= ledger->threads->len) g_array_set_size(ledger->threads, stream + 1);
    ThreadMemory *thread = &AT(ThreadMemory, ledger->threads, stream);
    ledger->thread = stream + 1;
    if (count) note_thread_end(ledger, stream, &events[count - 1]);
    for (size_t i = 0; i < count; i++) {
        const Event *event = &events[i];
        if (i + PREFETCH_AHEAD < count)
            live_prefetch(&ledger->blocks[DOMAIN_HEAP], events[i + PREFETCH_AHEAD].address);
        ledger->ticks = event->ticks;
        if (event->op == OP_TALLY) {
            apply_tally(ledger, thread, event);
        } else if (event->op == OP_NEXT_CHUNK) {
            bucket_count_folded(&ledger->bucket, &thread->folded);
        } else {
            bool is_call = event->op == OP_ACQUIRE || event->op == OP_BRIEF || event->op == OP_MAP;
            if (G_UNLIKELY(bucket_is_full(&ledger->bucket)) && is_call)
                bucket_end(&ledger->bucket,
                           (Stop){image_seconds(ledger->image, (double)event->ticks)});
            apply(ledger, thread, event);
        }
    }
}

void ledger_finish(Ledger *ledger) {
    FOR_EACH_VALUE (ThreadMemory, thread, ledger->threads)
        bucket_count_folded(&ledger->bucket, &thread->folded);
}

uint32_t ledger_maker_of(const Ledger *ledger, uint64_t start, uint64_t end) {
    uint32_t account = ranges_main_account(&ledger->mappings, start, end);
    LiveBlock block = live_find(&ledger->blocks[DOMAIN_HEAP], start + MAPPED_BLOCK_HEADER);
    return !account && block.size > (end - start) / 2 ? block.account : account;
}

void ledger_chart_point(Ledger *ledger, uint32_t index) {
    if (!ledger->chart_changes) return;
    FOR_EACH_VALUE (uint32_t, number, ledger->chart_changes) {
        Account *account = account_at(ledger, *number);
        int64_t level =
            domain_measure(ledger->history->domains[account->domain], account->now.live);
        series_add(&account->chart, (Point){index, level});
        account->in_chart = false;
    }
    g_array_set_size(ledger->chart_changes, 0);
}

Ledger *ledger_new(const Image *image, History *history) {
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){.image = image,
                       .history = history,
                       .bucket = bucket_open(image, history),
                       .heirs = g_hash_table_new(NULL, NULL),
                       .chart_changes = history->charts_sites ? ARRAY_OF(uint32_t) : NULL,
                       .threads = ARRAY_OF(ThreadMemory)};
    ranges_init(&ledger->mappings, mapping_changed, ledger);
    return ledger;
}

void ledger_free(Ledger *ledger) {
    for (int i = 0; i < TRACE_MAX_DOMAINS; i++) live_clear(&ledger->blocks[i]);
    ranges_clear(&ledger->mappings);
    sparse_clear(&ledger->account_of_site);
    bucket_clear(&ledger->bucket);
    g_hash_table_unref(ledger->heirs);
    FOR_EACH_VALUE (ThreadMemory, thread, ledger->threads) g_free(thread->folded.tallies);
    g_clear_pointer(&ledger->chart_changes, g_array_unref);
    g_array_unref(ledger->threads);
    g_free(ledger);
}
