/* What can be measured in a profile. A metric gives each sample a weight, and a measure is what
 * the user asks to see: a metric, or the ratio of two. */
#pragma once

#include "perfdata/synthetic.h"
#include "profile/profile.h"

/* A sample of `event` weighs its period times `factor`, or 1 if the factor is 0. */
typedef struct {
    EventId event;
    double factor;
} MetricTerm;

typedef struct {
    const char *name; /* Untrusted. */
    const char *description;
    Unit unit;
    GArray *terms; /* Of MetricTerm; at least one. Other events' samples are left out. */
    bool has_stacks;
    bool is_event;     /* It is one event's count, under that event's name, or one probe's. */
    bool is_synthetic; /* Its samples are sums, so their number tells nothing. */
} Metric;

/* Of Metric: the general ones that this profile has, and then each of its events. */
GPtrArray *metrics_list(const Profile *profile);

/* The first event that has samples, as `cpu` if it is a clock. NULL if there are no samples. */
const Metric *metrics_default(const GPtrArray *metrics, const Profile *profile);

/* The one that counts this event. */
const Metric *metrics_find_event(const GPtrArray *metrics, EventId event);

bool metric_has_event(const Metric *metric, EventId event);
bool metric_has_samples(const Metric *metric, const Profile *profile);

/* NULL if there is none of exactly this name. */
const Metric *metrics_find(const GPtrArray *metrics, const char *name);

static inline const ProfileEvent *metric_first_event(const Metric *metric, const Profile *profile)
{
    return profile_event(profile, g_array_index(metric->terms, MetricTerm, 0).event);
}

#define FACTOR_LEFT_OUT (-1.0)

/* By EventId, the factor of its term or else FACTOR_LEFT_OUT. Free it with g_free. */
double *metric_factors(const Metric *metric, const Profile *profile);

static inline uint64_t metric_weigh(uint64_t period, double factor)
{
    if (factor == 1)
        return period;
    return factor == 0 ? 1 : (uint64_t)MIN((double)period * factor + 0.5, 0x1p63);
}

/* That of "cycles" in "cycles:u" or "cycles/period=9/". */
size_t event_name_length_without_modifiers(const char *name);

/* "count", "ns" or "bytes". */
const char *unit_name(Unit unit);

enum {
    MEASURES_LIMIT = 16,
};

typedef struct {
    const Metric *metric;
    const Metric *per; /* NULL unless it is a ratio. */
} Measure;

typedef struct {
    uint32_t count;
    Measure items[MEASURES_LIMIT];
} Measures;

/* A list such as "cpu,instructions/cycles". An event's modifiers and terms may be left out. */
bool measures_parse(Measures *measures, const GPtrArray *metrics, const char *list, GError **error);

/* Adds the metric, unless it is there or there is no room. */
void measures_include(Measures *measures, const Metric *metric);

/* Untrusted. Free it with g_free. */
char *measure_name(Measure measure);

/* The metric that says how much a row matters: of a ratio, its divisor. */
static inline const Metric *measure_weight(Measure measure)
{
    return measure.per ? measure.per : measure.metric;
}

static inline Measures measures_of(const Metric *metric)
{
    return (Measures){1, {{metric}}};
}
