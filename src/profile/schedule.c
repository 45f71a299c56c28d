#include "profile/schedule.h"

enum {
    /* Of sched_switch's prev_state. With none of the low bits, the thread can still run. */
    STATE_MASK = 0xff,
    STATE_UNINTERRUPTIBLE = 0x02,
    STATE_DEAD = 0x10 | 0x20,
    /* Of a tracepoint's common_flags, for a hard or soft interrupt. */
    FLAGS_IN_INTERRUPT = 0x08 | 0x10,
};

/* Not yet seen, or gone. */
#define NO_STATE SPELL_STATE_COUNT

typedef struct {
    Spell open;
    bool has_exited; /* Events on whole CPUs see it switch even after that. */
    bool stalls; /* A tracepoint said that the sleep which is about to begin is uninterruptible. */
} Course;

TABLE_DEFINE(Occupants, occupants, int32_t, int32_t, hash_u64, TABLE_SAME)

struct Schedule {
    Timeline *timeline;
    Roster *roster;
    const Header *header;
    GArray *courses;     /* Of Course, by ThreadId. */
    Occupants occupants; /* The thread on each CPU, as sched_switch last said. */
    guint events_seen;
    bool has_records;      /* Where there are switch records, they say when threads run. */
    uint64_t first_switch; /* 0 until there has been one. */
    uint64_t now;
};

Schedule *schedule_new(Timeline *timeline, Roster *roster, const Header *header)
{
    Schedule *schedule = g_new(Schedule, 1);
    *schedule = (Schedule){timeline, roster, header, g_array_new(FALSE, FALSE, sizeof(Course))};
    return schedule;
}

void schedule_free(Schedule *schedule)
{
    g_array_unref(schedule->courses);
    occupants_clear(&schedule->occupants);
    g_free(schedule);
}

/* It lasts until the next call. */
static Course *find_course(Schedule *schedule, int32_t pid, int32_t tid)
{
    ThreadId id = roster_thread(schedule->roster, pid, tid);
    while (schedule->courses->len <= id) {
        Course unseen = {{.thread = schedule->courses->len, .state = NO_STATE}};
        g_array_append_val(schedule->courses, unseen);
    }
    return &g_array_index(schedule->courses, Course, id);
}

static void enter(Schedule *schedule, Course *course, SpellState state, int32_t cpu)
{
    Spell *spell = &course->open;
    spell->end = schedule->now;
    if (spell->state != NO_STATE && spell->end > spell->start)
        g_array_append_vals(schedule->timeline->spells, spell, 1);
    *spell = (Spell){.start = schedule->now, .thread = spell->thread, .cpu = cpu, .state = state};
}

/* A thread that is first seen as it leaves a CPU has run there since the first switch. Of any
 * other that was not known to run, records are missing, and so its last spell is unknown. */
static void assume_running(const Schedule *schedule, Course *course, int32_t cpu)
{
    if (course->open.state == NO_STATE && !course->open.start)
        course->open = (Spell){schedule->first_switch, 0, course->open.thread, cpu, SPELL_RUNNING};
    else if (course->open.state != SPELL_RUNNING)
        course->open.state = NO_STATE;
}

static void leave_cpu(Schedule *schedule, const Record *record, int32_t tid, SpellState state)
{
    if (tid <= 0)
        return;
    Course *course = find_course(schedule, tid == record->tid ? record->pid : -1, tid);
    assume_running(schedule, course, record->cpu);
    if (course->stalls && state == SPELL_WAITING)
        state = SPELL_BLOCKED;
    course->stalls = false;
    enter(schedule, course, course->has_exited ? NO_STATE : state, -1);
}

static void note_switch(Schedule *schedule)
{
    if (!schedule->first_switch)
        schedule->first_switch = schedule->now;
}

static void take_switch_record(Schedule *schedule, const Record *record)
{
    note_switch(schedule);
    if (record->tid <= 0)
        return;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        leave_cpu(schedule, record, record->tid, preempted ? SPELL_RUNNABLE : SPELL_WAITING);
        return;
    }
    Course *course = find_course(schedule, record->pid, record->tid);
    if (!course->has_exited)
        enter(schedule, course, SPELL_RUNNING, record->cpu);
}

/* 0 for the idle task, or if the field is missing. */
static int32_t read_thread(Schedule *schedule, const Record *record, TraceFormats *formats,
                           const char *id_field, const char *name_field)
{
    int32_t tid = (int32_t)trace_formats_number(formats, record, id_field);
    char name[16];
    if (tid > 0 && trace_formats_text(formats, record, name_field, name, sizeof name))
        roster_suggest_name(schedule->roster, tid, name);
    return tid;
}

static SpellState state_after_switch(uint64_t state)
{
    if (!(state & STATE_MASK))
        return SPELL_RUNNABLE;
    if (state & STATE_DEAD)
        return NO_STATE;
    return (state & STATE_MASK) == STATE_UNINTERRUPTIBLE ? SPELL_BLOCKED : SPELL_WAITING;
}

static void take_switch(Schedule *schedule, const Record *record, TraceFormats *formats)
{
    int32_t previous = read_thread(schedule, record, formats, "prev_pid", "prev_comm");
    int32_t next = read_thread(schedule, record, formats, "next_pid", "next_comm");
    SpellState state = state_after_switch(trace_formats_number(formats, record, "prev_state"));
    if (schedule->has_records) {
        if (previous > 0)
            find_course(schedule, -1, previous)->stalls = state == SPELL_BLOCKED;
        return;
    }
    note_switch(schedule);
    int32_t *occupant = &occupants_insert(&schedule->occupants, record->cpu, NULL)->value;
    if (*occupant > 0 && *occupant != previous) {
        /* It left unseen, at a time that is unknown. */
        Spell *spell = &find_course(schedule, -1, *occupant)->open;
        if (spell->cpu == record->cpu)
            spell->state = NO_STATE;
    }
    *occupant = next;
    leave_cpu(schedule, record, previous, state);
    if (next > 0)
        enter(schedule, find_course(schedule, -1, next), SPELL_RUNNING, record->cpu);
}

static void take_wakeup(Schedule *schedule, const Record *record, TraceFormats *formats)
{
    int32_t tid = read_thread(schedule, record, formats, "pid", "comm");
    if (tid <= 0)
        return;
    Course *course = find_course(schedule, -1, tid);
    /* Two tracepoints may tell of one wake-up. */
    if (course->open.state == SPELL_RUNNING || course->open.state == SPELL_RUNNABLE)
        return;
    enter(schedule, course, SPELL_RUNNABLE, -1);
    Wakeup wakeup = {schedule->now, NO_THREAD, course->open.thread};
    if (record->tid > 0 &&
        !(trace_formats_number(formats, record, "common_flags") & FLAGS_IN_INTERRUPT))
        wakeup.waker = roster_thread(schedule->roster, record->pid, record->tid);
    g_array_append_val(schedule->timeline->wakeups, wakeup);
}

static void take_tracepoint(Schedule *schedule, const Record *record, TraceFormats *formats)
{
    const char *name = record->event->name;
    if (g_str_has_prefix(name, "sched:sched_switch"))
        take_switch(schedule, record, formats);
    else if (g_str_has_prefix(name, "sched:sched_waking") ||
             g_str_has_prefix(name, "sched:sched_wakeup"))
        take_wakeup(schedule, record, formats);
}

/* A task's own events begin after it is first on a CPU, and end before it last leaves one. */
static void take_task(Schedule *schedule, const Record *record)
{
    bool is_exec = record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
    if (!is_exec && record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
        return;
    Course *course = find_course(schedule, record->pid, record->tid);
    course->has_exited = record->type == PERF_RECORD_EXIT;
    if (record->type == PERF_RECORD_FORK)
        enter(schedule, course, SPELL_RUNNABLE, -1);
    else if (course->has_exited)
        enter(schedule, course, NO_STATE, -1);
    else if (course->open.state != SPELL_RUNNING)
        enter(schedule, course, SPELL_RUNNING, record->cpu);
}

void schedule_observe(Schedule *schedule, const Record *record, TraceFormats *formats)
{
    if (!record->event || !record->time || record->time >= FIRST_MADE_UP_TIME)
        return;
    schedule->now = MAX(schedule->now, record->time);
    for (; schedule->events_seen < schedule->header->events->len; schedule->events_seen++)
        schedule->has_records |=
            header_event(schedule->header, schedule->events_seen)->attr.context_switch;
    if (record->type == PERF_RECORD_SAMPLE) {
        if (formats && record->event->attr.type == PERF_TYPE_TRACEPOINT)
            take_tracepoint(schedule, record, formats);
    } else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        take_switch_record(schedule, record);
    } else if (schedule->has_records) {
        take_task(schedule, record);
    }
}

void schedule_finish(Schedule *schedule)
{
    for (guint i = 0; i < schedule->courses->len; i++)
        enter(schedule, &g_array_index(schedule->courses, Course, i), NO_STATE, -1);
    if (!schedule->first_switch)
        g_array_set_size(schedule->timeline->spells, 0);
}
