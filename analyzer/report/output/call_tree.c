#include "report/output/call_tree.h"

static guint hash_node(const void *data) {
    const CallNode *node = data;
    return node->parent->index * 2654435761u + g_direct_hash(node->frame) / 16;
}

static gboolean same_node(const void *a, const void *b) {
    const CallNode *first = a, *second = b;
    return first->parent == second->parent && first->frame == second->frame;
}

CallTree call_tree_new(void) {
    CallTree tree = {g_new0(CallNode, 1), g_ptr_array_new_with_free_func(g_free),
                     g_hash_table_new(hash_node, same_node)};
    g_ptr_array_add(tree.nodes, tree.root);
    return tree;
}

void call_tree_clear(CallTree *tree) {
    g_hash_table_unref(tree->known);
    g_ptr_array_unref(tree->nodes);
}

CallNode *call_tree_child(CallTree *tree, CallNode *parent, const Frame *frame) {
    CallNode wanted = {.parent = parent,
                       .next_sibling = parent->first_child,
                       .frame = frame,
                       .index = tree->nodes->len,
                       .depth = parent->depth + 1};
    CallNode *node = g_hash_table_lookup(tree->known, &wanted);
    if (node) return node;
    parent->first_child = node = g_memdup2(&wanted, sizeof wanted);
    g_ptr_array_add(tree->nodes, node);
    g_hash_table_add(tree->known, node);
    return node;
}

void call_tree_sum(CallTree *tree) {
    for (guint i = tree->nodes->len - 1; i > 0; i--) {
        const CallNode *node = tree->nodes->pdata[i];
        node->parent->amount += node->amount;
    }
}

int call_nodes_by_amount(const void *a, const void *b) {
    const CallNode *first = *(CallNode **)a, *second = *(CallNode **)b;
    return first->amount != second->amount ? COMPARE(second->amount, first->amount)
                                           : COMPARE(first->index, second->index);
}
