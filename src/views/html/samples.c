#include "views/html/samples.h"

#include "base/fingerprint.h"
#include "query/selection.h"
#include "query/sieve.h"

/* Stacks are numbered from 2 while they are gathered. */
enum {
    STACK_UNSEEN,
    STACK_DROPPED,
    STACK_FIRST,
};

typedef struct {
    Page *page;
    PageTree *tree;
    const Catalog *catalog;
    const Spelling *by_function;
    const Spelling *by_address; /* NULL without code. */
    const uint32_t *slot_of_frame;
    const bool *is_focus; /* By PlaceId; NULL without a focus. */
    uint32_t *nodes;      /* By path of `by_function`; 0 until it is known. */
    uint32_t *stacks;     /* By StackId. */
    GArray *slots;        /* Of uint32_t: the leaf's, and then all that the stack at hand has. */
    FingerprintIds known;
} Stacker;

static const Spelled *path_of(const Spelling *spelling, StackId stack)
{
    return &g_array_index(spelling->paths, Spelled, spelling->path_of_stack[stack]);
}

static uint32_t focus_start(const Stacker *stacker, const Spelled *path)
{
    uint32_t start = 0;
    while (stacker->is_focus && start < path->length && !stacker->is_focus[path->places[start]])
        start++;
    return start;
}

static void gather_slots(Stacker *stacker, StackId stack)
{
    const Place *places = stacker->catalog->places;
    const Spelled *path = stacker->by_address ? path_of(stacker->by_address, stack) : NULL;
    uint32_t slot = path ? stacker->slot_of_frame[places[path->self].frame] : 0;
    g_array_set_size(stacker->slots, 0);
    g_array_append_val(stacker->slots, slot);
    if (!path)
        return;
    uint32_t last = 0;
    for (uint32_t i = focus_start(stacker, path); i < path->length; i++) {
        slot = stacker->slot_of_frame[places[path->places[i]].frame];
        if (slot && slot != last)
            g_array_append_val(stacker->slots, slot);
        last = slot ?: last;
    }
}

static uint32_t function_at(const Stacker *stacker, PlaceId place)
{
    return page_tree_function(stacker->tree, stacker->catalog->places[place].function);
}

static void write_stack(const Stacker *stacker, uint32_t node, PlaceId self)
{
    column_add(page_column(stacker->page, "stack.node"), node);
    column_add(page_column(stacker->page, "stack.self"), function_at(stacker, self));
    column_add(page_column(stacker->page, "stack.slots"), stacker->slots->len);
    GByteArray *slots = page_column(stacker->page, "slots");
    for (guint i = 0; i < stacker->slots->len; i++)
        column_add(slots, g_array_index(stacker->slots, uint32_t, i));
}

static uint32_t intern_stack(Stacker *stacker, StackId stack)
{
    const Spelled *path = path_of(stacker->by_function, stack);
    uint32_t start = focus_start(stacker, path);
    if (stacker->is_focus && start == path->length)
        return STACK_DROPPED;
    uint32_t number = stacker->by_function->path_of_stack[stack];
    uint32_t *node = &stacker->nodes[number];
    for (uint32_t i = *node ? path->length : start; i < path->length; i++)
        *node = page_tree_child(stacker->tree, *node, function_at(stacker, path->places[i]));

    gather_slots(stacker, stack);
    bool added;
    FingerprintIdsSlot *known = fingerprint_ids_insert(
        &stacker->known,
        fingerprint_of(stacker->slots->data, stacker->slots->len * sizeof(uint32_t), number),
        &added);
    if (added) {
        known->value = STACK_FIRST + stacker->known.count - 1;
        write_stack(stacker, *node, path->self);
    }
    return known->value;
}

static bool is_runnable(const Profile *profile, DetailsId id)
{
    const Details *details = id ? g_ptr_array_index(profile->details, id) : NULL;
    return details && g_strcmp0(details->values[DETAIL_STATE], "runnable") == 0;
}

static void write_chunk(Stacker *stacker, PageThreads *threads, const SampleChunk *chunk,
                        const bool *kept, uint64_t *last_time)
{
    const Profile *profile = stacker->catalog->profile;
    GByteArray *times = page_column(stacker->page, "sample.time");
    GByteArray *periods = page_column(stacker->page, "sample.period");
    GByteArray *stacks = page_column(stacker->page, "sample.stack");
    GByteArray *thread_numbers = page_column(stacker->page, "sample.thread");
    GByteArray *cpus = page_column(stacker->page, "sample.cpu");
    GByteArray *events = page_column(stacker->page, "sample.event");
    for (uint32_t row = 0; row < chunk->count; row++) {
        uint32_t *stack = &stacker->stacks[chunk->stack[row]];
        if (kept[row] && *stack == STACK_UNSEEN)
            *stack = intern_stack(stacker, chunk->stack[row]);
        if (!kept[row] || *stack == STACK_DROPPED)
            continue;
        uint64_t time = MAX(MIN(chunk->time[row], profile->last_time), *last_time);
        const Task *task = profile_task(profile, chunk->task[row]);
        column_add(times, time - *last_time);
        column_add(periods, chunk->period[row]);
        column_add(stacks, *stack - STACK_FIRST);
        column_add(thread_numbers,
                   page_thread(threads, (TimelineThread){task->pid, task->tid, *task->thread_name,
                                                         *task->process_name}));
        column_add(cpus, page_cpu(chunk->cpu[row]));
        column_add(events, 2 * chunk->event[row] + is_runnable(profile, chunk->details[row]));
        *last_time = time;
    }
}

void page_add_samples(Page *page, PageTree *tree, PageThreads *threads, const Catalog *catalog,
                      const Lens *lens, const uint32_t *slot_of_frame)
{
    const Profile *profile = catalog->profile;
    SpellingStyle style = {.order = PATH_FROM_ROOT, .hide = lens->hide, .api = lens->api};
    Spelling *by_function = spelling_get(catalog, &style);
    style.details = SPELLING_EVERY_PLACE;
    Spelling *by_address = slot_of_frame ? spelling_get(catalog, &style) : NULL;
    g_autofree bool *is_focus = lens->focus ? places_passing(catalog, lens->focus) : NULL;
    g_autofree uint32_t *nodes = g_new0(uint32_t, by_function->paths->len + 1);
    g_autofree uint32_t *stacks = g_new0(uint32_t, profile->stacks->len + 1);
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Stacker stacker = {page,          tree,     catalog, by_function, by_address,
                       slot_of_frame, is_focus, nodes,   stacks,      slots};
    g_autoptr(Sieve) sieve = sieve_new(profile, lens->where);
    uint64_t last_time = threads->origin;
    for (guint i = 0; i < profile->chunks->len; i++) {
        bool kept[SAMPLE_CHUNK_SIZE];
        memset(kept, true, sizeof kept);
        if (sieve)
            sieve_sift(sieve, profile->chunks->pdata[i], kept);
        write_chunk(&stacker, threads, profile->chunks->pdata[i], kept, &last_time);
    }
    fingerprint_ids_clear(&stacker.known);
    spelling_unref(by_function);
    if (by_address)
        spelling_unref(by_address);
}

void page_add_metrics(Page *page, const Catalog *catalog, const Metric *first, const Lens *lens)
{
    json_object *metrics = json_set_array(page->index, "metrics");
    for (guint i = 0; i < catalog->metrics->len; i++) {
        const Metric *metric = catalog->metrics->pdata[i];
        if (!metric_has_samples(metric, catalog->profile) && metric != first)
            continue;
        json_object *entry = json_append_object(metrics);
        json_set_text(entry, "name", metric->name);
        json_set_text(entry, "description", metric->description);
        json_set_text(entry, "unit", unit_name(metric->unit));
        json_object *terms = json_set_array(entry, "terms");
        for (guint n = 0; n < metric->terms->len; n++) {
            json_object *term = json_append_object(terms);
            json_set_integer(term, "event", g_array_index(metric->terms, MetricTerm, n).event);
            json_set_real(term, "factor", g_array_index(metric->terms, MetricTerm, n).factor);
        }
        if (lens->absolute) {
            g_autoptr(Selection) selection = selection_new(catalog, &(Query){metric});
            json_set_real(entry, "whole", (double)selection->whole.period);
        }
    }
    json_set_text(page->index, "firstMetric", first ? first->name : NULL);
}
