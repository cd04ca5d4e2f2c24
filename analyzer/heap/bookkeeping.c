#include "heap/bookkeeping.h"

/* An allocator's frames are the innermost that this share of its domain's sites have. */
#define COMMON_SHARE 0.75
enum { MOST_ALLOCATOR_FRAMES = 8, MOST_DRIVER_FRAMES = 48 };
/* A list may lack the blocks that were on their way in or out. */
#define COMPLETE_SHARE 0.98

/* A holder's *distance* is how many frames out from the hook it was allocated. */
enum { FAR = MOST_ALLOCATOR_FRAMES + 1 };
/* Each sign outweighs all those before it. */
enum { IS_TABLE = 1, PER_NEARNESS = 2, IS_COMPLETE = PER_NEARNESS * (FAR + 1) };

/* What is known of one domain. Its tables hold numbers. */
typedef struct {
    GHashTable
        *by_address;     /* the distance, plus one, of what is allocated below a return address */
    GHashTable *by_site; /* the same for a holder's site, once it is known */
    GHashTable *reach;   /* by root: how many of the domain's blocks it leads to */
    guint blocks, most_reach;
} Allocator;

static guint number_at(GHashTable *table, const void *key) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
}

static guint count_one(GHashTable *table, const void *key) {
    guint count = number_at(table, key) + 1;
    g_hash_table_insert(table, (void *)key, GUINT_TO_POINTER(count));
    return count;
}

/* A site's innermost return addresses. Returns how many. */
static int addresses_of(const Image *image, uint32_t site, void **addresses, int most) {
    const Definition *at = image_definition(image, site, NOTE_SITE);
    int count = 0;
    for (uint32_t id = at ? at->native : 0;
         count < most && (at = image_definition(image, id, NOTE_FRAMES)); id = at->link)
        addresses[count++] = GSIZE_TO_POINTER(at->word);
    return count;
}

static void find_calls(const Graph *graph, uint8_t domain, GHashTable *distances) {
    g_autoptr(GHashTable) uses = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) sites = ARRAY_OF(uint32_t);
    void *addresses[FAR];
    FOR_EACH_VALUE (Account, account, graph->accounts) {
        if (account->domain != domain) continue;
        g_array_append_val(sites, account->site);
        for (int i = addresses_of(graph->image, account->site, addresses, FAR); i--;)
            count_one(uses, addresses[i]);
    }
    FOR_EACH_VALUE (uint32_t, site, sites) {
        int count = addresses_of(graph->image, *site, addresses, FAR);
        for (int i = 0; i < count; i++) {
            g_hash_table_insert(distances, addresses[i], GUINT_TO_POINTER(i + 1));
            if (number_at(uses, addresses[i]) < COMMON_SHARE * sites->len) break;
        }
    }
}

static int distance_of(const Graph *graph, Allocator *allocator, uint32_t site) {
    guint known = number_at(allocator->by_site, GUINT_TO_POINTER(site));
    if (known) return (int)known - 1;
    void *addresses[MOST_DRIVER_FRAMES];
    int count = addresses_of(graph->image, site, addresses, MOST_DRIVER_FRAMES);
    for (int i = 0; i < count && !known; i++)
        known = number_at(allocator->by_address, addresses[i]);
    if (!known) known = FAR + 1;
    g_hash_table_insert(allocator->by_site, GUINT_TO_POINTER(site), GUINT_TO_POINTER(known));
    return (int)known - 1;
}

static Allocator *allocator_of(const Graph *graph, Allocator *all, uint32_t block) {
    uint8_t domain = AT(Block, graph->blocks, block).domain;
    Allocator *allocator = &all[domain];
    if (allocator->reach) return allocator;
    *allocator = (Allocator){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                             g_hash_table_new(NULL, NULL)};
    find_calls(graph, domain, allocator->by_address);
    return allocator;
}

static void measure_reach(const Graph *graph, Allocator *all, const GArray *pointers) {
    for (guint block = graph->host_count; block < graph->listed_count; block++)
        allocator_of(graph, all, block)->blocks++;
    g_autoptr(GHashTable) last_block = g_hash_table_new(NULL, NULL); /* by root, plus one */
    FOR_EACH_VALUE (Pointer, pointer, pointers) {
        if (!pointer->root || number_at(last_block, pointer->root) == pointer->block + 1) continue;
        g_hash_table_insert(last_block, (void *)pointer->root,
                            GUINT_TO_POINTER(pointer->block + 1));
        Allocator *allocator = allocator_of(graph, all, pointer->block);
        guint reach = count_one(allocator->reach, pointer->root);
        allocator->most_reach = MAX(allocator->most_reach, reach);
    }
}

static void judge(const Graph *graph, Allocator *allocator, Pointer *pointer) {
    const Block *holder =
        pointer->holder == NO_BLOCK ? NULL : &AT(Block, graph->blocks, pointer->holder);
    int distance = holder ? distance_of(graph, allocator, holder->site) : FAR;
    pointer->is_drivers = !distance;
    pointer->suspicion = PER_NEARNESS * (FAR - distance);
    guint reach = pointer->root ? number_at(allocator->reach, pointer->root) : 0;
    if (reach < allocator->most_reach || reach < COMPLETE_SHARE * allocator->blocks) return;
    /* A list whose room was made in advance is far from the hook, but is one piece. */
    bool is_table =
        !holder || graph_edges_end(graph, pointer->holder) - holder->first_edge >= reach / 2;
    pointer->suspicion += IS_COMPLETE + is_table * IS_TABLE;
}

void bookkeeping_judge(const Graph *graph, GArray *pointers) {
    Allocator all[TRACE_MAX_DOMAINS] = {0};
    measure_reach(graph, all, pointers);
    FOR_EACH_VALUE (Pointer, pointer, pointers)
        judge(graph, allocator_of(graph, all, pointer->block), pointer);
    for (Allocator *allocator = all; allocator < all + TRACE_MAX_DOMAINS; allocator++) {
        if (!allocator->reach) continue;
        g_hash_table_unref(allocator->by_address);
        g_hash_table_unref(allocator->by_site);
        g_hash_table_unref(allocator->reach);
    }
}
