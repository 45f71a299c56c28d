#include "query/metric.h"

#include "base/error.h"
#include "perfdata/attr.h"
#include "query/catalog.h"

enum {
    NAMES_IN_ERROR = 20,
};

static bool takes_cpu_time(const ProfileEvent *event, double *factor)
{
    *factor = event->period ? (double)event->cpu_ns / (double)event->period : 0;
    return event->cpu_ns > 0;
}

static bool takes_any_sample(const ProfileEvent *event, double *factor)
{
    *factor = 0;
    return !synthetic_kind(event->attr);
}

/* perf has an event of its own for this. */
static bool is_time_off_cpu(const ProfileEvent *event)
{
    return synthetic_kind(event->attr) == SYNTHETIC_OFF_CPU ||
           g_str_equal(event->name, "offcpu-time");
}

static bool takes_perfs_time_off_cpu(const ProfileEvent *event, double *factor)
{
    *factor = 1;
    return is_time_off_cpu(event) && !synthetic_kind(event->attr);
}

static bool takes_wall_time(const ProfileEvent *event, double *factor)
{
    *factor = 1;
    return is_time_off_cpu(event) || takes_cpu_time(event, factor);
}

/* A profile has such a metric if it takes any of the profile's events, and one is as it `needs`. */
static const struct {
    const char *name;
    const char *description;
    Unit unit;
    bool (*takes)(const ProfileEvent *event, double *factor);
    bool (*needs)(const ProfileEvent *event);
} general_metrics[] = {
    {"cpu", "Time on a CPU", UNIT_NANOSECONDS, takes_cpu_time},
    {"samples", "Samples, of whatever event the kernel took them", UNIT_COUNT, takes_any_sample},
    {"wall", "Time on a CPU and off it, added up over threads", UNIT_NANOSECONDS, takes_wall_time,
     is_time_off_cpu},
    {"off-cpu", "Time off the CPU", UNIT_NANOSECONDS, takes_perfs_time_off_cpu},
};

static Metric *metric_new(const char *name, const char *description, Unit unit)
{
    Metric *metric = g_new(Metric, 1);
    *metric = (Metric){name, description, unit, g_array_new(FALSE, FALSE, sizeof(MetricTerm))};
    return metric;
}

static void metric_free(void *data)
{
    Metric *metric = data;
    g_array_unref(metric->terms);
    g_free(metric);
}

static void add_term(Metric *metric, const Profile *profile, MetricTerm term)
{
    g_array_append_val(metric->terms, term);
    metric->is_synthetic |=
        synthetic_kind(profile_event(profile, term.event)->attr) != SYNTHETIC_NONE;
    metric->has_stacks |= (profile_event(profile, term.event)->attr->sample_type &
                           (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) != 0;
}

static bool has_function(const Profile *profile, const char *name)
{
    FrameTable *frames = profile->frames;
    for (FrameId id = 0; id < frame_table_count(frames); id++) {
        for (uint32_t level = 0; level < frame_table_sites(frames, id).count; level++) {
            if (g_str_equal(place_at_level(frames, id, level).function->name, name))
                return true;
        }
    }
    return false;
}

/* GROUP:NAME_1 is a further site of the probe GROUP:NAME, unless a function is called NAME_1. */
static Metric *metric_of_first_site(const GPtrArray *metrics, const Profile *profile,
                                    const ProfileEvent *event)
{
    const char *colon = event->may_be_site ? strchr(event->name, ':') : NULL;
    const char *suffix = colon ? strrchr(colon, '_') : NULL;
    if (!suffix || !g_ascii_string_to_unsigned(suffix + 1, 10, 1, UINT16_MAX, NULL, NULL))
        return NULL;
    g_autofree char *name = g_strndup(event->name, (size_t)(suffix - event->name));
    const Metric *metric = metrics_find(metrics, name);
    return metric && !has_function(profile, colon + 1) ? (Metric *)metric : NULL;
}

GPtrArray *metrics_list(const Profile *profile)
{
    GPtrArray *metrics = g_ptr_array_new_with_free_func(metric_free);
    for (size_t i = 0; i < G_N_ELEMENTS(general_metrics); i++) {
        Metric *metric = metric_new(general_metrics[i].name, general_metrics[i].description,
                                    general_metrics[i].unit);
        bool is_possible = !general_metrics[i].needs;
        for (MetricTerm term = {0}; term.event < profile->events->len; term.event++) {
            is_possible =
                is_possible || general_metrics[i].needs(profile_event(profile, term.event));
            if (general_metrics[i].takes(profile_event(profile, term.event), &term.factor))
                add_term(metric, profile, term);
        }
        if (metric->terms->len && is_possible)
            g_ptr_array_add(metrics, metric);
        else
            metric_free(metric);
    }
    for (EventId id = 0; id < profile->events->len; id++) {
        const ProfileEvent *event = profile_event(profile, id);
        Metric *probe = metric_of_first_site(metrics, profile, event);
        if (probe) {
            add_term(probe, profile, (MetricTerm){id, 1});
            continue;
        }
        Metric *metric = metric_new(event->name, "The count of this event",
                                    attr_is_cpu_clock(event->attr) ? UNIT_NANOSECONDS : UNIT_COUNT);
        SyntheticKind kind = synthetic_kind(event->attr);
        if (kind) {
            metric->description = synthetic_events[kind].description;
            metric->unit = synthetic_events[kind].unit;
        }
        metric->is_event = true;
        add_term(metric, profile, (MetricTerm){id, 1});
        g_ptr_array_add(metrics, metric);
    }
    return metrics;
}

const Metric *metrics_find(const GPtrArray *metrics, const char *name)
{
    for (guint i = 0; i < metrics->len; i++) {
        const Metric *metric = g_ptr_array_index(metrics, i);
        if (g_str_equal(metric->name, name))
            return metric;
    }
    return NULL;
}

bool metric_has_event(const Metric *metric, EventId event)
{
    for (guint i = 0; i < metric->terms->len; i++) {
        if (g_array_index(metric->terms, MetricTerm, i).event == event)
            return true;
    }
    return false;
}

bool metric_has_samples(const Metric *metric, const Profile *profile)
{
    for (guint i = 0; i < metric->terms->len; i++) {
        if (profile_event(profile, g_array_index(metric->terms, MetricTerm, i).event)->samples)
            return true;
    }
    return false;
}

const Metric *metrics_find_event(const GPtrArray *metrics, EventId event)
{
    for (guint i = 0; i < metrics->len; i++) {
        const Metric *metric = g_ptr_array_index(metrics, i);
        if (metric->is_event && metric_has_event(metric, event))
            return metric;
    }
    return NULL;
}

const Metric *metrics_default(const GPtrArray *metrics, const Profile *profile)
{
    for (guint i = 0; i < metrics->len; i++) {
        const Metric *metric = g_ptr_array_index(metrics, i);
        const ProfileEvent *event = metric_first_event(metric, profile);
        if (metric->is_event && metric_has_samples(metric, profile))
            return event->cpu_ns && attr_is_cpu_clock(event->attr) ? metrics_find(metrics, "cpu")
                                                                   : metric;
    }
    return NULL;
}

double *metric_factors(const Metric *metric, const Profile *profile)
{
    double *factors = g_new(double, profile->events->len);
    for (EventId id = 0; id < profile->events->len; id++)
        factors[id] = FACTOR_LEFT_OUT;
    for (guint i = 0; i < metric->terms->len; i++) {
        MetricTerm term = g_array_index(metric->terms, MetricTerm, i);
        factors[term.event] = term.factor;
    }
    return factors;
}

const char *unit_name(Unit unit)
{
    static const char *const names[] = {
        [UNIT_COUNT] = "count",
        [UNIT_NANOSECONDS] = "ns",
        [UNIT_BYTES] = "bytes",
    };
    return names[unit];
}

size_t event_name_length_without_modifiers(const char *name)
{
    const char *colon = strrchr(name, ':');
    if (colon && !colon[1 + strspn(colon + 1, "ukhpPGHISDWeb")])
        return (size_t)(colon - name);
    return strcspn(name, "/");
}

/* Names hold commas and slashes themselves, so the longest that fits is meant. */
static const Metric *take_metric(const GPtrArray *metrics, const char **text)
{
    const Metric *best = NULL;
    size_t longest = 0;
    for (int is_short = 0; is_short <= 1; is_short++) {
        for (guint i = 0; i < metrics->len; i++) {
            const Metric *metric = g_ptr_array_index(metrics, i);
            size_t length =
                is_short ? event_name_length_without_modifiers(metric->name) : strlen(metric->name);
            if (length > longest && strncmp(*text, metric->name, length) == 0 &&
                strchr(",/", (*text)[length])) {
                best = metric;
                longest = length;
            }
        }
    }
    *text += longest;
    return best;
}

static const char *flag_that_records(const char *text)
{
    static const struct {
        SyntheticKind last;
        const char *flag;
    } flags[] = {
        {SYNTHETIC_OFF_CPU, "--off-cpu"}, {SYNTHETIC_LOCK_HELD, "--locks"},
        {SYNTHETIC_IO_CALLS, "--io"},     {SYNTHETIC_LEAKED, "--heap"},
        {SYNTHETIC_LOST, "--heap=exact"}, {SYNTHETIC_LATENCY, "--probe 'FUNCTION%latency'"},
    };
    g_autofree char *name = g_strndup(text, strcspn(text, ",/"));
    SyntheticKind kind = SYNTHETIC_OFF_CPU;
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        for (; kind <= flags[i].last; kind++) {
            if (g_str_equal(name, synthetic_events[kind].name))
                return flags[i].flag;
        }
    }
    return NULL;
}

static bool refuse_metric(const GPtrArray *metrics, const char *text, GError **error)
{
    const char *flag = flag_that_records(text);
    if (flag)
        return error_set(error, "the recording has no metric '%.*s'; record with %s",
                         (int)strcspn(text, ",/"), text, flag);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < MIN(metrics->len, NAMES_IN_ERROR); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               ((const Metric *)g_ptr_array_index(metrics, i))->name);
    return error_set(error, "the recording has no metric '%.*s'; it has %s%s",
                     (int)strcspn(text, ",/"), text, metrics->len ? names->str : "none",
                     metrics->len > NAMES_IN_ERROR ? " and more (see report --list)" : "");
}

static bool take_measure(Measure *measure, const GPtrArray *metrics, const char **text,
                         GError **error)
{
    if (g_ascii_strncasecmp(*text, "ipc", strlen("ipc")) == 0 && strchr(",", (*text)[3])) {
        *text += strlen("ipc");
        const char *spelled = "instructions/cycles";
        return take_measure(measure, metrics, &spelled, error);
    }
    *measure = (Measure){take_metric(metrics, text)};
    if (!measure->metric || **text != '/')
        return measure->metric || refuse_metric(metrics, *text, error);
    (*text)++;
    measure->per = take_metric(metrics, text);
    return measure->per || refuse_metric(metrics, *text, error);
}

bool measures_parse(Measures *measures, const GPtrArray *metrics, const char *list, GError **error)
{
    measures->count = 0;
    for (const char *text = list;; text++) {
        if (measures->count == MEASURES_LIMIT)
            return error_set(error, "--metric takes at most %d metrics", MEASURES_LIMIT);
        if (!take_measure(&measures->items[measures->count++], metrics, &text, error))
            return false;
        if (*text != ',')
            return !*text || error_set(error, "a ratio has two metrics, as in instructions/cycles");
    }
}

void measures_include(Measures *measures, const Metric *metric)
{
    for (uint32_t i = 0; i < measures->count; i++) {
        if (measures->items[i].metric == metric && !measures->items[i].per)
            return;
    }
    if (measures->count < MEASURES_LIMIT)
        measures->items[measures->count++] = (Measure){metric};
}

char *measure_name(Measure measure)
{
    return g_strjoin("/", measure.metric->name, measure.per ? measure.per->name : NULL, NULL);
}
