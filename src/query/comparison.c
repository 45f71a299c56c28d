#include "query/comparison.h"

#include "base/error.h"
#include "perfdata/attr.h"

#include <inttypes.h>
#include <math.h>

enum {
    WAIT_GRAIN_NS = 1000 * 1000,
};

typedef struct {
    ComparedRow row;
    Weighing run;       /* In the run that is being added. */
    uint64_t last_path; /* So that a path counts once in it. */
} Entry;

static uint64_t label_hash(const Label *label)
{
    return hash_pair(hash_pair(label->text ? hash_string(label->text) : 0, label->build),
                     (uintptr_t)label->component);
}

static bool label_same(const Label *a, const Label *b)
{
    return a->component == b->component && a->build == b->build && g_strcmp0(a->text, b->text) == 0;
}

static uint64_t entry_hash(const Entry *entry)
{
    return hash_bytes((const void *)entry->row.labels, sizeof entry->row.labels);
}

static bool entry_same(const Entry *a, const Entry *b)
{
    return memcmp((const void *)a->row.labels, (const void *)b->row.labels, sizeof a->row.labels) ==
           0;
}

TABLE_DEFINE(LabelSet, label_set, const Label *, bool, label_hash, label_same)
TABLE_DEFINE(EntrySet, entry_set, Entry *, bool, entry_hash, entry_same)
TABLE_DEFINE(EntryCache, entry_cache, uint64_t, Entry *, hash_u64, TABLE_SAME)

typedef struct ComparisonIndex {
    Matcher *matcher;
    LabelSet labels;
    EntrySet entries;
    const char *meaning; /* Of the first run's metric. */
    bool excludes_kernel;
    uint64_t paths_walked;
    Arena arena;
} Index;

typedef struct {
    Comparison *comparison;
    const Selection *selection;
    GString *scratch;
    EntryCache cache; /* By context and place. */
} Walk;

Comparison *comparison_new(const ComparisonQuery *query)
{
    Comparison *comparison = g_new0(Comparison, 1);
    comparison->query = *query;
    comparison->rows = g_ptr_array_new();
    comparison->index = g_new0(Index, 1);
    comparison->index->matcher = matcher_new();
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    Index *index = comparison->index;
    matcher_free(index->matcher);
    label_set_clear(&index->labels);
    entry_set_clear(&index->entries);
    arena_clear(&index->arena);
    g_free(index);
    g_ptr_array_unref(comparison->rows);
    g_free(comparison);
}

/* Addresses and lines move between builds, and so does a function that has only its address. */
static Label label_place(const Walk *walk, DimensionId id, const Subject *subject)
{
    const Matcher *matcher = walk->comparison->index->matcher;
    const Function *function = subject->place->function;
    const Component *component = matcher_component(matcher, function);
    if (id == DIMENSION_OBJECT)
        return (Label){NULL, component};
    if (id == DIMENSION_FUNCTION) {
        bool is_bound = function_is_unnamed(function) && function->kind != FRAME_TRUNCATED;
        return (Label){matcher_function_name(matcher, function), component,
                       is_bound ? component->build : 0};
    }
    const char *text = dimension_describe(id, subject, walk->scratch).text;
    return (Label){text, component, id == DIMENSION_FILE ? 0 : component->build};
}

/* Threads and processes have other ids in each run, so they go by name. */
static Label label_context(const Walk *walk, DimensionId id, const Subject *subject)
{
    if (dimension_of(id)->has_no_names || dimension_is_field(id))
        return (Label){dimension_describe(id, subject, walk->scratch).text};
    const char *names[DIMENSION_NAMES_LIMIT + 1];
    dimension_call(id, subject, walk->scratch, names);
    if (id == DIMENSION_SOURCE_FUNCTION || id == DIMENSION_TARGET_FUNCTION) {
        g_autofree char *plain = plain_function_name(names[0]);
        return (Label){g_string_assign(walk->scratch, plain)->str};
    }
    const Component *component =
        matcher_component_named(walk->comparison->index->matcher, names[0]);
    return (Label){component ? NULL : names[0], component};
}

static const Label *intern_label(Index *index, Label label)
{
    bool added;
    LabelSetSlot *slot = label_set_insert(&index->labels, &label, &added);
    if (added) {
        label.text = label.text ? arena_string(&index->arena, label.text) : NULL;
        slot->key = arena_copy(&index->arena, &label, sizeof label);
    }
    return slot->key;
}

static Entry *intern_entry(const Walk *walk, const Subject *subject)
{
    Index *index = walk->comparison->index;
    const Keys *keys = &walk->comparison->query.keys;
    Entry entry = {0};
    for (uint32_t i = 0; i < keys->count; i++) {
        bool is_place = dimension_of(keys->ids[i])->scope == SCOPE_PLACE;
        entry.row.labels[i] = intern_label(
            index, (is_place ? label_place : label_context)(walk, keys->ids[i], subject));
    }
    bool added;
    EntrySetSlot *slot = entry_set_insert(&index->entries, &entry, &added);
    if (added) {
        slot->key = arena_copy(&index->arena, &entry, sizeof entry);
        g_ptr_array_add(walk->comparison->rows, &slot->key->row);
    }
    return slot->key;
}

static void charge(Walk *walk, ClassId context, PlaceId place, Weighing weighing)
{
    const Selection *selection = walk->selection;
    bool added;
    EntryCacheSlot *slot =
        entry_cache_insert(&walk->cache, (uint64_t)context << 32 | place, &added);
    if (added)
        slot->value =
            intern_entry(walk, &(Subject){selection->catalog->profile,
                                          g_array_index(selection->examples, Context, context),
                                          &selection->catalog->places[place]});
    Entry *entry = slot->value;
    if (entry->last_path != walk->comparison->index->paths_walked)
        weighing_add(&entry->run, weighing);
    entry->last_path = walk->comparison->index->paths_walked;
}

/* A grouping would not do: a function and its clone on one stack must count once. */
static void charge_path(Walk *walk, ClassId context, const Path *path, Weighing weighing)
{
    walk->comparison->index->paths_walked++;
    charge(walk, context, path->self, weighing);
    for (uint32_t i = 0; i < path->length; i++) {
        if (!walk->selection->catalog->places[path->places[i]].function->inlined)
            charge(walk, context, path->places[i], weighing);
    }
}

/* An instrument's samples are sums, so their sizes say nothing of chance. Such a metric counts as
 * if it were sampled once in this much; 0 where its samples are all there is to go by. */
static uint64_t grain_of_sums(const Selection *selection)
{
    const Metric *metric = selection->query.metric;
    if (!metric->is_synthetic)
        return 0;
    if (metric->unit == UNIT_NANOSECONDS)
        return WAIT_GRAIN_NS;
    uint64_t interval =
        metric_first_event(metric, selection->catalog->profile)->attr->sample_period;
    return metric->unit == UNIT_BYTES || interval == 1 ? interval : 0;
}

static void add_selection(Comparison *comparison, Side side, const Selection *selection)
{
    /* The same paths again, weighed so that their sum still fits. */
    Query query = selection->query;
    query.square_scale = 0x1p62 / pow((double)MAX(selection->whole.period, 1), 2);
    g_autoptr(Selection) squared = selection_new(selection->catalog, &query);

    g_autoptr(GString) scratch = g_string_new(NULL);
    Walk walk = {comparison, selection, scratch};
    Weighing whole = {0};
    uint64_t grain = grain_of_sums(selection);
    const uint32_t *starts = selection->context_starts;
    for (ClassId context = 0; context < classes_count(selection->contexts); context++) {
        for (uint32_t i = starts[context]; i < starts[context + 1]; i++) {
            Cost cost = selection->paths[i].cost;
            Weighing weighing = {cost.samples, (double)cost.period,
                                 (double)squared->paths[i].cost.period / query.square_scale};
            if (grain)
                weighing = (Weighing){cost.period / grain + (cost.period % grain > 0),
                                      weighing.weight, weighing.weight * (double)grain};
            weighing_add(&whole, weighing);
            charge_path(&walk, context, &selection->paths[i], weighing);
        }
    }
    entry_cache_clear(&walk.cache);
    series_add_run(&comparison->whole.contrast.series[side], whole);
    TABLE_FOREACH(slot, &comparison->index->entries) {
        series_add_run(&slot->key->row.contrast.series[side], slot->key->run);
        slot->key->run = (Weighing){0};
    }
}

/* Equal for metrics that can be compared. A count of samples depends on how they were taken. */
static char *describe_meaning(const Metric *metric, const Profile *profile)
{
    GString *text = g_string_new(metric->name);
    for (guint i = 0; i < metric->terms->len; i++) {
        MetricTerm term = g_array_index(metric->terms, MetricTerm, i);
        const ProfileEvent *event = profile_event(profile, term.event);
        if (term.factor == 0 && event->samples)
            g_string_append_printf(text, " of %s at -%c %" PRIu64, event->name,
                                   event->attr->freq ? 'F' : 'c',
                                   (uint64_t)event->attr->sample_period);
    }
    return g_string_free(text, FALSE);
}

static bool check_metric(Comparison *comparison, const Metric *metric, const Profile *profile,
                         Diagnostics *diagnostics, GError **error)
{
    Index *index = comparison->index;
    g_autofree char *meaning = describe_meaning(metric, profile);
    const struct perf_event_attr *attr = metric_first_event(metric, profile)->attr;
    bool excludes_kernel = attr->exclude_kernel && !attr_is_timer(attr);
    if (!index->meaning) {
        index->meaning = arena_string(&index->arena, meaning);
        index->excludes_kernel = excludes_kernel;
        comparison->metric = arena_string(&index->arena, metric->name);
        comparison->unit = metric->unit;
    }
    if (!g_str_equal(meaning, index->meaning))
        return error_set(error,
                         "it measures %s, which cannot be compared with %s; record both alike, or "
                         "choose a --metric that both have, such as cpu",
                         meaning, index->meaning);
    if (comparison->query.totals && !metric->has_stacks)
        return error_set(error, "it has no stacks, and so no total costs; record with -g");
    if (excludes_kernel != index->excludes_kernel)
        diagnostics_add(diagnostics,
                        "it %s the kernel, unlike the first recording: compare user code alone, "
                        "with --where 'object != \"kernel\"'",
                        excludes_kernel ? "leaves out" : "includes");
    return true;
}

bool comparison_add_run(Comparison *comparison, Side side, const Catalog *catalog,
                        const Metric *metric, Diagnostics *diagnostics, GError **error)
{
    if (!check_metric(comparison, metric, catalog->profile, diagnostics, error))
        return false;
    matcher_meet(comparison->index->matcher, catalog, side);
    Query query = {metric, comparison->query.keys,
                   comparison->query.totals ? PATH_FROM_ROOT : PATH_NONE,
                   matcher_lens(comparison->index->matcher, catalog, comparison->query.lens)};
    g_autoptr(Selection) selection = selection_new(catalog, &query);
    if (selection->whole.period == 0)
        return error_set(error, "it has no samples of %s; record a longer run", metric->name);
    if (selection->kept.samples == 0) {
        g_autofree char *lens = lens_describe(&comparison->query.lens);
        diagnostics_add(diagnostics, "no sample is kept (%s), so its cost counts as 0", lens);
    }
    add_selection(comparison, side, selection);
    Trial *trial = &comparison->trials[side];
    trial->runs++;
    double grain = (double)grain_of_sums(selection);
    trial->grain =
        MAX(trial->grain,
            grain ? grain : (double)selection->whole.period / (double)selection->whole.samples);
    return true;
}

static bool is_unmatched(const ComparedRow *row, const Keys *keys)
{
    const Series *series = row->contrast.series;
    bool is_one_sided = !series[SIDE_OLD].sum.samples || !series[SIDE_NEW].sum.samples;
    for (uint32_t i = 0; i < keys->count; i++) {
        const Label *label = row->labels[i];
        if (!label->text || !label->component)
            continue;
        const char *const *names = label->component->names;
        if (label->build &&
            (label->component->has_many_builds || !names[SIDE_OLD] || !names[SIDE_NEW]))
            return true;
        if ((label->build || is_one_sided) && component_is_stripped_on_one_side(label->component))
            return true;
    }
    return false;
}

static int compare_rows(const void *first_pointer, const void *second_pointer)
{
    const ComparedRow *first = *(const ComparedRow *const *)first_pointer;
    const ComparedRow *second = *(const ComparedRow *const *)second_pointer;
    const Contrast *a = &first->contrast;
    const Contrast *b = &second->contrast;
    int order = (a->verdict == VERDICT_CANNOT_TELL) - (b->verdict == VERDICT_CANNOT_TELL);
    if (!order)
        order = first->is_unmatched - second->is_unmatched;
    double lead = fabs(a->means[SIDE_NEW] - a->means[SIDE_OLD]) -
                  fabs(b->means[SIDE_NEW] - b->means[SIDE_OLD]);
    return order ? order : (lead < 0) - (lead > 0);
}

void comparison_judge(Comparison *comparison, uint32_t tables)
{
    g_autoptr(GPtrArray) contrasts = g_ptr_array_new();
    g_ptr_array_add(contrasts, &comparison->whole.contrast);
    for (guint i = 0; i < comparison->rows->len; i++) {
        ComparedRow *row = g_ptr_array_index(comparison->rows, i);
        row->is_unmatched = is_unmatched(row, &comparison->query.keys);
        if (!row->is_unmatched)
            g_ptr_array_add(contrasts, &row->contrast);
        for (Side side = 0; row->is_unmatched && side < SIDE_COUNT; side++)
            row->contrast.means[side] =
                row->contrast.series[side].sum.weight / comparison->trials[side].runs;
    }
    comparison->tested = contrasts_judge((Contrast *const *)contrasts->pdata, contrasts->len,
                                         comparison->trials, tables);
    g_ptr_array_sort(comparison->rows, compare_rows);
}

bool comparison_exceeds(const Comparison *comparison, const ComparedRow *row, double percent)
{
    const Contrast *contrast = &row->contrast;
    return contrast->verdict == VERDICT_SLOWER && contrast->low > 1 + percent / 100 &&
           (contrast->means[SIDE_OLD] > 0 || comparison->whole.contrast.verdict == VERDICT_SLOWER);
}
