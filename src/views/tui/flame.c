/* A flame graph that hangs from its root. Its rows are the levels of the call tree. */
#include "query/amount.h"
#include "query/unfolding.h"
#include "views/output.h"
#include "views/text/shorten.h"
#include "views/tui/windows.h"

#include <math.h>

enum {
    NARROWEST_SHORTENED = 12, /* In less room, the start of a name says more than its two ends. */
};

typedef struct {
    Limb *limb;
    double start; /* In columns. */
    int x;
    int width;
} Block;

typedef struct {
    Window window;
    Unfolding *unfolding;
    Limb *widest; /* The one that fills the screen. */
    Limb *chosen;
    GArray *blocks;     /* Of Block: level by level, from the left. */
    GArray *row_starts; /* Of uint32_t: each level's first block, and then the count of them. */
    /* Of uint64_t: the identities of the functions down to those two limbs, between loads. */
    GArray *to_widest;
    GArray *to_chosen;
} Flame;

static Block *block_at(const Flame *flame, uint32_t index)
{
    return &g_array_index(flame->blocks, Block, index);
}

static uint32_t row_start(const Flame *flame, uint32_t row)
{
    return g_array_index(flame->row_starts, uint32_t, row);
}

static Limb *ancestor(Limb *limb, uint32_t depth)
{
    while (limb->depth > depth)
        limb = limb->parent;
    return limb;
}

/* Edges are rounded, and not widths, so that errors do not add up along a row. */
static void add_children(Flame *flame, Block parent)
{
    double scale = flame->window.scene->width / (double)MAX(flame->widest->total[0].period, 1);
    double start = parent.start;
    unfolding_open(flame->unfolding, parent.limb);
    for (uint32_t i = 0; i < parent.limb->child_count; i++) {
        Limb *limb = &parent.limb->children[i];
        double width = (double)limb->total[0].period * scale;
        if (width < 0.5)
            break;
        Block block = {limb, start, (int)lround(start)};
        start += width;
        block.width = (int)lround(start) - block.x;
        if (block.width)
            g_array_append_val(flame->blocks, block);
    }
}

static void lay_out(Flame *flame)
{
    uint32_t depth = flame->widest->depth;
    g_array_set_size(flame->blocks, depth + 1);
    g_array_set_size(flame->row_starts, 0);
    for (Limb *limb = flame->widest; limb; limb = limb->parent)
        *block_at(flame, limb->depth) = (Block){limb, .width = flame->window.scene->width};
    for (uint32_t i = 0; i < flame->blocks->len; i++) {
        if (block_at(flame, i)->limb->depth == flame->row_starts->len)
            g_array_append_val(flame->row_starts, i);
        if (i >= depth)
            add_children(flame, *block_at(flame, i));
    }
    flame->window.row_count = flame->window.kept.samples ? flame->row_starts->len : 0;
    g_array_append_val(flame->row_starts, flame->blocks->len);
}

static Block *block_of(const Flame *flame, const Limb *limb)
{
    if (limb->depth + 1 >= flame->row_starts->len)
        return NULL;
    for (uint32_t i = row_start(flame, limb->depth); i < row_start(flame, limb->depth + 1); i++) {
        if (block_at(flame, i)->limb == limb)
            return block_at(flame, i);
    }
    return NULL;
}

/* Or the nearest above it that is wide enough to be drawn. */
static void choose(Flame *flame, Limb *limb)
{
    while (!block_of(flame, limb))
        limb = limb->parent;
    flame->chosen = limb;
    flame->window.cursor = limb->depth;
}

/* The keys that all windows share move only the row: up is to callers, and down to the dearest
 * callee. */
static Limb *follow_cursor(Flame *flame)
{
    Limb *limb = ancestor(flame->chosen, flame->window.cursor);
    while (limb->depth < flame->window.cursor && limb->child_count)
        limb = limb->depth < flame->widest->depth ? ancestor(flame->widest, limb->depth + 1)
                                                  : limb->children;
    choose(flame, limb);
    return flame->chosen;
}

static void note_way(GArray *way, const Limb *limb)
{
    g_array_set_size(way, limb->depth);
    for (; limb->parent; limb = limb->parent)
        g_array_index(way, uint64_t, limb->depth - 1) = function_identity(limb->function);
}

/* As far as it goes. */
static Limb *retrace_way(Flame *flame, const GArray *way)
{
    Limb *limb = unfolding_root(flame->unfolding);
    while (limb->depth < way->len) {
        unfolding_open(flame->unfolding, limb);
        uint32_t i = 0;
        while (i < limb->child_count && function_identity(limb->children[i].function) !=
                                            g_array_index(way, uint64_t, limb->depth))
            i++;
        if (i == limb->child_count)
            break;
        limb = &limb->children[i];
    }
    return limb;
}

static void load(Window *window, const Scene *scene)
{
    Flame *flame = (Flame *)window;
    flame->unfolding = unfolding_new(scene->catalog, &scene->question, PATH_FROM_ROOT);
    window->kept = unfolding_selections(flame->unfolding)->selections[0]->kept;
    window->whole = unfolding_selections(flame->unfolding)->selections[0]->whole;
    flame->widest = retrace_way(flame, flame->to_widest);
    lay_out(flame);
    choose(flame, retrace_way(flame, flame->to_chosen));
}

static void unload(Window *window)
{
    Flame *flame = (Flame *)window;
    note_way(flame->to_widest, flame->widest);
    note_way(flame->to_chosen, follow_cursor(flame));
    unfolding_free(flame->unfolding);
}

static void free_flame(Window *window)
{
    Flame *flame = (Flame *)window;
    g_array_unref(flame->blocks);
    g_array_unref(flame->row_starts);
    g_array_unref(flame->to_widest);
    g_array_unref(flame->to_chosen);
    g_free(flame);
}

static const char *name_of(const Limb *limb)
{
    return limb->function ? limb->function->name : "all";
}

static void draw_heading(Window *window, Pen *pen)
{
    Flame *flame = (Flame *)window;
    const Limb *limb = follow_cursor(flame);
    const Selection *selection = unfolding_selections(flame->unfolding)->selections[0];
    pen_format(pen, INK_HEADING, " Total %.1f%% (%s)  Self %.1f%%  ",
               cost_percent(limb->total[0], selection->total),
               amount_text(limb->total[0].period, selection->query.metric->unit).text,
               cost_percent(limb->own[0], selection->total));
    g_autofree char *name = shorten_function(name_of(limb), pen_room(pen));
    pen_text(pen, INK_HEADING, name);
    if (limb->function)
        pen_format(pen, INK_HEADING, "%s  %s", limb->function->inlined ? INLINED_MARK : "",
                   function_object_name(limb->function));
}

static Ink ink_of_limb(const Flame *flame, const Limb *limb)
{
    const Function *function = limb->function;
    if (function && function_matches(function, flame->window.scene->sought))
        return INK_FLAME_FOUND;
    if (!function || limb->depth < flame->widest->depth || !(function->symbol || function->inlined))
        return INK_FLAME_UNKNOWN;
    if (function->kind == FRAME_KERNEL)
        return INK_FLAME_KERNEL;
    return INK_FLAME + hash_string(function->name) % FLAME_SHADES;
}

static void draw_row(Window *window, uint32_t row, Pen *pen)
{
    const Flame *flame = (Flame *)window;
    for (uint32_t i = row_start(flame, row); i < row_start(flame, row + 1); i++) {
        const Block *block = block_at(flame, i);
        Pen inside = {pen->console, pen->y, block->x, block->x + block->width,
                      block->limb == flame->chosen};
        Ink ink = ink_of_limb(flame, block->limb);
        g_autofree char *name = shorten_function(
            name_of(block->limb),
            block->width > NARROWEST_SHORTENED ? (size_t)block->width - 1 : G_MAXINT);
        pen_format(&inside, ink, "▏%s", block->width > 2 ? name : "");
        pen_pad(&inside, ink, inside.width);
    }
}

static Topic topic(Window *window, uint32_t row)
{
    return (Topic){follow_cursor((Flame *)window)->function};
}

static void widen(Flame *flame, Limb *limb)
{
    flame->widest = limb;
    lay_out(flame);
    choose(flame, flame->chosen);
}

/* A match that is too narrow to see is made to fill the screen. */
static bool find(Window *window, const char *sought, int step)
{
    Flame *flame = (Flame *)window;
    int64_t count = flame->blocks->len;
    int64_t start = block_of(flame, follow_cursor(flame)) - block_at(flame, 0);
    for (int64_t i = 0; i < count; i++) {
        Limb *limb = block_at(flame, (start + count + step + (step < 0 ? -i : i)) % count)->limb;
        if (limb->function && function_matches(limb->function, sought)) {
            choose(flame, limb);
            return true;
        }
    }
    g_autofree bool *matches = places_matching(window->scene->catalog, sought);
    g_autoptr(GPtrArray) found = unfolding_find(flame->unfolding, matches);
    if (found->len) {
        flame->chosen = g_ptr_array_index(found, 0);
        widen(flame, flame->chosen);
    }
    return found->len;
}

static bool press(Window *window, Interface *interface, int key)
{
    Flame *flame = (Flame *)window;
    Limb *limb = follow_cursor(flame);
    if (key == PRESS_LEFT || key == PRESS_RIGHT) {
        uint32_t next = block_of(flame, limb) - block_at(flame, 0) + (key == PRESS_LEFT ? -1 : 1);
        if (next >= row_start(flame, limb->depth) && next < row_start(flame, limb->depth + 1))
            choose(flame, block_at(flame, next)->limb);
    } else if (key == PRESS_ENTER && limb != flame->widest) {
        widen(flame, limb);
    } else if (key == PRESS_ESCAPE && flame->widest->parent) {
        widen(flame, unfolding_root(flame->unfolding));
    } else {
        return false;
    }
    return true;
}

static bool click(Window *window, int x, bool was_on_row)
{
    Flame *flame = (Flame *)window;
    const Limb *before = flame->chosen;
    for (uint32_t i = row_start(flame, window->cursor); i < row_start(flame, window->cursor + 1);
         i++) {
        const Block *block = block_at(flame, i);
        if (x >= block->x && x < block->x + block->width) {
            choose(flame, block->limb);
            return block->limb == before;
        }
    }
    choose(flame, flame->chosen);
    return false;
}

static const KeyHelp keys[] = {
    {"←↑↓→", "Go to a neighbour, the caller or the dearest callee", "move"},
    {"Enter", "Make this frame fill the screen; if it does, annotate it", "widen"},
    {"Esc", "Show the whole graph again"},
    {0},
};

static const WindowType flame_type = {
    "Flame",
    keys,
    .follows_size = true,
    .draws_cursor = true,
    .load = load,
    .unload = unload,
    .free = free_flame,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .topic = topic,
    .find = find,
    .press = press,
    .click = click,
};

Window *flame_window_new(void)
{
    Flame *flame = g_new(Flame, 1);
    *flame = (Flame){
        {&flame_type},
        .blocks = g_array_new(FALSE, FALSE, sizeof(Block)),
        .row_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .to_widest = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .to_chosen = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
    };
    return &flame->window;
}
