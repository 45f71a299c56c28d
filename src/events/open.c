#include "events/open.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "events/limits.h"
#include "perfdata/attr.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Above this, a setting that Debian and Ubuntu add forbids all events to ordinary users. */
    MOST_PARANOID_UPSTREAM = 2,
};

/* The highest kernel.perf_event_paranoid at which an ordinary user may open this. */
static int most_paranoid_for(const struct perf_event_attr *attr, EventSite site, const char **what)
{
    if (attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW)) {
        *what = "the payloads of tracepoints";
        return -1;
    }
    *what = site.tid < 0 ? "events on whole CPUs" : "events in the kernel";
    if (site.tid < 0 || !attr->exclude_kernel)
        return site.tid < 0 ? 0 : 1;
    *what = "perf events";
    return MOST_PARANOID_UPSTREAM;
}

static char *explain_refusal(const struct perf_event_attr *attr, EventSite site)
{
    int paranoid = (int)limits_setting("perf_event_paranoid", MOST_PARANOID_UPSTREAM);
    const char *what;
    int needed = most_paranoid_for(attr, site, &what);
    if (paranoid > needed && geteuid() != 0)
        return g_strdup_printf(
            "kernel.perf_event_paranoid is %d, which forbids %s to ordinary users; "
            "use sudo, or allow them with: sudo sysctl kernel.perf_event_paranoid=%d",
            paranoid, what, needed);
    bool is_own_thread = site.tid > 0 && tgkill(getpid(), site.tid, 0) == 0;
    if (site.tid > 0 && !is_own_thread)
        return g_strdup_printf("no permission to profile task %d, which is another user's or has "
                               "raised privileges; run sonde as that user, or with sudo",
                               site.tid);
    bool filtered = prctl(PR_GET_SECCOMP) > 0;
    return g_strdup_printf("%s forbids perf_event_open (kernel.perf_event_paranoid is %d); in a "
                           "container, add --cap-add PERFMON or --security-opt seccomp=unconfined",
                           filtered ? "a seccomp filter" : "a security policy", paranoid);
}

static const char *explain_event(int cause, const struct perf_event_attr *attr, EventSite site)
{
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return "this machine keeps no record of branches for it; leave out -b, -j and --call-graph "
               "lbr";
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return cause == ENOSPC
                   ? "the CPU has no breakpoint left; use fewer"
                   : "the CPU takes only some lengths, aligned, and some kinds of access; try rw";
    if (cause == ENOENT && site.cgroup_fd >= 0 && attr->type == PERF_TYPE_SOFTWARE)
        return "its cgroup is gone, or lacks the perf_event controller until any controller is "
               "enabled in the root's cgroup.subtree_control";
    if (cause == ENOENT || cause == ENODEV || cause == ENXIO)
        return "this machine cannot count it; 'sonde list' shows what it can";
    if (cause == EOPNOTSUPP && attr->precise_ip)
        return "it cannot be that precise; take a p away, or use P";
    if (site.group_fd >= 0)
        return "it cannot be counted together with the rest of its group; split the group";
    if (attr->sample_period && (cause == EOPNOTSUPP || cause == EINVAL))
        return "it may be one that can only be counted; try 'sonde stat'";
    return "check its terms and modifiers";
}

static char *explain(int cause, const struct perf_event_attr *attr, const char *name,
                     EventSite site)
{
    if (cause == EACCES || cause == EPERM)
        return explain_refusal(attr, site);
    if (cause == ENOSYS)
        return g_strdup("perf_event_open is missing or filtered out; use a kernel with "
                        "CONFIG_PERF_EVENTS, or in a container, --security-opt seccomp=unconfined");
    if (cause == ESRCH)
        return g_strdup_printf("task %d has gone; name one that is running", site.tid);
    struct rlimit limit;
    if (cause == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        return g_strdup_printf(
            "the limit of %ju open files is too low, since each event needs one for "
            "each thread and CPU; raise it with ulimit -Hn",
            (uintmax_t)limit.rlim_max);
    return g_strdup_printf("the kernel cannot open the event %s (%s): %s", name, g_strerror(cause),
                           explain_event(cause, attr, site));
}

/* The kernel gives cgroups their perf_event state only once the root's controllers have been set,
 * as systemd does. Until then it answers as it does for an event that it lacks. */
static bool cgroup_takes_no_events(EventSite site)
{
    struct perf_event_attr attr = {
        .size = PERF_ATTR_SIZE_VER0,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
    };
    g_auto(Descriptor) fd = (int)syscall(SYS_perf_event_open, &attr, site.cgroup_fd, site.cpu, -1,
                                         PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
    return fd < 0 && errno == ENOENT;
}

int event_open(const struct perf_event_attr *attr, const char *name, const char *filter,
               EventSite site, GError **error)
{
    struct perf_event_attr sized = *attr;
    sized.size = attr_smallest_size(attr);
    bool in_cgroup = site.cgroup_fd >= 0;
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    int fd = (int)syscall(SYS_perf_event_open, &sized, in_cgroup ? site.cgroup_fd : site.tid,
                          site.cpu, site.group_fd, flags);
    int cause = errno;
    if (fd < 0 && cause == ENOENT && in_cgroup && cgroup_takes_no_events(site)) {
        error_format(error, 0,
                     "the kernel takes no events in that cgroup, since no controller is enabled; "
                     "run: " CGROUP_ENABLING_COMMAND);
    } else if (fd < 0 && error) {
        g_autofree char *message = explain(cause, attr, name, site);
        error_format(error, cause, "%s", message);
    }
    if (fd < 0 || !filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) == 0)
        return fd;
    close(fd);
    error_format(error, 0,
                 "the kernel refuses the filter '%s' for %s; its fields are in that event's "
                 "format file in tracefs",
                 filter, name);
    return -1;
}

int event_try(const struct perf_event_attr *attr, const char *name, EventSite site, GError **error)
{
    GError *failure = NULL;
    g_auto(Descriptor) fd = event_open(attr, name, NULL, site, &failure);
    if (fd >= 0)
        return 0;
    int cause = failure->code;
    g_propagate_error(error, failure);
    return cause;
}
