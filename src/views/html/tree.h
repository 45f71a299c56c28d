/* The page's functions, and the prefix tree of them in which each stack is one node. Unlike a
 * journal, it outlives a catalog, so a comparison can put all its runs in one. */
#pragma once

#include "query/catalog.h"
#include "views/html/page.h"

TABLE_DEFINE(PageNumbers, page_numbers, uint64_t, uint32_t, hash_u64, TABLE_SAME)

enum {
    PAGE_TREE_ROOT = 0,
};

typedef struct {
    json_object *functions;
    PageNumbers numbers; /* Of functions, by their addresses. */
    PageNumbers nodes;   /* By parent and function. */
    GByteArray *parents;
    GByteArray *node_functions;
} PageTree;

void page_tree_init(PageTree *tree, Page *page);
void page_tree_clear(PageTree *tree);

/* Adds the function under this name, whether it is there or not, and gives its number. */
uint32_t page_tree_add_function(PageTree *tree, const Function *function, const char *name);

/* The function's number. It is added if it is new. */
uint32_t page_tree_function(PageTree *tree, const Function *function);

/* It is added if it is new, so a node comes after its parent. */
uint32_t page_tree_child(PageTree *tree, uint32_t parent, uint32_t function);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PageTree, page_tree_clear)
