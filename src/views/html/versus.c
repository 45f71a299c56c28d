/* A run's paths are written as samples without a time. Their event is twice the number of the
 * comparison, plus the side. */
#include "query/comparison_sheet.h"
#include "views/html/html.h"

typedef struct {
    const Component *component;
    const char *name;
} Matched;

#define MATCHED_HASH(key) hash_pair((uintptr_t)(key).component, hash_string((key).name))
#define MATCHED_SAME(a, b) ((a).component == (b).component && g_str_equal((a).name, (b).name))

TABLE_DEFINE(MatchedNumbers, matched_numbers, Matched, uint32_t, MATCHED_HASH, MATCHED_SAME)

struct HtmlVersus {
    Page *page;
    Lens lens;
    PageTree tree;
    Matcher *matcher;
    MatchedNumbers functions;
    uint32_t stack_count;
};

HtmlVersus *html_versus_new(Page *page, const Lens *lens)
{
    HtmlVersus *versus = g_new(HtmlVersus, 1);
    *versus = (HtmlVersus){page, *lens, .matcher = matcher_new()};
    page_tree_init(&versus->tree, page);
    return versus;
}

void html_versus_free(HtmlVersus *versus)
{
    page_tree_clear(&versus->tree);
    matcher_free(versus->matcher);
    matched_numbers_clear(&versus->functions);
    g_free(versus);
}

static uint32_t match_function(HtmlVersus *versus, const Function *function)
{
    Matched key = {matcher_component(versus->matcher, function),
                   matcher_function_name(versus->matcher, function)};
    bool added;
    MatchedNumbersSlot *slot = matched_numbers_insert(&versus->functions, key, &added);
    if (added)
        slot->value = page_tree_add_function(&versus->tree, function, key.name);
    return slot->value;
}

static void add_paths(HtmlVersus *versus, const Selection *selection, uint32_t event)
{
    const Place *places = selection->catalog->places;
    Page *page = versus->page;
    for (uint32_t i = 0; i < selection->path_count; i++) {
        const Path *path = &selection->paths[i];
        uint32_t node = PAGE_TREE_ROOT;
        for (uint32_t n = 0; n < path->length; n++)
            node = page_tree_child(&versus->tree, node,
                                   match_function(versus, places[path->places[n]].function));
        column_add(page_column(page, "stack.node"), node);
        column_add(page_column(page, "stack.self"),
                   match_function(versus, places[path->self].function));
        column_add(page_column(page, "sample.stack"), versus->stack_count++);
        column_add(page_column(page, "sample.period"), path->cost.period);
        column_add(page_column(page, "sample.event"), 2ULL * event);
    }
}

void html_versus_add_run(HtmlVersus *versus, Side side, const Catalog *catalog,
                         const GPtrArray *comparisons)
{
    matcher_meet(versus->matcher, catalog, side);
    Lens lens = matcher_lens(versus->matcher, catalog, versus->lens);
    for (guint i = 0; i < comparisons->len; i++) {
        const Comparison *comparison = comparisons->pdata[i];
        const Metric *metric = metrics_find(catalog->metrics, comparison->metric)
                                   ?: metrics_default(catalog->metrics, catalog->profile);
        g_autoptr(Selection) selection =
            selection_new(catalog, &(Query){metric, .order = PATH_FROM_ROOT, lens});
        add_paths(versus, selection, 2 * i + side);
    }
}

/* The comparison has a matcher of its own, whose components have the same names as ours. */
static const uint32_t *function_of_row(const HtmlVersus *versus, const GPtrArray *components,
                                       const ComparedRow *row)
{
    const Component *theirs = row->labels[0]->component;
    for (guint i = 0; theirs && row->labels[0]->text && i < components->len; i++) {
        const Component *ours = components->pdata[i];
        if (g_strcmp0(ours->names[SIDE_OLD], theirs->names[SIDE_OLD]) == 0 &&
            g_strcmp0(ours->names[SIDE_NEW], theirs->names[SIDE_NEW]) == 0)
            return matched_numbers_find(&versus->functions, (Matched){ours, row->labels[0]->text});
    }
    return NULL;
}

static void add_verdicts(HtmlVersus *versus, json_object *verdicts, const Comparison *comparison)
{
    g_autoptr(GPtrArray) components = g_ptr_array_new();
    TABLE_FOREACH(slot, &versus->functions) {
        if (slot->key.component && !g_ptr_array_find(components, slot->key.component, NULL))
            g_ptr_array_add(components, (void *)slot->key.component);
    }
    for (guint i = 0; i < comparison->rows->len; i++) {
        const ComparedRow *row = comparison->rows->pdata[i];
        const uint32_t *function = function_of_row(versus, components, row);
        if (!function || row->is_unmatched)
            continue;
        g_autofree char *text = comparison_describe_row(comparison, row);
        json_object *entry = json_append_object(verdicts);
        json_set_integer(entry, "fn", *function);
        json_set_text(entry, "verdict", verdict_name(row->contrast.verdict));
        json_set_text(entry, "text", text);
    }
}

/* A side's cost is that of one run. */
static void add_side(json_object *terms, const Comparison *comparison, guint number, Side side)
{
    json_object *term = json_append_object(terms);
    json_set_integer(term, "event", 2LL * number + side);
    json_set_real(term, "factor", 1.0 / comparison->trials[side].runs);
}

void html_versus_finish(HtmlVersus *versus, const GPtrArray *comparisons)
{
    json_object *metrics = json_set_array(versus->page->index, "metrics");
    for (guint i = 0; i < comparisons->len; i++) {
        const Comparison *comparison = comparisons->pdata[i];
        json_object *entry = json_append_object(metrics);
        json_set_text(entry, "name", comparison->metric);
        json_set_text(entry, "description", "For one run");
        json_set_text(entry, "unit", unit_name(comparison->unit));
        add_side(json_set_array(entry, "terms"), comparison, i, SIDE_NEW);
        json_object *compared = json_set_object(entry, "comparison");
        add_side(json_set_array(compared, "oldTerms"), comparison, i, SIDE_OLD);
        add_verdicts(versus, json_set_array(compared, "verdicts"), comparison);
        json_object *lines = json_set_array(compared, "lines");
        g_auto(GStrv) description = comparison_describe(comparison);
        for (char **line = description; *line; line++)
            json_object_array_add(lines, json_text(*line));
    }
}
