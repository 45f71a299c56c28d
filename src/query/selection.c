#include "query/selection.h"

#include "query/durations.h"
#include "query/sieve.h"

#define NO_CLASS UINT32_MAX

static uint64_t context_hash(Context context)
{
    uint64_t hash = hash_pair((uint64_t)context.task << 32 | (uint32_t)context.cpu,
                              context.time + context.period);
    return hash_pair(hash + context.event + ((uint64_t)context.details << 32),
                     (uint64_t)context.source << 32 | context.target);
}

static bool context_same(Context a, Context b)
{
    return a.task == b.task && a.cpu == b.cpu && a.event == b.event && a.source == b.source &&
           a.target == b.target && a.details == b.details && a.time == b.time &&
           a.period == b.period;
}

TABLE_DEFINE(ContextTable, context_table, Context, ClassId, context_hash, context_same)

typedef struct {
    uint64_t period;
    uint32_t path; /* In the spelling. */
    ClassId context;
} Pick;

typedef struct {
    uint32_t start;
    uint32_t length;
    bool is_dropped;
} Cut;

typedef struct {
    Selection *selection;
    const Profile *profile;
    Reads reads;
    double *factors; /* By event. */
    Sieve *sieve;
    Cut *cuts;              /* By spelled path; NULL if all stay whole. */
    ClassId *class_of_task; /* Where nothing else tells contexts apart. */
    ContextTable classes;   /* Otherwise. */
    Cost *costs;            /* By context and spelled path, if that is a small table. */
    GArray *picks;          /* Otherwise. */
    ContextTableSlot last;
} Picker;

static uint64_t weigh_square(uint64_t weight, double scale)
{
    return (uint64_t)MIN((double)weight * (double)weight * scale + 0.5, 0x1p63);
}

bool *places_passing(const Catalog *catalog, const char *test)
{
    g_autoptr(Sieve) sieve = sieve_new(catalog->profile, test);
    bool *passes = g_new0(bool, MAX(catalog->place_count, 1));
    for (PlaceId id = 0; id < catalog->place_count; id++)
        passes[id] = sieve_passes_place(sieve, &catalog->places[id]);
    return passes;
}

static Cut cut_at_focus(const Spelled *path, PathOrder order, const bool *is_focus)
{
    for (uint32_t outer = 0; outer < path->length; outer++) {
        if (is_focus[path->places[order == PATH_FROM_ROOT ? outer : path->length - 1 - outer]])
            return (Cut){order == PATH_FROM_ROOT ? outer : 0, path->length - outer};
    }
    return (Cut){.is_dropped = true};
}

static Cut *cut_paths(const Selection *selection)
{
    const Query *query = &selection->query;
    if (!query->lens.focus && !query->hide_unresolved)
        return NULL;
    const Catalog *catalog = selection->catalog;
    const Spelling *spelling = selection->spelling;
    g_autofree bool *is_focus =
        query->lens.focus ? places_passing(catalog, query->lens.focus) : NULL;
    Cut *cuts = g_new0(Cut, MAX(spelling->paths->len, 1));
    for (guint i = 0; i < spelling->paths->len; i++) {
        const Spelled *path = &g_array_index(spelling->paths, Spelled, i);
        cuts[i] =
            is_focus ? cut_at_focus(path, spelling->style.order, is_focus) : (Cut){0, path->length};
        cuts[i].is_dropped |=
            query->hide_unresolved && place_is_unresolved(&catalog->places[path->self]);
    }
    return cuts;
}

static ClassId intern_context(Selection *selection, Context context)
{
    ClassId id =
        classes_intern(selection->contexts, &(Subject){selection->catalog->profile, context});
    if (id == selection->examples->len)
        g_array_append_val(selection->examples, context);
    return id;
}

static ClassId classify(Picker *picker, const SampleChunk *chunk, uint32_t row)
{
    if (picker->class_of_task) {
        ClassId *id = &picker->class_of_task[chunk->task[row]];
        if (*id == NO_CLASS)
            *id = intern_context(picker->selection, (Context){chunk->task[row]});
        return *id;
    }
    Context whole = context_of_sample(picker->profile, chunk, row);
    uint64_t quantum = picker->selection->query.time_quantum;
    Context context = {
        .task = picker->reads & READS_TASK ? whole.task : 0,
        .cpu = picker->reads & READS_CPU ? whole.cpu : 0,
        .event = picker->reads & READS_EVENT ? whole.event : 0,
        .source = whole.source,
        .target = whole.target,
        .details = picker->reads & (READS_DETAILS | READS_PROBE | READS_FIELDS) ? whole.details : 0,
        .time = picker->reads & READS_TIME ? whole.time - whole.time % quantum : 0,
        .period = picker->reads & READS_DURATION ? duration_step(whole.period) : 0,
    };
    if (picker->classes.count && context_same(context, picker->last.key))
        return picker->last.value;
    bool added;
    ContextTableSlot *slot = context_table_insert(&picker->classes, context, &added);
    if (added)
        slot->value = intern_context(picker->selection, context);
    picker->last = *slot;
    return slot->value;
}

static void pick_chunk(Picker *picker, const SampleChunk *chunk)
{
    Selection *selection = picker->selection;
    const uint32_t *path_of_stack = selection->spelling->path_of_stack;
    bool kept[SAMPLE_CHUNK_SIZE];
    uint64_t weights[SAMPLE_CHUNK_SIZE];
    for (uint32_t row = 0; row < chunk->count; row++) {
        double factor = picker->factors[chunk->event[row]];
        kept[row] = factor != FACTOR_LEFT_OUT;
        weights[row] = kept[row] ? metric_weigh(chunk->period[row], factor) : 0;
        if (G_UNLIKELY(selection->query.square_scale > 0))
            weights[row] = weigh_square(weights[row], selection->query.square_scale);
        cost_add(&selection->whole, (Cost){weights[row], kept[row]});
        if (picker->cuts)
            kept[row] &= !picker->cuts[path_of_stack[chunk->stack[row]]].is_dropped;
    }
    if (picker->sieve)
        sieve_sift(picker->sieve, chunk, kept);

    guint count = picker->picks->len;
    if (!picker->costs)
        g_array_set_size(picker->picks, count + chunk->count);
    Pick *picks = (Pick *)picker->picks->data;
    size_t width = selection->spelling->paths->len;
    Cost sum = {0};
    for (uint32_t row = 0; row < chunk->count; row++) {
        if (!kept[row])
            continue;
        uint32_t path = path_of_stack[chunk->stack[row]];
        cost_add(&sum, (Cost){weights[row], 1});
        ClassId context = picker->reads ? classify(picker, chunk, row) : 0;
        if (picker->costs)
            cost_add(&picker->costs[context * width + path], (Cost){weights[row], 1});
        else
            picks[count++] = (Pick){weights[row], path, context};
    }
    cost_add(&selection->kept, sum);
    g_array_set_size(picker->picks, count);
}

static Path *add_path(const Picker *picker, uint32_t index)
{
    Selection *selection = picker->selection;
    Spelled spelled = g_array_index(selection->spelling->paths, Spelled, index);
    Cut cut = picker->cuts ? picker->cuts[index] : (Cut){0, spelled.length};
    uint32_t length = selection->query.order == PATH_NONE ? 0 : cut.length;
    Path *path = &selection->paths[selection->path_count++];
    *path = (Path){spelled.places + cut.start, length, spelled.self};
    return path;
}

static void list_paths(const Picker *picker)
{
    Selection *selection = picker->selection;
    uint32_t count = selection->spelling->paths->len;
    if (!picker->reads)
        intern_context(selection, (Context){0});
    uint32_t context_count = classes_count(selection->contexts);
    selection->paths = g_new(Path, (size_t)context_count * count + 1);
    selection->context_starts = g_new0(uint32_t, (size_t)context_count + 1);
    const Cost *cost = picker->costs;
    for (ClassId context = 0; context < context_count; context++) {
        for (uint32_t i = 0; i < count; i++, cost++) {
            if (cost->samples)
                add_path(picker, i)->cost = *cost;
        }
        selection->context_starts[context + 1] = selection->path_count;
    }
}

static Pick *sort_by_context(const GArray *picks, uint32_t context_count)
{
    g_autofree size_t *next = g_new0(size_t, (size_t)context_count + 1);
    for (guint i = 0; i < picks->len; i++)
        next[g_array_index(picks, Pick, i).context + 1]++;
    for (ClassId context = 1; context < context_count; context++)
        next[context] += next[context - 1];
    Pick *sorted = g_new0(Pick, MAX(picks->len, 1));
    for (guint i = 0; i < picks->len; i++)
        sorted[next[g_array_index(picks, Pick, i).context]++] = g_array_index(picks, Pick, i);
    return sorted;
}

static void sum_paths(const Picker *picker)
{
    Selection *selection = picker->selection;
    uint32_t context_count = classes_count(selection->contexts);
    g_autofree Pick *sorted =
        context_count > 1 ? sort_by_context(picker->picks, context_count) : NULL;
    const Pick *picks = sorted ? sorted : (const Pick *)picker->picks->data;
    /* The path's index plus one. What an earlier context left here is too small to be taken. */
    g_autofree uint32_t *numbers = g_new0(uint32_t, MAX(selection->spelling->paths->len, 1));
    selection->paths = g_new(Path, MAX(picker->picks->len, 1));
    selection->context_starts = g_new0(uint32_t, (size_t)context_count + 1);
    for (guint i = 0; i < picker->picks->len; i++) {
        uint32_t *number = &numbers[picks[i].path];
        if (*number <= selection->context_starts[picks[i].context]) {
            add_path(picker, picks[i].path);
            *number = selection->context_starts[picks[i].context + 1] = selection->path_count;
        }
        cost_add(&selection->paths[*number - 1].cost, (Cost){picks[i].period, 1});
    }
}

static void pick_samples(Selection *selection)
{
    const Profile *profile = selection->catalog->profile;
    Reads reads = keys_reads(&selection->query.keys) & ~(READS_LINES | READS_CGROUP);
    g_autofree double *factors = metric_factors(selection->query.metric, profile);
    g_autoptr(Sieve) sieve = sieve_new(profile, selection->query.lens.where);
    g_autofree Cut *cuts = cut_paths(selection);
    g_autofree ClassId *class_of_task = NULL;
    if (reads == READS_TASK) {
        class_of_task = g_new(ClassId, profile->tasks->len + 1);
        memset(class_of_task, UINT8_MAX, profile->tasks->len * sizeof(ClassId));
    }
    uint64_t cells = (uint64_t)selection->spelling->paths->len * (reads ? profile->tasks->len : 1);
    bool is_small =
        !reads || (class_of_task && cells <= (uint64_t)profile->chunks->len * SAMPLE_CHUNK_SIZE);
    g_autofree Cost *costs = is_small ? g_new0(Cost, cells + 1) : NULL;
    g_autoptr(GArray) picks = g_array_new(FALSE, FALSE, sizeof(Pick));
    Picker picker = {selection, profile,       reads,          factors, sieve,
                     cuts,      class_of_task, .costs = costs, picks};
    for (guint i = 0; i < profile->chunks->len; i++)
        pick_chunk(&picker, g_ptr_array_index(profile->chunks, i));
    context_table_clear(&picker.classes);
    if (costs)
        list_paths(&picker);
    else
        sum_paths(&picker);
}

Selection *selection_new(const Catalog *catalog, const Query *query)
{
    Selection *selection = g_new0(Selection, 1);
    selection->catalog = catalog;
    selection->query = *query;
    if (!query->time_quantum)
        selection->query.time_quantum = DEFAULT_TIME_QUANTUM_NS;
    selection->contexts = classes_new(&query->keys, SCOPE_CONTEXT);
    selection->examples = g_array_new(FALSE, FALSE, sizeof(Context));
    SpellingStyle style = {
        .details = query->every_place
                       ? SPELLING_EVERY_PLACE
                       : spelling_details(&query->keys) | spelling_details(&query->tree_keys),
        .order = query->order == PATH_NONE && query->lens.focus ? PATH_FROM_ROOT : query->order,
        .hide_unresolved = query->hide_unresolved,
        .hide = query->lens.hide,
        .api = query->lens.api,
    };
    selection->spelling = spelling_get(catalog, &style);
    pick_samples(selection);
    selection->total = query->lens.absolute ? selection->whole : selection->kept;
    return selection;
}

void selection_free(Selection *selection)
{
    classes_free(selection->contexts);
    g_array_unref(selection->examples);
    g_free(selection->paths);
    g_free(selection->context_starts);
    spelling_unref(selection->spelling);
    g_free(selection);
}
