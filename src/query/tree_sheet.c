#include "query/call_tree.h"
#include "query/views.h"

#include <math.h>

/* A row's number counts from 1, and 0 is the root. Parent and place give a child's. */
TABLE_DEFINE(Children, children, uint64_t, uint32_t, hash_u64, TABLE_SAME)

typedef struct {
    PlaceId place;
    uint32_t depth;
    uint32_t parent; /* These are numbers of rows, and 0 for none. */
    uint32_t first_child;
    uint32_t last_child;
    uint32_t next_sibling;
} TreeRow;

typedef struct {
    uint32_t node;
    uint32_t parent_row;
    uint32_t depth;
} Visit;

static uint64_t child_key(uint32_t parent, PlaceId place)
{
    return (uint64_t)parent << 32 | place;
}

static TreeRow *row_at(const GArray *rows, uint32_t number)
{
    return &g_array_index(rows, TreeRow, number);
}

static uint32_t find_or_add_row(GArray *rows, Children *children, TreeRow row)
{
    bool added;
    ChildrenSlot *slot = children_insert(children, child_key(row.parent, row.place), &added);
    if (!added)
        return slot->value;
    slot->value = rows->len;
    g_array_append_val(rows, row);
    TreeRow *parent = row_at(rows, row.parent);
    if (parent->last_child)
        row_at(rows, parent->last_child)->next_sibling = slot->value;
    else
        parent->first_child = slot->value;
    return parent->last_child = slot->value;
}

/* Depth first; 0 after the last. */
static uint32_t next_row(const GArray *rows, uint32_t number)
{
    if (row_at(rows, number)->first_child)
        return row_at(rows, number)->first_child;
    while (number && !row_at(rows, number)->next_sibling)
        number = row_at(rows, number)->parent;
    return row_at(rows, number)->next_sibling;
}

/* Adds the rows of this metric's tree that no earlier metric has. */
static void add_rows(GArray *rows, Children *children, const Selection *selection,
                     double percent_limit)
{
    double least = ceil((double)selection->total.period * percent_limit / 100);
    g_autoptr(CallTree) tree =
        call_tree_of_paths(selection, &(Pruning){(uint64_t)MIN(least, 0x1p63)});

    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Visit));
    g_array_append_vals(pending, &(Visit){CALL_TREE_ROOT}, 1);
    while (pending->len) {
        Visit visit = g_array_index(pending, Visit, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        const CallNode *node = call_tree_node(tree, visit.node);
        for (uint32_t i = 0; i < node->length; i++)
            visit.parent_row = find_or_add_row(
                rows, children, (TreeRow){node->places[i], visit.depth++, visit.parent_row});
        for (uint32_t i = node->child_count; i-- > 0;)
            g_array_append_vals(pending,
                                &(Visit){node->first_child + i, visit.parent_row, visit.depth}, 1);
    }
}

/* `self` and `total` hold `width` costs for each row's number; this adds to one of them. */
static void weigh_rows(const Selection *selection, const Children *children, size_t width,
                       Cost *self, Cost *total)
{
    for (const Path *path = selection->paths; path < selection->paths + selection->path_count;
         path++) {
        uint32_t row = 0;
        uint32_t depth = 0;
        for (; depth < path->length; depth++) {
            const uint32_t *child = children_find(children, child_key(row, path->places[depth]));
            if (!child)
                break;
            row = *child;
            cost_add(&total[row * width], path->cost);
        }
        if (depth == path->length)
            cost_add(&self[row * width], path->cost);
    }
}

Sheet *tree_sheet(const Catalog *catalog, const Question *question, PathOrder order)
{
    Query query = question->query;
    query.keys = (Keys){1, {DIMENSION_FUNCTION}};
    query.order = order;
    g_auto(Selections) selections;
    selections_init(&selections, catalog, &query, &question->measures);
    g_auto(Children) children = {0};
    g_autoptr(GArray) rows = g_array_new(FALSE, TRUE, sizeof(TreeRow));
    g_array_set_size(rows, 1);
    for (uint32_t i = 0; i < selections.count; i++)
        add_rows(rows, &children, selections.selections[i], question->percent_limit);
    size_t width = selections.count;
    g_autofree Cost *self = g_new0(Cost, rows->len * width);
    g_autofree Cost *total = g_new0(Cost, rows->len * width);
    for (uint32_t i = 0; i < selections.count; i++)
        weigh_rows(selections.selections[i], &children, width, self + i, total + i);

    ViewId view = order == PATH_FROM_ROOT ? VIEW_TOP_DOWN : VIEW_BOTTOM_UP;
    Sheet *sheet = selections_sheet(&selections, views[view].name);
    sheet_add_column(sheet, (SheetColumn){"depth", "", CELLS_INTEGER, .audience = FOR_PROGRAMS});
    columns_add_tree_measures(sheet, &selections, order);
    columns_add_function(sheet);
    for (uint32_t i = next_row(rows, 0); i; i = next_row(rows, i)) {
        TreeRow row = *row_at(rows, i);
        sheet_begin_row(sheet, row.depth);
        sheet_add_integer(sheet, row.depth);
        cells_add_tree_measures(sheet, &selections, order, &total[i * width], &self[i * width]);
        cells_add_function(sheet, catalog->places[row.place].function);
    }
    return sheet;
}
