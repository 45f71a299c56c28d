#include "record/counting.h"

#include "base/error.h"
#include "core/nanoseconds.h"
#include "events/generic.h"
#include "record/control.h"
#include "record/counters.h"
#include "record/rerun.h"
#include "record/rusage.h"
#include "stream/host.h"

#include <poll.h>
#include <sys/wait.h>
#include <time.h>

#define NEVER INT64_MAX

enum {
    /* How often to look whether the tasks that were attached to are still there. */
    TICK_NS = 50000000,
    /* And whether CPUs have come online: seldom, since sonde's own work is counted then. */
    CPU_TICK_NS = 500000000,
};

struct Counting {
    const CountingOptions *options;
    Diagnostics *diagnostics;
    Surroundings surroundings;
    Scope scope;
    Control control;
    CountTable table;
    Counters *counters;
    IntervalHandler *handler;
    void *handler_data;

    int64_t start_ns;
    int64_t enabled_since_ns; /* 0 while paused. */
    int64_t enabled_ns;       /* Before that, and since the last reading. */
    uint32_t toggles_seen;
    uint32_t intervals;
    bool stopped;     /* No further run is to start. */
    bool ran_out;     /* Of time or of intervals, which ends the command. */
    int last_failure; /* The status of an earlier run. */
};

static int64_t now_ns(void)
{
    return (int64_t)host_clock(CLOCK_MONOTONIC);
}

static void label_cgroups(CountTable *table, const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, ",", 0);
    guint count = g_strv_length(names);
    for (guint i = 0, leader = 0; i < table->event_count; i++) {
        leader = table->events[i].spec->group_size ? i : leader;
        guint index = count == 1 ? 0 : leader;
        table->events[i].cgroup = g_strdup(index < count ? names[index] : "");
    }
}

/* The accounts are of the command's whole life and of all that it waited for. */
static bool rusage_fits(const Counting *counting)
{
    const CountingOptions *options = counting->options;
    return counting->scope.kind == SCOPE_OF_COMMAND && counting->scope.inherit &&
           !options->delay_us && !options->interval_us && !options->timeout_us &&
           !options->control && !options->scope.toggle_signal;
}

/* Lets the accounts stand in where they can. Fails if nothing at all is left to count. */
static bool settle_refusals(Counting *counting, GError **error)
{
    enum {
        MOST_NAMED = 4
    };
    g_autoptr(GString) names = g_string_new(NULL);
    const char *reason = NULL;
    guint lost = 0;
    for (guint i = 0; i < counting->table.event_count; i++) {
        CountedEvent *event = &counting->table.events[i];
        const char *own_reason;
        if (!counters_forbidden(counting->counters, i, &own_reason))
            continue;
        event->from_rusage = rusage_fits(counting) && rusage_knows(event->spec);
        if (event->from_rusage)
            continue;
        reason = reason ? reason : own_reason;
        if (lost++ < MOST_NAMED)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", event->name);
    }
    if (lost > MOST_NAMED)
        g_string_append_printf(names, " and %u more", lost - MOST_NAMED);
    if (lost == counting->table.event_count && lost)
        return error_set(error, "cannot count %s: %s", names->str, reason);
    if (lost)
        diagnostics_add(counting->diagnostics, "cannot count %s: %s", names->str, reason);
    return true;
}

static bool is_time(const CountedEvent *event, GenericTime time)
{
    const EventEncoding *encoding = event_spec_encoding(event->spec, 0);
    return encoding->type == GENERIC_TYPE_TIME && encoding->config == time;
}

static void explain_times(const Counting *counting)
{
    for (guint i = 0; i < counting->table.event_count && !rusage_fits(counting); i++) {
        const CountedEvent *event = &counting->table.events[i];
        if (is_time(event, GENERIC_TIME_USER) || is_time(event, GENERIC_TIME_SYSTEM))
            diagnostics_add(
                counting->diagnostics,
                "%s is known only for the whole run of a command; count task-clock instead",
                event->name);
    }
}

static void add_time(CountTable *table, GenericTime time, double ns)
{
    for (guint i = 0; i < table->event_count; i++) {
        for (guint j = 0; is_time(&table->events[i], time) && j < table->places->len; j++)
            count_add(&count_table_place(table, j)->counts[i], (Reading){ns, ns, ns});
    }
}

Counting *counting_new(const CountingOptions *options, Diagnostics *diagnostics, GError **error)
{
    g_autoptr(Counting) counting = g_new(Counting, 1);
    *counting = (Counting){options, diagnostics, surroundings_note()};
    Scope *scope = &counting->scope;
    if (!control_open(&counting->control, options->control, error) ||
        !scope_init(scope, &options->scope, false, diagnostics, error) ||
        !scope_take_charge(scope, error))
        return NULL;
    if (scope->kind == SCOPE_OF_TASKS && options->scope.cpus)
        diagnostics_add(diagnostics, "-C is ignored, since tasks were named");
    count_table_init(&counting->table, options->specs, options->split);
    if (options->scope.cgroups)
        label_cgroups(&counting->table, options->scope.cgroups);
    counting->counters = counters_new(&counting->table, scope, diagnostics);
    if (!counters_open(counting->counters, options->delay_us == 0, error) ||
        !settle_refusals(counting, error))
        return NULL;
    explain_times(counting);
    return g_steal_pointer(&counting);
}

void counting_free(Counting *counting)
{
    g_clear_pointer(&counting->counters, counters_free);
    count_table_clear(&counting->table);
    control_clear(&counting->control);
    scope_clear(&counting->scope);
    g_free(counting);
}

static void update_clock(Counting *counting)
{
    int64_t now = now_ns();
    if (counting->enabled_since_ns)
        counting->enabled_ns += now - counting->enabled_since_ns;
    counting->enabled_since_ns = counters_any_enabled(counting->counters) ? now : 0;
}

/* A ControlSwitch. */
static bool set_enabled(void *data, bool enabled, const char *name)
{
    Counting *counting = data;
    bool is_known = counters_enable(counting->counters, enabled, name);
    update_clock(counting);
    return is_known;
}

static void take_reading(Counting *counting)
{
    update_clock(counting);
    counters_read(counting->counters);
    mean_add(&counting->table.elapsed_ns, (double)counting->enabled_ns);
    add_time(&counting->table, GENERIC_TIME_ELAPSED, (double)counting->enabled_ns);
    counting->enabled_ns = 0;
    scope_check_cpus(&counting->scope, counting->diagnostics);
}

/* False if it was the last that is wanted. */
static bool end_interval(Counting *counting)
{
    int64_t time_ns = now_ns() - counting->start_ns;
    count_table_reset(&counting->table);
    take_reading(counting);
    counting->ran_out |= ++counting->intervals == counting->options->interval_count;
    return counting->handler(counting->handler_data, &counting->table, time_ns) &&
           !counting->ran_out;
}

/* False when told to stop. */
static bool obey(Counting *counting)
{
    for (; counting->toggles_seen < counting->scope.toggles; counting->toggles_seen++)
        set_enabled(counting, !counters_any_enabled(counting->counters), NULL);
    counting->stopped =
        !control_obey(&counting->control, set_enabled, counting, counting->diagnostics);
    return !counting->stopped;
}

static void wait_until(const Counting *counting, int64_t due_ns)
{
    struct pollfd fds[] = {{counting->scope.signals.fd, POLLIN}, {counting->control.fd, POLLIN}};
    int64_t left = MAX(due_ns - now_ns(), 0);
    struct timespec timeout = {(time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND)};
    ppoll(fds, G_N_ELEMENTS(fds), due_ns == NEVER ? NULL : &timeout, NULL);
}

static int64_t after(int64_t start_ns, int64_t span_us)
{
    return span_us > 0 ? start_ns + span_us * 1000 : NEVER;
}

static int64_t next_tick(const Scope *scope, int64_t now)
{
    if (scope->kind == SCOPE_OF_COMMAND)
        return NEVER;
    return now + (scope->kind == SCOPE_OF_CPUS ? CPU_TICK_NS : TICK_NS);
}

/* False if it ended with an interval, so that there is nothing more to read. */
static bool watch(Counting *counting)
{
    const CountingOptions *options = counting->options;
    Scope *scope = &counting->scope;
    int64_t start = counting->start_ns;
    int64_t delay_end = after(start, options->delay_us);
    int64_t end = after(options->delay_us > 0 ? delay_end : start, options->timeout_us);
    int64_t interval_end = after(start, options->interval_us);
    int64_t tick = next_tick(scope, start);
    while (!scope_is_over(scope, 0) && obey(counting)) {
        int64_t now = now_ns();
        counting->ran_out = now >= end;
        if (counting->ran_out || (now >= tick && scope_tasks_have_gone(scope))) {
            counting->stopped = true;
            break;
        }
        if (now >= tick) {
            scope_check_cpus(scope, counting->diagnostics);
            tick = next_tick(scope, now);
        }
        if (now >= interval_end && !end_interval(counting))
            return false;
        /* Intervals keep to their grid, however late one was. */
        while (now >= interval_end)
            interval_end = after(interval_end, options->interval_us);
        if (now >= delay_end) {
            set_enabled(counting, true, NULL);
            delay_end = NEVER;
        }
        wait_until(counting, MIN(MIN(delay_end, end), MIN(interval_end, tick)));
    }
    return true;
}

static void add_accounts(Counting *counting, const struct rusage *before)
{
    CountTable *table = &counting->table;
    const Workload *workload = &counting->scope.workload;
    if (counting->scope.kind != SCOPE_OF_COMMAND || !workload->exited)
        return;
    mean_add(&table->user_ns, (double)workload->time.user_ns);
    mean_add(&table->system_ns, (double)workload->time.system_ns);
    if (rusage_fits(counting)) {
        add_time(table, GENERIC_TIME_USER, (double)workload->time.user_ns);
        add_time(table, GENERIC_TIME_SYSTEM, (double)workload->time.system_ns);
    }
    struct rusage now;
    getrusage(RUSAGE_CHILDREN, &now);
    for (guint i = 0; i < table->event_count; i++) {
        if (table->events[i].from_rusage)
            count_add(&count_table_place(table, 0)->counts[i],
                      rusage_reading(table->events[i].spec, before, &now));
    }
}

static bool run_once(Counting *counting, GError **error)
{
    Scope *scope = &counting->scope;
    struct rusage before;
    getrusage(RUSAGE_CHILDREN, &before);
    counting->enabled_since_ns = 0;
    update_clock(counting);
    counting->start_ns = now_ns();
    if (!scope_release(scope, error))
        return false;
    if (!watch(counting))
        return true;
    if (counting->options->interval_us) {
        end_interval(counting);
        return true;
    }
    /* A run that was cut short would spoil the mean of the whole ones. */
    if (scope->stop_signal && counting->table.elapsed_ns.count)
        return true;
    /* What a command does as it obeys the signal belongs to it. */
    if (scope->stop_signal && scope->kind == SCOPE_OF_COMMAND)
        scope_running_command(scope);
    take_reading(counting);
    add_accounts(counting, &before);
    return true;
}

static bool prepare_again(Counting *counting, GError **error)
{
    int status = scope_await_command(&counting->scope).status;
    if (status) {
        counting->last_failure = status;
        diagnostics_add(counting->diagnostics,
                        "a run ended with status %d, and is part of the mean all the same", status);
    }
    counters_close(counting->counters);
    return rerun_prepare(&counting->scope, &counting->surroundings, error) &&
           counters_open(counting->counters, counting->options->delay_us == 0, error);
}

bool counting_run(Counting *counting, IntervalHandler *handler, void *data, GError **error)
{
    Scope *scope = &counting->scope;
    counting->handler = handler;
    counting->handler_data = data;
    for (uint64_t run = 1; run_once(counting, error); run++) {
        if (counting->ran_out && scope_running_command(scope))
            kill(scope->workload.pid, SIGTERM);
        if (run == counting->options->runs || counting->stopped || scope->stop_signal)
            return true;
        if (!prepare_again(counting, error))
            return false;
        if (scope_is_over(scope, 0)) {
            workload_clear(&scope->workload);
            return true;
        }
    }
    return false;
}

Outcome counting_await_command(Counting *counting)
{
    Scope *scope = &counting->scope;
    bool between_runs = scope->options->command && !scope->workload.pid;
    if (between_runs)
        return (Outcome){.status = 128 + scope->stop_signal, .signal = scope->stop_signal};
    Outcome outcome = scope_await_command(scope);
    int status = scope->workload.status;
    if (counting->ran_out && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM)
        return (Outcome){0};
    return outcome.status ? outcome : (Outcome){.status = counting->last_failure};
}

const CountTable *counting_table(const Counting *counting)
{
    return &counting->table;
}

Scope *counting_scope(Counting *counting)
{
    return &counting->scope;
}
