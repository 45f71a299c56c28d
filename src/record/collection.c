#include "record/collection.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"
#include "record/preload.h"

#include <poll.h>

enum {
    SUMS_INTERVAL_NS = 1000 * 1000 * 1000,
    /* A program that began this shortly before the recording ended may not have loaded yet. */
    LOADING_NS = 100 * 1000 * 1000,
    NAMES_IN_NOTICE = 5,
    /* The kernel writes this type for none of sonde's events. */
    RECORD_GATHERED = PERF_RECORD_ITRACE_START,
};

/* Why a program's results are missing or partial. */
typedef enum {
    GAP_NO_COLLECTOR,
    GAP_OTHER_WIDTH,
    GAP_NO_CHANNEL,
    GAP_OWN_ALLOCATOR,
    GAP_NO_UNWINDER,
    GAP_COUNT,
} Gap;

typedef struct {
    Image image;
    uint32_t threads;
    int32_t last_tid;
    uint64_t exec_time; /* 0 if it has only been forked. */
    bool has_started;   /* Its collector has spoken. */
    Gap excuse;         /* Why not, if it never does. */
    bool has_exited;
} Tracked;

TABLE_DEFINE(TrackedTable, tracked_table, int32_t, Tracked *, hash_u64, TABLE_SAME)

typedef struct {
    Instrument instrument;
    Listener *listeners[TOPIC_COUNT];
    char *flags;
    CollectorChannel *channel;
    const Event *first_event;
    int32_t command;
    bool inherits;

    Outlet *outlet;
    TrackedTable processes;
    Tracked *in_hand; /* While one of its messages is being handled. */
    bool is_busy;     /* The records that come now are its own. */
    uint64_t now;
    uint64_t sums_due;
    GPtrArray *gaps[GAP_COUNT]; /* Of the names of programs, which the target owns. */
} Collection;

#define LISTENERS_FOREACH(each, collection, step)                                                  \
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)                                            \
        for (Listener *each = (collection)->listeners[topic]; each && each->step; each = NULL)

static bool prepare(Instrument *self, const ScopeOptions *scope, SamplerOptions *sampler,
                    Diagnostics *diagnostics, GError **error)
{
    Collection *collection = (Collection *)self;
    ChannelSettings settings = {.topics = 1U << TOPIC_CORE, .clock = sampler->request.clock};
    g_autoptr(GString) flags = g_string_new(NULL);
    LISTENERS_FOREACH(listener, collection, flag) {
        settings.topics |= 1U << listener->topic;
        settings.parameters[listener->topic] = listener->parameter;
        g_string_append_printf(flags, "%s%s", flags->len ? " " : "", listener->flag);
    }
    collection->flags = g_strdup(flags->str);
    if (!scope->command || scope->pids || scope->tids || scope->user)
        return error_set(error,
                         "%s works only on a command that sonde starts, since it loads a library "
                         "into it; give the command instead",
                         flags->str);
    if (!preload_check(scope->command[0], flags->str, collection->listeners[TOPIC_HEAP], error) ||
        !preload_enable(error))
        return false;
    collection->channel = channel_new(&settings, error);
    return collection->channel != NULL;
}

static bool start(Instrument *self, const Scope *scope, Header *live, GError **error)
{
    Collection *collection = (Collection *)self;
    LISTENERS_FOREACH(listener, collection, flag)
        listener->channel = collection->channel;
    LISTENERS_FOREACH(listener, collection, start)
        listener->start(listener, live);
    collection->first_event = header_event(live, 0);
    collection->command = scope->workload.pid;
    collection->inherits = !scope->options->no_inherit;
    channel_listen(collection->channel);
    return true;
}

static void enable(Instrument *self, bool enabled)
{
    channel_pause(((Collection *)self)->channel, !enabled);
}

static void watch(const Instrument *self, GArray *poll_fds)
{
    struct pollfd urgency = {channel_urgency_fd(((const Collection *)self)->channel), POLLIN};
    g_array_append_val(poll_fds, urgency);
}

/* Messages do not pass through the merger. This record does, and tells the scribe's thread
 * how far it may go with them when the kernel has nothing to say. */
static void drain(Instrument *self, bool is_last, GByteArray *round)
{
    Collection *collection = (Collection *)self;
    Record gathered = {.type = RECORD_GATHERED,
                       .event = collection->first_event,
                       .time = channel_gather(collection->channel, is_last)};
    encode_kernel_record(round, &gathered, NULL, 0);
}

static Tracked *find(const Collection *collection, int32_t pid)
{
    Tracked **found = tracked_table_find(&collection->processes, pid);
    return found ? *found : NULL;
}

static Tracked *track(Collection *collection, int32_t pid)
{
    Tracked *tracked = find(collection, pid);
    if (!tracked) {
        tracked = g_new(Tracked, 1);
        *tracked =
            (Tracked){{pid, &collection->now, collection->outlet}, .threads = 1, .last_tid = pid};
        tracked_table_insert(&collection->processes, pid, NULL)->value = tracked;
    }
    return tracked;
}

static void note_gap(Collection *collection, const Tracked *tracked, Gap gap)
{
    const char *name =
        target_thread(collection->outlet->target, tracked->image.pid, tracked->last_tid).comm;
    if (collection->gaps[gap]->len <= NAMES_IN_NOTICE &&
        !g_ptr_array_find(collection->gaps[gap], name, NULL))
        g_ptr_array_add(collection->gaps[gap], (char *)name);
}

static void write_sums(Collection *collection, Tracked *tracked)
{
    LISTENERS_FOREACH(listener, collection, flush)
        listener->flush(listener, &tracked->image);
    image_write_sums(&tracked->image);
}

/* Its samples are dispatched at once, while the maps are still the ones that they were made for. */
static void end_image(Collection *collection, Tracked *tracked)
{
    if (tracked->exec_time && !tracked->has_started)
        note_gap(collection, tracked, tracked->excuse);
    write_sums(collection, tracked);
    LISTENERS_FOREACH(listener, collection, end)
        listener->end(listener, &tracked->image, tracked->last_tid);
    image_write_sums(&tracked->image);
    image_clear(&tracked->image);
    *tracked = (Tracked){{tracked->image.pid, &collection->now, collection->outlet},
                         .threads = 1,
                         .last_tid = tracked->image.pid};
    collection->outlet->flush(collection->outlet);
}

static void end_process(Collection *collection, Tracked *tracked)
{
    end_image(collection, tracked);
    tracked->has_exited = true;
    if (tracked != collection->in_hand) {
        tracked_table_remove(&collection->processes, tracked->image.pid);
        g_free(tracked);
    }
}

/* The timer's goes first, as the kernel's records would have. */
static void tell_all(Collection *collection, Tracked *tracked, const Message *message)
{
    Listener *timer = collection->listeners[TOPIC_TIMER];
    if (timer) {
        timer->receive(timer, &tracked->image, message);
        collection->outlet->flush(collection->outlet);
    }
    LISTENERS_FOREACH(listener, collection, receive) {
        if (listener != timer && !tracked->has_exited)
            listener->receive(listener, &tracked->image, message);
    }
    collection->outlet->flush(collection->outlet);
}

static void receive_start(Collection *collection, Tracked *tracked, const Message *message)
{
    const StartMessage *start = message_body(message, StartMessage);
    if (!start)
        return;
    if (tracked->has_started)
        end_image(collection, tracked);
    tell_all(collection, tracked, message);
    tracked->has_started = true;
    if (start->flags & START_OWN_ALLOCATOR)
        note_gap(collection, tracked, GAP_OWN_ALLOCATOR);
    if (start->flags & START_CANNOT_UNWIND)
        note_gap(collection, tracked, GAP_NO_UNWINDER);
}

static void receive(Collection *collection, const Message *message)
{
    Tracked *tracked = find(collection, message->pid);
    bool is_welcome = collection->inherits || message->pid == collection->command;
    if (!tracked && (message->kind != MESSAGE_START || !is_welcome)) {
        if (message->kind & MESSAGE_AWAITS_ANSWER)
            channel_answer(collection->channel, message->pid);
        return;
    }
    collection->in_hand = tracked = tracked ? tracked : track(collection, message->pid);
    Listener *listener = collection->listeners[MESSAGE_TOPIC(message->kind)];
    if (listener)
        listener->receive(listener, &tracked->image, message);
    else if (message->kind == MESSAGE_STACK)
        image_define_stack(&tracked->image, message);
    else if (message->kind == MESSAGE_START)
        receive_start(collection, tracked, message);
    else if (message->kind == MESSAGE_GONE)
        tell_all(collection, tracked, message);
    if (collection->outlet->out->len)
        collection->outlet->flush(collection->outlet);
    collection->in_hand = NULL;
    if (tracked->has_exited || message->kind == MESSAGE_GONE)
        end_process(collection, tracked);
}

static void catch_up(Collection *collection, uint64_t time)
{
    collection->is_busy = true;
    for (Message message; channel_take(collection->channel, time, &message);) {
        collection->now = MAX(collection->now, message.time);
        receive(collection, &message);
    }
    collection->now = MAX(collection->now, time);
    if (collection->now >= collection->sums_due) {
        collection->sums_due = collection->now + SUMS_INTERVAL_NS;
        TABLE_FOREACH(slot, &collection->processes)
            write_sums(collection, slot->value);
        collection->outlet->flush(collection->outlet);
    }
    collection->is_busy = false;
}

/* Readers forget a thread at its exit, so what it owes is written first. */
static void precede_exit(Collection *collection, Tracked *tracked, int32_t tid)
{
    if (--tracked->threads == 0) {
        tracked->last_tid = tid;
        end_process(collection, tracked);
    } else {
        write_sums(collection, tracked);
        LISTENERS_FOREACH(listener, collection, end_thread)
            listener->end_thread(listener, &tracked->image, tid);
        collection->outlet->flush(collection->outlet);
    }
}

static void follow_tasks(Collection *collection, const Record *record)
{
    bool is_exec = record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
    /* Without inheritance the kernel tells of a task's birth, but not of its maps or its end. */
    bool is_birth = record->type == PERF_RECORD_FORK && collection->inherits;
    if (!is_exec && !is_birth && record->type != PERF_RECORD_EXIT)
        return;
    Tracked *tracked = find(collection, record->pid);
    bool is_new_process = is_birth && record->pid == record->tid;
    if (is_exec || is_new_process) {
        /* With -a, there are also processes that are none of the command's. */
        if (tracked)
            end_image(collection, tracked);
        else if (is_new_process ? find(collection, record->task.parent_pid) != NULL
                                : record->pid == collection->command)
            tracked = track(collection, record->pid);
        if (tracked && is_exec)
            tracked->exec_time = record->time;
    } else if (tracked && is_birth) {
        tracked->threads++;
    } else if (tracked) {
        precede_exit(collection, tracked, record->tid);
    }
}

static void note_map(const Collection *collection, const Record *record)
{
    Tracked *tracked = find(collection, record->pid);
    if (tracked && record->map.executable && g_str_has_suffix(record->map.path, "/" COLLECTOR_FILE))
        tracked->excuse =
            record->map.size <= (uint64_t)getpagesize() ? GAP_OTHER_WIDTH : GAP_NO_CHANNEL;
}

static bool precede(Instrument *self, const Record *record, Outlet *outlet)
{
    Collection *collection = (Collection *)self;
    collection->outlet = outlet;
    bool was_busy = collection->is_busy;
    if (!was_busy && record->time)
        catch_up(collection, record->time);
    collection->is_busy = true;
    follow_tasks(collection, record);
    if (record->type == PERF_RECORD_MMAP2)
        note_map(collection, record);
    collection->is_busy = was_busy;
    return record->type != RECORD_GATHERED;
}

static void explain_gaps(const Collection *collection, GByteArray *out)
{
    static const char *const explanations[GAP_COUNT] = {
        [GAP_NO_COLLECTOR] = "which did not load the collector: it may be static, setuid, or "
                             "started without sonde's LD_PRELOAD",
        [GAP_OTHER_WIDTH] = "since this sonde was built without a collector for both 32 and 64 "
                            "bits; install gcc-multilib and build it afresh",
        [GAP_NO_CHANNEL] = "whose collector could not reach sonde: it may run as another user, in "
                           "another namespace, or under ulimit -v",
        [GAP_OWN_ALLOCATOR] = "whose allocator is built in; link it with a shared one",
        [GAP_NO_UNWINDER] = "since the collector cannot unwind on this CPU; totals are right",
    };
    for (Gap gap = 0; gap < GAP_COUNT; gap++) {
        const GPtrArray *names = collection->gaps[gap];
        g_autoptr(GString) list = g_string_new(NULL);
        for (guint i = 0; i < names->len; i++)
            g_string_append_printf(list, "%s%s", i ? ", " : "",
                                   i < NAMES_IN_NOTICE ? (char *)names->pdata[i] : "and more");
        if (names->len)
            extension_encode_notice(out, "%s has no %s for %s, %s",
                                    gap == GAP_OWN_ALLOCATOR ? "--heap" : collection->flags,
                                    gap == GAP_NO_UNWINDER ? "stacks" : "results", list->str,
                                    explanations[gap]);
    }
    uint32_t foreigners = channel_foreigners(collection->channel);
    if (foreigners)
        extension_encode_notice(
            out,
            "%s has no results for processes in another pid namespace (%u); run sonde "
            "inside it",
            collection->flags, foreigners);
}

static void explain_drops(const Collection *collection, GByteArray *out)
{
    g_autofree char *cause =
        channel_was_jumped_out_of(collection->channel)
            ? g_strdup("a thread goes unrecorded once a signal handler has left sonde's collector "
                       "by longjmp")
            : g_strdup_printf("the recorder was held up for seconds, or more than %d threads ran "
                              "at once",
                              CHANNEL_RINGS);
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++) {
        const Listener *listener = collection->listeners[topic];
        uint64_t dropped = channel_dropped(collection->channel, topic);
        if (dropped)
            extension_encode_notice(
                out, "%" G_GUINT64_FORMAT " event%s of %s %s dropped, %s; %s", dropped,
                dropped == 1 ? "" : "s", listener ? listener->flag : "the collector",
                dropped == 1 ? "was" : "were",
                listener && listener->loss ? listener->loss : "so results are incomplete", cause);
    }
}

static void finish(Instrument *self, GByteArray *out)
{
    Collection *collection = (Collection *)self;
    collection->is_busy = true;
    TABLE_FOREACH(slot, &collection->processes) {
        if (collection->now - slot->value->exec_time < LOADING_NS)
            slot->value->exec_time = 0;
        slot->value->image.runs_on = true;
        end_image(collection, slot->value);
        g_free(slot->value);
    }
    tracked_table_clear(&collection->processes);
    LISTENERS_FOREACH(listener, collection, finish)
        listener->finish(listener, out);
    explain_gaps(collection, out);
    explain_drops(collection, out);
}

static void free_collection(Instrument *self)
{
    Collection *collection = (Collection *)self;
    LISTENERS_FOREACH(listener, collection, free)
        listener->free(listener);
    g_clear_pointer(&collection->channel, channel_free);
    for (Gap gap = 0; gap < GAP_COUNT; gap++)
        g_ptr_array_unref(collection->gaps[gap]);
    g_free(collection->flags);
    g_free(collection);
}

void collection_add(GPtrArray *instruments, Listener *listener)
{
    Collection *collection = NULL;
    INSTRUMENTS_FOREACH(instrument, instruments, prepare) {
        if (instrument->prepare == prepare)
            collection = (Collection *)instrument;
    }
    if (!collection) {
        collection = g_new0(Collection, 1);
        collection->instrument = (Instrument){.prepare = prepare,
                                              .start = start,
                                              .enable = enable,
                                              .watch = watch,
                                              .drain = drain,
                                              .precede = precede,
                                              .finish = finish,
                                              .free = free_collection};
        for (Gap gap = 0; gap < GAP_COUNT; gap++)
            collection->gaps[gap] = g_ptr_array_new();
        g_ptr_array_add(instruments, collection);
    }
    collection->listeners[listener->topic] = listener;
}
