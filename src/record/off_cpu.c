#include "record/off_cpu.h"

#include "base/error.h"
#include "record/absences.h"
#include "record/lookout.h"
#include "record/subject.h"

#include <unistd.h>

typedef struct {
    Instrument instrument;
    Switches *switches;
    Peeker *peeker;
    Lookout *lookout;
    Absences *absences;
} OffCpu;

static bool prepare(Instrument *self, const ScopeOptions *scope, SamplerOptions *sampler,
                    Diagnostics *diagnostics, GError **error)
{
    if (scope->cpus || scope->cgroups)
        return error_set(error,
                         "--off-cpu follows threads wherever they run; leave out %s, and "
                         "give a command, -p or -a",
                         scope->cpus ? "-C" : "--cgroup");
    ((OffCpu *)self)->switches = switches_new(sampler, diagnostics, error);
    return ((OffCpu *)self)->switches != NULL;
}

/* Of ScopeThread. */
static GArray *list_running_threads(const Scope *scope)
{
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(ScopeThread));
    if (scope->kind == SCOPE_OF_COMMAND)
        return threads;
    g_autoptr(GArray) processes = scope_processes(scope);
    for (guint i = 0; i < processes->len; i++) {
        int32_t pid = g_array_index(processes, int32_t, i);
        /* Of a user's processes, those that refused the events would seem to sleep for ever. */
        if (pid == getpid() || (scope->options->user && !procfs_may_inspect(pid)))
            continue;
        g_autoptr(GArray) tids = procfs_threads(pid);
        for (guint j = 0; j < tids->len; j++) {
            ScopeThread thread = {pid, g_array_index(tids, int32_t, j)};
            if (scope->kind == SCOPE_OF_CPUS ||
                subjects_include_thread(scope->subjects, pid, thread.tid))
                g_array_append_val(threads, thread);
        }
    }
    return threads;
}

static bool start(Instrument *self, const Scope *scope, Header *live, GError **error)
{
    OffCpu *off_cpu = (OffCpu *)self;
    const Event *event = synthetic_add_event(live, SYNTHETIC_OFF_CPU);
    if (!switches_open(off_cpu->switches, scope, live, error))
        return false;
    g_autoptr(GArray) threads = list_running_threads(scope);
    off_cpu->peeker = peeker_new(live);
    off_cpu->lookout = lookout_new(off_cpu->switches, off_cpu->peeker, live, threads);
    off_cpu->absences = absences_new(switches_events(off_cpu->switches),
                                     peeker_event(off_cpu->peeker), event, scope, threads);
    return true;
}

static void enable(Instrument *self, bool enabled)
{
    lookout_enable(((OffCpu *)self)->lookout, enabled);
}

static void stop(Instrument *self)
{
    OffCpu *off_cpu = (OffCpu *)self;
    g_clear_pointer(&off_cpu->lookout, lookout_free);
    g_clear_pointer(&off_cpu->switches, switches_free);
}

static void drain(Instrument *self, bool is_last, GByteArray *round)
{
    OffCpu *off_cpu = (OffCpu *)self;
    lookout_drain(off_cpu->lookout, self->backlog, round);
    /* The program may run on, and should no longer pay for its switches. */
    if (is_last)
        stop(self);
}

static bool precede(Instrument *self, const Record *record, Outlet *outlet)
{
    if (record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_COMM ||
        record->type == PERF_RECORD_EXIT) {
        absences_anticipate(((OffCpu *)self)->absences, record, outlet->out);
        outlet->flush(outlet);
    }
    return true;
}

static bool observe(Instrument *self, const Record *record, const Hit *hit, GByteArray *out)
{
    absences_observe(((OffCpu *)self)->absences, record, hit, out);
    return true;
}

static void finish(Instrument *self, GByteArray *out)
{
    absences_finish(((OffCpu *)self)->absences, out);
}

static void free_off_cpu(Instrument *self)
{
    OffCpu *off_cpu = (OffCpu *)self;
    g_clear_pointer(&off_cpu->absences, absences_free);
    g_clear_pointer(&off_cpu->peeker, peeker_free);
    g_free(off_cpu);
}

Instrument *off_cpu_new(void)
{
    OffCpu *off_cpu = g_new0(OffCpu, 1);
    off_cpu->instrument = (Instrument){
        .prepare = prepare,
        .start = start,
        .enable = enable,
        .drain = drain,
        .precede = precede,
        .observe = observe,
        .finish = finish,
        .stop = stop,
        .free = free_off_cpu,
    };
    return &off_cpu->instrument;
}
