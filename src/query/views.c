#include "query/views.h"

#include "base/error.h"
#include "query/fields.h"

const View views[VIEW_COUNT] = {
    [VIEW_SUMMARY] = {"summary", "Health, the top functions and the hottest path, on one screen"},
    [VIEW_FLAT] = {"flat", "A row for each function, or for each value of the --sort keys",
                   .keys = {2, {DIMENSION_FUNCTION, DIMENSION_OBJECT}}},
    [VIEW_TOP_DOWN] = {"top-down", "The call tree, from the entry points", true},
    [VIEW_BOTTOM_UP] = {"bottom-up", "The call tree, from where the samples were taken", true},
    [VIEW_CALLERS] = {"callers", "One function's callers and callees: --callers FUNCTION", true},
    [VIEW_LINES] = {"lines", "The hottest lines of source",
                    .keys = {3, {DIMENSION_LINE, DIMENSION_FUNCTION, DIMENSION_OBJECT}}},
    [VIEW_ADDRESSES] = {"addresses", "The hottest instructions",
                        .keys = {3, {DIMENSION_ADDRESS, DIMENSION_LINE, DIMENSION_OBJECT}}},
    [VIEW_LATENCY] = {"latency", "The percentiles of each timed probe's durations",
                      .keys = {2, {DIMENSION_PROBE, DIMENSION_DURATION}}},
};

const View *view_find(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (ViewId id = 0; id < VIEW_COUNT; id++) {
        if (g_str_equal(name, views[id].name))
            return &views[id];
        g_string_append_printf(names, "%s%s", id ? ", " : "", views[id].name);
    }
    error_format(error, 0, "there is no view '%s'; the views are %s", name, names->str);
    return NULL;
}

Question view_question(ViewId view, const Keys *sort, const Lens *lens)
{
    bool is_of_hot_spots = view == VIEW_LINES || view == VIEW_ADDRESSES;
    Question question = {.query = {.keys = sort ? *sort : views[view].keys, .lens = *lens},
                         .without_totals = is_of_hot_spots};
    for (uint32_t i = 0; is_of_hot_spots && i < views[view].keys.count; i++)
        keys_add(&question.query.keys, views[view].keys.ids[i]);
    return question;
}

static void add_offer(Sheet *sheet, const char *kind, const char *name, const char *unit,
                      const char *description)
{
    sheet_begin_row(sheet, 0);
    sheet_add_text(sheet, kind);
    sheet_add_text(sheet, name);
    sheet_add_text(sheet, unit);
    sheet_add_text(sheet, description);
}

Sheet *offer_sheet(const Catalog *catalog)
{
    Sheet *sheet = sheet_new("list");
    sheet_add_column(sheet, (SheetColumn){"kind", "Kind"});
    sheet_add_column(sheet, (SheetColumn){"name", "Name"});
    sheet_add_column(sheet, (SheetColumn){"unit", "Unit"});
    sheet_add_column(sheet, (SheetColumn){"description", "Description"});
    bool has_stacks = false;
    for (guint i = 0; i < catalog->metrics->len; i++) {
        const Metric *metric = g_ptr_array_index(catalog->metrics, i);
        add_offer(sheet, "metric", metric->name, unit_name(metric->unit), metric->description);
        has_stacks |= metric->has_stacks;
    }
    for (DimensionId id = 0; id < DIMENSION_COUNT; id++) {
        if (id != DIMENSION_PID && dimension_is_recorded(catalog->profile, id))
            add_offer(sheet, "dimension", dimension_word(id), NULL, dimension_of(id)->description);
    }
    g_autoptr(GArray) fields = fields_list(catalog->profile);
    for (guint i = 0; i < fields->len; i++) {
        DimensionId id = g_array_index(fields, DimensionId, i);
        g_autofree char *description =
            g_strconcat("A field of ", field_layout(catalog->profile, id)->event, NULL);
        add_offer(sheet, "dimension", dimension_word(id), NULL, description);
    }
    bool has_latency = dimension_is_recorded(catalog->profile, DIMENSION_DURATION);
    for (ViewId id = 0; id < VIEW_COUNT; id++) {
        if (id == VIEW_LATENCY ? has_latency : has_stacks || !views[id].needs_stacks)
            add_offer(sheet, "view", views[id].name, NULL, views[id].description);
    }
    return sheet;
}
