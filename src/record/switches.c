#include "record/switches.h"

#include "base/error.h"
#include "core/cpu.h"
#include "events/limits.h"
#include "events/open.h"
#include "events/tracefs.h"
#include "record/takeover.h"
#include "stream/procfs.h"
#include "stream/rings.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SMALLEST_RING = 64 * 1024,
    SWITCH_RING = 4 * 1024 * 1024,
    ALL_SWITCH_RINGS = 64 * 1024 * 1024,
    STACK_RING = 32 * 1024 * 1024,
    ALL_STACK_RINGS = 256 * 1024 * 1024,
    /* Each switch takes this much of a ring, however short its stack is. */
    USUAL_STACK_COPY = 32 * 1024,
    BRIEF_STACK_COPY = 2 * 1024,
};

/* Events that are enabled together. */
typedef enum {
    GROUP_SWITCHES,
    GROUP_STACKS,
    GROUP_BRIEF_STACKS,
    GROUP_TRACEPOINTS,
    GROUP_COUNT,
} Group;

struct Switches {
    SamplingRequest request;
    Takeover *takeover;
    Diagnostics *diagnostics;
    bool sees_kernel;
    GArray *cpus; /* All that are online, since a thread may come back on any. */
    Rings *switch_rings;
    Rings *stack_rings; /* NULL without stacks. */
    Header *live;
    SwitchEvents events;
    SwitchDetail detail;
    GArray *fds[GROUP_COUNT]; /* Of int. */
};

/* One event that is being opened on each thread and CPU. */
typedef struct {
    Switches *switches;
    const char *name;
    struct perf_event_attr attr;
    const char *filter;
    Rings *rings;
    GArray *fds;
    Event *event;
} Opening;

static bool may_see_kernel(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    return event_try(&attr, "dummy", event_site(0, -1), NULL) == 0;
}

static size_t ring_size(const Switches *switches, size_t wanted, uint64_t budget)
{
    while (wanted > SMALLEST_RING && (uint64_t)wanted * switches->cpus->len > budget)
        wanted /= 2;
    return wanted;
}

Switches *switches_new(const SamplerOptions *sampler, Diagnostics *diagnostics, GError **error)
{
    GArray *cpus = limits_online_cpus(error);
    if (!cpus)
        return NULL;
    Switches *switches = g_new(Switches, 1);
    *switches = (Switches){
        .request = sampler->request,
        .takeover = sampler->takeover,
        .diagnostics = diagnostics,
        .sees_kernel = may_see_kernel(),
        .cpus = cpus,
    };
    for (Group group = 0; group < GROUP_COUNT; group++)
        switches->fds[group] = g_array_new(FALSE, FALSE, sizeof(int));
    uint64_t budget = ALL_SWITCH_RINGS;
    struct rlimit lockable;
    if (geteuid() != 0 && getrlimit(RLIMIT_MEMLOCK, &lockable) == 0)
        budget = MIN(budget, lockable.rlim_cur / 4);
    switches->switch_rings = rings_new_for_samples(cpus, ring_size(switches, SWITCH_RING, budget),
                                                   sampler->request.clock, error);
    if (!switches->switch_rings)
        g_clear_pointer(&switches, switches_free);
    return switches;
}

static void close_from(GArray *fds, guint first)
{
    for (guint i = first; i < fds->len; i++)
        close(g_array_index(fds, int, i));
    g_array_set_size(fds, first);
}

void switches_free(Switches *switches)
{
    for (Group group = 0; group < GROUP_COUNT; group++) {
        close_from(switches->fds[group], 0);
        g_array_unref(switches->fds[group]);
    }
    g_clear_pointer(&switches->switch_rings, rings_free);
    g_clear_pointer(&switches->stack_rings, rings_free);
    g_array_unref(switches->cpus);
    g_free(switches);
}

static bool open_on_thread(void *data, const ScopeThread *thread, GError **error)
{
    Opening *opening = data;
    const GArray *cpus = opening->switches->cpus;
    for (guint i = 0; thread->chosen && i < cpus->len; i++) {
        EventSite site = event_site(thread->tid, g_array_index(cpus, int, i));
        int fd = event_open(&opening->attr, opening->name, opening->filter, site, error);
        if (fd < 0)
            return false;
        g_array_append_val(opening->fds, fd);
        takeover_offer(opening->switches->takeover, fd, &opening->attr, site, NULL);
        uint64_t id = 0;
        ioctl(fd, PERF_EVENT_IOC_ID, &id);
        header_add_event_id(opening->switches->live, opening->event, id);
        if (!rings_attach(opening->rings, fd, RING_SAMPLES, i, error))
            return false;
    }
    return true;
}

/* NULL on failure. */
static const Event *open_everywhere(Opening *opening, const Scope *scope, GError **error)
{
    struct perf_event_attr *attr = &opening->attr;
    attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr->sample_id_all = attr->use_clockid = true;
    attr->clockid = opening->switches->request.clock;
    attr->inherit = scope->inherit;
    opening->event = header_add_event(opening->switches->live, attr);
    opening->event->is_helper = true;
    guint first = opening->fds->len;
    if (scope->kind == SCOPE_OF_CPUS
            ? open_on_thread(opening, &(ScopeThread){-1, -1, .chosen = true}, error)
            : scope_visit_threads(scope, open_on_thread, opening, error))
        return opening->event;
    close_from(opening->fds, first);
    return NULL;
}

static bool open_switches(Switches *switches, const Scope *scope, GError **error)
{
    bool awaits_exec = scope->kind == SCOPE_OF_COMMAND;
    Opening opening = {
        switches,
        "dummy",
        {
            .type = PERF_TYPE_SOFTWARE,
            .config = PERF_COUNT_SW_DUMMY,
            .context_switch = true,
            .exclude_kernel = true,
            .exclude_hv = true,
            .disabled = awaits_exec,
            .enable_on_exec = awaits_exec,
        },
        .rings = switches->switch_rings,
        .fds = switches->fds[GROUP_SWITCHES],
    };
    switches->events.switches = open_everywhere(&opening, scope, error);
    return switches->events.switches != NULL;
}

static bool open_stacks(Switches *switches, const Scope *scope, GError **error)
{
    const SamplingRequest *request = &switches->request;
    switches->stack_rings = rings_new_for_samples(
        switches->cpus, ring_size(switches, STACK_RING, ALL_STACK_RINGS), request->clock, error);
    if (!switches->stack_rings)
        return false;
    Opening opening = {
        switches,
        "context-switches",
        {
            .type = PERF_TYPE_SOFTWARE,
            .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
            .sample_period = 1,
            .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
            .disabled = true,
        },
        .rings = switches->stack_rings,
        .fds = switches->fds[GROUP_STACKS],
    };
    if (request->registers && request->call_graph != CALL_GRAPH_FRAME_POINTER) {
        opening.attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        opening.attr.exclude_callchain_user = true;
        opening.attr.sample_regs_user = request->registers;
        opening.attr.sample_stack_user = sampling_stack_copy_size(
            request->stack_copy_size ? request->stack_copy_size : USUAL_STACK_COPY,
            rings_sample_size(switches->stack_rings));
    }
    switches->events.stacks = open_everywhere(&opening, scope, error);
    if (!switches->events.stacks)
        return false;
    if (!request->stack_copy_size && opening.attr.sample_stack_user > BRIEF_STACK_COPY) {
        opening.attr.sample_stack_user = BRIEF_STACK_COPY;
        opening.fds = switches->fds[GROUP_BRIEF_STACKS];
        switches->events.brief_stacks = open_everywhere(&opening, scope, NULL);
    }
    return true;
}

static const Event *open_tracepoint(Switches *switches, const Scope *scope, const char *root,
                                    const char *name, const char *filter, GError **error)
{
    uint64_t id;
    if (!tracefs_id(root, name, &id, error))
        return NULL;
    Opening opening = {
        switches,
        name,
        {
            .type = PERF_TYPE_TRACEPOINT,
            .config = id,
            .sample_period = 1,
            .sample_type = filter ? 0 : PERF_SAMPLE_RAW,
            .disabled = true,
        },
        filter,
        switches->switch_rings,
        switches->fds[GROUP_TRACEPOINTS],
    };
    return open_everywhere(&opening, scope, error);
}

/* sched_waking runs in the waker, and the kernel also hands it to the events of the woken thread.
 */
static bool open_tracepoints(Switches *switches, const Scope *scope, GError **error)
{
    static const char waking[] = "sched:sched_waking";
    static const char is_uninterruptible[] = "prev_state & 2";
    SwitchEvents *events = &switches->events;
    g_autoptr(Tracefs) tracefs = tracefs_open(error);
    if (!tracefs)
        return false;
    events->stalls = open_tracepoint(switches, scope, tracefs->root, "sched:sched_switch",
                                     is_uninterruptible, error);
    if (!events->stalls ||
        !tracefs_field_offset(tracefs->root, waking, "pid", &events->woken_offset, error))
        return false;
    if (!procfs_has_global_ids())
        return error_set(error, "the scheduler's tracepoints use the ids of the outermost pid "
                                "namespace; record from there");
    events->wakes = open_tracepoint(switches, scope, tracefs->root, waking, NULL, error);
    return events->wakes != NULL;
}

bool switches_open(Switches *switches, const Scope *scope, Header *live, GError **error)
{
    switches->live = live;
    const Cpu *cpu = cpu_find(live->arch);
    switches->request.registers = cpu ? cpu->sample_registers : 0;
    if (!open_switches(switches, scope, error))
        return false;
    if (!switches->sees_kernel)
        return true;
    g_autoptr(GError) failure = NULL;
    if (!open_stacks(switches, scope, &failure))
        diagnostics_add(switches->diagnostics, "short waits will have no stacks: %s",
                        failure->message);
    else if (!open_tracepoints(switches, scope, &failure))
        diagnostics_add(switches->diagnostics, "waits will not say who woke them: %s",
                        failure->message);
    return true;
}

const SwitchEvents *switches_events(const Switches *switches)
{
    return &switches->events;
}

static void send_to_group(const Switches *switches, Group group, unsigned long request)
{
    for (guint i = 0; i < switches->fds[group]->len; i++)
        ioctl(g_array_index(switches->fds[group], int, i), request, 0);
}

/* One kind of stacks starts before the other stops, so that no switch falls between. */
void switches_set_detail(Switches *switches, SwitchDetail detail)
{
    static const Group stacks[] = {
        [SWITCHES_BRIEF] = GROUP_BRIEF_STACKS, [SWITCHES_FULL] = GROUP_STACKS};
    if (detail == SWITCHES_BRIEF && !switches->events.brief_stacks)
        detail = SWITCHES_FULL;
    SwitchDetail before = switches->detail;
    if (detail == before)
        return;
    switches->detail = detail;
    if (detail)
        send_to_group(switches, stacks[detail], PERF_EVENT_IOC_ENABLE);
    if (before)
        send_to_group(switches, stacks[before], PERF_EVENT_IOC_DISABLE);
    if (!detail || !before)
        send_to_group(switches, GROUP_TRACEPOINTS,
                      detail ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
}

void switches_watch(const Switches *switches, GArray *poll_fds)
{
    rings_watch(switches->switch_rings, RING_SAMPLES, poll_fds);
    if (switches->stack_rings)
        rings_watch(switches->stack_rings, RING_SAMPLES, poll_fds);
}

/* A thread with two sets of events says everything twice, which changes no wait. */
void switches_drain(Switches *switches, GByteArray *out)
{
    Duplicates none = {0};
    takeover_drain(switches->takeover, TAKER_SWITCHES, &none, out);
    rings_drain(switches->switch_rings, RING_SAMPLES, switches->live, &none, out);
    if (switches->stack_rings)
        rings_drain(switches->stack_rings, RING_SAMPLES, switches->live, &none, out);
}
