#include "profile/roster.h"

typedef struct {
    int32_t pid;      /* 0 until it is known. */
    const char *name; /* NULL until it is known. */
    bool is_listed;
    ThreadId id;
} Member;

TABLE_DEFINE(Members, members, int32_t, Member, hash_u64, TABLE_SAME)

struct Roster {
    Timeline *timeline;
    Members members;
};

Roster *roster_new(Timeline *timeline)
{
    Roster *roster = g_new0(Roster, 1);
    roster->timeline = timeline;
    return roster;
}

void roster_free(Roster *roster)
{
    members_clear(&roster->members);
    g_free(roster);
}

static Member *find_member(Roster *roster, int32_t pid, int32_t tid)
{
    Member *member = &members_insert(&roster->members, tid, NULL)->value;
    if (pid > 0)
        member->pid = pid;
    return member;
}

void roster_observe(Roster *roster, const Record *record)
{
    if (record->type == PERF_RECORD_COMM) {
        find_member(roster, record->pid, record->tid)->name =
            g_string_chunk_insert_const(roster->timeline->names, record->comm);
    } else if (record->type == PERF_RECORD_FORK) {
        const Member *parent = members_find(&roster->members, record->task.parent_tid);
        const char *name = parent ? parent->name : NULL;
        find_member(roster, record->pid, record->tid)->name = name;
    }
}

void roster_suggest_name(Roster *roster, int32_t tid, const char *name)
{
    Member *member = find_member(roster, -1, tid);
    if (!member->name)
        member->name = g_string_chunk_insert_const(roster->timeline->names, name);
}

ThreadId roster_thread(Roster *roster, int32_t pid, int32_t tid)
{
    Member *member = find_member(roster, pid, tid);
    if (!member->is_listed) {
        member->is_listed = true;
        member->id = roster->timeline->threads->len;
        g_array_append_vals(roster->timeline->threads, &(TimelineThread){.tid = tid}, 1);
    }
    return member->id;
}

static const char *name_of(const Roster *roster, int32_t tid)
{
    const Member *member = members_find(&roster->members, tid);
    if (member && member->name)
        return member->name;
    char name[sizeof ":-2147483648"];
    g_snprintf(name, sizeof name, ":%d", tid);
    return g_string_chunk_insert_const(roster->timeline->names, name);
}

void roster_finish(Roster *roster)
{
    Timeline *timeline = roster->timeline;
    for (guint i = 0; i < timeline->threads->len; i++) {
        TimelineThread *thread = &g_array_index(timeline->threads, TimelineThread, i);
        int32_t pid = find_member(roster, -1, thread->tid)->pid;
        thread->pid = pid ? pid : thread->tid;
        thread->name = name_of(roster, thread->tid);
        thread->process_name = name_of(roster, thread->pid);
    }
    for (guint i = 0; i < timeline->counters->len; i++) {
        CounterSeries *series = &g_array_index(timeline->counters, CounterSeries, i);
        series->process_name = series->pid ? name_of(roster, series->pid) : "";
    }
}
