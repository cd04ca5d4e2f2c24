/* Stacks that begin alike, merged into a tree. */
#pragma once

#include "symbols/frame.h"

typedef struct CallNode {
    struct CallNode *parent, *first_child, *next_sibling;
    const Frame *frame; /* NULL at the root */
    guint index;        /* in `nodes` */
    int depth;          /* 0 at the root */
    double amount;
} CallNode;

typedef struct {
    CallNode *root;
    GPtrArray *nodes; /* parents before their children */
    GHashTable *known;
} CallTree;

CallTree call_tree_new(void);
void call_tree_clear(CallTree *tree);

/* Made if it is new. */
CallNode *call_tree_child(CallTree *tree, CallNode *parent, const Frame *frame);
/* Adds to each node's amount those of all the nodes below it. */
void call_tree_sum(CallTree *tree);
/* For sorting pointers to nodes: largest first, so that after call_tree_sum parents lead. */
int call_nodes_by_amount(const void *a, const void *b);
