#include "views/html/tree.h"

void page_tree_init(PageTree *tree, Page *page)
{
    *tree = (PageTree){
        .functions = json_set_array(page->index, "functions"),
        .parents = page_column(page, "node.parent"),
        .node_functions = page_column(page, "node.function"),
    };
    column_add(tree->parents, 0);
    column_add(tree->node_functions, 0);
}

void page_tree_clear(PageTree *tree)
{
    page_numbers_clear(&tree->numbers);
    page_numbers_clear(&tree->nodes);
}

uint32_t page_tree_add_function(PageTree *tree, const Function *function, const char *name)
{
    static const char *const kinds[CODE_KIND_COUNT] = {
        [CODE_UNKNOWN] = "unknown",
        [CODE_USER] = "user",
        [CODE_KERNEL] = "kernel",
        [CODE_GENERATED] = "jit",
    };
    json_object *entry = json_append_object(tree->functions);
    json_set_text(entry, "name", name);
    json_set_text(entry, "object", function_object_name(function));
    json_set_text(entry, "kind", kinds[code_kind(function)]);
    json_object_object_add(entry, "inlined", json_object_new_boolean(function->inlined));
    return json_object_array_length(tree->functions) - 1;
}

uint32_t page_tree_function(PageTree *tree, const Function *function)
{
    bool added;
    PageNumbersSlot *slot = page_numbers_insert(&tree->numbers, (uintptr_t)function, &added);
    if (added)
        slot->value = page_tree_add_function(tree, function, function->name);
    return slot->value;
}

uint32_t page_tree_child(PageTree *tree, uint32_t parent, uint32_t function)
{
    bool added;
    PageNumbersSlot *slot =
        page_numbers_insert(&tree->nodes, (uint64_t)parent << 32 | function, &added);
    if (added) {
        slot->value = tree->nodes.count;
        column_add(tree->parents, slot->value - parent);
        column_add(tree->node_functions, function);
    }
    return slot->value;
}
