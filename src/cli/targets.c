#include "cli/targets.h"

#include "cli/values.h"

#include <signal.h>
#include <stdlib.h>

static bool parse_events(void *field, const char *value, GError **error)
{
    EventSettings *events = field;
    if (!events->specs)
        events->specs = event_specs_new();
    events->latest_from = events->specs->len;
    return event_specs_parse(events->specs, value, error);
}

static bool parse_filter(void *field, const char *value, GError **error)
{
    EventSettings *events = field;
    if (!events->specs)
        return error_set(error, "a filter must follow the -e of its tracepoint");
    return event_specs_add_filter(events->specs, events->latest_from, value, error);
}

const Option event_options[] = {
    {'e', "event", "EVENT,...", "Measure these events; 'sonde list' shows them", parse_events},
    {0, "filter", "EXPRESSION", "Keep only those hits of the tracepoint before it that match",
     parse_filter},
    {0},
};

const Option target_options[] = {
    {'p', "pid", "PID,...", "Measure these running processes", option_task_ids,
     offsetof(ScopeOptions, pids)},
    {'t', "tid", "TID,...", "Measure these running threads", option_task_ids,
     offsetof(ScopeOptions, tids)},
    {'u', "uid", "USER", "Measure this user's running processes", option_string,
     offsetof(ScopeOptions, user)},
    {'a', "all-cpus", NULL, "Measure the whole system", option_flag,
     offsetof(ScopeOptions, all_cpus)},
    {'C', "cpu", "LIST", "Measure all that runs on these CPUs, as in 0,2-3", option_cpus,
     offsetof(ScopeOptions, cpus)},
    {'G', "cgroup", "NAME,...", "Measure only this cgroup, or one for each event", option_list,
     offsetof(ScopeOptions, cgroups)},
    {'i', "no-inherit", NULL, "Do not follow new threads and processes", option_flag,
     offsetof(ScopeOptions, no_inherit)},
    {0},
};

bool targets_settle(ScopeOptions *options, const Invocation *invocation, GError **error)
{
    options->command = invocation->operands[0] ? invocation->operands : NULL;
    if (options->command || options->pids || options->tids || options->user || options->all_cpus ||
        options->cpus || options->cgroups)
        return true;
    const char *verb = invocation->argv[1];
    return error_set(error,
                     "nothing to %s; give a command, as in 'sonde %s ./app', a process with "
                     "-p, or -a for the whole system",
                     g_str_equal(verb, "stat") ? "count" : verb, verb);
}

void targets_clear(ScopeOptions *options, EventSettings *events)
{
    g_clear_pointer(&options->pids, g_array_unref);
    g_clear_pointer(&options->tids, g_array_unref);
    g_clear_pointer(&options->cpus, g_array_unref);
    g_clear_pointer(&events->specs, g_ptr_array_unref);
}

int targets_failure_status(const GError *error)
{
    return error->code < 0 ? -error->code : EXIT_FAILURE;
}

/* A caller such as a shell loop must see that the user interrupted, and not just a status. */
int targets_conclude(Outcome outcome)
{
    if (outcome.signal && outcome.signal != SIGQUIT) {
        signal(outcome.signal, SIG_DFL);
        signals_set_fatal(true);
        raise(outcome.signal);
    }
    return outcome.status;
}
