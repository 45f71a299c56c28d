#include "record/subject.h"

#include "base/error.h"

#include <pwd.h>
#include <unistd.h>

#define FOREACH_SUBJECT(subject, subjects)                                                         \
    for (Subject *subject = &g_array_index(subjects, Subject, 0);                                  \
         subject < &g_array_index(subjects, Subject, (subjects)->len); subject++)

static bool refresh(Subject *subject)
{
    TaskStatus status;
    if (!subject->alive || !procfs_status(subject->pid, subject->tid, &status))
        return subject->alive = false;
    subject->latest = status.own;
    /* A thread's file gives the children of its whole process. */
    if (!subject->tid) {
        subject->latest.user_ns += status.children.user_ns;
        subject->latest.system_ns += status.children.system_ns;
    }
    return subject->alive = status.alive;
}

static bool add(GArray *subjects, int32_t id, bool whole_process, GError **error)
{
    Subject subject = {.pid = procfs_process_of(id), .tid = whole_process ? 0 : id, .alive = true};
    if (!subject.pid || !refresh(&subject))
        return error_set(error, "there is no running %s %d; find its id with ps%s",
                         whole_process ? "process" : "thread", id, whole_process ? "" : " -L");
    if (!subjects_include_thread(subjects, subject.pid, subject.tid))
        g_array_append_val(subjects, subject);
    return true;
}

bool subjects_add_process(GArray *subjects, int32_t pid, GError **error)
{
    return add(subjects, pid, true, error);
}

bool subjects_add_thread(GArray *subjects, int32_t tid, GError **error)
{
    return add(subjects, tid, false, error);
}

bool subjects_add_user(GArray *subjects, const char *user, GError **error)
{
    const struct passwd *entry = getpwnam(user);
    uint64_t wanted = entry ? entry->pw_uid : 0;
    if (!entry && !g_ascii_string_to_unsigned(user, 10, 0, UINT32_MAX, &wanted, NULL))
        return error_set(error, "there is no user '%s'; give a name or a number", user);
    g_autoptr(GArray) processes = procfs_processes();
    bool any = false;
    bool any_allowed = false;
    for (guint i = 0; i < processes->len; i++) {
        int32_t pid = g_array_index(processes, int32_t, i);
        uid_t owner;
        if (pid == getpid() || !procfs_user_of(pid, &owner) || owner != wanted)
            continue;
        any = true;
        any_allowed |= procfs_may_inspect(pid) && subjects_add_process(subjects, pid, NULL);
    }
    if (!any)
        return error_set(error, "user %s has no running process", user);
    return any_allowed || error_set(error,
                                    "no permission to profile the processes of user %s; run "
                                    "sonde as that user, or with sudo",
                                    user);
}

bool subjects_refresh(GArray *subjects)
{
    bool any_alive = false;
    FOREACH_SUBJECT(subject, subjects)
        any_alive |= refresh(subject);
    return any_alive;
}

static void add_descendants(Subject *subject, const GArray *subjects)
{
    g_autoptr(GArray) tree = g_array_new(FALSE, FALSE, sizeof(int32_t));
    procfs_add_children(subject->pid, tree);
    for (guint i = 0; i < tree->len; i++) {
        int32_t pid = g_array_index(tree, int32_t, i);
        TaskStatus status;
        if (subjects_include_thread(subjects, pid, 0) || !procfs_status(pid, 0, &status))
            continue;
        subject->latest.user_ns += status.own.user_ns + status.children.user_ns;
        subject->latest.system_ns += status.own.system_ns + status.children.system_ns;
        procfs_add_children(pid, tree);
    }
}

void subjects_refresh_with_descendants(GArray *subjects)
{
    FOREACH_SUBJECT(subject, subjects) {
        if (refresh(subject) && !subject->tid)
            add_descendants(subject, subjects);
    }
}

void subjects_note_children(const GArray *subjects, Diagnostics *diagnostics)
{
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(int32_t));
    FOREACH_SUBJECT(subject, subjects) {
        if (!subject->tid)
            procfs_add_children(subject->pid, children);
    }
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < children->len; i++) {
        int32_t child = g_array_index(children, int32_t, i);
        if (!subjects_include_thread(subjects, child, 0))
            g_string_append_printf(list, "%s%d", list->len ? "," : "", child);
    }
    if (list->len)
        diagnostics_add(diagnostics,
                        "child processes that were already running are not recorded; "
                        "to include them, add -p %s",
                        list->str);
}

void subjects_restart_clocks(GArray *subjects)
{
    subjects_refresh_with_descendants(subjects);
    FOREACH_SUBJECT(subject, subjects)
        subject->at_start = subject->latest;
}

static uint64_t since(uint64_t start, uint64_t latest)
{
    return latest - MIN(start, latest);
}

CpuTime subjects_cpu_time(const GArray *subjects)
{
    CpuTime total = {0};
    FOREACH_SUBJECT(subject, subjects) {
        total.user_ns += since(subject->at_start.user_ns, subject->latest.user_ns);
        total.system_ns += since(subject->at_start.system_ns, subject->latest.system_ns);
    }
    return total;
}

GArray *subjects_processes(const GArray *subjects)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    FOREACH_SUBJECT(subject, subjects) {
        if (g_hash_table_add(seen, &subject->pid))
            g_array_append_val(processes, subject->pid);
    }
    return processes;
}

bool subjects_include_thread(const GArray *subjects, int32_t pid, int32_t tid)
{
    FOREACH_SUBJECT(subject, subjects) {
        if (subject->pid == pid && (!subject->tid || subject->tid == tid))
            return true;
    }
    return false;
}

char *subjects_describe(const GArray *subjects)
{
    GString *text = g_string_new(NULL);
    FOREACH_SUBJECT(subject, subjects) {
        int32_t id = subject->tid ? subject->tid : subject->pid;
        g_autofree char *comm = procfs_comm(subject->pid, id);
        g_string_append_printf(text, "%s%s (%s %d)", text->len ? ", " : "", comm ? comm : "?",
                               subject->tid ? "thread" : "pid", id);
    }
    return g_string_free(text, FALSE);
}
