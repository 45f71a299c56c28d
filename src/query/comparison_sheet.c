#include "query/comparison_sheet.h"

#include <math.h>

#define WHOLE "[whole program]"
#define ALL_KEPT "[all that is kept]"

static double percent_of(double ratio)
{
    return 100 * (ratio - 1);
}

static double change_of(const Contrast *contrast)
{
    const double *means = contrast->means;
    return means[SIDE_OLD] > 0 ? percent_of(means[SIDE_NEW] / means[SIDE_OLD]) : NAN;
}

static char *interval_text(const Contrast *contrast)
{
    if (isfinite(contrast->high))
        return g_strdup_printf("%+.1f%% to %+.1f%%", percent_of(contrast->low),
                               percent_of(contrast->high));
    return contrast->low > 0 ? g_strdup_printf("%+.1f%% or more", percent_of(contrast->low))
                             : g_strdup("any");
}

static char *label_text(const Label *label)
{
    if (label->text)
        return g_strdup(label->text);
    const char *before = label->component->names[SIDE_OLD];
    const char *after = label->component->names[SIDE_NEW];
    if (before && after && before != after)
        return g_strconcat(before, " -> ", after, NULL);
    return g_strdup(after ? after : before);
}

static Sheet *begin_sheet(const Keys *keys, Unit unit)
{
    const SheetColumn columns[] = {
        {"old", "Old", CELLS_AMOUNT, unit},
        {"new", "New", CELLS_AMOUNT, unit},
        {"change_percent", "Change", CELLS_CHANGE},
        {"low_percent", "At least", CELLS_CHANGE},
        {"high_percent", "At most", CELLS_CHANGE},
        {"verdict", "Verdict", CELLS_TEXT},
        {"matched", "", CELLS_FLAG, .audience = FOR_PROGRAMS},
        {"old_samples", "", CELLS_INTEGER, .audience = FOR_PROGRAMS},
        {"new_samples", "", CELLS_INTEGER, .audience = FOR_PROGRAMS},
        {"metric", "", CELLS_TEXT, .audience = FOR_PROGRAMS},
        {"unit", "", CELLS_TEXT, .audience = FOR_PROGRAMS},
        {"noise", "", CELLS_TEXT, .audience = FOR_PROGRAMS},
    };
    Sheet *sheet = sheet_new_with_columns("diff", columns, G_N_ELEMENTS(columns));
    for (uint32_t i = 0; i < keys->count; i++) {
        DimensionId id = keys->ids[i];
        const char *word = dimension_word(id == DIMENSION_PID ? DIMENSION_THREAD : id);
        g_autofree char *heading = capitalised(word);
        sheet_add_column(sheet,
                         (SheetColumn){word, dimension_is_field(id) ? word : heading,
                                       id == DIMENSION_FUNCTION ? CELLS_FUNCTION : CELLS_TEXT});
    }
    return sheet;
}

static void add_row(Sheet *sheet, const Comparison *comparison, const ComparedRow *row)
{
    const Contrast *contrast = &row->contrast;
    sheet_begin_row(sheet, 0);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (row->is_unmatched && !contrast->series[side].sum.samples)
            sheet_add_unknown(sheet);
        else
            sheet_add_amount(sheet, (uint64_t)MIN(round(contrast->means[side]), 0x1p63));
    }
    sheet_add_real(sheet, row->is_unmatched ? NAN : change_of(contrast));
    sheet_add_real(sheet, row->is_unmatched ? NAN : percent_of(contrast->low));
    sheet_add_real(sheet, row->is_unmatched ? NAN : percent_of(contrast->high));
    sheet_add_text(sheet, verdict_name(contrast->verdict));
    sheet_add_integer(sheet, !row->is_unmatched);
    for (Side side = 0; side < SIDE_COUNT; side++)
        sheet_add_integer(sheet, (int64_t)contrast->series[side].sum.samples);
    sheet_add_text(sheet, comparison->metric);
    sheet_add_text(sheet, unit_name(comparison->unit));
    sheet_add_text(sheet, trials_have_repeats(comparison->trials) ? "runs" : "sampling");
    const char *whole = lens_drops_samples(&comparison->query.lens) ? ALL_KEPT : WHOLE;
    for (uint32_t i = 0; i < comparison->query.keys.count; i++) {
        g_autofree char *text = row->labels[i] ? label_text(row->labels[i]) : NULL;
        sheet_add_text(sheet, text || i ? text : whole);
    }
}

static void add_rows(Sheet *sheet, const Comparison *comparison, double percent_limit)
{
    add_row(sheet, comparison, &comparison->whole);
    const double *whole = comparison->whole.contrast.means;
    for (guint i = 0; i < comparison->rows->len; i++) {
        const ComparedRow *row = g_ptr_array_index(comparison->rows, i);
        bool is_shown = row->contrast.verdict != VERDICT_CANNOT_TELL || percent_limit <= 0;
        for (Side side = 0; side < SIDE_COUNT; side++)
            is_shown |= 100 * row->contrast.means[side] > percent_limit * whole[side];
        if (is_shown)
            add_row(sheet, comparison, row);
    }
}

Sheet *comparison_sheet(Comparison *const *comparisons, uint32_t count, double percent_limit)
{
    Unit unit = comparisons[0]->unit;
    for (uint32_t i = 1; i < count; i++)
        unit = comparisons[i]->unit == unit ? unit : UNIT_COUNT;
    Sheet *sheet = begin_sheet(&comparisons[0]->query.keys, unit);
    for (uint32_t i = 0; i < count; i++)
        add_rows(sheet, comparisons[i], percent_limit);
    return sheet;
}

static char *row_name(const Comparison *comparison, const ComparedRow *row)
{
    if (row == &comparison->whole)
        return g_strdup(lens_drops_samples(&comparison->query.lens) ? "all that is kept"
                                                                    : "the whole program");
    GString *name = g_string_new(NULL);
    const Keys *keys = &comparison->query.keys;
    for (uint32_t i = 0; i < keys->count; i++) {
        g_autofree char *text = label_text(row->labels[i]);
        if (keys->ids[i] != DIMENSION_OBJECT || !keys_have(keys, DIMENSION_FUNCTION))
            g_string_append_printf(name, "%s%s", name->len ? ", " : "", text);
    }
    return g_string_free(name, FALSE);
}

char *comparison_describe_row(const Comparison *comparison, const ComparedRow *row)
{
    const Contrast *contrast = &row->contrast;
    g_autofree char *name = row_name(comparison, row);
    g_autofree char *interval = interval_text(contrast);
    if (contrast->verdict == VERDICT_CANNOT_TELL)
        return g_strdup_printf("cannot tell whether %s changed (%s)", name, interval);
    if (contrast->means[SIDE_OLD] <= 0 || contrast->means[SIDE_NEW] <= 0)
        return g_strdup_printf("%s %s", name,
                               contrast->verdict == VERDICT_SLOWER ? "is a new cost" : "is gone");
    return g_strdup_printf("%s is %s: it costs %.1f%% %s (%s)", name,
                           verdict_name(contrast->verdict), fabs(change_of(contrast)),
                           contrast->verdict == VERDICT_SLOWER ? "more" : "less", interval);
}

/* Returns how many rows have the verdict. */
static uint32_t describe_largest(GStrvBuilder *lines, const Comparison *comparison, Verdict verdict)
{
    const ComparedRow *largest = NULL;
    uint32_t count = 0;
    for (guint i = 0; i < comparison->rows->len; i++) {
        const ComparedRow *row = g_ptr_array_index(comparison->rows, i);
        if (row->contrast.verdict == verdict && count++ == 0)
            largest = row;
    }
    if (!largest)
        return 0;
    g_autofree char *text = comparison_describe_row(comparison, largest);
    g_autofree char *line =
        count == 1 ? g_strconcat(text, ".", NULL)
                   : g_strdup_printf("%s. %u more %s %s.", text, count - 1,
                                     count == 2 ? "row is" : "rows are", verdict_name(verdict));
    g_strv_builder_add(lines, line);
    return count;
}

static void describe_method(GStrvBuilder *lines, const Comparison *comparison)
{
    const Trial *trials = comparison->trials;
    g_autofree char *lens = lens_describe(&comparison->query.lens);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s %s per run%s%s. The 95%% intervals are corrected for %u row%s.",
                    comparison->query.totals ? "Total" : "Self", comparison->metric,
                    *lens ? ", " : "", lens, comparison->tested,
                    comparison->tested == 1 ? "" : "s");
    g_strv_builder_add(lines, line->str);
    if (trials_have_repeats(trials))
        g_string_printf(line, "They use run-to-run variance, from %u old and %u new runs.",
                        trials[SIDE_OLD].runs, trials[SIDE_NEW].runs);
    else
        g_string_assign(line, "They use sampling error only; for the machine's noise, give "
                              "OLD... --vs NEW...");
    g_strv_builder_add(lines, line->str);
    bool any_unmatched = false;
    for (guint i = 0; i < comparison->rows->len; i++)
        any_unmatched |= ((const ComparedRow *)comparison->rows->pdata[i])->is_unmatched;
    if (any_unmatched)
        g_strv_builder_add(lines, "Rows without an interval have no name that holds across "
                                  "builds; try --sort object.");
}

char **comparison_describe(const Comparison *comparison)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autofree char *whole = comparison_describe_row(comparison, &comparison->whole);
    g_autofree char *opening = capitalised(whole);
    g_autofree char *sentence = g_strconcat(opening, ".", NULL);
    g_strv_builder_add(lines, sentence);
    uint32_t changed = describe_largest(lines, comparison, VERDICT_SLOWER);
    changed += describe_largest(lines, comparison, VERDICT_FASTER);
    if (!changed)
        g_strv_builder_add(lines, "No single row changed by more than the noise.");
    g_strv_builder_add(lines, "");
    describe_method(lines, comparison);
    return g_strv_builder_end(lines);
}
