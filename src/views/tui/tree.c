#include "query/unfolding.h"
#include "views/tui/grid.h"
#include "views/tui/windows.h"

#include <math.h>

/* The least share of a row that is open without having been asked for. */
#define OPEN_AT_FIRST 20.0
#define OPEN_ALL 0.5

enum {
    ROOMY = 60, /* A narrower column indents by one and not by two. */
    NAME_ROOM = 24,
    DEEPEST_AT_FIRST = 40,
};

TABLE_DEFINE(Choices, choices, uint64_t, bool, hash_u64, TABLE_SAME)

typedef struct {
    Limb *limb;
    uint64_t identity; /* Of all the names from the root down. */
    uint32_t parent;   /* Its row, unless this is an outermost one. */
    bool is_open;
    bool is_last; /* Of its parent's. */
} TreeRow;

typedef struct {
    Grid grid;
    PathOrder order;
    Choices choices; /* Whether a row is open, where the user has said. By identity. */
    double open_percent;
    uint32_t open_depth;
    Unfolding *unfolding;
    GArray *rows; /* Of TreeRow. */
    int shift;    /* The levels that are off to the left. */
} Tree;

static TreeRow *row_at(const Tree *tree, uint32_t row)
{
    return &g_array_index(tree->rows, TreeRow, row);
}

static uint64_t child_identity(uint64_t parent, const Limb *child)
{
    return hash_pair(parent, function_identity(child->function));
}

/* The dearest is put last. */
static void push_children(Tree *tree, GArray *pending, const TreeRow *parent, uint32_t parent_row)
{
    unfolding_open(tree->unfolding, parent->limb);
    bool is_last = true;
    for (uint32_t i = parent->limb->child_count; i-- > 0;) {
        Limb *limb = &parent->limb->children[i];
        double percent = unfolding_percent(tree->unfolding, limb);
        if (percent < tree->grid.window.scene->question.percent_limit)
            continue;
        TreeRow row = {limb, child_identity(parent->identity, limb), parent_row, false, is_last};
        const bool *choice = choices_find(&tree->choices, row.identity);
        row.is_open =
            limb->has_children &&
            (choice ? *choice : percent >= tree->open_percent && limb->depth < tree->open_depth);
        g_array_append_val(pending, row);
        is_last = false;
    }
}

static void list_rows(Tree *tree)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(TreeRow));
    g_array_set_size(tree->rows, 0);
    push_children(tree, pending, &(TreeRow){unfolding_root(tree->unfolding)}, 0);
    while (pending->len) {
        TreeRow row = g_array_index(pending, TreeRow, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        g_array_append_val(tree->rows, row);
        if (row.is_open)
            push_children(tree, pending, &row, tree->rows->len - 1);
    }
}

static void fill(Tree *tree)
{
    list_rows(tree);
    const Selections *selections = unfolding_selections(tree->unfolding);
    Sheet *sheet = selections_sheet(selections, tree->grid.window.type->name);
    columns_add_tree_measures(sheet, selections, tree->order);
    columns_add_function(sheet);
    for (guint i = 0; i < tree->rows->len; i++) {
        const Limb *limb = row_at(tree, i)->limb;
        /* It only grows, so that the columns stay still when a row is closed. */
        tree->grid.indent_width = MAX(tree->grid.indent_width, 2 * (int)limb->depth);
        sheet_begin_row(sheet, limb->depth - 1);
        cells_add_tree_measures(sheet, selections, tree->order, limb->total, limb->own);
        cells_add_function(sheet, limb->function);
    }
    grid_fill(&tree->grid, sheet);
}

static void load(Window *window, const Scene *scene)
{
    Tree *tree = (Tree *)window;
    tree->unfolding = unfolding_new(scene->catalog, &scene->question, tree->order);
    tree->rows = g_array_new(FALSE, FALSE, sizeof(TreeRow));
    fill(tree);
}

static void unload(Window *window)
{
    Tree *tree = (Tree *)window;
    grid_unload(window);
    unfolding_free(tree->unfolding);
    g_array_unref(tree->rows);
}

static void free_tree(Window *window)
{
    choices_clear(&((Tree *)window)->choices);
    g_free(window);
}

static uint64_t identify(Window *window, uint32_t row)
{
    return row_at((Tree *)window, row)->identity;
}

/* The tree slides sideways to leave the cursor's row room for its name. */
static void follow_cursor(Tree *tree, int levels)
{
    int level = (int)row_at(tree, tree->grid.window.cursor)->limb->depth - 1;
    if (level < tree->shift || level >= tree->shift + levels)
        tree->shift = MAX(level - levels / 2, 0);
}

static void draw_indent(Grid *grid, uint32_t index, Pen *pen, int width)
{
    Tree *tree = (Tree *)grid;
    int step = width < ROOMY ? 1 : 2;
    int levels = MAX((width - MIN(width / 2, NAME_ROOM)) / step, 2);
    follow_cursor(tree, levels);
    const TreeRow *row = row_at(tree, index);
    int level = (int)row->limb->depth - 1 - tree->shift;
    int shown = CLAMP(level, 0, levels + levels / 4);
    /* A line leads down from a row to its next sibling. */
    g_autoptr(GString) lines = g_string_new(NULL);
    const TreeRow *above = row;
    for (int i = level; i > 0; i--) {
        above = row_at(tree, above->parent);
        if (i > shown)
            continue;
        g_string_prepend(lines, step == 2 ? " " : "");
        g_string_prepend(lines, above->is_last ? " " : "│");
    }
    pen_text(pen, INK_DIM, lines->str);
    if (level != shown)
        pen_format(pen, INK_DIM, "[%u] ", row->limb->depth - 1);
    if (row->limb->has_children)
        pen_text(pen, INK_ACCENT, row->is_open ? "▾ " : "▸ ");
    else
        pen_text(pen, INK_DIM, "· ");
}

static void choose(Tree *tree, uint64_t identity, bool is_open)
{
    choices_insert(&tree->choices, identity, NULL)->value = is_open;
}

/* Below the row itself, what is too cheap to matter stays shut. */
static void choose_subtree(Tree *tree, const TreeRow *top, bool is_open)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(TreeRow));
    g_array_append_vals(pending, top, 1);
    while (pending->len) {
        TreeRow row = g_array_index(pending, TreeRow, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        if (is_open && cost_percent(row.limb->total[0], top->limb->total[0]) < OPEN_ALL)
            continue;
        choose(tree, row.identity, is_open);
        if (is_open)
            unfolding_open(tree->unfolding, row.limb);
        for (uint32_t i = 0; i < row.limb->child_count; i++) {
            Limb *child = &row.limb->children[i];
            g_array_append_vals(pending, &(TreeRow){child, child_identity(row.identity, child)}, 1);
        }
    }
    choose(tree, top->identity, is_open);
}

/* The cursor stays on its row, or goes to the outermost one above it if that has been hidden. */
static void choose_all(Tree *tree, bool is_open)
{
    Window *window = &tree->grid.window;
    const TreeRow *outermost = row_at(tree, window->cursor);
    while (outermost->limb->depth > 1)
        outermost = row_at(tree, outermost->parent);
    uint64_t identities[] = {identify(window, window->cursor), outermost->identity};
    choices_clear(&tree->choices);
    tree->open_percent = is_open ? OPEN_ALL : INFINITY;
    tree->open_depth = UINT32_MAX;
    fill(tree);
    if (!window_go_to_identity(window, identities[0]))
        window_go_to_identity(window, identities[1]);
}

static bool press(Window *window, Interface *interface, int key)
{
    Tree *tree = (Tree *)window;
    if (!window->row_count)
        return false;
    TreeRow row = *row_at(tree, window->cursor);
    bool closes = key == PRESS_LEFT || key == '-';
    if (key == 'E' || key == 'C') {
        choose_all(tree, key == 'E');
    } else if (closes && !row.is_open) {
        window_go_to(window, row.limb->depth > 1 ? row.parent : window->cursor);
    } else if (key == PRESS_RIGHT && (row.is_open || !row.limb->has_children)) {
        window_go_to(window, window->cursor + row.is_open);
    } else if (closes || key == PRESS_RIGHT || key == '+' || key == 'e' ||
               (key == PRESS_ENTER && row.limb->has_children)) {
        if (key == 'e')
            choose_subtree(tree, &row, !row.is_open);
        choose(tree, row.identity, !row.is_open);
        window->is_placed = true;
        fill(tree);
    } else {
        return false;
    }
    return true;
}

static void open_down_to(Tree *tree, const Limb *limb)
{
    g_autofree const Limb **above = g_new0(const Limb *, limb->depth + 1);
    for (const Limb *next = limb; next; next = next->parent)
        above[next->depth] = next;
    uint64_t identity = 0;
    for (uint32_t depth = 1; depth < limb->depth; depth++) {
        identity = child_identity(identity, above[depth]);
        choose(tree, identity, true);
    }
}

/* A new search that finds nothing among the rows opens the way to the dearest matches. */
static bool find(Window *window, const char *sought, int step)
{
    Tree *tree = (Tree *)window;
    if (window_find_row(window, sought, step))
        return true;
    g_autofree bool *matches = places_matching(window->scene->catalog, sought);
    g_autoptr(GPtrArray) found = unfolding_find(tree->unfolding, matches);
    for (guint i = 0; i < found->len; i++)
        open_down_to(tree, g_ptr_array_index(found, i));
    fill(tree);
    return window_find_row(window, sought, 0);
}

static const KeyHelp keys[] = {
    {"Enter +", "Open or close this row"},
    {"→", "Open this row, or go into it", "open"},
    {"←", "Close this row, or go to its parent", "close"},
    {"e", "Open or close everything under this row"},
    {"E", "Open all rows from 0.5%", "all"},
    {"C", "Close all rows"},
    {0},
};

#define TREE_FUNCTIONS                                                                             \
    .load = load, .unload = unload, .free = free_tree, .identify = identify, .find = find,         \
    .press = press, GRID_FUNCTIONS

static const WindowType top_down_type = {"Top-down", keys, TREE_FUNCTIONS};
static const WindowType bottom_up_type = {"Bottom-up", keys, TREE_FUNCTIONS};

Window *tree_window_new(PathOrder order)
{
    Tree *tree = g_new(Tree, 1);
    bool is_top_down = order == PATH_FROM_ROOT;
    *tree = (Tree){
        {{is_top_down ? &top_down_type : &bottom_up_type},
         .draw_indent = draw_indent,
         .ample_width = ROOMY},
        order,
        .open_percent = OPEN_AT_FIRST,
        .open_depth = is_top_down ? DEEPEST_AT_FIRST : 0,
    };
    return &tree->grid.window;
}
