#include "events/open.h"

#include "base/error.h"
#include "events/limits.h"
#include "perfdata/attr.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Above this, a setting that Debian and Ubuntu add forbids all events to ordinary users. */
    MOST_PARANOID_UPSTREAM = 2,
};

static char *explain_refusal(int32_t tid)
{
    int paranoid = (int)limits_setting("perf_event_paranoid", MOST_PARANOID_UPSTREAM);
    if (paranoid > MOST_PARANOID_UPSTREAM && geteuid() != 0)
        return g_strdup_printf("kernel.perf_event_paranoid is %d, which forbids perf events to "
                               "ordinary users; allow them with: sudo sysctl "
                               "kernel.perf_event_paranoid=2",
                               paranoid);
    if (tid > 0)
        return g_strdup_printf("no permission to profile task %d, which is another user's or has "
                               "raised privileges; run sonde as that user, or with sudo",
                               tid);
    bool filtered = prctl(PR_GET_SECCOMP) > 0;
    return g_strdup_printf("%s forbids perf_event_open (kernel.perf_event_paranoid is %d); in a "
                           "container, add --cap-add PERFMON or --security-opt seccomp=unconfined",
                           filtered ? "a seccomp filter" : "a security policy", paranoid);
}

static char *explain(int cause, const struct perf_event_attr *attr, int32_t tid)
{
    if (cause == EACCES || cause == EPERM)
        return explain_refusal(tid);
    if (cause == ENOSYS)
        return g_strdup("perf_event_open is missing or filtered out; use a kernel with "
                        "CONFIG_PERF_EVENTS, or in a container, --security-opt seccomp=unconfined");
    if (cause == ESRCH)
        return g_strdup_printf("task %d has gone; name one that is running", tid);
    struct rlimit limit;
    if (cause == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        return g_strdup_printf(
            "the limit of %ju open files is too low, since each thread needs two "
            "on each CPU; raise it with ulimit -Hn",
            (uintmax_t)limit.rlim_max);
    g_autofree char *name = attr_name(attr);
    return g_strdup_printf("the kernel cannot open the event %s: %s", name, g_strerror(cause));
}

int event_open(const struct perf_event_attr *attr, int32_t tid, int cpu, GError **error)
{
    struct perf_event_attr sized = *attr;
    sized.size = attr_smallest_size(attr);
    int fd = (int)syscall(SYS_perf_event_open, &sized, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && error) {
        int cause = errno;
        g_autofree char *message = explain(cause, attr, tid);
        error_format(error, cause, "%s", message);
    }
    return fd;
}
