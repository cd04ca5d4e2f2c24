#include "replay/saved.h"

#include "base/codec.h"

#include <math.h>
#include <stdlib.h>

/* A site's sum of all its blocks stops here. One that takes 1 TB a second gets there in 7 weeks. */
#define MOST_ALLOCATED (UINT64_C(1) << 62)

/* Each function here both writes and reads. Every index that it reads is checked against what it
 * has read before, so a replay can trust what it gets. */

static double code_time(Codec *codec, const Image *image, double time) {
    uint64_t ticks = codec_number(codec, image_ticks(image, time), TRACE_MAX_TICKS);
    return codec_reads(codec) ? image_seconds(image, (double)ticks) : time;
}

static void code_amount(Codec *codec, Amount *amount) {
    CODE_SIGNED(codec, amount->bytes), CODE_SIGNED(codec, amount->blocks);
}

static void code_domains(Codec *codec, History *history) {
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        Domain *domain = history->domains[number];
        if (!codec_number(codec, domain != NULL, 2)) continue;
        if (!domain) domain = history_add_domain(history, number, false);
        CODE_BELOW(codec, domain->handles, 2);
        code_amount(codec, &domain->live);
        CODE_SIGNED(codec, domain->peak), CODE_SIGNED(codec, domain->interval_peak);
        CODE(codec, domain->peak_ticks), CODE(codec, domain->peak_number);
        CODE_EACH (codec, DeviceLevel, device, domain->devices)
            CODE_SIGNED(codec, device->live), CODE_SIGNED(codec, device->peak);
        CODE_EACH (codec, int64_t, high, domain->bucket_highs) CODE_SIGNED(codec, *high);
    }
}

static void code_buckets(Codec *codec, const Image *image, GArray *buckets) {
    Bucket last = {0};
    CODE_EACH (codec, Bucket, bucket, buckets) {
        bucket->end = fmax(code_time(codec, image, bucket->end), last.end);
        CODE_TEXT(codec, bucket->label);
        bucket->busy = fmax(codec_real(codec, bucket->busy), last.busy);
        bucket->cpu = fmax(codec_real(codec, bucket->cpu), last.cpu);
        last = *bucket;
    }
    codec_expect(codec, buckets->len && buckets->len < MOST_BUCKETS / 2);
}

static void code_levels(Codec *codec, Series **levels, GArray *points, guint buckets) {
    g_array_set_size(points, 0);
    for (SeriesReader reader = series_read(*levels); series_next(&reader);)
        g_array_append_val(points, reader.point);
    Point last = {0};
    uint32_t next = 0;
    CODE_EACH (codec, Point, point, points) {
        last.index = codec_rising(codec, point->index, next, buckets);
        last.level = codec_signed(codec, point->level);
        last.blocks = codec_signed(codec, point->blocks);
        if (codec_reads(codec) && !codec_has_failed(codec)) series_add(levels, last);
        next = last.index + 1;
    }
}

static void code_deaths(Codec *codec, Account *account, guint buckets) {
    if (!codec_number(codec, account->deaths != NULL, 2)) return;
    if (!account->deaths) account->deaths = ARRAY_OF(Death);
    uint16_t last = 0;
    CODE_EACH (codec, Death, death, account->deaths) {
        last = death->died = codec_rising(codec, death->died, last, buckets + 1);
        death->born = last - codec_number(codec, last - death->born, last + 1);
        CODE_REAL(codec, death->level);
        death->blocks = (float)codec_real(codec, death->blocks);
    }
}

static void code_accounts(Codec *codec, Ledger *ledger) {
    History *history = ledger->history;
    g_autoptr(GArray) points = ARRAY_OF(Point);
    uint32_t number = 0;
    CODE_EACH (codec, Account, account, history->accounts) {
        CODE_BELOW(codec, account->site, TRACE_MAX_IDS);
        CODE_BELOW(codec, account->lineage, ++number);
        CODE_BELOW(codec, account->domain, TRACE_MAX_DOMAINS);
        codec_expect(codec, history->domains[account->domain] && number < LIVE_MAX_ACCOUNTS / 2);
        CODE_BELOW(codec, account->call, UINT8_MAX + 1), CODE_BELOW(codec, account->view, VIEWS);
        account->device =
            (int16_t)(codec_number(codec, (uint16_t)(account->device + 1), UINT16_MAX + 1) - 1);
        code_amount(codec, &account->now.live), code_amount(codec, &account->at_peak);
        CODE_SIGNED(codec, account->now.allocations);
        account->now.allocated_bytes = (int64_t)codec_number(
            codec, MIN((uint64_t)account->now.allocated_bytes, MOST_ALLOCATED), MOST_ALLOCATED + 1);
        CODE(codec, account->peak_seen), CODE_REAL(codec, account->spread);
        code_levels(codec, &account->levels, points, history->buckets->len);
        code_deaths(codec, account, history->buckets->len);
        if (codec_reads(codec) && !codec_has_failed(codec)) ledger_adopt(ledger, number);
    }
}

/* They are in order of account. */
static void code_calls(Codec *codec, History *history) {
    guint open = history->buckets->len;
    Calls last = {0};
    CODE_EACH (codec, Calls, calls, history->calls) {
        calls->account = codec_rising(codec, calls->account, last.account, history->accounts->len);
        uint16_t earliest = calls->account == last.account ? last.first : 0;
        calls->first = codec_rising(codec, calls->first, earliest, open + 1);
        calls->last = codec_rising(codec, calls->last, calls->first, open + 1);
        calls->count = (float)fabs(codec_real(codec, calls->count));
        last = *calls;
    }
}

static void code_resident(Codec *codec, const Image *image, History *history) {
    CODE_EACH (codec, ResidentPoint, point, history->resident) {
        point->time = code_time(codec, image, point->time);
        double *figures[] = {&point->total,  &point->files,       &point->allocator_mapped,
                             &point->heap,   &point->heap_blocks, &point->mappings,
                             &point->shared, &point->charged,     &point->mapped,
                             &point->peak};
        for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) CODE_REAL(codec, *figures[i]);
        code_amount(codec, &point->from_malloc);
    }
    CODE_EACH (codec, AreaPoint, area, history->areas) {
        area->time = code_time(codec, image, area->time);
        CODE_REAL(codec, area->bytes);
        area->name = codec_text(codec, area->name) ?: "";
        CODE_BELOW(codec, area->account, history->accounts->len + 1);
    }
}

/* ---- The ledger ---- */

/* Its address is coded as a step up from `after`. */
static LiveBlock code_block(Codec *codec, const History *history, LiveBlock block, uint64_t after) {
    block.address = after + codec_number(codec, block.address - after, UINT64_MAX);
    CODE_BELOW(codec, block.account, history->accounts->len + 1);
    CODE_BELOW(codec, block.size, LIVE_MAX_SIZE + 1);
    CODE_BELOW(codec, block.born, history->buckets->len + 1);
    return block;
}

static int by_address(const void *a, const void *b) {
    return COMPARE(((const LiveSlot *)a)->address, ((const LiveSlot *)b)->address);
}

/* Sorted, they compress far better. That is done in place, which ruins the table. */
static size_t sort_blocks(LiveBlocks *live) {
    size_t count = 0;
    for (size_t i = 0; i < live->capacity; i++)
        if (live->slots[i].size_and_account) live->slots[count++] = live->slots[i];
    if (count) qsort(live->slots, count, sizeof *live->slots, by_address);
    return count;
}

static void restore_block(History *history, LiveBlocks *live, LiveBlock block) {
    Account *account = &AT(Account, history->accounts, block.account - 1);
    account->most_estimated = account->estimated +=
        (int64_t)(account_skipped(account, block.size) * account_own_size(account, block.size));
    live_put(live, block);
}

static void code_blocks(Codec *codec, History *history, LiveBlocks *live) {
    uint64_t count = codec_number(codec, sort_blocks(live), UINT64_MAX);
    LiveBlock block = {0};
    for (uint64_t i = 0; i < count && !codec_has_failed(codec); i++) {
        block = code_block(codec, history, codec_reads(codec) ? block : live_block(&live->slots[i]),
                           block.address);
        if (codec_reads(codec) && block.account) restore_block(history, live, block);
    }
}

/* It starts at or above `after`. */
static void code_range(Codec *codec, const History *history, Range *range, uint64_t after) {
    range->start = codec_rising(codec, range->start, after, INT64_MAX);
    range->end = range->start + codec_number(codec, range->end - range->start, TRACE_MAX_SIZE);
    CODE_BELOW(codec, range->account, history->accounts->len + 1);
    CODE_BELOW(codec, range->born, history->buckets->len + 1);
    CODE_BELOW(codec, range->is_shared, 2);
}

static void code_mappings(Codec *codec, Ledger *ledger) {
    g_autoptr(GArray) ranges = ARRAY_OF(Range);
    for (GTreeNode *node = g_tree_node_first(ledger->mappings.tree); node;
         node = g_tree_node_next(node))
        g_array_append_vals(ranges, g_tree_node_value(node), 1);
    uint64_t end = 0;
    CODE_EACH (codec, Range, range, ranges) {
        code_range(codec, ledger->history, range, end);
        end = range->end;
        if (codec_reads(codec) && range->start < end) ranges_restore(&ledger->mappings, *range);
    }
}

static void code_thread(Codec *codec, const History *history, ThreadMemory *thread) {
    thread->moving = code_block(codec, history, thread->moving, 0);
    thread->acquired = code_block(codec, history, thread->acquired, 0);
    for (int i = 0; i < UNDO_DEPTH; i++)
        thread->released[i] = code_block(codec, history, thread->released[i], 0);
    CODE_BELOW(codec, thread->remapping, REMAP_COUNTED + 1);
    code_range(codec, history, &thread->remapped, 0);
    codec_expect(codec, thread->remapping != REMAP_COUNTED || thread->remapped.account);

    Folded *folded = &thread->folded;
    CODE_BELOW(codec, folded->since, history->buckets->len + 1);
    uint64_t count = codec_number(codec, folded->count, UINT32_MAX);
    for (uint32_t i = 0; i < count && !codec_has_failed(codec); i++) {
        if (codec_reads(codec)) folded_add(folded, 0, 0);
        folded->tallies[i].account =
            codec_rising(codec, folded->tallies[i].account, 1, history->accounts->len + 1);
        CODE_BELOW(codec, folded->tallies[i].calls, TRACE_MAX_RECORDS + 1);
    }
}

static void code_replay(Codec *codec, Replay *replay) {
    History *history = replay->history;
    Ledger *ledger = replay->ledger;
    CODE_BELOW(codec, history->unknown_sites, 2);
    for (int step = 0; replay->image->header.flags & TRACE_ATTACHED && step < OLDER_STEPS; step++)
        CODE(codec, history->older_releases[step]);
    code_domains(codec, history);
    code_buckets(codec, replay->image, history->buckets);
    code_accounts(codec, ledger);
    code_calls(codec, history);
    code_resident(codec, replay->image, history);

    CODE(codec, ledger->ticks);
    for (View view = 0; view < VIEWS; view++) code_amount(codec, &ledger->in_view[view]);
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++)
        if (history->domains[number]) code_blocks(codec, history, &ledger->blocks[number]);
    code_mappings(codec, ledger);
    CODE_EACH (codec, ThreadMemory, thread, ledger->threads) code_thread(codec, history, thread);

    CODE_BELOW(codec, replay->sampled, replay->image->resident->len + 1);
    CODE_BELOW(codec, replay->observed, replay->image->observations->len + 1);
    merge_code(replay->merge, codec);
    if (codec_reads(codec) && !cursor_more(&codec->in)) return; /* version 1 ends here */
    FOR_EACH_VALUE (Account, account, history->accounts) CODE_SIGNED(codec, account->short_lived);
}

/* The last sample of each kind stays, because later ones are read against it. */
static void drop_played_samples(Replay *replay) {
    Image *image = replay->image;
    guint sampled = MAX(replay->sampled, 1) - 1, observed = MAX(replay->observed, 1) - 1;
    g_array_remove_range(image->resident, 0, sampled);
    g_array_remove_range(image->observations, 0, observed);
    g_array_remove_range(image->areas, 0, replay->areas_noted);
    image->resident_compacted += sampled;
    replay->sampled -= sampled, replay->observed -= observed, replay->areas_noted = 0;
}

GString *saved_bytes(Replay *replay, bool keeps_blocks) {
    drop_played_samples(replay);
    for (int number = 0; number < TRACE_MAX_DOMAINS && !keeps_blocks; number++)
        live_clear(&replay->ledger->blocks[number]);
    if (!keeps_blocks) ranges_forget(&replay->ledger->mappings);
    Codec codec = {g_string_new(NULL)};
    code_replay(&codec, replay);
    if (codec_has_failed(&codec)) g_string_free(g_steal_pointer(&codec.out), true);
    return codec.out;
}

bool saved_restore(Replay *replay, GBytes *bytes) {
    Codec codec = {.in = cursor_over_bytes(bytes)};
    code_replay(&codec, replay);
    if (codec_has_failed(&codec)) return false;
    History *history = replay->history;
    replay->ledger->bucket.number = history->compacted_buckets = history->buckets->len;
    APPEND(Stop, history->stops, AT(Bucket, history->buckets, history->buckets->len - 1).end);
    replay->stops_made = 1;
    return true;
}
