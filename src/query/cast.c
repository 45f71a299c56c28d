#include "query/cast.h"

static int compare_running(const void *a, const void *b)
{
    uint64_t first = ((const CastMember *)a)->running_ns;
    uint64_t second = ((const CastMember *)b)->running_ns;
    return (first < second) - (first > second);
}

static int compare_ids(const void *a, const void *b)
{
    const TimelineThread *first = ((const CastMember *)a)->identity;
    const TimelineThread *second = ((const CastMember *)b)->identity;
    if (first->pid != second->pid)
        return first->pid < second->pid ? -1 : 1;
    return (first->tid > second->tid) - (first->tid < second->tid);
}

/* The busiest first. */
static GArray *measure_all(const Timeline *timeline)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(CastMember));
    for (ThreadId id = 0; id < timeline->threads->len; id++)
        g_array_append_vals(all, &(CastMember){id, .identity = timeline_thread(timeline, id)}, 1);
    for (guint i = 0; i < timeline->spells->len; i++) {
        const Spell *spell = &g_array_index(timeline->spells, Spell, i);
        if (spell->state == SPELL_RUNNING)
            g_array_index(all, CastMember, spell->thread).running_ns += spell->end - spell->start;
    }
    for (guint i = 0; i < timeline->marks->len; i++) {
        const Mark *mark = &g_array_index(timeline->marks, Mark, i);
        uint32_t *rows = &g_array_index(all, CastMember, mark->thread).mark_rows;
        *rows = MAX(*rows, mark->depth + 1);
    }
    g_array_sort(all, compare_running);
    return all;
}

bool cast_thread_is_called(const TimelineThread *thread, const char *name)
{
    return g_str_equal(name, thread->name) || g_str_equal(name, thread->process_name);
}

static bool is_chosen(const TimelineThread *thread, const GPtrArray *chosen)
{
    for (guint i = 0; i < chosen->len; i++) {
        gint64 id;
        if (cast_thread_is_called(thread, chosen->pdata[i]) ||
            (g_ascii_string_to_signed(chosen->pdata[i], 10, 0, INT32_MAX, &id, NULL) &&
             (id == thread->pid || id == thread->tid)))
            return true;
    }
    return false;
}

GArray *cast_choose(const Timeline *timeline, const CastRule *rule, uint32_t *left_out)
{
    g_autoptr(GArray) all = measure_all(timeline);
    GArray *cast = g_array_new(FALSE, FALSE, sizeof(CastMember));
    uint64_t notable_ns = (timeline->last_time - timeline->first_time) / 100;
    *left_out = 0;
    for (guint i = 0; i < all->len; i++) {
        const CastMember *member = &g_array_index(all, CastMember, i);
        bool is_notable = member->mark_rows || member->running_ns > notable_ns ||
                          (i < rule->fewest && member->running_ns);
        if (rule->chosen ? is_chosen(member->identity, rule->chosen) : is_notable)
            g_array_append_vals(cast, member, 1);
        else
            *left_out += member->running_ns > 0;
    }
    g_array_sort(cast, compare_ids);
    return cast;
}
