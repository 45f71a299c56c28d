#include "record/lookout.h"

#include "perfdata/encode.h"
#include "record/prompt.h"
#include "stream/host.h"

#include <poll.h>

enum {
    /* With a late wake-up of its own, these two still catch a sleep of 10 ms. */
    PATROL_MS = 2,
    PEEK_AFTER_NS = 2 * 1000 * 1000,
    /* When only the state is missing, a guess from the kernel's frames serves until then. */
    PEEK_FOR_STATE_AFTER_NS = 8 * 1000 * 1000,
    /* Another CPU's ring may still hold an older record of a thread for this long. */
    FORGET_AFTER_NS = 100 * 1000 * 1000,
    PEEKS_PER_PATROL = 32,
    /* At 10,000 switches a second, whole stack copies would begin to slow the program. */
    FLOOD_STACKS = 200,
    FLOOD_WINDOW_NS = 20 * 1000 * 1000,
    FLOOD_MEMORY_NS = 200 * 1000 * 1000,
    /* Stacks give way here, well before the CPU's samples do. */
    LARGEST_BACKLOG = 96 * 1024 * 1024,
};

/* A thread that has switched lately. The rings come in no order, so it holds the latest times. */
typedef struct {
    int32_t pid;
    uint64_t switched;
    uint64_t came_back;
    uint64_t gave_stack; /* A brief copy may be cut, so it does not count. */
    bool awaits_peek;
} Sleeper;

TABLE_DEFINE(Sleepers, sleepers, int32_t, Sleeper, hash_u64, TABLE_SAME)

typedef struct {
    int32_t pid;
    int32_t tid;
    bool with_stack;
} Errand;

struct Lookout {
    Switches *switches;
    Peeker *peeker;
    const Header *live;
    GThread *thread;

    GMutex lock; /* For the rings and all below. Never held during a peek. */
    GByteArray *pending;
    Sleepers sleepers;
    size_t backlog;
    uint64_t window_start;
    uint32_t stacks_in_window;
    uint64_t flood_end;
    bool enabled;
    bool must_stop;
};

static uint64_t read_clock(const Lookout *lookout)
{
    return host_clock(peeker_event(lookout->peeker)->attr.clockid);
}

static void note_record(Lookout *lookout, const Record *record)
{
    const SwitchEvents *events = switches_events(lookout->switches);
    bool is_stack = record->type == PERF_RECORD_SAMPLE && record_is_of_stacks(record, events);
    if (record->tid <= 0 || (!is_stack && !record_is_switch(record)))
        return;
    Sleeper *sleeper = &sleepers_insert(&lookout->sleepers, record->tid, NULL)->value;
    sleeper->pid = record->pid;
    if (is_stack) {
        lookout->stacks_in_window++;
        if (record->event == events->stacks || record->sample.end == UNWIND_END_WHOLE)
            sleeper->gave_stack = MAX(sleeper->gave_stack, record->time);
        return;
    }
    bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    if (!leaves)
        sleeper->came_back = MAX(sleeper->came_back, record->time);
    if (record->time >= sleeper->switched) {
        sleeper->switched = record->time;
        sleeper->awaits_peek = leaves && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    }
}

static void settle_details(Lookout *lookout)
{
    uint64_t now = read_clock(lookout);
    uint64_t window = MAX(now - lookout->window_start, FLOOD_WINDOW_NS);
    if ((uint64_t)lookout->stacks_in_window * FLOOD_WINDOW_NS >= FLOOD_STACKS * window)
        lookout->flood_end = now + FLOOD_MEMORY_NS;
    if (window > FLOOD_WINDOW_NS) {
        lookout->window_start = now;
        lookout->stacks_in_window = 0;
    }
    SwitchDetail detail = now < lookout->flood_end ? SWITCHES_BRIEF : SWITCHES_FULL;
    if (!lookout->enabled || lookout->backlog + lookout->pending->len >= LARGEST_BACKLOG)
        detail = SWITCHES_BARE;
    switches_set_detail(lookout->switches, detail);
}

static void empty_rings(Lookout *lookout)
{
    GByteArray *pending = lookout->pending;
    size_t done = pending->len;
    switches_drain(lookout->switches, pending);
    for (Record record; done < pending->len; done += record.size) {
        if (record_decode(lookout->live, pending->data + done, &record))
            note_record(lookout, &record);
    }
    settle_details(lookout);
}

static size_t choose_errands(Lookout *lookout, Errand errands[PEEKS_PER_PATROL])
{
    bool knows_states = switches_events(lookout->switches)->stalls != NULL;
    bool may_peek = lookout->enabled && lookout->pending->len < LARGEST_BACKLOG &&
                    lookout->backlog < (size_t)2 * LARGEST_BACKLOG;
    uint64_t now = read_clock(lookout);
    size_t count = 0;
    g_autoptr(GArray) forgotten = g_array_new(FALSE, FALSE, sizeof(int32_t));
    TABLE_FOREACH(slot, &lookout->sleepers) {
        Sleeper *sleeper = &slot->value;
        bool has_stack = sleeper->gave_stack > sleeper->came_back;
        uint64_t due = sleeper->switched + (has_stack ? PEEK_FOR_STATE_AFTER_NS : PEEK_AFTER_NS);
        if (!sleeper->awaits_peek || (has_stack && knows_states)) {
            if (now > sleeper->switched + FORGET_AFTER_NS)
                g_array_append_val(forgotten, slot->key);
        } else if (may_peek && now >= due && count < PEEKS_PER_PATROL) {
            errands[count++] = (Errand){sleeper->pid, slot->key, !has_stack};
            sleeper->awaits_peek = false;
        }
    }
    for (guint i = 0; i < forgotten->len; i++)
        sleepers_remove(&lookout->sleepers, g_array_index(forgotten, int32_t, i));
    return count;
}

/* A peek is stamped under the lock, so that it is never older than a round that has gone. */
static void run_errand(Lookout *lookout, Errand errand)
{
    uint64_t began = read_clock(lookout);
    if (!peeker_look(lookout->peeker, errand.pid, errand.tid, errand.with_stack))
        return;
    g_mutex_lock(&lookout->lock);
    peeker_encode(lookout->peeker, began, read_clock(lookout), lookout->pending);
    g_mutex_unlock(&lookout->lock);
}

static void *patrol(void *data)
{
    Lookout *lookout = data;
    prompt_this_thread();
    g_autoptr(GArray) rings = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    switches_watch(lookout->switches, rings);
    for (;;) {
        Errand errands[PEEKS_PER_PATROL];
        g_mutex_lock(&lookout->lock);
        empty_rings(lookout);
        size_t count = choose_errands(lookout, errands);
        bool must_stop = lookout->must_stop;
        g_mutex_unlock(&lookout->lock);
        if (must_stop)
            return NULL;
        for (size_t i = 0; i < count; i++)
            run_errand(lookout, errands[i]);
        if (count < PEEKS_PER_PATROL)
            poll(&g_array_index(rings, struct pollfd, 0), rings->len, PATROL_MS);
    }
}

Lookout *lookout_new(Switches *switches, Peeker *peeker, const Header *live, const GArray *threads)
{
    Lookout *lookout = g_new(Lookout, 1);
    *lookout = (Lookout){switches, peeker, live, .pending = g_byte_array_new()};
    g_mutex_init(&lookout->lock);
    for (guint i = 0; i < threads->len; i++) {
        const ScopeThread *thread = &g_array_index(threads, ScopeThread, i);
        sleepers_insert(&lookout->sleepers, thread->tid, NULL)->value =
            (Sleeper){.pid = thread->pid, .awaits_peek = true};
    }
    return lookout;
}

void lookout_free(Lookout *lookout)
{
    g_mutex_lock(&lookout->lock);
    lookout->must_stop = true;
    g_mutex_unlock(&lookout->lock);
    if (lookout->thread)
        g_thread_join(lookout->thread);
    g_mutex_clear(&lookout->lock);
    g_byte_array_unref(lookout->pending);
    sleepers_clear(&lookout->sleepers);
    g_free(lookout);
}

static void add_tick(Lookout *lookout)
{
    GByteArray *out = lookout->pending;
    size_t start = encode_begin(out, RECORD_TICK, 0);
    encode_u64(out, lookout->enabled);
    encode_u64(out, 0); /* No task. */
    encode_u64(out, read_clock(lookout));
    encode_u64(out, g_array_index(peeker_event(lookout->peeker)->ids, uint64_t, 0));
    encode_end(out, start);
}

/* The thread starts here, since other instruments add to the header until then. */
void lookout_enable(Lookout *lookout, bool enabled)
{
    if (!lookout->thread)
        lookout->thread = g_thread_new("sonde-lookout", patrol, lookout);
    g_mutex_lock(&lookout->lock);
    lookout->enabled = enabled;
    settle_details(lookout);
    add_tick(lookout);
    g_mutex_unlock(&lookout->lock);
}

void lookout_drain(Lookout *lookout, size_t backlog, GByteArray *round)
{
    g_mutex_lock(&lookout->lock);
    lookout->backlog = backlog;
    add_tick(lookout);
    empty_rings(lookout);
    encode_bytes(round, lookout->pending->data, lookout->pending->len);
    g_byte_array_set_size(lookout->pending, 0);
    g_mutex_unlock(&lookout->lock);
}
