#include "base/error.h"
#include "query/calls.h"
#include "query/views.h"

typedef struct {
    Sheet *sheet;
    const Selections *selections;
    Calls *calls[METRICS_LIMIT];
    double percent_limit;
} Builder;

static void add_row(const Builder *builder, const char *role, uint32_t depth,
                    const Function *function, const Cost *costs)
{
    sheet_begin_row(builder->sheet, depth);
    cells_add_measures(builder->sheet, builder->selections, costs);
    sheet_add_text(builder->sheet, role);
    cells_add_function(builder->sheet, function);
}

/* In the first metric's order, and then those that only a later one has. */
static void add_calls(const Builder *builder, bool are_callers)
{
    uint32_t width = builder->selections->count;
    g_autoptr(GHashTable) costs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    for (uint32_t metric = 0; metric < width; metric++) {
        const GArray *calls =
            are_callers ? builder->calls[metric]->callers : builder->calls[metric]->callees;
        for (guint i = 0; i < calls->len; i++) {
            const Call *call = &g_array_index(calls, Call, i);
            if (!g_hash_table_contains(costs, call->function)) {
                g_hash_table_insert(costs, (Function *)call->function, g_new0(Cost, width));
                g_ptr_array_add(functions, (Function *)call->function);
            }
            ((Cost *)g_hash_table_lookup(costs, call->function))[metric] = call->cost;
        }
    }
    for (guint i = 0; i < functions->len; i++) {
        const Cost *row = g_hash_table_lookup(costs, functions->pdata[i]);
        if (cost_percent(row[0], builder->selections->selections[0]->total) >=
            builder->percent_limit)
            add_row(builder, are_callers ? "caller" : "callee", 1, functions->pdata[i], row);
    }
}

static void add_rows(const Builder *builder, const Function *function)
{
    Cost self[METRICS_LIMIT] = {0};
    Cost total[METRICS_LIMIT] = {0};
    for (uint32_t i = 0; i < builder->selections->count; i++) {
        self[i] = builder->calls[i]->self;
        total[i] = builder->calls[i]->total;
    }
    columns_add_measures(builder->sheet, builder->selections, "attributed");
    sheet_add_column(builder->sheet, (SheetColumn){"role", "Role"});
    columns_add_function(builder->sheet);
    add_calls(builder, true);
    add_row(builder, "total", 0, function, total);
    add_row(builder, "self", 0, function, self);
    add_calls(builder, false);
}

Sheet *calls_sheet_of(const Catalog *catalog, const Question *question, const char *test,
                      const char *name)
{
    Query query = question->query;
    query.keys = (Keys){1, {DIMENSION_FUNCTION}};
    query.order = PATH_FROM_ROOT;
    g_auto(Selections) selections;
    selections_init(&selections, catalog, &query, &question->measures);
    g_autofree bool *is_chosen = places_passing(catalog, test);
    Builder builder = {.selections = &selections, .percent_limit = question->percent_limit};
    const Calls *found = NULL;
    for (uint32_t i = 0; i < selections.count; i++) {
        builder.calls[i] = calls_new(selections.selections[i], is_chosen);
        if (!found && builder.calls[i]->function)
            found = builder.calls[i];
    }
    if (found) {
        builder.sheet = selections_sheet(&selections, views[VIEW_CALLERS].name);
        add_rows(&builder, found->is_several ? &(Function){.name = name} : found->function);
    }
    for (uint32_t i = 0; i < selections.count; i++)
        calls_free(builder.calls[i]);
    return builder.sheet;
}

Sheet *calls_sheet(const Catalog *catalog, const Question *question, const char *function,
                   GError **error)
{
    Sheet *sheet =
        calls_sheet_of(catalog, question, lens_test(DIMENSION_FUNCTION, function, true), function);
    if (!sheet)
        error_format(error, 0,
                     "no stack has a function '%s'; 'sonde report --view flat' lists them, and * "
                     "stands for any text",
                     function);
    return sheet;
}
