#include "record/counters.h"

#include "base/error.h"
#include "events/generic.h"
#include "events/limits.h"
#include "events/open.h"
#include "record/attach.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* As read(2) gives it. */
typedef struct {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns;
} Totals;

typedef struct {
    int fd;
    int32_t tid;
    guint place;
    Totals last;
} Counter;

/* One event, open on many threads or CPUs. */
typedef struct {
    CountedEvent *event;
    GArray *counters;  /* A thread's, one for each type of core, are adjacent. */
    GError *failure;   /* The first in this run. */
    bool out_of_reach; /* It happens only in the kernel, which this user is kept out of. */
    int anchor_fd; /* Keeps a tracepoint registered, since the kernel is slow to let go of one. */
    bool enabled;
    bool was_enabled; /* At any time since the last reading. */
} Channel;

struct Counters {
    CountTable *table;
    const Scope *scope;
    Diagnostics *diagnostics;
    Channel *channels;
    bool starts_enabled;
};

Counters *counters_new(CountTable *table, const Scope *scope, Diagnostics *diagnostics)
{
    Counters *counters = g_new(Counters, 1);
    *counters = (Counters){table, scope, diagnostics, g_new(Channel, table->event_count)};
    for (guint i = 0; i < table->event_count; i++)
        counters->channels[i] = (Channel){
            .event = &table->events[i],
            .counters = g_array_new(FALSE, FALSE, sizeof(Counter)),
            .anchor_fd = -1,
        };
    return counters;
}

static Counter *counter_at(const Channel *channel, guint index)
{
    return &g_array_index(channel->counters, Counter, index);
}

static void channel_close(Channel *channel)
{
    for (guint i = 0; i < channel->counters->len; i++)
        close(counter_at(channel, i)->fd);
    g_array_set_size(channel->counters, 0);
    g_clear_error(&channel->failure);
    channel->out_of_reach = false;
}

static void channel_anchor(Channel *channel)
{
    const EventSpec *spec = channel->event->spec;
    if (!spec->tracepoint || channel->counters->len == 0 || channel->anchor_fd >= 0)
        return;
    struct perf_event_attr attr = event_spec_attr(spec, event_spec_encoding(spec, 0));
    attr.disabled = attr.exclude_kernel = true;
    channel->anchor_fd = event_open(&attr, spec->name, NULL, event_site(0, -1), NULL);
}

void counters_close(Counters *counters)
{
    for (guint i = 0; i < counters->table->event_count; i++) {
        channel_anchor(&counters->channels[i]);
        channel_close(&counters->channels[i]);
    }
}

static void close_on_threads(void *data, GHashTable *tids)
{
    Counters *counters = data;
    for (guint i = 0; i < counters->table->event_count; i++) {
        Channel *channel = &counters->channels[i];
        channel_anchor(channel);
        guint kept = 0;
        for (guint j = 0; j < channel->counters->len; j++) {
            const Counter *counter = counter_at(channel, j);
            if (g_hash_table_contains(tids, GINT_TO_POINTER(counter->tid)))
                close(counter->fd);
            else
                *counter_at(channel, kept++) = *counter;
        }
        g_array_set_size(channel->counters, kept);
    }
}

void counters_free(Counters *counters)
{
    for (guint i = 0; i < counters->table->event_count; i++) {
        Channel *channel = &counters->channels[i];
        channel_close(channel);
        if (channel->anchor_fd >= 0)
            close(channel->anchor_fd);
        g_array_unref(channel->counters);
    }
    g_free(counters->channels);
    g_free(counters);
}

static bool is_absence(const GError *error)
{
    return error->code == ENOENT || error->code == ENODEV || error->code == ENXIO;
}

static struct perf_event_attr counting_attr(const Counters *counters, const Channel *channel,
                                            const EventEncoding *encoding, EventSite site)
{
    const EventSpec *spec = channel->event->spec;
    struct perf_event_attr attr = event_spec_attr(spec, encoding);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.inherit = site.tid > 0 && counters->scope->inherit && !spec->terms.no_inherit;
    attr.exclude_kernel |= channel->event->user_only;
    attr.exclude_hv |= channel->event->user_only;
    /* Precision is a matter of samples. */
    attr.precise_ip = 0;
    if (site.group_fd >= 0) {
        attr.pinned = attr.exclusive = false;
        return attr;
    }
    /* Switching on later could miss a thread that is being started at that moment. */
    bool awaits_exec = site.tid > 0 && counters->scope->kind == SCOPE_OF_COMMAND;
    attr.enable_on_exec = counters->starts_enabled && awaits_exec;
    attr.disabled = !counters->starts_enabled || awaits_exec;
    return attr;
}

/* Gives up the kernel's share, or a weak group, if that is what it takes. */
static int open_conceding(const Counters *counters, Channel *channel, const EventEncoding *encoding,
                          EventSite site, GError **error)
{
    CountedEvent *event = channel->event;
    const EventSpec *spec = event->spec;
    struct perf_event_attr attr = counting_attr(counters, channel, encoding, site);
    g_autoptr(GError) failure = NULL;
    int fd = event_open(&attr, spec->name, spec->filter, site, &failure);
    if (fd >= 0)
        return fd;
    if (event_is_refusal(failure->code) && site.tid > 0 && !attr.exclude_kernel &&
        !spec->modes_given && channel->counters->len == 0) {
        event->user_only = true;
        fd = open_conceding(counters, channel, encoding, site, error);
        /* Such a counter opens, and then sits at 0. */
        channel->out_of_reach = fd >= 0 && event_fires_only_in_kernel(spec);
        event->user_only = fd >= 0 && !channel->out_of_reach;
        if (!channel->out_of_reach)
            return fd;
        close(fd);
    }
    if (site.group_fd >= 0 && spec->weak_group && !event_is_refusal(failure->code)) {
        site.group_fd = -1;
        return open_conceding(counters, channel, encoding, site, error);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return -1;
}

/* Whether the fault is the event's alone, so that the others can go on. */
static bool spares_others(const Counters *counters, const GError *failure)
{
    if (event_is_refusal(failure->code))
        return counters->scope->kind == SCOPE_OF_COMMAND;
    return is_absence(failure) || failure->code == EINVAL || failure->code == EOPNOTSUPP ||
           failure->code == ENOSPC || failure->code == EBUSY;
}

static guint group_size(const Counters *counters, guint leader)
{
    return counters->table->events[leader].spec->group_size;
}

/* A group is opened once for each encoding of the member that has most. */
static const EventSpec *widest_member(const Counters *counters, guint leader)
{
    const EventSpec *widest = counters->table->events[leader].spec;
    for (guint i = leader + 1; i < leader + group_size(counters, leader); i++) {
        const EventSpec *spec = counters->table->events[i].spec;
        if (spec->encodings->len > widest->encodings->len)
            widest = spec;
    }
    return widest;
}

/* The member's encoding for the same PMU as the widest's at `index`; NULL if it has none. */
static const EventEncoding *matching_encoding(const EventSpec *member, const EventSpec *widest,
                                              guint index, int cpu)
{
    const GArray *cpus = event_spec_encoding(widest, index)->cpus;
    if (member->encodings->len == widest->encodings->len) {
        const EventEncoding *encoding = event_spec_encoding(member, index);
        bool fits = cpu < 0 || !encoding->cpus || limits_has_cpu(encoding->cpus, cpu);
        return fits ? encoding : NULL;
    }
    if (cpu >= 0 && cpus && !limits_has_cpu(cpus, cpu))
        return NULL;
    /* Boxes count side by side, so what is no box's must join only one. */
    if (widest->per_cpu_only && index > 0)
        return NULL;
    return event_spec_encoding_on(member, cpus && cpus->len ? g_array_index(cpus, int, 0) : cpu);
}

static bool open_group(Counters *counters, guint leader, EventSite site, guint place,
                       GError **error)
{
    const EventSpec *widest = widest_member(counters, leader);
    for (guint index = 0; index < widest->encodings->len; index++) {
        site.group_fd = -1;
        for (guint i = leader; i < leader + group_size(counters, leader); i++) {
            Channel *channel = &counters->channels[i];
            const EventEncoding *encoding =
                matching_encoding(channel->event->spec, widest, index, site.cpu);
            if (!encoding || encoding->type == GENERIC_TYPE_TIME || channel->out_of_reach)
                continue;
            g_autoptr(GError) failure = NULL;
            int fd = open_conceding(counters, channel, encoding, site, &failure);
            if (fd >= 0) {
                g_array_append_val(channel->counters, ((Counter){fd, site.tid, place}));
                site.group_fd = site.group_fd < 0 ? fd : site.group_fd;
            } else if (!channel->out_of_reach && !spares_others(counters, failure)) {
                g_propagate_error(error, g_steal_pointer(&failure));
                return false;
            } else if (!channel->failure) {
                channel->failure = g_steal_pointer(&failure);
            }
        }
    }
    return true;
}

static bool is_of_threads(const Counters *counters)
{
    return counters->scope->kind != SCOPE_OF_CPUS || counters->table->split == COUNTS_BY_THREAD;
}

static bool follows_tasks(const Counters *counters, guint leader)
{
    return is_of_threads(counters) && !widest_member(counters, leader)->per_cpu_only;
}

static bool open_on_cpus(Counters *counters, GError **error)
{
    CountTable *table = counters->table;
    const GArray *cpus = counters->scope->cpus;
    for (guint leader = 0; leader < table->event_count; leader += group_size(counters, leader)) {
        for (guint i = 0; !follows_tasks(counters, leader) && i < cpus->len; i++) {
            EventSite site = event_site(-1, g_array_index(cpus, int, i));
            site.cgroup_fd = scope_cgroup_fd(counters->scope, leader);
            bool by_cpu = table->split == COUNTS_BY_CPU;
            guint place = count_table_add_place(table, by_cpu ? site.cpu : -1, "all");
            if (!open_group(counters, leader, site, place, error))
                return false;
        }
    }
    return true;
}

static guint place_of_thread(CountTable *table, const ScopeThread *thread)
{
    if (table->split != COUNTS_BY_THREAD)
        return count_table_add_place(table, -1, NULL);
    g_autofree char *name = procfs_comm(thread->pid, thread->tid);
    return count_table_add_place(table, thread->tid, name);
}

static bool open_on_thread(void *data, const ScopeThread *thread, GError **error)
{
    Counters *counters = data;
    CountTable *table = counters->table;
    guint place = place_of_thread(table, thread);
    for (guint leader = 0; leader < table->event_count; leader += group_size(counters, leader)) {
        if (follows_tasks(counters, leader) &&
            !open_group(counters, leader, event_site(thread->tid, -1), place, error))
            return false;
    }
    return true;
}

/* Says in the table and the diagnostics what became of the event. */
static void judge(Counters *counters, const Channel *channel)
{
    CountedEvent *event = channel->event;
    if (event->spec->attr.exclude_kernel && event_fires_only_in_kernel(event->spec))
        diagnostics_add(counters->diagnostics,
                        "%s leaves out the kernel, where that event happens; take the u away",
                        event->name);
    g_free(event->name);
    event->name =
        event->user_only ? event_name_in_user_mode(event->spec) : g_strdup(event->spec->name);
    const GError *failure = channel->failure;
    bool is_open = channel->counters->len > 0;
    if (!failure || (event_is_refusal(failure->code) && !is_open))
        return;
    event->unsupported = !is_open;
    if (is_open)
        diagnostics_add(counters->diagnostics, "%s is counted only in part: %s", event->name,
                        failure->message);
    else if (!is_absence(failure))
        diagnostics_add(counters->diagnostics, "%s", failure->message);
}

/* False if the kernel has nothing to give, as when a pinned event has lost its counter. */
static bool read_counter(Counter *counter, Reading *reading)
{
    Totals now;
    if (read(counter->fd, &now, sizeof now) != sizeof now)
        return false;
    *reading = (Reading){
        (double)(now.value - counter->last.value),
        (double)(now.enabled_ns - counter->last.enabled_ns),
        (double)(now.running_ns - counter->last.running_ns),
    };
    counter->last = now;
    return true;
}

static bool open_on_threads(Counters *counters, GError **error)
{
    const Scope *scope = counters->scope;
    int32_t pid = scope->workload.pid;
    if (scope->kind == SCOPE_OF_COMMAND)
        return open_on_thread(counters, &(ScopeThread){pid, pid, .chosen = true}, error);
    Attacher attacher = {open_on_thread, close_on_threads, counters, counters->diagnostics};
    return attach_to_threads(scope, &attacher, error);
}

static bool are_all_absent(const Counters *counters)
{
    for (guint i = 0; i < counters->table->event_count; i++) {
        const Channel *channel = &counters->channels[i];
        if (!channel->event->unsupported || !is_absence(channel->failure))
            return false;
    }
    return counters->table->event_count > 0;
}

bool counters_open(Counters *counters, bool enabled, GError **error)
{
    counters->starts_enabled = enabled;
    if ((is_of_threads(counters) && !open_on_threads(counters, error)) ||
        !open_on_cpus(counters, error))
        return false;
    for (guint i = 0; i < counters->table->event_count; i++) {
        Channel *channel = &counters->channels[i];
        judge(counters, channel);
        channel->enabled = channel->was_enabled = enabled;
        /* Opening is slow, and all must start from the same moment. */
        for (guint j = 0; enabled && j < channel->counters->len; j++)
            read_counter(counter_at(channel, j), &(Reading){0});
    }
    if (are_all_absent(counters))
        diagnostics_add(
            counters->diagnostics,
            "this machine has no counter for any of these events (most virtual machines "
            "lack hardware counters); 'sonde list' shows what it can count");
    return true;
}

static void enable_group(Counters *counters, guint leader, bool enabled)
{
    /* Members go first, so that a group starts whole. */
    for (guint i = leader + group_size(counters, leader); i-- > leader;) {
        Channel *channel = &counters->channels[i];
        channel->enabled = enabled;
        channel->was_enabled |= enabled;
        for (guint j = 0; j < channel->counters->len; j++)
            ioctl(counter_at(channel, j)->fd,
                  enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

bool counters_enable(Counters *counters, bool enabled, const char *name)
{
    bool is_known = !name;
    const CountTable *table = counters->table;
    for (guint leader = 0; leader < table->event_count; leader += group_size(counters, leader)) {
        bool chosen = !name;
        for (guint i = leader; !chosen && i < leader + group_size(counters, leader); i++)
            chosen = g_str_equal(name, table->events[i].spec->name);
        if (chosen)
            enable_group(counters, leader, enabled);
        is_known |= chosen;
    }
    return is_known;
}

bool counters_any_enabled(const Counters *counters)
{
    for (guint i = 0; i < counters->table->event_count; i++) {
        if (counters->channels[i].enabled)
            return true;
    }
    return false;
}

typedef struct {
    Reading reading;
    bool is_open;
    bool is_broken;
} Sum;

static void read_channel(Channel *channel, Sum *sums)
{
    Reading whole = {0};
    for (guint i = 0; i < channel->counters->len; i++) {
        Counter *counter = counter_at(channel, i);
        Sum *sum = &sums[counter->place];
        Reading part = {0};
        sum->is_open = true;
        sum->is_broken |= !read_counter(counter, &part);
        reading_add_core_type(&whole, part);
        if (counter->tid < 0 || i + 1 == channel->counters->len || counter[1].tid != counter->tid) {
            reading_add_scaled(&sum->reading, whole);
            whole = (Reading){0};
        }
    }
}

void counters_read(Counters *counters)
{
    const CountTable *table = counters->table;
    for (guint i = 0; i < table->event_count; i++) {
        Channel *channel = &counters->channels[i];
        g_autofree Sum *sums = g_new0(Sum, table->places->len);
        read_channel(channel, sums);
        for (guint place = 0; place < table->places->len; place++) {
            Count *count = &count_table_place(table, place)->counts[i];
            const Sum *sum = &sums[place];
            count->applies |= sum->is_open || channel->counters->len == 0;
            /* As with perf, the system's many idle threads are left out. */
            if (table->split == COUNTS_BY_THREAD && counters->scope->kind == SCOPE_OF_CPUS)
                count->applies &= !sum->is_open || sum->reading.value > 0 || count->value.mean > 0;
            if (sum->is_open && !sum->is_broken && channel->was_enabled)
                count_add(count, sum->reading);
        }
        channel->was_enabled = channel->enabled;
    }
}

bool counters_forbidden(const Counters *counters, guint event, const char **reason)
{
    const Channel *channel = &counters->channels[event];
    if (channel->counters->len || !channel->failure || !event_is_refusal(channel->failure->code))
        return false;
    *reason = channel->failure->message;
    return true;
}
