#include "trace/keepers.h"

#include "base/format.h"
#include "base/paths.h"

#include <math.h>
#include <string.h>

/* A node with more blocks is many objects, and no longer one on the way to them. */
enum { FEW_BLOCKS = 3 };
/* A member is a keeper of its own if it has this share of all bytes, or of all growth. */
#define OWN_SHARE 0.005
/* Past so many, a keeper's further types are left out. A path has at most so many characters. */
enum { MOST_TYPES = 256, LONGEST_PATH = 400 };

/* One for each node. */
typedef struct {
    double own, total; /* bytes; the second with all that hangs from it */
    double rate;       /* of all that; 0 without rates */
    const char *type;  /* its own, or else its holder's */
    guint keeper;
    bool is_on_the_way;
} Place;

typedef struct {
    GArray *keepers;
    GHashTable *by_path; /* their indexes, plus one */
    GArray *items;       /* doubles, for each: the bytes of its items */
} Sums;

static void clear_keeper(void *keeper) { g_array_unref(((Keeper *)keeper)->types); }

static GArray *keeper_list(void) {
    GArray *keepers = ARRAY_OF(Keeper);
    g_array_set_clear_func(keepers, clear_keeper);
    return keepers;
}

const char *loss_name(LossKind loss) {
    switch (loss) {
    case LOSS_GARBAGE:
    case LOSS_UNCOLLECTED: return "(garbage that awaits collection)";
    case LOSS_CACHED: return "(the interpreter's caches)";
    case LOSS_UNKNOWN: return "(no known holder)";
    default: return "(lost)";
    }
}

void types_add(GArray *types, TypeTotal more) {
    FOR_EACH_VALUE (TypeTotal, type, types)
        if (type->name == more.name)
            return (void)(type->blocks += more.blocks, type->bytes += more.bytes,
                          type->per_second += more.per_second);
    if (types->len < MOST_TYPES || more.per_second > 0 ||
        more.bytes > AT(TypeTotal, types, 0).bytes / MOST_TYPES)
        g_array_append_val(types, more);
}

/* fmax takes NAN for nothing. */
#define BY_RATE_AND_BYTES(first, second)                                  \
    (COMPARE(fmax((second)->per_second, 0), fmax((first)->per_second, 0)) \
         ?: COMPARE((second)->bytes, (first)->bytes))

static int by_type_bytes(const void *a, const void *b) {
    return BY_RATE_AND_BYTES((const TypeTotal *)a, (const TypeTotal *)b);
}

void types_sort(GArray *types) { g_array_sort(types, by_type_bytes); }

/* The keeper at `path`. A new one is otherwise `like`. */
static guint keeper_at(Sums *sums, const char *path, Keeper like) {
    path = g_intern_string(path);
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(sums->by_path, path));
    if (found) return found - 1;
    APPEND(Keeper, sums->keepers, path, like.root ?: path, like.is_variable, like.has_no_root,
           like.loss, .types = ARRAY_OF(TypeTotal));
    APPEND(double, sums->items, 0);
    g_hash_table_insert(sums->by_path, (char *)path, GUINT_TO_POINTER(sums->keepers->len));
    return sums->keepers->len - 1;
}

static guint keeper_of_root(Sums *sums, const HeldNode *node, const KeeperQuery *query) {
    if (node->kind == HELD_LOST)
        return keeper_at(sums, loss_name(node->loss),
                         (Keeper){.has_no_root = true, .loss = node->loss});
    return keeper_at(sums, query->root_name ? query->root_name(query->context, node) : node->name,
                     (Keeper){.is_variable = node->is_variable});
}

static void place_node(Sums *sums, const HeldNode *node, Place *place, const Place *holder,
                       const Place *all) {
    Keeper above = AT(Keeper, sums->keepers, place->keeper = holder->keeper);
    const char *via = node->via ?: "";
    place->type = *node->name ? node->name : holder->type;
    bool matters = place->total >= OWN_SHARE * all->total || place->rate > OWN_SHARE * all->rate;
    bool begins_again = g_str_has_prefix(via, PATH_JUMP) && matters && node->blocks <= FEW_BLOCKS;
    if ((!holder->is_on_the_way && !begins_again) || above.has_no_root) return;
    bool is_one = node->blocks <= FEW_BLOCKS && (!node->chain || node->is_storage),
         is_item = *via == *PATH_ITEM;
    /* A local variable's name stands alone, however little it keeps. */
    if (g_str_has_prefix(via, PATH_JUMP))
        place->keeper = keeper_at(sums, via + strlen(PATH_JUMP), (Keeper){.is_variable = true});
    else if (is_item)
        AT(double, sums->items, place->keeper) += place->total;
    else if (*via && matters && strlen(above.path) < LONGEST_PATH)
        place->keeper = keeper_at(sums, text("%s%s", above.path, via), above);
    place->is_on_the_way = is_one && matters && !is_item;
}

static void count_node(Sums *sums, const HeldNode *node, const Place *place, double rate) {
    Keeper *keeper = &AT(Keeper, sums->keepers, place->keeper);
    double blocks = node->bytes ? (double)node->blocks * place->own / (double)node->bytes : 0;
    keeper->bytes += place->own, keeper->blocks += blocks, keeper->per_second += rate;
    if (place->type)
        types_add(keeper->types,
                  (TypeTotal){place->type, *node->name ? blocks : 0, place->own, rate});
}

static Place *weigh(const GArray *nodes, const KeeperQuery *query, Place *all) {
    Place *places = g_new0(Place, nodes->len + 1);
    for (guint i = nodes->len; i--;) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        if (node->kind != HELD_SITE) {
            all->total += places[i].total, all->rate += fmax(places[i].rate, 0);
            continue;
        }
        places[i].own = query->bytes ? query->bytes(query->context, node) : (double)node->bytes;
        places[node->holder].total += places[i].total += places[i].own;
        places[node->holder].rate += places[i].rate += query->rates ? query->rates[i] : 0;
    }
    return places;
}

static int by_bytes(const void *a, const void *b) {
    return BY_RATE_AND_BYTES((const Keeper *)a, (const Keeper *)b);
}

GArray *keepers_of(const GArray *nodes, KeeperQuery query) {
    Place all = {0};
    g_autofree Place *places = weigh(nodes, &query, &all);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) items = ARRAY_OF(double);
    Sums sums = {keeper_list(), by_path, items};
    for (guint i = 0; i < nodes->len; i++) {
        TEXT_SCOPE;
        const HeldNode *node = &AT(HeldNode, nodes, i);
        if (places[i].total <= 0 && !query.rates) continue;
        if (node->kind == HELD_SITE)
            place_node(&sums, node, &places[i], &places[node->holder], &all);
        else
            places[i].keeper = keeper_of_root(&sums, node, &query), places[i].is_on_the_way = true;
        if (node->kind == HELD_SITE && (places[i].own > 0 || query.rates))
            count_node(&sums, node, &places[i], query.rates ? query.rates[i] : NAN);
    }
    for (guint i = 0; i < sums.keepers->len; i++) {
        TEXT_SCOPE;
        Keeper *keeper = &AT(Keeper, sums.keepers, i);
        if (AT(double, items, i) > keeper->bytes / 2)
            keeper->path = g_intern_string(text("%s" PATH_ITEM, keeper->path));
        if (!query.rates) keeper->per_second = NAN;
        types_sort(keeper->types);
    }
    g_array_sort(sums.keepers, by_bytes);
    while (sums.keepers->len && AT(Keeper, sums.keepers, sums.keepers->len - 1).bytes <= 0)
        g_array_set_size(sums.keepers, sums.keepers->len - 1);
    return sums.keepers;
}
