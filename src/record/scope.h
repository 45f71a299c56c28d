/* What `record`, `stat` and `top` measure: a command, running processes, a user's processes, CPUs
 * or cgroups. It also runs the command and minds the signals.
 *
 * The program comes first: whatever goes wrong, and whenever measuring ends, it runs on. */
#pragma once

#include "base/diagnostics.h"
#include "record/signals.h"
#include "record/workload.h"

typedef struct {
    /* NULL for none. Beside any other target, it only says how long to measure. */
    char **command;
    GArray *pids; /* Of int32_t; NULL for none. */
    GArray *tids;
    const char *user;
    bool all_cpus;
    GArray *cpus;        /* Of int. Without tasks, it means everything that runs on them. */
    const char *cgroups; /* One name for all events, or one for each with commas between. */
    bool no_inherit;
    int terminal_stand_in; /* See `workload_prepare`. */
    int toggle_signal;     /* 0 for none. */
} ScopeOptions;

typedef enum {
    SCOPE_OF_COMMAND, /* Its events can wait for its exec. */
    SCOPE_OF_TASKS,
    SCOPE_OF_CPUS,
} ScopeKind;

typedef struct {
    const ScopeOptions *options;
    ScopeKind kind;
    bool inherit;
    GArray *cpus;        /* Of int: those chosen that are online. */
    GArray *steady_cpus; /* Those of them that have not been seen offline since. */
    GArray *subjects;    /* Of Subject; empty for CPUs. */
    GArray *cgroup_fds;  /* Of int, with -1 for an empty name. */
    Workload workload;
    Signals signals;
    int stop_signal;  /* The last that asked sonde to stop, or 0. */
    uint32_t toggles; /* How often the toggle signal has come. */
} Scope;

/* Finds the targets and forks the command, which is held. Call it while the process has one
 * thread. Clear the scope whether or not this succeeds. The options must outlive it. */
bool scope_init(Scope *scope, const ScopeOptions *options, bool stdout_is_taken,
                Diagnostics *diagnostics, GError **error);
void scope_clear(Scope *scope);

/* Takes over the signals, and raises sonde's limit on descriptors. */
bool scope_take_charge(Scope *scope, GError **error);

/* The cgroup that the event at this place in the list is limited to, or -1. */
int scope_cgroup_fd(const Scope *scope, guint event);

/* The running processes that it covers, as an array of int32_t: for CPUs, all the system's. */
GArray *scope_processes(const Scope *scope);

typedef struct {
    int32_t pid;
    int32_t tid;
    bool chosen; /* Otherwise it only belongs to the process of a thread that was chosen. */
    bool late;   /* It started meanwhile, and may have inherited what its creator was given. */
} ScopeThread;

/* A failure whose code is ESRCH is passed over, as is a refusal among a user's processes. */
bool scope_passes_over(const Scope *scope, int32_t pid, const GError *failure);

typedef bool ScopeVisitor(void *data, const ScopeThread *thread, GError **error);

/* Visits each thread of the subjects' processes, and then those that have started meanwhile. */
bool scope_visit_threads(const Scope *scope, ScopeVisitor *visitor, void *data, GError **error);

/* Lets the command run, if there is one. A negative error code is a shell's status, negated. */
bool scope_release(Scope *scope, GError **error);

/* Whether the command has ended or a signal says stop. It waits up to this long for either; to wait
 * for other things too, poll `signals.fd`. */
bool scope_is_over(Scope *scope, int timeout_ms);

/* Whether all the tasks that were attached to have gone. It reads procfs, so ask it seldom. */
bool scope_tasks_have_gone(Scope *scope);

/* Adds a notice for each CPU that should be measured whole but has no events: it came online late,
 * or went offline, which ends them for good. It reads sysfs, so ask it seldom. */
void scope_check_cpus(Scope *scope, Diagnostics *diagnostics);

/* For people to read. Free it with g_free. */
char *scope_describe(const Scope *scope);

/* The id of the command if it is the target and still runs, else 0. */
int32_t scope_running_command(Scope *scope);

typedef struct {
    int status; /* The command's, as a shell gives it; 0 without one. */
    int signal; /* If it died of a signal that sonde was sent as well. */
} Outcome;

/* Waits for the command. A signal sent to sonde alone is still passed on. */
Outcome scope_await_command(Scope *scope);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)
