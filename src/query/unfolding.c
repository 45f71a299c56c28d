#include "query/unfolding.h"

enum {
    PATHS_FOUND = 16,
};

/* A limb's part of one selection's `members`. */
typedef struct Span {
    uint32_t start;
    uint32_t count;
} Span;

struct Unfolding {
    Selections selections;
    bool is_from_leaf;
    Limb root;
    uint32_t *members[METRICS_LIMIT]; /* Indices of paths. */

    /* For opening a limb. A child's number is its index plus one, and 0 is for no child. */
    uint32_t *number_of_place;
    uint32_t *numbers[METRICS_LIMIT]; /* Beside `members`. */
    uint32_t *moved;
    Arena arena;
};

/* Paths are always spelled from the root, so that all windows share one spelling. It has one place
 * for each function. */
static inline PlaceId place_at(const Unfolding *unfolding, const Path *path, uint32_t depth)
{
    return path->places[unfolding->is_from_leaf ? path->length - 1 - depth : depth];
}

static Limb make_limb(Unfolding *unfolding)
{
    size_t width = unfolding->selections.count;
    Cost *costs = arena_new(&unfolding->arena, Cost, 2 * width);
    return (Limb){
        .total = costs, .own = costs + width, .spans = arena_new(&unfolding->arena, Span, width)};
}

Unfolding *unfolding_new(const Catalog *catalog, const Question *question, PathOrder order)
{
    Query query = question->query;
    query.keys = (Keys){1, {DIMENSION_FUNCTION}};
    query.order = PATH_FROM_ROOT;
    Unfolding *unfolding = g_new0(Unfolding, 1);
    selections_init(&unfolding->selections, catalog, &query, &question->measures);
    unfolding->is_from_leaf = order == PATH_FROM_LEAF;
    unfolding->number_of_place = g_new0(uint32_t, catalog->place_count);
    unfolding->root = make_limb(unfolding);
    uint32_t most = 0;
    for (uint32_t i = 0; i < unfolding->selections.count; i++) {
        const Selection *selection = unfolding->selections.selections[i];
        unfolding->members[i] = g_new(uint32_t, selection->path_count);
        unfolding->numbers[i] = g_new(uint32_t, selection->path_count);
        for (uint32_t path = 0; path < selection->path_count; path++)
            unfolding->members[i][path] = path;
        unfolding->root.total[i] = selection->kept;
        unfolding->root.spans[i].count = selection->path_count;
        most = MAX(most, selection->path_count);
    }
    unfolding->root.has_children = most > 0;
    unfolding->moved = g_new(uint32_t, most);
    return unfolding;
}

void unfolding_free(Unfolding *unfolding)
{
    for (uint32_t i = 0; i < unfolding->selections.count; i++) {
        g_free(unfolding->members[i]);
        g_free(unfolding->numbers[i]);
    }
    selections_clear(&unfolding->selections);
    g_free(unfolding->number_of_place);
    g_free(unfolding->moved);
    arena_clear(&unfolding->arena);
    g_free(unfolding);
}

const Selections *unfolding_selections(const Unfolding *unfolding)
{
    return &unfolding->selections;
}

Limb *unfolding_root(Unfolding *unfolding)
{
    return &unfolding->root;
}

double unfolding_percent(const Unfolding *unfolding, const Limb *limb)
{
    return cost_percent(limb->total[0], unfolding->selections.selections[0]->total);
}

static uint32_t add_child(Unfolding *unfolding, Limb *parent, GArray *children, PlaceId place)
{
    Limb child = make_limb(unfolding);
    child.function = unfolding->selections.selections[0]->catalog->places[place].function;
    child.parent = parent;
    child.depth = parent->depth + 1;
    child.place = place;
    return g_array_append_val(children, child)->len;
}

static void weigh_children(Unfolding *unfolding, Limb *limb, GArray *children, uint32_t column)
{
    const Path *paths = unfolding->selections.selections[column]->paths;
    Span span = limb->spans[column];
    for (uint32_t i = span.start; i < span.start + span.count; i++) {
        const Path *path = &paths[unfolding->members[column][i]];
        unfolding->numbers[column][i] = 0;
        if (path->length <= limb->depth)
            continue;
        PlaceId place = place_at(unfolding, path, limb->depth);
        uint32_t *number = &unfolding->number_of_place[place];
        if (G_UNLIKELY(!*number))
            *number = add_child(unfolding, limb, children, place);
        unfolding->numbers[column][i] = *number;
        Limb *child = &g_array_index(children, Limb, *number - 1);
        cost_add(&child->total[column], path->cost);
        child->spans[column].count++;
        if (path->length == child->depth)
            cost_add(&child->own[column], path->cost);
        else
            child->has_children = true;
    }
}

/* The limb's span is spent afterwards. */
static void share_out(Unfolding *unfolding, const Limb *limb, GArray *children, uint32_t column)
{
    Span span = limb->spans[column];
    uint32_t *members = unfolding->members[column];
    g_autofree uint32_t *next = g_new(uint32_t, children->len + 1);
    uint32_t count = 0;
    for (guint i = 0; i < children->len; i++) {
        Span *part = &g_array_index(children, Limb, i).spans[column];
        part->start = span.start + count;
        next[i + 1] = count;
        count += part->count;
    }
    for (uint32_t i = span.start; i < span.start + span.count; i++) {
        if (unfolding->numbers[column][i])
            unfolding->moved[next[unfolding->numbers[column][i]]++] = members[i];
    }
    if (count)
        memcpy(members + span.start, unfolding->moved, count * sizeof *members);
}

static int compare_limbs(const void *left, const void *right)
{
    const Limb *a = left;
    const Limb *b = right;
    int order = cost_compare(a->total[0], b->total[0]);
    return order ? order : strcmp(a->function->name, b->function->name);
}

void unfolding_open(Unfolding *unfolding, Limb *limb)
{
    if (!limb->has_children || limb->children)
        return;
    g_autoptr(GArray) children = g_array_sized_new(FALSE, FALSE, sizeof(Limb), 1);
    for (uint32_t column = 0; column < unfolding->selections.count; column++)
        weigh_children(unfolding, limb, children, column);
    for (uint32_t column = 0; column < unfolding->selections.count; column++)
        share_out(unfolding, limb, children, column);
    for (guint i = 0; i < children->len; i++)
        unfolding->number_of_place[g_array_index(children, Limb, i).place] = 0;
    g_array_sort(children, compare_limbs);
    limb->has_children = children->len > 0;
    limb->child_count = children->len;
    limb->children = arena_copy(&unfolding->arena, children->data, children->len * sizeof(Limb));
}

static bool has_chosen(const Path *path, const bool *is_chosen)
{
    for (uint32_t i = 0; i < path->length; i++) {
        if (is_chosen[path->places[i]])
            return true;
    }
    return false;
}

static Limb *follow(Unfolding *unfolding, const Path *path, const bool *is_chosen)
{
    Limb *limb = &unfolding->root;
    do {
        unfolding_open(unfolding, limb);
        PlaceId place = place_at(unfolding, path, limb->depth);
        limb = limb->children;
        while (limb->place != place)
            limb++;
    } while (!is_chosen[limb->place]);
    return limb;
}

GPtrArray *unfolding_find(Unfolding *unfolding, const bool *is_chosen)
{
    const Selection *selection = unfolding->selections.selections[0];
    const Path *dearest[PATHS_FOUND + 1];
    uint32_t count = 0;
    for (const Path *path = selection->paths; path < selection->paths + selection->path_count;
         path++) {
        uint32_t rank = count;
        while (rank && cost_compare(path->cost, dearest[rank - 1]->cost) < 0)
            rank--;
        if (rank == PATHS_FOUND || !has_chosen(path, is_chosen))
            continue;
        memmove((void *)&dearest[rank + 1], (void *)&dearest[rank],
                (count - rank) * sizeof *dearest);
        dearest[rank] = path;
        count = MIN(count + 1, PATHS_FOUND);
    }
    GPtrArray *found = g_ptr_array_new();
    for (uint32_t i = 0; i < count; i++)
        g_ptr_array_add(found, follow(unfolding, dearest[i], is_chosen));
    return found;
}
