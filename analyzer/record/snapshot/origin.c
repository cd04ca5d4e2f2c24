#include "record/snapshot/origin.h"

#include "base/format.h"
#include "heap/copies.h"
#include "replay/replay.h"
#include "symbols/symbols.h"

/* Only the accounts that have this share of the copied bytes are named. */
#define WORTH_NAMING 0.005

typedef struct {
    const GArray *copied, *accounts;
    double *bytes, all; /* the first for each account */
} Tally;

static void count_block(LiveBlock block, void *context) {
    Tally *tally = context;
    const Account *account = &AT(Account, tally->accounts, block.account - 1);
    double bytes =
        (double)copies_within(tally->copied, block.address, account_own_size(account, block.size)) *
        (1 + account_skipped(account, block.size));
    tally->bytes[block.account - 1] += bytes, tally->all += bytes;
}

static const Frame *heaviest_line(const Image *parent, const Tally *tally) {
    Namer *namer = namer_new(parent);
    g_autoptr(GHashTable) by_line = g_hash_table_new(NULL, NULL);
    const Frame *best = NULL;
    for (guint i = 0; i < tally->accounts->len; i++) {
        if (tally->bytes[i] <= WORTH_NAMING * tally->all) continue;
        const Stack *stack = namer_stack(namer, AT(Account, tally->accounts, i).site, false);
        int user = stack_user_frame(stack);
        if (user < 0) continue;
        gsize bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(by_line, stack->frames[user])) +
                      (gsize)tally->bytes[i];
        g_hash_table_insert(by_line, (void *)stack->frames[user], GSIZE_TO_POINTER(bytes));
        if (bytes > GPOINTER_TO_SIZE(g_hash_table_lookup(by_line, best)))
            best = stack->frames[user];
    }
    namer_free(namer);
    return best;
}

const Frame *origin_of_copies(const Image *image, const GArray *copied) {
    g_autofree char *folder = g_path_get_dirname(image->path);
    const char *why;
    Image *parent = image_open(text("%s/%s", folder, base_name(image->header.forked_from)), &why);
    if (!parent) return NULL;
    History *history = history_of(parent);
    Replay *replay = replay_new(parent, history);
    replay->ledger->only_lists = true;
    replay_until(replay, image_seconds(parent, (double)(image->header.fork_ticks -
                                                        parent->header.start_ticks)));
    g_autofree double *bytes = g_new0(double, history->accounts->len + 1);
    Tally tally = {copied, history->accounts, bytes};
    live_drain(&replay->ledger->blocks[DOMAIN_HEAP], count_block, &tally);
    const Frame *line = heaviest_line(parent, &tally);
    replay_free(replay);
    history_free(history);
    image_free(parent);
    return line;
}
