/* Seeded random events, applied to the ledger and to a model that is too plain to be wrong. */
#include "unit.h"

#include "replay/ledger.h"

enum {
    SEEDS = 40,
    STEPS = 4000,
    SITES = 12,
    ADDRESSES = 300,
    STREAMS = 3,
    PAGES = 96,
    PAGE = 4096
};
enum { POOL = DOMAIN_FIRST_NAMED };

typedef struct {
    uint32_t site; /* 0 where nothing is live */
    uint64_t size;
} Block;

typedef struct {
    GRand *random;
    Image image;
    History *history;
    Ledger *ledger;
    uint64_t ticks;
} World;

static uint32_t below(World *world, uint32_t limit) {
    return g_rand_int_range(world->random, 0, (int)limit);
}

static void start(World *world, uint32_t seed, int odd_domain, int even_domain) {
    *world = (World){.random = g_rand_new_with_seed(seed)};
    for (uint32_t site = 1; site <= SITES; site++)
        *(Definition *)sparse_slot(&world->image.definitions, sizeof(Definition), site) =
            (Definition){.link = ORIGIN(site % 2 ? odd_domain : even_domain, CALL_OTHER, -1),
                         .kind = NOTE_SITE};
    world->history = history_new();
    world->ledger = ledger_new(&world->image, world->history);
}

static void finish(World *world) {
    ledger_free(world->ledger);
    history_free(world->history);
    sparse_clear(&world->image.definitions);
    g_rand_free(world->random);
}

static void send(World *world, uint32_t stream, unsigned op, uint64_t address, uint64_t size,
                 uint32_t subject) {
    ledger_apply(world->ledger, &(Event){++world->ticks, address, size, subject, op}, 1, stream);
}

static const Account *account_of(const World *world, uint32_t site) {
    static const Account none;
    FOR_EACH_VALUE (Account, account, world->history->accounts)
        if (account->site == site) return account;
    return &none;
}

/* The bytes of one site, or of all for site 0. */
static int64_t bytes_in(const Block *blocks, int count, uint32_t site) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++)
        if (blocks[i].site && (!site || blocks[i].site == site)) bytes += (int64_t)blocks[i].size;
    return bytes;
}

/* Odd sites are in the heap, even ones in a pool, and both use the same addresses. */
static void random_call(World *world, Block blocks[2][ADDRESSES], int64_t *allocated) {
    uint32_t site = 1 + below(world, SITES), stream = below(world, STREAMS);
    uint32_t domain = site % 2 ? DOMAIN_HEAP : POOL;
    uint32_t at = below(world, ADDRESSES), to = below(world, ADDRESSES);
    Block *live = blocks[site % 2], made = {site, below(world, 5000)};
    switch (below(world, 5)) {
    case 0: /* perhaps of an unknown address */
        send(world, stream, OP_RELEASE, at * 16UL, 0, domain);
        live[at] = (Block){0};
        return;
    case 1: /* a realloc that fails */
        send(world, stream, OP_MOVE, at * 16UL, 0, domain);
        send(world, stream, OP_UNDO, at * 16UL, 0, domain);
        return;
    case 2: /* a realloc */
        send(world, stream, OP_MOVE, at * 16UL, 0, domain);
        live[at] = (Block){0};
        break;
    default: break;
    }
    /* The address may still be live, if its release was not seen. */
    send(world, stream, OP_ACQUIRE, to * 16UL, made.size, site);
    live[to] = made;
    allocated[site] += (int64_t)made.size;
}

TEST(blocks_and_peaks_match_the_model) {
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        World world;
        start(&world, seed, DOMAIN_HEAP, POOL);
        Block blocks[2][ADDRESSES] = {0}, *heap = blocks[1];
        int64_t allocated[SITES + 1] = {0}, at_peak[SITES + 1] = {0};
        for (int step = 0; step < STEPS; step++) {
            random_call(&world, blocks, allocated);
            int64_t level = bytes_in(heap, ADDRESSES, 0);
            assert_int_equal(world.history->domains[DOMAIN_HEAP]->live.bytes, level);
            if (level <= at_peak[0]) continue;
            for (uint32_t site = 0; site <= SITES; site++)
                at_peak[site] = bytes_in(heap, ADDRESSES, site);
        }
        assert_int_equal(world.history->domains[DOMAIN_HEAP]->peak, at_peak[0]);
        for (uint32_t site = 1; site <= SITES; site++) {
            const Account *account = account_of(&world, site);
            assert_int_equal(account->now.live.bytes, bytes_in(blocks[site % 2], ADDRESSES, site));
            assert_int_equal(account->now.allocated_bytes, allocated[site]);
            if (site % 2)
                assert_int_equal(history_at_peak(world.history, account).bytes, at_peak[site]);
        }
        finish(&world);
    }
}

TEST(mappings_match_a_page_table) {
    static const unsigned ops[] = {OP_MAP, OP_RESERVE, OP_UNMAP, OP_COMMIT, OP_DECOMMIT};
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        World world;
        start(&world, seed, DOMAIN_MMAP, DOMAIN_MMAP);
        Block pages[PAGES] = {0}; /* a size without a site is a reserved page */
        for (int step = 0; step < STEPS / 10; step++) {
            uint32_t first = below(&world, PAGES),
                     count = 1 + below(&world, (PAGES - first + 1) / 2);
            uint32_t site = 1 + below(&world, SITES), op = ops[below(&world, G_N_ELEMENTS(ops))];
            send(&world, 0, op, (first + 1UL) * PAGE, (uint64_t)count * PAGE, site);
            for (Block *page = pages + first; page < pages + first + count; page++) {
                if (op == OP_MAP || (op == OP_COMMIT && page->size && !page->site))
                    *page = (Block){site, PAGE};
                if (op == OP_RESERVE || (op == OP_DECOMMIT && page->size)) *page = (Block){0, PAGE};
                if (op == OP_UNMAP) *page = (Block){0};
            }
            for (site = 1; site <= SITES; site++)
                assert_int_equal(account_of(&world, site)->now.live.bytes,
                                 bytes_in(pages, PAGES, site));
        }
        finish(&world);
    }
}

TEST(an_account_has_its_level_at_the_end_of_each_bucket) {
    enum { BUCKETS = 20 };
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        World world;
        start(&world, seed, DOMAIN_HEAP, POOL);
        Block blocks[2][ADDRESSES] = {0};
        int64_t allocated[SITES + 1] = {0}, expected[BUCKETS], levels[BUCKETS] = {0};
        for (uint32_t bucket = 0; bucket < BUCKETS; bucket++) {
            for (uint32_t calls = below(&world, 200); calls--;)
                random_call(&world, blocks, allocated);
            expected[bucket] = bytes_in(blocks[1], ADDRESSES, 1);
            bucket_end(&world.ledger->bucket, (Stop){bucket});
        }
        /* Resized blocks are in accounts of their own. */
        FOR_EACH_VALUE (Account, account, world.history->accounts)
            if (account->site == 1) series_add_levels(account->levels, levels, BUCKETS);
        assert_memory_equal(levels, expected, sizeof levels);
        finish(&world);
    }
}

TEST(the_live_table_matches_a_hash_table) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) model = g_hash_table_new(NULL, NULL);
    LiveBlocks live = {0};
    for (uint32_t step = 1; step < 200000; step++) {
        /* The range widens, so the table grows while blocks come and go. */
        uint64_t address = 16UL * g_rand_int_range(random, 0, 10 + (int)step / 20);
        void *key = GSIZE_TO_POINTER(address);
        size_t expected = GPOINTER_TO_SIZE(g_hash_table_lookup(model, key));
        if (g_rand_boolean(random)) {
            assert_int_equal(live_put(&live, (LiveBlock){address, 1, step}).size, expected);
            g_hash_table_insert(model, key, GSIZE_TO_POINTER(step));
        } else {
            assert_int_equal(live_take(&live, address).size, expected);
            g_hash_table_remove(model, key);
        }
        assert_int_equal(live.count, g_hash_table_size(model));
    }
    live_clear(&live);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_and_peaks_match_the_model),
        cmocka_unit_test(mappings_match_a_page_table),
        cmocka_unit_test(an_account_has_its_level_at_the_end_of_each_bucket),
        cmocka_unit_test(the_live_table_matches_a_hash_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
