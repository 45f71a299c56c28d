/* perf_event_open, and its refusals in words. */
#pragma once

#include "perfdata/format.h"

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

/* Lets the cgroups take events on a machine where nothing has set them up. */
#define CGROUP_ENABLING_COMMAND "echo +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control"

/* Where an event counts. */
typedef struct {
    int32_t tid;   /* 0 for the calling thread, -1 for all that runs on the CPU. */
    int cpu;       /* -1 for wherever the thread runs. */
    int group_fd;  /* The leader's, or -1. */
    int cgroup_fd; /* With `tid` -1, only this cgroup's tasks; or -1. */
} EventSite;

static inline EventSite event_site(int32_t tid, int cpu)
{
    return (EventSite){.tid = tid, .cpu = cpu, .group_fd = -1, .cgroup_fd = -1};
}

/* The descriptor, closed on exec, or -1. The error's code is the errno, and its message names the
 * setting or limit at fault and the cure. `name` is the event's, and `filter` may be NULL. */
int event_open(const struct perf_event_attr *attr, const char *name, const char *filter,
               EventSite site, GError **error);

/* Opens it and closes it again. Returns the code of the error, or 0. `error` may be NULL. */
int event_try(const struct perf_event_attr *attr, const char *name, EventSite site, GError **error);

/* What any user may open who may open an event at all. */
static inline struct perf_event_attr event_modest_attr(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
}

/* Whether the code of an error blames a setting or a policy, and not the event. */
static inline bool event_is_refusal(int cause)
{
    return cause == EACCES || cause == EPERM || cause == ENOSYS;
}
