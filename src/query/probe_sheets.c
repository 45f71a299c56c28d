#include "query/probe_sheets.h"

#include "query/amount.h"
#include "query/durations.h"
#include "query/selection.h"
#include "query/sieve.h"

enum {
    MOST_PROBES = 8, /* That get a sheet of their own. */
    STACK_ROWS = 5,
    STACK_DEPTH = 6,
};

typedef struct {
    const char *probe;
    GArray *durations; /* Of uint64_t, rising; at least one. */
    Cost sum;
} Calls;

static void calls_free(void *data)
{
    g_array_unref(((Calls *)data)->durations);
    g_free(data);
}

static int dearest_calls_first(const void *left, const void *right)
{
    return cost_compare((*(Calls *const *)left)->sum, (*(Calls *const *)right)->sum);
}

static void add_call(GPtrArray *list, GHashTable *by_probe, const char *probe, uint64_t duration)
{
    Calls *calls = g_hash_table_lookup(by_probe, probe);
    if (!calls) {
        calls = g_new(Calls, 1);
        *calls = (Calls){probe, g_array_new(FALSE, FALSE, sizeof(uint64_t))};
        g_hash_table_insert(by_probe, (char *)probe, calls);
        g_ptr_array_add(list, calls);
    }
    g_array_append_val(calls->durations, duration);
    cost_add(&calls->sum, (Cost){duration, 1});
}

/* Of Calls. */
static GPtrArray *gather_calls(const Catalog *catalog, Lens lens)
{
    const Profile *profile = catalog->profile;
    GPtrArray *list = g_ptr_array_new_with_free_func(calls_free);
    if (!dimension_is_recorded(profile, DIMENSION_DURATION))
        return list;
    g_autofree char *focus = lens.focus ? g_strdup_printf("stack has (%s)", lens.focus) : NULL;
    if (focus)
        lens_narrow(&lens, focus);
    g_autoptr(Sieve) sieve = sieve_new(profile, lens.where);
    g_autoptr(GHashTable) by_probe = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profile->chunks->len; i++) {
        const SampleChunk *chunk = g_ptr_array_index(profile->chunks, i);
        bool kept[SAMPLE_CHUNK_SIZE] = {0};
        for (uint32_t row = 0; row < chunk->count; row++)
            kept[row] = profile_event(profile, chunk->event[row])->is_latency;
        if (sieve)
            sieve_sift(sieve, chunk, kept);
        for (uint32_t row = 0; row < chunk->count; row++) {
            Subject subject = {profile, context_of_sample(profile, chunk, row)};
            if (kept[row])
                add_call(list, by_probe, dimension_describe(DIMENSION_PROBE, &subject, NULL).text,
                         chunk->period[row]);
        }
    }
    for (guint i = 0; i < list->len; i++)
        durations_sort(((Calls *)list->pdata[i])->durations);
    g_ptr_array_sort(list, dearest_calls_first);
    return list;
}

static Sheet *tabulate_calls(const GPtrArray *list, const char *name)
{
    static const struct {
        const char *name;
        const char *heading;
        uint32_t percent;
    } ranks[] = {{"min", "Min", 0},
                 {"median", "Median", 50},
                 {"p90", "p90", 90},
                 {"p99", "p99", 99},
                 {"max", "Max", 100}};
    Sheet *sheet = sheet_new(name);
    sheet_add_column(sheet, (SheetColumn){"calls", "Calls", CELLS_AMOUNT});
    for (size_t k = 0; k < G_N_ELEMENTS(ranks); k++)
        sheet_add_column(
            sheet, (SheetColumn){ranks[k].name, ranks[k].heading, CELLS_AMOUNT, UNIT_NANOSECONDS});
    sheet_add_column(sheet, (SheetColumn){"total", "Total", CELLS_AMOUNT, UNIT_NANOSECONDS});
    sheet_add_column(sheet, (SheetColumn){"probe", "Probe"});
    for (guint i = 0; i < list->len; i++) {
        const Calls *calls = g_ptr_array_index(list, i);
        sheet_begin_row(sheet, 0);
        sheet_add_amount(sheet, calls->durations->len);
        for (size_t k = 0; k < G_N_ELEMENTS(ranks); k++)
            sheet_add_amount(sheet, durations_percentile(calls->durations, ranks[k].percent));
        sheet_add_amount(sheet, calls->sum.period);
        sheet_add_text(sheet, calls->probe);
    }
    return sheet;
}

Sheet *latency_sheet(const Catalog *catalog, const Lens *lens)
{
    g_autoptr(GPtrArray) list = gather_calls(catalog, *lens);
    return tabulate_calls(list, "latency");
}

/* Empty steps stay, so that the gap between two modes shows. */
static Sheet *histogram_of(const Calls *calls)
{
    Sheet *sheet = sheet_new("Durations");
    sheet_set_caption(sheet, calls->probe);
    sheet_add_column(sheet, (SheetColumn){"duration", "At least", CELLS_AMOUNT, UNIT_NANOSECONDS});
    sheet_add_column(sheet, (SheetColumn){"calls", "Calls", CELLS_AMOUNT});
    sheet_add_column(sheet, (SheetColumn){"bar", "", CELLS_BAR, .audience = FOR_PEOPLE});
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Cost));
    Cost tallest = {0};
    guint next = 0;
    for (uint64_t step = duration_step(durations_percentile(calls->durations, 0));
         next < calls->durations->len; step = duration_next_step(step)) {
        guint first = next;
        while (next < calls->durations->len &&
               duration_step(g_array_index(calls->durations, uint64_t, next)) == step)
            next++;
        g_array_append_vals(steps, &(Cost){step, next - first}, 1);
        tallest.period = MAX(tallest.period, next - first);
    }
    for (guint i = 0; i < steps->len; i++) {
        Cost step = g_array_index(steps, Cost, i);
        sheet_begin_row(sheet, 0);
        sheet_add_amount(sheet, step.period);
        sheet_add_amount(sheet, step.samples);
        sheet_add_real(sheet, cost_percent((Cost){step.samples}, tallest));
    }
    return sheet;
}

typedef struct {
    Cost hits;
    char text[];
} Trail;

static int commonest_trail_first(const void *left, const void *right)
{
    const Trail *a = *(Trail *const *)left;
    const Trail *b = *(Trail *const *)right;
    return cost_compare(a->hits, b->hits) ?: strcmp(a->text, b->text);
}

/* What lies beyond main is the same on every stack. */
static void spell_trail(const Catalog *catalog, const Path *path, GString *text)
{
    g_string_truncate(text, 0);
    for (uint32_t i = 0; i < MIN(path->length, STACK_DEPTH); i++) {
        const char *name = catalog->places[path->places[i]].function->name;
        g_string_append_printf(text, "%s%s", i ? " < " : "", name);
        if (g_str_equal(name, "main"))
            return;
    }
    g_string_append(text, path->length > STACK_DEPTH ? " < ..." : "");
}

/* Of Trail, the commonest first. */
static GPtrArray *gather_trails(const Selection *selection)
{
    GPtrArray *trails = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_text = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < selection->path_count; i++) {
        spell_trail(selection->catalog, &selection->paths[i], text);
        Trail *trail = g_hash_table_lookup(by_text, text->str);
        if (!trail) {
            trail = g_malloc0(sizeof(Trail) + text->len + 1);
            memcpy(trail->text, text->str, text->len);
            g_hash_table_insert(by_text, trail->text, trail);
            g_ptr_array_add(trails, trail);
        }
        cost_add(&trail->hits, selection->paths[i].cost);
    }
    g_ptr_array_sort(trails, commonest_trail_first);
    return trails;
}

static Sheet *hits_by_stack(const Catalog *catalog, const Metric *metric, const Lens *lens)
{
    Query query = {metric, {1, {DIMENSION_FUNCTION}}, PATH_FROM_LEAF, *lens};
    g_autoptr(Selection) selection = selection_new(catalog, &query);
    g_autoptr(GPtrArray) trails = gather_trails(selection);
    Sheet *sheet = sheet_new("Hits by stack");
    g_autofree char *caption = g_strdup_printf(
        "%s of %s", amount_text(selection->kept.period, UNIT_COUNT).text, metric->name);
    sheet_set_caption(sheet, caption);
    sheet_add_column(sheet, (SheetColumn){"hits", "Hits", CELLS_AMOUNT});
    sheet_add_column(sheet, (SheetColumn){"share", "Share", CELLS_PERCENT});
    sheet_add_column(sheet, (SheetColumn){"stack", "Stack"});
    for (guint i = 0; i < MIN(trails->len, STACK_ROWS); i++) {
        const Trail *trail = g_ptr_array_index(trails, i);
        sheet_begin_row(sheet, 0);
        sheet_add_amount(sheet, trail->hits.period);
        sheet_add_real(sheet, cost_percent(trail->hits, selection->total));
        sheet_add_text(sheet, trail->text);
    }
    return sheet;
}

void probe_sheets_add(GPtrArray *sheets, const Catalog *catalog, const Lens *lens)
{
    g_autoptr(GPtrArray) list = gather_calls(catalog, *lens);
    if (list->len) {
        Sheet *sheet = tabulate_calls(list, "Latency");
        sheet_set_caption(sheet, "from entry to return");
        g_ptr_array_add(sheets, sheet);
    }
    for (guint i = 0; i < MIN(list->len, MOST_PROBES); i++)
        g_ptr_array_add(sheets, histogram_of(list->pdata[i]));
    for (guint i = 0, shown = 0; i < catalog->metrics->len && shown < MOST_PROBES; i++) {
        const Metric *metric = g_ptr_array_index(catalog->metrics, i);
        if (!metric->is_event || !metric_first_event(metric, catalog->profile)->is_probe ||
            !metric_has_samples(metric, catalog->profile))
            continue;
        g_ptr_array_add(sheets, hits_by_stack(catalog, metric, lens));
        shown++;
    }
}
