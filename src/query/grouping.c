#include "query/grouping.h"

/* Paths come in order of context, so within one context an array by class finds a place's row. */
typedef struct {
    Grouping *grouping;
    ClassId context;
    uint32_t first_row;
    /* The row's index plus one. What an earlier context left here is at most `first_row`. */
    uint32_t *row_of_class;
} Walk;

static Row *row_at(const Grouping *grouping, uint32_t index)
{
    return &g_array_index(grouping->rows, Row, index);
}

static inline Row *find_or_add_row(Walk *walk, PlaceId place)
{
    Grouping *grouping = walk->grouping;
    ClassId place_class = grouping->class_of_place[place];
    uint32_t *number = &walk->row_of_class[place_class];
    if (G_UNLIKELY(*number <= walk->first_row)) {
        Row row = {.context = walk->context, .place_class = place_class, .place = place};
        g_array_append_val(grouping->rows, row);
        *number = grouping->rows->len;
    }
    return row_at(grouping, *number - 1);
}

/* Without a branch: recursion makes it unpredictable whether a path has been in a row before. */
static inline void count_tail(Row *row, uint32_t path, Cost cost, uint32_t length)
{
    uint64_t is_new = row->last_path != path + 1;
    row->last_path = path + 1;
    cost_add(&row->total, (Cost){cost.period & -is_new, cost.samples & -is_new});
    row->tail_count += (uint32_t)is_new;
    row->longest_tail = MAX(row->longest_tail, length);
}

static void count_path(Walk *walk, uint32_t index)
{
    Path path = walk->grouping->selection->paths[index];
    Row *self = find_or_add_row(walk, path.self);
    cost_add(&self->self, path.cost);
    count_tail(self, index, path.cost, path.length);
    if (!walk->grouping->totals)
        return;
    for (uint32_t i = 0; i < path.length; i++)
        count_tail(find_or_add_row(walk, path.places[i]), index, path.cost, path.length - i);
}

Grouping *grouping_new(const Selection *selection, bool totals)
{
    Grouping *grouping = g_new0(Grouping, 1);
    grouping->selection = selection;
    grouping->totals = totals;
    grouping->place_classes = classes_new(&selection->query.keys, SCOPE_PLACE);
    classes_name_objects(grouping->place_classes);
    grouping->class_of_place = classes_intern_places(grouping->place_classes, selection->catalog);
    grouping->rows = g_array_new(FALSE, FALSE, sizeof(Row));

    g_autofree uint32_t *row_of_class = g_new0(uint32_t, classes_count(grouping->place_classes));
    const uint32_t *starts = selection->context_starts;
    for (ClassId context = 0; context < classes_count(selection->contexts); context++) {
        Walk walk = {grouping, context, grouping->rows->len, row_of_class};
        for (uint32_t path = starts[context]; path < starts[context + 1]; path++)
            count_path(&walk, path);
    }

    grouping->ranked = g_ptr_array_sized_new(grouping->rows->len);
    for (uint32_t i = 0; i < grouping->rows->len; i++)
        g_ptr_array_add(grouping->ranked, row_at(grouping, i));
    return grouping;
}

void grouping_free(Grouping *grouping)
{
    classes_free(grouping->place_classes);
    g_free(grouping->class_of_place);
    g_array_unref(grouping->rows);
    g_ptr_array_unref(grouping->ranked);
    g_free(grouping->tails);
    g_free(grouping);
}

const Value *grouping_value(const Grouping *grouping, const Row *row, DimensionId dimension)
{
    if (dimension_of(dimension)->scope == SCOPE_CONTEXT)
        return classes_value(grouping->selection->contexts, row->context, dimension);
    return classes_value(grouping->place_classes, row->place_class, dimension);
}

typedef struct {
    const Grouping *grouping;
    Ranking ranking;
} Sorting;

static int compare_costs(const Sorting *sorting, const Row *first, const Row *second)
{
    if (sorting->ranking == RANK_BY_SELF_THEN_TOTAL && first->self.period != second->self.period)
        return cost_compare(first->self, second->self);
    int order = sorting->ranking == RANK_BY_SELF ? 0 : cost_compare(first->total, second->total);
    if (!order && sorting->ranking == RANK_BY_TOTAL_CALLERS_FIRST) {
        order = (first->longest_tail < second->longest_tail) -
                (first->longest_tail > second->longest_tail);
        if (sorting->grouping->selection->query.order == PATH_FROM_LEAF)
            order = -order;
    }
    return order ? order : cost_compare(first->self, second->self);
}

static int compare_rows(const void *first_pointer, const void *second_pointer, void *data)
{
    const Sorting *sorting = data;
    const Row *first = *(const Row *const *)first_pointer;
    const Row *second = *(const Row *const *)second_pointer;
    const Keys *keys = &sorting->grouping->selection->query.keys;
    int order = compare_costs(sorting, first, second);
    for (uint32_t i = 0; i < keys->count && !order; i++)
        order = value_compare(grouping_value(sorting->grouping, first, keys->ids[i]),
                              grouping_value(sorting->grouping, second, keys->ids[i]));
    return order ? order : (first > second) - (first < second);
}

void grouping_sort(Grouping *grouping, Ranking ranking)
{
    g_ptr_array_sort_with_data(grouping->ranked, compare_rows, &(Sorting){grouping, ranking});
}

/* Where a row's next tail goes. */
typedef struct {
    Tail *next; /* NULL for a row that gets none. */
    uint32_t last_path;
} Collector;

static inline void collect_tail(Collector *collector, Tail tail)
{
    if (collector->next && collector->last_path != tail.path + 1) {
        collector->last_path = tail.path + 1;
        *collector->next++ = tail;
    }
}

static void collect_path(const Grouping *grouping, Collector *by_class, uint32_t index)
{
    Path path = grouping->selection->paths[index];
    const ClassId *class_of_place = grouping->class_of_place;
    collect_tail(&by_class[class_of_place[path.self]], (Tail){index, 0});
    if (!grouping->totals)
        return;
    for (uint32_t i = 0; i < path.length; i++)
        collect_tail(&by_class[class_of_place[path.places[i]]], (Tail){index, i});
}

static void allot_tails(Grouping *grouping, uint32_t row_count, uint64_t min_period)
{
    size_t count = 0;
    for (uint32_t rank = 0; rank < row_count; rank++) {
        const Row *row = grouping_row(grouping, rank);
        count += row->total.period >= min_period ? row->tail_count : 0;
    }
    Tail *next = grouping->tails = g_new(Tail, count);
    for (uint32_t rank = 0; rank < row_count; rank++) {
        Row *row = g_ptr_array_index(grouping->ranked, rank);
        if (row->total.period >= min_period) {
            row->tails = next;
            next += row->tail_count;
        }
    }
}

void grouping_collect_tails(Grouping *grouping, uint32_t row_count, uint64_t min_period)
{
    allot_tails(grouping, row_count, min_period);
    const Selection *selection = grouping->selection;
    const uint32_t *starts = selection->context_starts;
    g_autofree Collector *by_class = g_new0(Collector, classes_count(grouping->place_classes));
    uint32_t row = 0;
    for (ClassId context = 0; context < classes_count(selection->contexts); context++) {
        for (; row < grouping->rows->len && row_at(grouping, row)->context == context; row++)
            by_class[row_at(grouping, row)->place_class].next = row_at(grouping, row)->tails;
        for (uint32_t path = starts[context]; path < starts[context + 1]; path++)
            collect_path(grouping, by_class, path);
    }
}
