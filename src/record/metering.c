#include "record/metering.h"

#include "record/gauges.h"
#include "record/subject.h"
#include "stream/host.h"

enum {
    INTERVAL_US = 50 * 1000,
    /* Where there are many processes, it rests this many times as long as it worked. */
    REST_FACTOR = 100,
    LONGEST_INTERVAL_US = 1000 * 1000,
};

typedef enum {
    ORDER_WATCH,
    ORDER_RESUME,
    ORDER_PAUSE,
    ORDER_END,
} OrderKind;

typedef struct {
    OrderKind kind;
    uint64_t time; /* For ORDER_WATCH, of the process's birth, or 0. */
    int32_t pid;
} Order;

typedef struct {
    uint64_t birth;
    bool is_watched;
} Acquaintance;

TABLE_DEFINE(Acquaintances, acquaintances, int32_t, Acquaintance, hash_u64, TABLE_SAME)

typedef struct {
    Instrument instrument;
    clockid_t clock;
    bool sees_processes;
    GThread *thread;
    GAsyncQueue *orders;         /* Of Order. */
    GAsyncQueue *results;        /* Of GByteArray. */
    Acquaintances acquaintances; /* The scribe's. */

    /* These are the thread's. */
    Gauges *gauges;
    uint64_t resumed; /* 0 while it is paused. */
    int32_t command;  /* Until it is watched. */
    int64_t due_us;
} Metering;

static void send_order(Metering *metering, Order order)
{
    g_async_queue_push(metering->orders, g_memdup2(&order, sizeof order));
}

static void read_gauges(Metering *metering, GByteArray *out)
{
    uint64_t before = host_clock(CLOCK_THREAD_CPUTIME_ID);
    gauges_read(metering->gauges, out);
    int64_t work_us = (int64_t)(host_clock(CLOCK_THREAD_CPUTIME_ID) - before) / 1000;
    metering->due_us =
        g_get_monotonic_time() + CLAMP(work_us * REST_FACTOR, INTERVAL_US, LONGEST_INTERVAL_US);
}

static void obey(Metering *metering, const Order *order, GByteArray *out)
{
    if (order->kind == ORDER_WATCH) {
        bool saw_birth = metering->resumed && order->time >= metering->resumed;
        gauges_watch(metering->gauges, order->pid, saw_birth ? order->time : 0);
    } else if (order->kind == ORDER_RESUME && !metering->resumed) {
        metering->resumed = order->time;
        if (metering->command)
            gauges_watch(metering->gauges, metering->command, order->time);
        metering->command = 0;
        read_gauges(metering, out);
    } else if (order->kind != ORDER_RESUME && metering->resumed) {
        metering->resumed = 0;
        read_gauges(metering, out);
        gauges_pause(metering->gauges, out);
    }
}

static void *run(void *data)
{
    Metering *metering = data;
    for (bool has_ended = false; !has_ended;) {
        int64_t wait_us = metering->due_us - g_get_monotonic_time();
        g_autofree Order *order = NULL;
        if (!metering->resumed)
            order = g_async_queue_pop(metering->orders);
        else if (wait_us > 0)
            order = g_async_queue_timeout_pop(metering->orders, (uint64_t)wait_us);
        g_autoptr(GByteArray) out = g_byte_array_new();
        if (order)
            obey(metering, order, out);
        else
            read_gauges(metering, out);
        if (out->len)
            g_async_queue_push(metering->results, g_steal_pointer(&out));
        has_ended = order && order->kind == ORDER_END;
    }
    return NULL;
}

static bool start(Instrument *self, const Scope *scope, Header *live, GError **error)
{
    Metering *metering = (Metering *)self;
    const struct perf_event_attr *attr = &header_event(live, 0)->attr;
    metering->clock = attr->clockid;
    metering->sees_processes = procfs_shares_our_ids();
    metering->gauges = gauges_new(metering->clock, scope->kind == SCOPE_OF_CPUS);
    /* Until its exec, the command is a copy of sonde, which a first reading must not show. */
    if (metering->sees_processes && scope->kind == SCOPE_OF_COMMAND && attr->enable_on_exec)
        metering->command = scope->workload.pid;
    g_autoptr(GArray) processes = subjects_processes(scope->subjects);
    if (scope->kind == SCOPE_OF_CPUS && scope->workload.pid)
        g_array_append_val(processes, scope->workload.pid);
    for (guint i = 0; metering->sees_processes && !metering->command && i < processes->len; i++)
        gauges_watch(metering->gauges, g_array_index(processes, int32_t, i), 0);
    metering->thread = g_thread_new("sonde-counters", run, metering);
    return true;
}

static void enable(Instrument *self, bool enabled)
{
    Metering *metering = (Metering *)self;
    send_order(metering,
               (Order){enabled ? ORDER_RESUME : ORDER_PAUSE, host_clock(metering->clock)});
}

static void stop(Instrument *self)
{
    Metering *metering = (Metering *)self;
    if (!metering->thread)
        return;
    send_order(metering, (Order){ORDER_END});
    g_thread_join(g_steal_pointer(&metering->thread));
}

static void drain(Instrument *self, bool is_last, GByteArray *round)
{
    if (is_last)
        stop(self);
    for (GByteArray *records; (records = g_async_queue_try_pop(((Metering *)self)->results));) {
        g_byte_array_append(round, records->data, records->len);
        g_byte_array_unref(records);
    }
}

static bool observe(Instrument *self, const Record *record, const Hit *hit, GByteArray *out)
{
    Metering *metering = (Metering *)self;
    Acquaintances *known = &metering->acquaintances;
    if (record->pid <= 0 || !metering->sees_processes)
        return true;
    if (hit && !record->event->is_helper) {
        Acquaintance *process = &acquaintances_insert(known, record->pid, NULL)->value;
        if (!process->is_watched)
            send_order(metering, (Order){ORDER_WATCH, process->birth, record->pid});
        process->is_watched = true;
    } else if (record->type == PERF_RECORD_FORK && record->pid == record->tid) {
        acquaintances_insert(known, record->pid, NULL)->value = (Acquaintance){record->time};
    } else if (record->type == PERF_RECORD_EXIT && record->pid == record->tid) {
        acquaintances_remove(known, record->pid);
    }
    return true;
}

static void free_metering(Instrument *self)
{
    Metering *metering = (Metering *)self;
    g_clear_pointer(&metering->gauges, gauges_free);
    g_async_queue_unref(metering->orders);
    g_async_queue_unref(metering->results);
    acquaintances_clear(&metering->acquaintances);
    g_free(metering);
}

Instrument *metering_new(void)
{
    Metering *metering = g_new0(Metering, 1);
    metering->instrument = (Instrument){.start = start,
                                        .enable = enable,
                                        .drain = drain,
                                        .observe = observe,
                                        .stop = stop,
                                        .free = free_metering,
                                        .has_no_events = true};
    metering->orders = g_async_queue_new_full(g_free);
    metering->results = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref);
    return &metering->instrument;
}
