#include "record/scope.h"

#include "base/error.h"
#include "base/table.h"
#include "events/cgroup.h"
#include "events/limits.h"
#include "record/subject.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* A busy process always has a newer thread, but those soon inherit their events. */
    MOST_ATTACH_PASSES = 5,
    /* A program that takes longer to obey a signal is said to be running on. */
    SIGNAL_GRACE_MS = 500,
    EXIT_SIGNAL_BASE = 128,
};

TABLE_DEFINE(ThreadSet, thread_set, int32_t, bool, hash_u64, TABLE_SAME)

static bool find_subjects(Scope *scope, GError **error)
{
    const ScopeOptions *options = scope->options;
    for (guint i = 0; options->pids && i < options->pids->len; i++) {
        if (!subjects_add_process(scope->subjects, g_array_index(options->pids, int32_t, i), error))
            return false;
    }
    for (guint i = 0; options->tids && i < options->tids->len; i++) {
        if (!subjects_add_thread(scope->subjects, g_array_index(options->tids, int32_t, i), error))
            return false;
    }
    return !options->user || subjects_add_user(scope->subjects, options->user, error);
}

static void keep_cpus_among(GArray *cpus, const GArray *others)
{
    for (guint i = cpus->len; i-- > 0;) {
        if (!limits_has_cpu(others, g_array_index(cpus, int, i)))
            g_array_remove_index(cpus, i);
    }
}

static bool choose_cpus(Scope *scope, Diagnostics *diagnostics, GError **error)
{
    const GArray *wanted = scope->options->cpus;
    scope->cpus = limits_online_cpus(error);
    if (!scope->cpus || !wanted)
        return scope->cpus != NULL;
    for (guint i = 0; i < wanted->len; i++) {
        if (!limits_has_cpu(scope->cpus, g_array_index(wanted, int, i))) {
            diagnostics_add(diagnostics, "CPU %d is offline or does not exist, so it is left out",
                            g_array_index(wanted, int, i));
            break;
        }
    }
    keep_cpus_among(scope->cpus, wanted);
    return scope->cpus->len > 0 ||
           error_set(error, "none of the CPUs given to -C is online; lscpu lists those that are");
}

static bool open_cgroups(Scope *scope, GError **error)
{
    g_auto(GStrv) names = g_strsplit(scope->options->cgroups, ",", 0);
    for (char **name = names; *name; name++) {
        int fd = **name ? cgroup_open(*name, error) : -1;
        if (**name && fd < 0)
            return false;
        g_array_append_val(scope->cgroup_fds, fd);
    }
    return true;
}

bool scope_init(Scope *scope, const ScopeOptions *options, bool stdout_is_taken,
                Diagnostics *diagnostics, GError **error)
{
    bool has_tasks = options->pids || options->tids || options->user;
    bool has_cpus = options->all_cpus || options->cpus || options->cgroups;
    *scope = (Scope){
        .options = options,
        .kind = has_cpus ? SCOPE_OF_CPUS : SCOPE_OF_COMMAND,
        .subjects = g_array_new(FALSE, FALSE, sizeof(Subject)),
        .cgroup_fds = g_array_new(FALSE, FALSE, sizeof(int)),
        .signals.fd = -1,
    };
    if (has_tasks && options->cgroups)
        return error_set(error, "--cgroup measures whole CPUs; leave out -p, -t and -u");
    if (has_tasks && options->all_cpus)
        diagnostics_add(diagnostics, "-a is ignored, since tasks were named");
    if (has_tasks)
        scope->kind = SCOPE_OF_TASKS;
    /* As with perf, naming threads means those threads alone. */
    bool only_threads = options->tids && !options->pids && !options->user;
    scope->inherit = scope->kind != SCOPE_OF_CPUS && !options->no_inherit && !only_threads;

    if (!choose_cpus(scope, diagnostics, error) || !find_subjects(scope, error) ||
        (options->cgroups && !open_cgroups(scope, error)))
        return false;
    if (scope->kind == SCOPE_OF_TASKS && scope->inherit && !options->user)
        subjects_note_children(scope->subjects, diagnostics);
    if (options->command && !workload_prepare(&scope->workload, options->command, stdout_is_taken,
                                              options->terminal_stand_in, error))
        return false;
    return scope->kind != SCOPE_OF_COMMAND ||
           subjects_add_process(scope->subjects, scope->workload.pid, error);
}

void scope_clear(Scope *scope)
{
    if (!scope->options)
        return;
    signals_close(&scope->signals);
    workload_clear(&scope->workload);
    for (guint i = 0; i < scope->cgroup_fds->len; i++) {
        if (g_array_index(scope->cgroup_fds, int, i) >= 0)
            close(g_array_index(scope->cgroup_fds, int, i));
    }
    g_array_unref(scope->cgroup_fds);
    g_array_unref(scope->subjects);
    g_clear_pointer(&scope->cpus, g_array_unref);
    g_clear_pointer(&scope->steady_cpus, g_array_unref);
    *scope = (Scope){0};
}

/* With -a the command is usually the very thing of interest, so it is treated as such. */
static bool minds_command(const Scope *scope)
{
    return scope->workload.pid && scope->kind != SCOPE_OF_TASKS;
}

bool scope_take_charge(Scope *scope, GError **error)
{
    limits_raise_descriptors();
    return signals_open(&scope->signals, minds_command(scope), scope->options->toggle_signal,
                        error);
}

int scope_cgroup_fd(const Scope *scope, guint event)
{
    const GArray *fds = scope->cgroup_fds;
    guint index = fds->len == 1 ? 0 : event;
    return index < fds->len ? g_array_index(fds, int, index) : -1;
}

GArray *scope_processes(const Scope *scope)
{
    return scope->kind == SCOPE_OF_CPUS ? procfs_processes() : subjects_processes(scope->subjects);
}

bool scope_passes_over(const Scope *scope, int32_t pid, const GError *failure)
{
    bool refused = failure->code == EACCES || failure->code == EPERM;
    return failure->code == ESRCH || (refused && scope->options->user && !procfs_may_inspect(pid));
}

static bool visit(const Scope *scope, const ScopeThread *thread, ScopeVisitor *visitor, void *data,
                  GError **error)
{
    GError *failure = NULL;
    if (visitor(data, thread, &failure))
        return true;
    if (scope_passes_over(scope, thread->pid, failure)) {
        g_error_free(failure);
        return true;
    }
    g_propagate_error(error, failure);
    return false;
}

static bool visit_process(const Scope *scope, int32_t pid, ScopeVisitor *visitor, void *data,
                          GError **error)
{
    g_auto(ThreadSet) seen = {0};
    for (uint32_t pass = 0, known = UINT32_MAX; pass < MOST_ATTACH_PASSES && seen.count != known;
         pass++) {
        known = seen.count;
        g_autoptr(GArray) threads = procfs_threads(pid);
        for (guint i = 0; i < threads->len; i++) {
            int32_t tid = g_array_index(threads, int32_t, i);
            ScopeThread thread = {pid, tid, subjects_include_thread(scope->subjects, pid, tid),
                                  pass > 0};
            bool is_new;
            thread_set_insert(&seen, tid, &is_new);
            if (is_new && !visit(scope, &thread, visitor, data, error))
                return false;
        }
    }
    return true;
}

bool scope_visit_threads(const Scope *scope, ScopeVisitor *visitor, void *data, GError **error)
{
    g_autoptr(GArray) processes = subjects_processes(scope->subjects);
    for (guint i = 0; i < processes->len; i++) {
        if (!visit_process(scope, g_array_index(processes, int32_t, i), visitor, data, error))
            return false;
    }
    return true;
}

bool scope_release(Scope *scope, GError **error)
{
    return !scope->workload.pid || workload_release(&scope->workload, error);
}

/* The program gets the signal as it would have without sonde. */
static bool take_signal(Scope *scope, int timeout_ms)
{
    int number = signals_take(&scope->signals, timeout_ms);
    for (; number && number == scope->options->toggle_signal;
         number = signals_take(&scope->signals, 0))
        scope->toggles++;
    if (!number)
        return false;
    scope->stop_signal = number;
    Workload *workload = &scope->workload;
    if (minds_command(scope) && !workload_has_exited(workload) &&
        !signals_reached(&scope->signals, number, workload->pid))
        kill(workload->pid, number);
    return true;
}

bool scope_is_over(Scope *scope, int timeout_ms)
{
    return take_signal(scope, scope->workload.exited ? 0 : timeout_ms) ||
           workload_has_exited(&scope->workload);
}

bool scope_tasks_have_gone(Scope *scope)
{
    return scope->kind == SCOPE_OF_TASKS && !subjects_refresh(scope->subjects);
}

void scope_check_cpus(Scope *scope, Diagnostics *diagnostics)
{
    g_autoptr(GArray) online = scope->kind == SCOPE_OF_CPUS ? limits_online_cpus(NULL) : NULL;
    if (!online)
        return;
    if (!scope->steady_cpus)
        scope->steady_cpus = g_array_copy(scope->cpus);
    keep_cpus_among(scope->steady_cpus, online);
    if (scope->options->cpus)
        keep_cpus_among(online, scope->options->cpus);
    for (guint i = 0; i < online->len; i++) {
        int cpu = g_array_index(online, int, i);
        if (!limits_has_cpu(scope->steady_cpus, cpu))
            diagnostics_add_lasting(
                diagnostics,
                "CPU %d came online meanwhile, and what it ran since is missing; start "
                "sonde again to include it",
                cpu);
    }
}

char *scope_describe(const Scope *scope)
{
    const ScopeOptions *options = scope->options;
    if (scope->kind == SCOPE_OF_COMMAND)
        return g_strjoinv(" ", options->command);
    if (options->user)
        return g_strdup_printf("the processes of user %s", options->user);
    if (scope->kind == SCOPE_OF_TASKS)
        return subjects_describe(scope->subjects);
    GString *text = g_string_new(NULL);
    if (options->cgroups)
        g_string_append_printf(text, "cgroup %s%s", options->cgroups, options->cpus ? " on " : "");
    else if (!options->cpus)
        g_string_append(text, "the whole system");
    for (guint i = 0; options->cpus && i < scope->cpus->len; i++)
        g_string_append_printf(text, "%s%d", i ? "," : "CPU ", g_array_index(scope->cpus, int, i));
    return g_string_free(text, FALSE);
}

int32_t scope_running_command(Scope *scope)
{
    Workload *workload = &scope->workload;
    if (!minds_command(scope) || workload_has_exited(workload))
        return 0;
    if (scope->stop_signal)
        take_signal(scope, SIGNAL_GRACE_MS);
    return workload_has_exited(workload) ? 0 : workload->pid;
}

Outcome scope_await_command(Scope *scope)
{
    Workload *workload = &scope->workload;
    if (!workload->pid)
        return (Outcome){0};
    /* A command that only timed other tasks has no more to do, and its status means nothing. */
    if (!minds_command(scope) && (scope->stop_signal || !workload_has_exited(workload))) {
        if (!workload_has_exited(workload))
            kill(workload->pid, SIGTERM);
        return (Outcome){0};
    }
    while (!workload_has_exited(workload))
        take_signal(scope, -1);
    if (WIFEXITED(workload->status))
        return (Outcome){.status = WEXITSTATUS(workload->status)};
    take_signal(scope, 0);
    int fatal = WTERMSIG(workload->status);
    return (Outcome){EXIT_SIGNAL_BASE + fatal, fatal == scope->stop_signal ? fatal : 0};
}
