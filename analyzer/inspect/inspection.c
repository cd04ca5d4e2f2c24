/* Ranks what one look has found, or what has changed between two. */
#include "inspect/inspect.h"

#include "base/paths.h"
#include "heap/ownership.h"

#include <math.h>

/* Stands for a node's way from its root, which is the same in another look. The caller frees it. */
static uint64_t *identities_of(const GArray *nodes) {
    uint64_t *identities = g_new(uint64_t, nodes->len + 1);
    for (guint i = 0; i < nodes->len; i++) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        /* A local variable is the same, whether its function runs or waits. */
        uint64_t above = node->kind != HELD_SITE                  ? node->place
                         : g_str_has_prefix(node->via, PATH_JUMP) ? 0
                                                                  : identities[node->holder];
        uint64_t parts[] = {above, g_str_hash(node->name), g_str_hash(node->via ?: ""),
                            node->kind * LOSS_KINDS + node->loss, node->is_storage};
        identities[i] = XXH3_64bits(parts, sizeof parts);
    }
    return identities;
}

/* Adds the nodes that only `earlier` has to `nodes`, empty. Returns each node's gain in bytes. */
static GArray *compare(GArray *nodes, const GArray *earlier) {
    g_autofree uint64_t *now = identities_of(nodes), *before = identities_of(earlier);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL); /* plus one, by identity */
    GArray *gains = ARRAY_OF(double);
    for (guint i = 0; i < nodes->len; i++) {
        g_hash_table_insert(indexes, GSIZE_TO_POINTER(now[i]), GUINT_TO_POINTER(i + 1));
        APPEND(double, gains, (double)AT(HeldNode, nodes, i).bytes);
    }
    g_autofree guint *moved_to = g_new(guint, earlier->len + 1);
    for (guint i = 0; i < earlier->len; i++) {
        HeldNode node = AT(HeldNode, earlier, i);
        guint found = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, GSIZE_TO_POINTER(before[i])));
        moved_to[i] = found ? found - 1 : nodes->len;
        if (!found) APPEND(double, gains, 0);
        AT(double, gains, moved_to[i]) -= (double)node.bytes;
        if (found) continue;
        node.holder = moved_to[node.holder], node.bytes = node.blocks = 0;
        g_array_append_val(nodes, node);
    }
    return gains;
}

Inspection *inspection_new(Look *look, Look *earlier) {
    Inspection inspection = {look, .types = ARRAY_OF(TypeTotal)};
    if (earlier) {
        if (look->doubts_losses || earlier->doubts_losses) {
            ownership_doubt_losses(look->nodes), ownership_doubt_losses(earlier->nodes);
            if (!look->doubts_losses)
                g_ptr_array_add(look->doubts, "the first look could not read all of the heap");
        }
        inspection.seconds = look->time - earlier->time;
        inspection.gains = compare(look->nodes, earlier->nodes);
        FOR_EACH_VALUE (double, gain, inspection.gains) *gain /= inspection.seconds;
        look_free(earlier);
    }
    inspection.keepers = keepers_of(
        look->nodes,
        (KeeperQuery){.rates = inspection.gains ? (double *)inspection.gains->data : NULL});
    FOR_EACH_VALUE (Keeper, keeper, inspection.keepers)
        FOR_EACH_VALUE (TypeTotal, type, keeper->types) types_add(inspection.types, *type);
    types_sort(inspection.types);
    return g_memdup2(&inspection, sizeof inspection);
}

void inspection_free(Inspection *inspection) {
    look_free(inspection->look);
    g_array_unref(inspection->keepers);
    g_array_unref(inspection->types);
    g_clear_pointer(&inspection->gains, g_array_unref);
    g_free(inspection);
}
