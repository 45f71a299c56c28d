#include "record/rusage.h"

static double cpu_ns(const struct rusage *usage)
{
    return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1e9 +
           (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1e3;
}

/* Negative if they hold no such number. */
static double look_up(const EventSpec *spec, const struct rusage *usage)
{
    const EventEncoding *encoding = event_spec_encoding(spec, 0);
    if (encoding->type != PERF_TYPE_SOFTWARE || spec->modes_given)
        return -1;
    switch (encoding->config) {
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK:
        return cpu_ns(usage);
    case PERF_COUNT_SW_CONTEXT_SWITCHES:
        return (double)(usage->ru_nvcsw + usage->ru_nivcsw);
    case PERF_COUNT_SW_PAGE_FAULTS:
        return (double)(usage->ru_minflt + usage->ru_majflt);
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
        return (double)usage->ru_minflt;
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        return (double)usage->ru_majflt;
    default:
        return -1;
    }
}

bool rusage_knows(const EventSpec *spec)
{
    return look_up(spec, &(struct rusage){0}) >= 0;
}

Reading rusage_reading(const EventSpec *spec, const struct rusage *before,
                       const struct rusage *after)
{
    double ran_ns = cpu_ns(after) - cpu_ns(before);
    return (Reading){look_up(spec, after) - look_up(spec, before), ran_ns, ran_ns};
}
