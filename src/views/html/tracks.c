#include "views/html/tracks.h"

#include "query/metric.h"

static uint64_t find_origin(const Profile *profile)
{
    uint64_t origin = profile->chunks->len ? profile->first_time : UINT64_MAX;
    for (guint i = 0; i < profile->chunks->len; i++) {
        const SampleChunk *chunk = profile->chunks->pdata[i];
        for (uint32_t row = 0; row < chunk->count; row++) {
            if (synthetic_kind(profile_event(profile, chunk->event[row])->attr) ==
                SYNTHETIC_OFF_CPU)
                origin = MIN(origin, chunk->time[row] - MIN(chunk->period[row], chunk->time[row]));
        }
    }
    if (profile->timeline->last_time)
        origin = MIN(origin, profile->timeline->first_time);
    return origin == UINT64_MAX ? 0 : origin;
}

void page_threads_init(PageThreads *threads, Page *page, const Profile *profile)
{
    *threads = (PageThreads){find_origin(profile), json_set_array(page->index, "threads")};
    uint64_t end = MAX(profile->last_time, profile->timeline->last_time);
    json_set_real(page->index, "duration", (double)(end - MIN(end, threads->origin)));
}

void page_threads_clear(PageThreads *threads)
{
    page_numbers_clear(&threads->numbers);
    page_numbers_clear(&threads->pids);
}

static uint64_t thread_key(TimelineThread thread)
{
    return (uint64_t)(uint32_t)thread.pid << 32 | (uint32_t)thread.tid;
}

uint32_t page_thread(PageThreads *threads, TimelineThread thread)
{
    bool added;
    PageNumbersSlot *slot = page_numbers_insert(&threads->numbers, thread_key(thread), &added);
    if (added) {
        slot->value = threads->numbers.count - 1;
        page_numbers_insert(&threads->pids, (uint32_t)thread.pid, &added);
        json_object *entry = json_append_object(threads->list);
        json_set_integer(entry, "pid", thread.pid);
        json_set_integer(entry, "tid", thread.tid);
        json_set_text(entry, "name", thread.name);
        json_set_text(entry, "process", thread.process_name);
    }
    return slot->value;
}

static void add_counters(Page *page, const PageThreads *threads, const Timeline *timeline,
                         bool only_known)
{
    static const char *const units[COUNTER_UNIT_COUNT] = {
        [COUNTER_PLAIN] = "count",        [COUNTER_PERCENT] = "percent",
        [COUNTER_BYTES] = "bytes",        [COUNTER_BYTES_PER_SECOND] = "bytes/s",
        [COUNTER_PER_SECOND] = "count/s",
    };
    json_object *counters = json_set_array(page->index, "counters");
    for (guint i = 0; i < timeline->counters->len; i++) {
        const CounterSeries *series = &g_array_index(timeline->counters, CounterSeries, i);
        if (only_known && series->pid && !page_numbers_find(&threads->pids, (uint32_t)series->pid))
            continue;
        json_object *entry = json_append_object(counters);
        json_set_text(entry, "name", series->name);
        json_set_text(entry, "unit", units[series->unit]);
        json_set_integer(entry, "pid", series->pid);
        json_object *times = json_set_array(entry, "times");
        json_object *values = json_set_array(entry, "values");
        for (guint n = 0; n < series->points->len; n++) {
            CounterPoint point = g_array_index(series->points, CounterPoint, n);
            json_object_array_add(times, json_object_new_uint64(point.time - threads->origin));
            json_object_array_add(values, json_object_new_double(point.value));
        }
    }
}

static bool find_thread(PageThreads *threads, const Timeline *timeline, ThreadId id,
                        bool only_known, uint32_t *number)
{
    TimelineThread thread = *timeline_thread(timeline, id);
    if (only_known && !page_numbers_find(&threads->numbers, thread_key(thread)))
        return false;
    *number = page_thread(threads, thread);
    return true;
}

static uint32_t intern_text(PageNumbers *known, json_object *texts, const char *text)
{
    bool added;
    PageNumbersSlot *slot = page_numbers_insert(known, (uintptr_t)text, &added);
    if (added) {
        slot->value = known->count - 1;
        json_object_array_add(texts, json_text(text));
    }
    return slot->value;
}

static void add_marks(Page *page, PageThreads *threads, const Timeline *timeline, bool only_known)
{
    json_object *texts = json_set_array(page->index, "markTexts");
    g_auto(PageNumbers) known = {0};
    uint64_t last = threads->origin;
    for (guint i = 0; i < timeline->marks->len; i++) {
        const Mark *mark = &g_array_index(timeline->marks, Mark, i);
        uint32_t thread;
        if (!find_thread(threads, timeline, mark->thread, only_known, &thread))
            continue;
        column_add(page_column(page, "mark.start"), mark->start - last);
        column_add(page_column(page, "mark.length"), mark->end - mark->start);
        column_add(page_column(page, "mark.thread"), thread);
        column_add(page_column(page, "mark.depth"), mark->depth);
        column_add(page_column(page, "mark.name"), intern_text(&known, texts, mark->name));
        column_add(page_column(page, "mark.detail"), intern_text(&known, texts, mark->detail));
        last = mark->start;
    }
}

static void add_spells(Page *page, PageThreads *threads, const Timeline *timeline, bool only_known)
{
    uint64_t last = threads->origin;
    for (guint i = 0; i < timeline->spells->len; i++) {
        const Spell *spell = &g_array_index(timeline->spells, Spell, i);
        uint32_t thread;
        if (!find_thread(threads, timeline, spell->thread, only_known, &thread))
            continue;
        column_add(page_column(page, "spell.start"), spell->start - last);
        column_add(page_column(page, "spell.length"), spell->end - spell->start);
        column_add(page_column(page, "spell.thread"), thread);
        column_add(page_column(page, "spell.cpu"), page_cpu(spell->cpu));
        column_add(page_column(page, "spell.state"), MIN(spell->state, SPELL_WAITING));
        last = spell->start;
    }
}

void page_add_tracks(Page *page, PageThreads *threads, const Timeline *timeline, bool only_known)
{
    add_counters(page, threads, timeline, only_known);
    add_marks(page, threads, timeline, only_known);
    add_spells(page, threads, timeline, only_known);
}
