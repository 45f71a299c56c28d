#include "profile/timeline.h"

#define ARRAY_FOREACH(Type, item, array)                                                           \
    for (Type *item = (Type *)(void *)(array)->data;                                               \
         item && item < (Type *)(void *)(array)->data + (array)->len; item++)

static void clear_series(void *series)
{
    g_array_unref(((CounterSeries *)series)->points);
}

Timeline *timeline_new(void)
{
    Timeline *timeline = g_new(Timeline, 1);
    *timeline = (Timeline){
        .threads = g_array_new(FALSE, FALSE, sizeof(TimelineThread)),
        .counters = g_array_new(FALSE, FALSE, sizeof(CounterSeries)),
        .marks = g_array_new(FALSE, FALSE, sizeof(Mark)),
        .spells = g_array_new(FALSE, FALSE, sizeof(Spell)),
        .wakeups = g_array_new(FALSE, FALSE, sizeof(Wakeup)),
        .names = g_string_chunk_new(1024),
    };
    g_array_set_clear_func(timeline->counters, clear_series);
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    g_array_unref(timeline->threads);
    g_array_unref(timeline->counters);
    g_array_unref(timeline->marks);
    g_array_unref(timeline->spells);
    g_array_unref(timeline->wakeups);
    g_string_chunk_free(timeline->names);
    g_free(timeline);
}

static void adopt_name(Timeline *timeline, const char **name)
{
    *name = g_string_chunk_insert_const(timeline->names, *name);
}

static void adopt_time(Timeline *timeline, uint64_t *time, uint64_t shift)
{
    *time += shift;
    timeline->first_time = timeline->last_time ? MIN(timeline->first_time, *time) : *time;
    timeline->last_time = MAX(timeline->last_time, *time);
}

/* Marks, spells and wake-ups all begin with their time. */
static int compare_starts(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* The sort is stable. */
static void merge(GArray **into, GArray **from)
{
    if ((*into)->len) {
        g_array_append_vals(*into, (*from)->data, (*from)->len);
    } else {
        g_array_unref(*into);
        *into = g_array_ref(*from);
    }
    g_array_sort(*into, compare_starts);
}

static void absorb_counters(Timeline *timeline, Timeline *later, uint64_t shift)
{
    ARRAY_FOREACH(CounterSeries, series, later->counters) {
        adopt_name(timeline, &series->name);
        adopt_name(timeline, &series->process_name);
        ARRAY_FOREACH(CounterPoint, point, series->points)
            adopt_time(timeline, &point->time, shift);
        g_array_sort(g_array_ref(series->points), compare_starts);
        g_array_append_vals(timeline->counters, series, 1);
    }
}

void timeline_absorb(Timeline *timeline, Timeline *later, uint64_t shift)
{
    ThreadId first_thread = timeline->threads->len;
    ARRAY_FOREACH(TimelineThread, thread, later->threads) {
        adopt_name(timeline, &thread->name);
        adopt_name(timeline, &thread->process_name);
        g_array_append_vals(timeline->threads, thread, 1);
    }
    absorb_counters(timeline, later, shift);
    ARRAY_FOREACH(Mark, mark, later->marks) {
        adopt_time(timeline, &mark->start, shift);
        adopt_time(timeline, &mark->end, shift);
        adopt_name(timeline, &mark->name);
        adopt_name(timeline, &mark->group);
        adopt_name(timeline, &mark->detail);
        mark->thread += first_thread;
    }
    ARRAY_FOREACH(Spell, spell, later->spells) {
        adopt_time(timeline, &spell->start, shift);
        adopt_time(timeline, &spell->end, shift);
        spell->thread += first_thread;
    }
    ARRAY_FOREACH(Wakeup, wakeup, later->wakeups) {
        adopt_time(timeline, &wakeup->time, shift);
        wakeup->waker += wakeup->waker == NO_THREAD ? 0 : first_thread;
        wakeup->woken += first_thread;
    }
    merge(&timeline->marks, &later->marks);
    merge(&timeline->spells, &later->spells);
    merge(&timeline->wakeups, &later->wakeups);
    timeline_free(later);
}
