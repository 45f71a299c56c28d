#include "query/call_tree.h"
#include "query/views.h"

#include <math.h>

static const Keys by_function = {1, {DIMENSION_FUNCTION}};

/* A row's number counts from 1, and 0 is the root. Parent and place give a child's. */
TABLE_DEFINE(Children, children, uint64_t, uint32_t, hash_u64, TABLE_SAME)

typedef struct {
    PlaceId place;
    uint32_t depth;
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

/* The shape of the tree, depth first, as the first metric gives it. */
static GArray *list_rows(const Selection *selection, double percent_limit, Children *children)
{
    g_autofree Tail *tails = g_new(Tail, selection->path_count + 1);
    for (uint32_t i = 0; i < selection->path_count; i++)
        tails[i] = (Tail){i, 0};
    double least = ceil((double)selection->total.period * percent_limit / 100);
    g_autoptr(CallTree) tree = call_tree_new(selection, &by_function);
    call_tree_build(tree, tails, selection->path_count, &(Pruning){(uint64_t)MIN(least, 0x1p63)});

    GArray *rows = g_array_new(FALSE, FALSE, sizeof(TreeRow));
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Visit));
    g_array_append_vals(pending, &(Visit){CALL_TREE_ROOT}, 1);
    while (pending->len) {
        Visit visit = g_array_index(pending, Visit, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        const CallNode *node = call_tree_node(tree, visit.node);
        for (uint32_t i = 0; i < node->length; i++) {
            g_array_append_vals(rows, &(TreeRow){node->places[i], visit.depth++}, 1);
            children_insert(children, child_key(visit.parent_row, node->places[i]), NULL)->value =
                rows->len;
            visit.parent_row = rows->len;
        }
        for (uint32_t i = node->child_count; i-- > 0;)
            g_array_append_vals(pending,
                                &(Visit){node->first_child + i, visit.parent_row, visit.depth}, 1);
    }
    return rows;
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
    query.keys = by_function;
    query.order = order;
    g_auto(Selections) selections;
    selections_init(&selections, catalog, &query, &question->measures);
    g_auto(Children) children = {0};
    g_autoptr(GArray) rows =
        list_rows(selections.selections[0], question->percent_limit, &children);
    size_t width = selections.count;
    g_autofree Cost *self = g_new0(Cost, (rows->len + 1) * width);
    g_autofree Cost *total = g_new0(Cost, (rows->len + 1) * width);
    for (uint32_t i = 0; i < selections.count; i++)
        weigh_rows(selections.selections[i], &children, width, self + i, total + i);

    bool is_top_down = order == PATH_FROM_ROOT;
    Sheet *sheet =
        selections_sheet(&selections, views[is_top_down ? VIEW_TOP_DOWN : VIEW_BOTTOM_UP].name);
    sheet_add_column(sheet, (SheetColumn){"depth", "", CELLS_INTEGER, .audience = FOR_PROGRAMS});
    columns_add_measures(sheet, &selections, is_top_down ? "total" : "cost");
    if (is_top_down)
        columns_add_measures(sheet, &selections, "self");
    columns_add_function(sheet);
    for (guint i = 0; i < rows->len; i++) {
        TreeRow row = g_array_index(rows, TreeRow, i);
        sheet_begin_row(sheet, row.depth);
        sheet_add_integer(sheet, row.depth);
        cells_add_measures(sheet, &selections, &total[(i + 1) * width]);
        if (is_top_down)
            cells_add_measures(sheet, &selections, &self[(i + 1) * width]);
        cells_add_function(sheet, catalog->places[row.place].function);
    }
    return sheet;
}
