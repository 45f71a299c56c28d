/* Tails of paths, merged into a tree from their starts. Only the nodes that are dear enough to
 * show are ever built: a node's tails are split among its children when it is reached. */
#pragma once

#include "query/grouping.h"

/* A run of places within which no tail ends or turns off. */
typedef struct {
    const PlaceId *places; /* As one of its tails has them. */
    uint32_t length;       /* 0 for the root alone. */
    uint32_t parent;
    uint32_t first_child; /* Children lie in a row, the dearest first. */
    uint32_t child_count;
    Cost total;
    Cost own; /* Of the tails that end here. */
} CallNode;

typedef struct {
    uint64_t min_period;
    double min_percent;    /* Of what a node passes on to all its children. */
    uint32_t max_children; /* 0 for any number. */
} Pruning;

enum {
    CALL_TREE_ROOT = 0,
};

typedef struct CallTree CallTree;

/* Places that agree in `keys` are merged. The selection must outlive the tree. */
CallTree *call_tree_new(const Selection *selection, const Keys *keys);
void call_tree_free(CallTree *tree);

/* Replaces the nodes. There is at most one tail for each path. */
void call_tree_build(CallTree *tree, const Tail *tails, uint32_t count, const Pruning *pruning);

/* A built tree of all the selection's paths, whole, by the keys of its query. */
CallTree *call_tree_of_paths(const Selection *selection, const Pruning *pruning);

uint32_t call_tree_node_count(const CallTree *tree);
const CallNode *call_tree_node(const CallTree *tree, uint32_t index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)
