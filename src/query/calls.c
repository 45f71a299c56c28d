#include "query/calls.h"

static int compare_calls(const void *left, const void *right)
{
    const Call *a = left;
    const Call *b = right;
    int order = cost_compare(a->cost, b->cost);
    return order ? order : strcmp(a->function->name, b->function->name);
}

/* `costs` is by PlaceId. */
static GArray *list_calls(const Catalog *catalog, const Cost *costs)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(Call));
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    for (PlaceId place = 0; place < catalog->place_count; place++) {
        if (!costs[place].samples)
            continue;
        const Function *function = catalog->places[place].function;
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(positions, function));
        if (!number) {
            number = g_array_append_vals(calls, &(Call){function}, 1)->len;
            g_hash_table_insert(positions, (Function *)function, GUINT_TO_POINTER(number));
        }
        cost_add(&g_array_index(calls, Call, number - 1).cost, costs[place]);
    }
    g_array_sort(calls, compare_calls);
    return calls;
}

static void note_function(Calls *calls, const Function *function)
{
    const Function *known = calls->function;
    if (known == function)
        return;
    calls->is_several |=
        known && (known->object != function->object || !g_str_equal(known->name, function->name));
    if (!known || known->inlined)
        calls->function = function;
}

Calls *calls_new(const Selection *selection, const bool *is_chosen)
{
    const Catalog *catalog = selection->catalog;
    Calls *calls = g_new0(Calls, 1);
    g_autofree Cost *callers = g_new0(Cost, catalog->place_count + 1);
    g_autofree Cost *callees = g_new0(Cost, catalog->place_count + 1);
    for (const Path *path = selection->paths; path < selection->paths + selection->path_count;
         path++) {
        uint32_t first = 0;
        while (first < path->length && !is_chosen[path->places[first]])
            first++;
        if (first == path->length)
            continue;
        uint32_t last = path->length - 1;
        while (!is_chosen[path->places[last]])
            last--;
        note_function(calls, catalog->places[path->places[first]].function);
        cost_add(&calls->total, path->cost);
        if (first > 0)
            cost_add(&callers[path->places[first - 1]], path->cost);
        cost_add(last + 1 < path->length ? &callees[path->places[last + 1]] : &calls->self,
                 path->cost);
    }
    calls->callers = list_calls(catalog, callers);
    calls->callees = list_calls(catalog, callees);
    return calls;
}

void calls_free(Calls *calls)
{
    g_array_unref(calls->callers);
    g_array_unref(calls->callees);
    g_free(calls);
}
